"""The measurements behind docs/results.md. Each takes a folder to work in, and yields the rows of one table."""
