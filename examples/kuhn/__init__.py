"""Kuhn poker for chips: a whole third game in one folder. Importing registers it."""

from alchemy_agents import register_kit
from alchemy_env import register_game

from .game import Kuhn
from .kit import KIT

register_game(Kuhn)
register_kit("kuhn", KIT)
