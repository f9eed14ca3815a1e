"""Experiments that are made of many matches or runs."""
