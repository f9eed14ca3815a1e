"""The training loop: settings, rollouts, opponents, the run folder, and what a learner is."""
