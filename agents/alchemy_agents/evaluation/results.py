"""What a match came to, and the sequential test that stops it once it has shown a difference or ruled one out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.statistics import TAIL, share_interval
from alchemy_env.jit.fields import NOBODY, Array

# Looking again and again gives luck more chances, so intervals keep their coverage only with less in each tail.
STOPPED_TAIL = 0.005
TOKENS = ("tokens_in", "tokens_out", "tokens_reasoning")
FIRST_LOOK = 16  # deals
_FALSE_ALARM, _MISS = 0.025, 0.05  # in each direction


@dataclass(frozen=True)
class Result:
    """A match. Tuples follow the order in which the agents were given."""

    agents: tuple[str, ...]  # versioned names
    # A row a game: deal, seed, card_set, turns, truncated, winner (an agent's index, -1 for none),
    # and seat_i and return_i for agent i. With an agent that replies in text: forfeit (like winner), invalid_i,
    # tokens_in_i, tokens_out_i, tokens_reasoning_i, and served_i, the models that its server named.
    games: pd.DataFrame
    terms: tuple[dict[str, Any], ...] = ()  # what each name does not show, such as a language model's endpoint
    verdict: str = ""  # what `sprt` found

    @property
    def win_rates(self) -> tuple[float, ...]:
        """Each agent's wins, as a share of all games. A truncated game counts as not won."""
        return tuple(float((self.games["winner"] == index).mean()) for index in range(len(self.agents)))

    @property
    def intervals(self) -> tuple[tuple[float, float], ...]:
        """95% intervals for the win rates, with the games of one deal counted together."""
        wins = [self.games["winner"] == index for index in range(len(self.agents))]
        return tuple(share_interval(won, self.games["deal"], STOPPED_TAIL if self.verdict else TAIL) for won in wins)

    @property
    def mean_returns(self) -> tuple[float, ...]:
        """Each agent's mean return, from -1 to 1."""
        return tuple(float(self.games[f"return_{index}"].mean()) for index in range(len(self.agents)))

    @property
    def truncated(self) -> float:
        """The share of games that reached the limit without a winner."""
        return float(self.games["truncated"].mean())

    def points_by_deal(self) -> Array:
        """The first agent's points: 1 for a win, and an even share of a truncated game or an opponent's forfeit."""
        games, seats = self.games, len(self.agents)
        if "points" in games:
            return games["points"].to_numpy()
        given_up = (games.get("forfeit", NOBODY) > 0) / (seats - 1)
        points = np.maximum(games["winner"] == 0, given_up) + games["truncated"] / seats
        return np.asarray(points.groupby(games["deal"]).sum())

    def summary(self) -> pd.DataFrame:
        """A row for each agent."""
        low, high = zip(*self.intervals, strict=True)
        rates = {"agent": self.agents, "win_rate": self.win_rates, "low": low, "high": high}
        rest = {"mean_return": self.mean_returns, "truncated": self.truncated, "games": len(self.games)}
        table = pd.DataFrame(rates | rest)
        if "forfeit" in self.games:
            table["forfeits"] = [(self.games["forfeit"] == index).sum() for index in table.index]
            table["invalid_replies"] = [self.games[f"invalid_{index}"].sum() for index in table.index]
        for name in (*TOKENS, "served"):
            columns = [self.games.get(f"{name}_{index}", pd.Series()) for index in table.index]
            totals = [", ".join(sorted(set(each) - {""})) if name == "served" else int(each.sum()) for each in columns]
            if any(totals):
                table[name] = totals
        return table

    def __repr__(self) -> str:
        return f"{self.summary().round(3).to_string(index=False)}\n{self.verdict}".rstrip()


def verdict_on(result: Result, elo: float, is_last: bool) -> str:
    """A sentence; none while the match should go on."""
    first, *others = result.agents
    rest, played = " and ".join(dict.fromkeys(others)), f"After {len(result.games):,} games"
    match decide(result.points_by_deal() / len(result.agents), len(result.agents), elo):
        case None:
            return f"{played}, a difference of {elo:g} Elo is neither shown nor ruled out." if is_last else ""
        case 0:
            return f"{played}, a difference of {elo:g} Elo between {first} and {rest} is ruled out."
        case sign:
            return f"{played}, {first} is shown to be {'stronger' if sign > 0 else 'weaker'} than {rest}."


def decide(shares: Array, seats: int, elo: float) -> int | None:
    """Wald's test on each deal's share of the points: 1 if stronger, -1 if weaker, 0 if within `elo`, None if open."""
    even = 1 / seats
    spread = np.square(np.append(shares, [0, 1]) - even).mean()  # an imagined loss and win keep luck from making it 0
    apart = 1 / (1 + (seats - 1) * 10 ** (np.array([-elo, elo]) / 400))
    evidence = len(shares) * (apart - even) * (2 * shares.mean() - even - apart) / (2 * spread)
    if evidence.max() >= math.log((1 - _MISS) / _FALSE_ALARM):
        return 1 if evidence.argmax() == 0 else -1
    return 0 if evidence.max() <= math.log(_MISS / (1 - _FALSE_ALARM)) else None


def next_look(deals: int) -> int:
    """How many more deals to play before the next decision."""
    return max(FIRST_LOOK, deals // 8)
