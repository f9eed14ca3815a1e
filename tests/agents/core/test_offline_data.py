import numpy as np
import pytest

from alchemy_agents import TextAgent, evaluate, read_records
from alchemy_agents.analysis import duel, opus
from alchemy_agents.analysis.frames import decisions_frame, offline_arrays
from alchemy_agents.analysis.sampling import play_games
from alchemy_env import make_game

MARKET = make_game("opus", cards="market", num_players=3, offers="pairs", max_offers=0)


def first_legal(decisions):
    return decisions.action_mask.argmax(axis=1)


def tires_after(moves):
    replies = iter(range(moves))

    def tired(prompt):
        return "enough" if next(replies, None) is None else prompt.split("Legal moves:")[-1].split("]")[0] + "]"

    return TextAgent(tired)


@pytest.mark.parametrize("game", [make_game("duel"), MARKET], ids=["duel", "market"])
def test_a_forfeit_pays_what_the_match_paid(game, tmp_path):
    rivals = game.num_players - 1
    result = evaluate(game, [tires_after(30), *["greedy"] * rivals], game.num_players, record=tmp_path / "games.jsonl")
    records = read_records(tmp_path / "games.jsonl")
    for record, row in zip(records, result.games.itertuples(), strict=True):
        assert (
            (record.returns[row.seat_0], record.returns[row.seat_1]) == (row.return_0, row.return_1) == (-1, 1 / rivals)
        )
        assert set(record.winners) == set(range(game.num_players)) - {row.seat_0}
    arrays, frame = offline_arrays(records), decisions_frame(records)
    last = arrays["next_index"] < 0
    assert arrays["reward"][last].tolist() == np.where(arrays["agent"][last] == "tired", -1, 1 / rivals).tolist()
    assert frame["won"].equals(frame["agent"] != "tired")
    assert (frame["forfeited"].all(), frame["truncated"].any()) == (True, False)
    # Nobody reached the goal, so these games say nothing of how that is done.
    assert (opus.winners_productions(frame) if game is MARKET else duel.pace(frame)).empty


def test_records_give_the_rules_returns():
    records = play_games(MARKET.replace(max_rounds=40), ["greedy"] * 3, 12)
    assert {len(record.winners) for record in records} == {0, 1}
    for record in records:
        *_, env = record.replay()
        assert record.returns == tuple(env.rewards.values())


def test_arrays_hold_a_repeated_game_once_and_say_where_each_row_came_from(tmp_path):
    game = MARKET.replace(max_rounds=12)
    records = play_games(game, [first_legal] * 3, 6) + play_games(game, ["greedy", "random", "random"], 3, seed=1)
    np.savez(tmp_path / "arrays.npz", **offline_arrays(records + records))
    arrays, frame = dict(np.load(tmp_path / "arrays.npz")), decisions_frame(records)
    assert np.unique(arrays["game"]).tolist() == [0, 3, 6, 7, 8]
    once = frame[frame["game"].isin(arrays["game"])]
    for name in ("seed", "agent", "action", "step"):
        assert arrays[name].tolist() == once[name].tolist()
    rates = (opus.discard_rates(each, arrays, game) for each in (frame, once))
    assert next(rates).equals(next(rates))
