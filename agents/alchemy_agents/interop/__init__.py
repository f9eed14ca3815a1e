"""The agents and their games in other libraries' interfaces."""
