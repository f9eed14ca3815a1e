"""What the agents know about Duel."""
