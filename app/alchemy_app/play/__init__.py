"""A game in progress with a person in it. The terminal and the browser both drive it."""
