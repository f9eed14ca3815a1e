import numpy as np
import pytest

from alchemy_agents import evaluate, make_agent, read_records
from alchemy_agents.analysis.frames import decisions_frame
from alchemy_agents.evaluation.restricted import forbid
from alchemy_env import InputError, make_game, opus_v0
from support import opus_at

both_offers = pytest.mark.parametrize("offers", ["bundles", "pairs"])


def market(offers, players=4, **options):
    return make_game("opus", cards="market", num_players=players, offers=offers, **options)


def chosen(agent, env):
    return env.action_names[make_agent(agent, env).act(env)]


@both_offers
def test_the_market_is_short_fair_and_decided_by_trades(offers):
    game = market(offers)
    games = evaluate(game, ["greedy"] * 4, 1600).games
    assert 10 <= games["turns"].median() / 4 <= 30
    assert games["truncated"].mean() <= 0.01
    seats = games.filter(like="seat_").to_numpy()[games.index, games["winner"]]
    assert np.abs(np.bincount(seats) / len(games) - 0.25).max() < 0.07
    loner = forbid("greedy", game, "accept", *(["offer"] if offers == "pairs" else ["give", "ask"]))
    alone, *traders = evaluate(game, [loner, *["greedy"] * 3], 400).win_rates
    assert np.mean(traders) > 1.5 * alone > 0


@both_offers
def test_every_baseline_plays_the_market_and_its_records_open_by_themselves(offers, tmp_path):
    agents = ["random", "greedy", "hoarder", "hoarder:boiling", "lopsided", "mcts:4"]
    result = evaluate(market(offers, 6, max_rounds=25), agents, 6, record=tmp_path / "games.jsonl")
    assert result.truncated < 1
    records = read_records(tmp_path / "games.jsonl")
    assert records[0].game.offers == offers
    assert {"accept", "decline", "produce"} <= set(decisions_frame(records)["kind"])


def test_greedy_finishes_random_card_sets_well_within_the_limit():
    sets = [opus_v0.random_cards(seed) for seed in range(20)]
    assert evaluate("opus", ["greedy"] * 2, 40, cards=sets, max_rounds=1000).truncated == 0


@pytest.mark.parametrize("procedure", opus_v0.load_cards().procedures)
def test_a_hoarder_keeps_its_card_whatever_it_costs(procedure):
    needed = "mixing gold gold earth noble_materia clean_gold".replace(procedure, "fire")
    env = opus_at([f"{procedure} {procedure} {needed}", ""], options={"max_offers": 0})
    assert chosen(f"Hoarder:{procedure.title()}", env) in {f"discard {card}" for card in needed.split()}
    assert make_agent(f"hoarder:{procedure}", env).name == f"hoarder-v0:{procedure}"


@pytest.mark.parametrize(("name", "message"), [("hoarder:fire", "procedure to hoard"), ("hoarder-v1", "hoarder-v0")])
def test_only_procedures_are_hoarded(name, message):
    with pytest.raises(InputError, match=message):
        make_agent(name, make_game("opus"))


def test_lopsided_offers_what_nobody_needs_for_what_it_lacks():
    options = {"cards": "market", "offers": "pairs"}
    env = opus_at(["burning fire fire water spirit", "sulfur"], options=options)
    assert chosen("lopsided", env) == "offer spirit for sulfur"
    assert chosen("lopsided", opus_at(["burning fire fire", "sulfur"], options=options)) == "end_turn"


def test_a_forbidden_move_is_never_played_unless_it_is_the_only_one(tmp_path):
    game = market("pairs", 3, max_rounds=6)

    def stubborn(decisions):
        return np.where(decisions.action_mask[:, -1], len(game.moves) - 1, decisions.action_mask.argmax(axis=1))

    agents = [forbid("random", game, "offer"), forbid(stubborn, game, "decline"), "random"]
    evaluate(game, agents, 12, record=tmp_path / "games.jsonl")
    kinds = decisions_frame(tmp_path / "games.jsonl").groupby("agent")["kind"].agg(set)
    assert "offer" in kinds["random-v0"] - kinds["random-v0 without offer"]
    assert {"accept", "decline"} <= kinds["stubborn without decline"]


def test_forbidding_works_in_duel_and_names_a_wrong_kind():
    game = make_game("duel", max_turns=40)
    assert evaluate(game, [forbid("greedy", game, "transmute", "play"), "random"], 10).win_rates[0] == 0
    with pytest.raises(InputError, match="unknown kind of move 'offer'"):
        forbid("greedy", game, "offer")
