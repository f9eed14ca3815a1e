"""Opus from the plain game: a learnt value of afterstates, and play by looking one move ahead."""
