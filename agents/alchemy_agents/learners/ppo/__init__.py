"""Proximal policy optimisation (Schulman et al., 2017, arXiv 1707.06347)."""
