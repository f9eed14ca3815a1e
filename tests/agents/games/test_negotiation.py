import pandas as pd
import pytest

from alchemy_agents import evaluate, read_records
from alchemy_agents.analysis.frames import decisions_frame
from alchemy_agents.analysis.trades import own_trades, plot_trades, trade_summary, trades_frame
from alchemy_agents.games.opus.distance import Distances
from alchemy_agents.studies.negotiation import benchmark_game, negotiation, never_trading
from alchemy_env import InputError, make_game
from support import TESTS, alchemy, cards_in


@pytest.fixture(scope="module", params=["pairs", "bundles"])
def recorded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("market") / "games.jsonl"
    game = benchmark_game(request.param).replace(max_rounds=20)
    evaluate(game, ["greedy", "lopsided", "random", "greedy"], 8, record=path)
    return path


def test_distance_counts_the_cards_lacking_on_the_best_route():
    distance = Distances(benchmark_game())
    assert distance({}, {}) == (4, 14)
    assert distance(cards_in("azoth sublimation spirit spirit spirit"), {}) == (4, 10)
    assert distance(cards_in("elixir fire water water"), cards_in("salt azoth")) == (2, 3)
    assert distance(cards_in("elixir unification"), cards_in("salt azoth sulfur")) == (1, 0)
    full = make_game("opus")
    assert Distances(full)({}, {}) == (15, full.cards_needed({}).total())


def test_the_table_agrees_with_a_replay(recorded):
    records, trades = read_records(recorded), trades_frame(recorded)
    kinds = decisions_frame(records)["kind"]
    assert len(trades) == kinds.isin(["offer", "propose", "withdraw"]).sum()
    assert (trades["answer"] == "accepted").sum() == (kinds == "accept").sum() > 0
    record, distance = records[0], Distances(records[0].game)
    snapshots = [env.snapshot() for env in record.replay()]
    for row in trades[trades["game"] == 0].itertuples():
        before, after = snapshots[row.step], snapshots[row.step + 1]
        closed = after["last_offers"][row.proposer]
        assert (row.answer, row.proposer_agent) == (closed["outcome"], record.agents[before["active"]])
        assert cards_in(row.gives.replace("table ", "").replace("+", "")).keys() == {
            *closed["give_hand"],
            *closed["give_table"],
        }
        partner = closed["to"] if closed["taker"] is None else closed["taker"]
        assert (None if pd.isna(row.partner) else row.partner) == partner
        for side, seat in (("proposer", row.proposer), ("partner", partner)):
            for when, now in (("before", before), ("after", after)) if seat is not None else ():
                found = getattr(row, f"{side}_steps_{when}"), getattr(row, f"{side}_distance_{when}")
                assert found == distance(now["hands"][seat], now["tables"][seat])


def test_the_summary_and_the_picture_add_up(recorded):
    trades = trades_frame(recorded)
    made, summary = trades[trades["answer"] == "accepted"], trade_summary(trades).set_index("agent")
    assert (summary["offers"].sum(), summary["taken"].sum()) == (len(trades), len(made))
    assert summary.loc["greedy-v0", "gain"] > summary.loc["random-v0", "gain"]
    cards = sum(len(side.split(" + ")) for side in [*made["gives"], *made["asks"]] if side)
    for by in ("agent", "seat"):
        assert plot_trades(trades, by).axes[0].images[0].get_array().sum() == cards


def test_the_trades_command_with_and_without_offers(recorded, tmp_path):
    evaluate("opus", ["random"] * 2, 2, max_offers=0, max_rounds=2, record=tmp_path / "quiet.jsonl")
    assert alchemy("trades", tmp_path / "quiet.jsonl", "--out", tmp_path / "none") == 0
    assert pd.read_csv(tmp_path / "none" / "offers.csv").empty
    assert alchemy("trades", tmp_path / "quiet.jsonl", recorded, "--out", tmp_path / "all") == 0
    assert len(pd.read_csv(tmp_path / "all" / "offers.csv")) == len(trades_frame(recorded))
    assert (tmp_path / "all" / "trades.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="only Opus"):
        trades_frame(TESTS / "data" / "format1" / "duel.jsonl")


def test_the_measures_tell_a_trader_from_agents_that_trade_blindly_or_never(tmp_path):
    game = benchmark_game()
    assert negotiation(never_trading("greedy", game), 8)["share"][1] == 0
    assert alchemy("negotiation", "greedy", "--games", 120, "--out", tmp_path / "scores") == 0
    able, blind = pd.read_csv(tmp_path / "scores" / "negotiation.csv"), negotiation("random", 120)
    assert (able["share"][:3] > blind["high"][:3]).all()
    assert able["share"][3] < blind["low"][3]


def test_own_trades_are_those_of_the_first_agent(recorded):
    trades, own = trades_frame(recorded).query("answer == 'accepted'"), own_trades(read_records(recorded))
    gains = [
        getattr(row, f"{side}_distance_after") < getattr(row, f"{side}_distance_before")
        for row in trades.itertuples()
        for side in ("proposer", "partner")
        if getattr(row, side) == row.game % 4
    ]
    assert sorted(own["gains"]) == sorted(gains) != []


def test_a_failure_keeps_the_measures_that_are_done(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # It fails when it holds two seats of one game, as it first does in the last measure.
    (tmp_path / "fragile.py").write_text(
        "seats = {}\n"
        "def policy(decisions):\n"
        "    for game, seat in zip(decisions.game, decisions.player):\n"
        "        assert seats.setdefault(game, seat) == seat\n"
        "    return decisions.action_mask.argmax(axis=1)\n"
    )
    assert alchemy("negotiation", "fragile:policy", "--games", 4, "--out", "scores") == 1
    assert pd.read_csv("scores/negotiation.csv")["games"].tolist() == [4, 4, 4]
    assert "wins against three greedy" in capsys.readouterr().out
    monkeypatch.setattr("fragile.policy", lambda decisions: decisions.action_mask.argmax(axis=1))
    assert alchemy("negotiation", "fragile:policy", "--games", 4, "--out", "scores") == 0
    assert len(pd.read_csv("scores/negotiation.csv")) == 4
    assert alchemy("negotiation", "greedy", "--games", 4, "--out", "scores") == 2
