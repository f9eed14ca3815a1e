"""Plain torch modules, the weights format, and the agent that plays from a network."""
