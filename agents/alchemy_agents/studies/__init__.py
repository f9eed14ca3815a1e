"""Experiments that are made of many matches or runs."""

# Importing both here keeps a later import of their modules from taking these names.
from alchemy_agents.studies.sweep import sweep
from alchemy_agents.studies.tournament import tournament

__all__ = ["sweep", "tournament"]
