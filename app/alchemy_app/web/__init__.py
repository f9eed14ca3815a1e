"""The browser app: a server for playing, and the viewer that also works as a single page."""
