"""What a page needs to know about a game once, whatever the position."""

from typing import Any

from alchemy_agents.core.kit import kit_for
from alchemy_app.guides import guide_for
from alchemy_env import Game
from alchemy_env.render.words import title


def introduce(game: Game) -> dict[str, Any]:
    guide = guide_for(game)
    name = (guide.title or title(game.name)) + f" v{game.version}" * bool(game.version)
    words = {"title": name, "blurb": guide.blurb, "rules": guide.rules_of(game)}
    levels = [[agent, guide.label(agent)] for agent in guide.levels]
    return {"id": game.id, "board": guide.board, "levels": levels} | words


def about(game: Game) -> dict[str, Any]:
    kit = kit_for(game)
    return introduce(game) | {
        "options": game.options,
        "hides_cards": kit.knowledge.hides_cards,
        "landmarks": guide_for(game).landmark_kinds,
        "moves": [[move.kind, move.cards, move.slots, move.target, move.number] for move in game.moves],
        "legend": guide_for(game).legend(game),
    }
