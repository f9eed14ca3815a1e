"""Reading and checking the files that people write."""
