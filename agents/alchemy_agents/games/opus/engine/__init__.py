"""Opus from the plain game: a learnt value of what a seat holds, and play by looking one move ahead."""
