"""Playing, watching and reviewing games, in a browser and in the terminal."""
