"""The value learner: temporal differences on the positions that moves lead to."""
