"""Duel's engine: a value network under minimax, and how it learns."""
