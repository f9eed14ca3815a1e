"""The benchmark's results as the tables and the figure of a paper."""
