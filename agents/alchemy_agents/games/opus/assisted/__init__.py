"""What a network needs to learn Opus: plans by table, features by card, and the network itself."""
