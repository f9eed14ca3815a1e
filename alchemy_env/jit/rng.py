"""SplitMix64 random streams. A stream is a uint64 array of length 1, so each game can own one."""

import hashlib
import secrets

import numpy as np

from alchemy_env.errors import whole_number
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import Array

# Seeds fit a float64, so they survive JSON readers and spreadsheets.
SEED_BITS = 53
_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def start_stream(stream: Array, seed: int) -> None:
    stream[0] = scramble(np.uint64(seed) + _GAMMA)


@inlined
def _scaled(position: np.uint64, bound: int) -> np.uint64:
    return ((scramble(position) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@inlined
def below(stream: Array, bound: int) -> int:
    """A uniform integer from 0 to `bound` - 1."""
    stream[0] += _GAMMA
    return np.int64(_scaled(stream[0], bound))  # type: ignore[return-value]


@jitable
def shuffle(stream: Array, items: Array, count: int) -> None:
    """Shuffle the first `count` items."""
    position = stream[0]  # kept out of memory, which any write to `items` might change for all the compiler knows
    for index in range(count - 1, 0, -1):
        position += _GAMMA
        last, other = np.uint64(index), _scaled(position, index + 1)
        items[last], items[other] = items[other], items[last]
    stream[0] = position


def derive_seed(*parts: object) -> int:
    """A seed for the stream that `parts` name. Different parts give unrelated streams."""
    digest = hashlib.sha256("/".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> (64 - SEED_BITS)


def checked_seed(seed: object) -> int:
    """A user's seed as one that kernels take. None draws one from the operating system."""
    if seed is None:
        return secrets.randbits(SEED_BITS)
    number = whole_number("seed", seed, 0)
    return number if number < 2**63 else derive_seed(number)


@inlined
def episode_seed(seed: int, game: int, episode: int) -> np.int64:
    """The seed of one episode of one game of a batch."""
    bits = scramble(np.uint64(seed) + _GAMMA) ^ np.uint64(game)
    bits = scramble(bits + _GAMMA) ^ np.uint64(episode)
    return np.int64(scramble(bits + _GAMMA) >> np.uint64(64 - SEED_BITS))


@kernel
def _fill_seeds(seed: int, games: Array, episodes: Array, out: Array) -> None:
    for index in range(min(len(games), len(episodes))):
        out[index] = episode_seed(seed, games[index], episodes[index])


def episode_seeds(seed: int, games: Array, episodes: Array) -> Array:
    seeds = np.empty(len(games), np.int64)
    _fill_seeds(seed, games, episodes, seeds)
    return seeds
