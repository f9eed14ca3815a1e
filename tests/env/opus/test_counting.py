"""`determinize` after reshuffles, judged by a count that is kept apart from the rules' own."""

from collections import Counter

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from alchemy_env import InputError, opus_v0
from support import opus_at, play, random_steps, restored


def hidden(snapshot):
    return [Counter(hand) - Counter(known) for hand, known in zip(snapshot["hands"], snapshot["known"], strict=True)]


class Watcher:
    """Follows the true hidden cards from move to move, since the latest reshuffle."""

    def __init__(self, env):
        self.env, self.before, self.held, self.reshuffles = env, hidden(env.snapshot()), None, 0

    def follow(self):
        now = hidden(self.env.snapshot())
        if (reshuffles := self.env.positions.states["reshuffles"][0]) > self.reshuffles:
            # A move that ends a turn shows a card of one seat and draws one for the next.
            self.held = [then & later for then, later in zip(self.before, now, strict=True)]
            self.before, self.reshuffles, self.events = self.held, reshuffles, [[] for _ in now]
        if self.held is not None:
            for events, then, later in zip(self.events, self.before, now, strict=True):
                events += [*(then - later).elements(), *[None] * (later - then).total()]  # None: a draw
        self.before = now

    def allows(self, viewer, world):
        """Whether some split of the rivals' old cards, and some draws, end in the hands of `world`."""
        names, rivals = self.env.game.cards.names, [seat for seat in range(len(self.held)) if seat != viewer]
        # One unknown for each card that a rival showed or now hides: 1 if it was there at the reshuffle.
        cards = [(seat, card) for seat in rivals for card in self.events[seat] if card]
        showings = len(cards)
        cards += [(seat, card) for seat in rivals for card in hidden(world)[seat].elements()]
        seats, kinds = (np.array(each) for each in zip(*cards, (-1, ""), strict=True))
        old = sum((self.held[seat] for seat in rivals), Counter())
        rules = [LinearConstraint(kinds == name, old[name], old[name]) for name in names]
        for seat in rivals:
            rules.append(LinearConstraint(seats == seat, self.held[seat].total(), self.held[seat].total()))
            places, drawn, so_far = iter(np.flatnonzero(seats[:showings] == seat)), 0, np.zeros(len(seats))
            for event in self.events[seat]:
                drawn += event is None
                if event:
                    so_far[next(places)] = 1
                    rules.append(LinearConstraint(so_far.copy(), so_far.sum() - drawn))
        ones = np.ones(len(seats))
        return milp(0 * ones, integrality=ones, bounds=Bounds(0, 1), constraints=rules).success


@pytest.mark.parametrize(("players", "offers"), [(2, "pairs"), (3, "bundles"), (5, "pairs"), (8, "pairs")])
def test_worlds_agree_with_every_move_since_the_reshuffle_and_ignore_the_true_cards(players, offers):
    env = opus_v0.env(cards="market", num_players=players, offers=offers, max_offers=1)
    env.reset(seed=players)
    watcher, checked, uncounted = Watcher(env), 0, []
    for step in random_steps(env):
        watcher.follow()
        if watcher.held is None or step % 23:
            continue
        viewer, agent = checked % players, f"player_{checked % players}"
        world = env.determinize(agent, step)
        assert watcher.allows(viewer, world)
        twin = restored(env, world)
        assert twin.snapshot() == world
        assert twin.seat_view(agent) == env.seat_view(agent)
        assert twin.determinize(agent, 0) == env.determinize(agent, 0)
        without = restored(env, env.snapshot() | {"reshuffle": None})
        uncounted.append(watcher.allows(viewer, without.determinize(agent, step)))
        if (checked := checked + 1) == 16:
            break
    assert checked == 16
    assert not all(uncounted)


def after_a_reshuffle(hands):
    """Every card but these is discarded, and `player_1` draws from the new pile."""
    env = opus_at(hands, pile=[])
    play(env, "end_turn")
    return env


def test_the_one_rivals_hand_is_known_at_a_reshuffle():
    env = after_a_reshuffle(["fire", "mixing mixing lapis"])
    hands = [Counter(env.determinize("player_0", seed)["hands"][1]) for seed in range(50)]
    assert all(hand >= Counter(mixing=2, lapis=1) for hand in hands)
    assert len({frozenset(hand.items()) for hand in hands}) > 10


def test_several_rivals_share_their_old_cards_evenly():
    env = after_a_reshuffle(["", "fire", "lapis", "gold gold"])
    found = Counter(next(iter(env.determinize("player_0", seed)["hands"][2])) for seed in range(400))
    assert {card: count / 400 for card, count in found.items()} == pytest.approx(
        {"fire": 0.25, "lapis": 0.25, "gold": 0.5}, abs=0.07
    )


def test_a_card_shown_before_any_draw_was_an_old_one():
    env = after_a_reshuffle(["", "", "fire", "gold"])
    play(env, "ask hand fire", "propose +1", "accept", "end_turn")
    assert {tuple(env.determinize("player_0", seed)["hands"][3]) for seed in range(50)} == {("gold",)}


def test_a_hand_of_more_cards_than_a_byte_holds_is_counted():
    cards = list(Counter(opus_v0.load_cards().copies).elements())
    env = after_a_reshuffle(["", " ".join(cards[:140]), " ".join(cards[140:145])])
    for step in random_steps(env, 60):
        world = env.determinize("player_0", step)
        assert restored(env, world).snapshot() == world


def test_a_snapshot_with_edited_hands_opens_without_its_count():
    env = after_a_reshuffle(["fire", "mixing"])
    snapshot = env.snapshot()
    edited = snapshot | {"hands": snapshot["hands"][::-1]}
    assert restored(env, edited).snapshot() | {"reshuffle": snapshot["reshuffle"]} == edited
    assert "reshuffle" not in restored(env, edited).snapshot() | env.seat_view("player_0")


def test_damaged_counts_in_a_batch_are_refused_or_harmless():
    games, rng, refused = opus_v0.batch(1, cards="market", num_players=5, offers="pairs"), np.random.default_rng(0), 0
    env = opus_v0.env(cards="market", num_players=5, offers="pairs")
    env.reset(seed=0)
    for _ in random_steps(env):
        if env.positions.states["shown_count"][0] > 12:
            break
    games.reset(seed=0)
    for seed in range(1000):
        states = env.positions.get_packed([0])
        field = states[rng.choice(["held", "shown", "shown_count", "reshuffles"])].reshape(-1)
        field[rng.integers(min(len(field), 100))] = rng.choice([-1, 0, 1, 2, 4, 9, 127])
        try:
            games.set_state([0], states)
        except InputError:
            refused += 1
            continue
        world = games.positions.get([0])
        games.game.kernels.determinize_one(world, games.game.setup, seed % 5, seed)
        games.game.check(world, games.game.setup, "world")
    assert 300 < refused < 900
