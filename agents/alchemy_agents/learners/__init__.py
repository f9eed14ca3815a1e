"""The built-in learners. The training loop finds each by its name, as it finds a user's own."""
