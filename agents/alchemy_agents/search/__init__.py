"""Search, over a judge of positions that is passed in."""
