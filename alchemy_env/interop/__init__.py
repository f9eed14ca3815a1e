"""The games in other libraries' interfaces."""
