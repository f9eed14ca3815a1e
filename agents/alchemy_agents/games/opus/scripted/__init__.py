"""Opus's scripted players."""
