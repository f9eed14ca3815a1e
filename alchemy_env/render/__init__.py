"""Pictures, the window and words, for any game."""
