"""Model-free policies for Opus. They reach no planner, distance or recipe."""
