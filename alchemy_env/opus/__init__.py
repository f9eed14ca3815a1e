"""Opus Magnum."""
