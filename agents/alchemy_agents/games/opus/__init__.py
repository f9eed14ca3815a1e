"""What the agents know about Opus."""
