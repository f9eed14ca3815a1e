"""Dueling Alchemists."""
