"""Further learners, written with the public hooks alone. Each is also the example of its hooks."""
