"""What all agents share: their interface, a game's kit, the arena, records, statistics and storage."""
