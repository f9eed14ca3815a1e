"""A person against agents, in the terminal."""
