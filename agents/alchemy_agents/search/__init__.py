"""Search, over an evaluator of positions that is passed in."""
