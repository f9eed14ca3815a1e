"""The layers for any game: its description, positions, the AEC environment and the batch."""
