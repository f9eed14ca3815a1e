"""Reusable analysis of games and runs, as tables and charts with intervals."""
