"""One setting changes one thing, and a setting that is accepted takes effect."""

import tomllib

import pytest

from alchemy_agents import train
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.training.config import flatten
from alchemy_agents.training.presets import described_presets
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError
from support import ROOT, TESTS, TINY_RUN, alchemy, as_flags, trainer_for


def settings_of(game, given=None, file=None):
    return flatten(load_config(game, file, given).model_dump(mode="json"))


def changed(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int) else value + 0.0001 if isinstance(value, float) else value


@pytest.mark.parametrize("game", ["duel", "opus"])
def test_any_one_key_changes_that_key_alone(game, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the cores that pay depend on other settings
    usual = settings_of(game)
    others = {
        "network": "mine:Net",
        "optimizer": "adam",
        "learner": "mine:Learner",
    }
    others |= {"options.max_turns" if game == "duel" else "options.num_players": 3}
    for key, value in [*((key, changed(value)) for key, value in usual.items()), *others.items()]:
        if key not in ("format", "steps", "ppo.entropy"):
            assert settings_of(game, {key: value}) == usual | {key: value}


@pytest.mark.parametrize(
    ("given", "final"),
    [
        ({"ppo.entropy": 0.1}, 0.005),
        ({"ppo.entropy": 0.0}, 0.0),
        ({"ppo.entropy": 0.0, "ppo.final_entropy": 0.1}, 0.1),
        ({"ppo.entropy": 0.1, "preset": "assisted"}, 0.1),
        ({"learner": "mmd"}, 0.05),
    ],
)
def test_the_entropy_bonus_rises_only_when_asked(given, final):
    assert load_config("duel", None, given).ppo.final_entropy == final


def test_a_preset_follows_the_runs_length_and_a_resumed_run_keeps_what_it_began_with(tmp_path):
    short, between, long = (load_config("duel", None, {"steps": steps}).ppo for steps in (10**3, 2 * 10**7, 10**10))
    assert short == load_config("duel", None, {"steps": 10**6}).ppo
    assert short.learning_rate > between.learning_rate > long.learning_rate
    assert sum(short.hidden) < sum(long.hidden)
    assert [short.games, between.games, long.games] == [256, 2048, 4096]
    train("duel", tmp_path, settings=TINY_RUN | {"evaluation.opponents": []})
    train("duel", tmp_path, settings={"steps": 10**10}, resume=True, callback=lambda *_: False)
    assert load_config("duel", tmp_path / "config.toml").ppo.learning_rate == short.learning_rate


@pytest.mark.parametrize(
    ("game", "given", "preset"),
    [
        ("duel", {"format": 3}, "assisted"),
        ("duel", {"format": 3, "learner": "value"}, "value"),
        ("opus", {"format": 2, "options.cards": "market"}, "assisted-market"),
        ("opus", {"format": 3, "preset": "market"}, "assisted-market"),
        ("opus", {"preset": "plain"}, "distil"),
    ],
)
def test_an_earlier_config_means_the_preset_that_it_meant(game, given, preset):
    assert load_config(game, None, given).preset == preset


def test_a_presets_shipped_opponent_is_left_out_on_other_cards():
    assert "ppo-v0" in load_config("duel").evaluation.curve_opponents
    assert load_config("duel", None, {"options.cards": "balanced"}).evaluation.curve_opponents == ("greedy",)


@pytest.mark.parametrize(
    ("game", "given", "preset"),
    [
        ("duel", {"learner": "Value"}, "value"),
        ("duel", {"options.cards": ["balanced", "balanced"]}, "slots"),
        ("duel", {"options.cards": ["balanced", "balanced"], "preset": "ppo"}, "ppo"),
        ("duel", {"learner": "mmd"}, "ppo"),
        ("opus", {"options.cards": "Market"}, "ppo-market"),
        ("opus", {"preset": " Market"}, "market"),
    ],
)
def test_only_the_preset_the_learner_and_the_cards_choose_a_preset(game, given, preset):
    assert load_config(game, None, given).preset == preset


def test_cards_alone_leave_the_table_as_it_is_and_the_market_preset_lays_the_benchmarks():
    assert load_config("opus", None, {"options.cards": "market"}).options == {"cards": "market"}
    assert load_config("opus", None, {"preset": "market"}).options == {
        "cards": "market",
        "num_players": 4,
        "max_rounds": 200,
        "offers": "pairs",
    }


def test_start_from_brings_the_network_and_its_shape_alone():
    usual, started = settings_of("duel"), settings_of("duel", {"start_from": "ppo-v0"})
    differences = {key: value for key, value in started.items() if value != usual[key]}
    assert differences == {"start_from": "ppo-v0", "network": "slots", "ppo.hidden": [192, 192], "ppo.slot_width": 48}


def test_a_file_of_format_1_keeps_what_it_left_out_and_one_without_a_format_is_of_today(tmp_path):
    (tmp_path / "typed.toml").write_text("seed = 0\n")
    assert settings_of("opus", file=tmp_path / "typed.toml") == settings_of("opus")
    for game, run in (("opus", "opus_run"), ("duel", "run")):
        stored = flatten(tomllib.loads((TESTS / "data/format1" / run / "config.toml").read_text()))
        sizes = ("steps", "opponents", "options", "league", "evaluation", "format", *TINY_RUN, "ppo.slot_width")
        implied = {key: value for key, value in stored.items() if not key.startswith(sizes)}
        assert implied.items() <= settings_of(game, {"format": 1}).items()
    assert settings_of("duel", {"format": 1, "start_from": "ppo"})["start_from"] == "ppo-v0"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"learner": "value", "ppo.hidden": [16, 16], "ppo.entropy": 0.3}, "ppo.entropy would have no effect"),
        ({"learner": "alphazero", "imitation.share": 0.5}, "the learner alphazero does not read it"),
        ({"learner": "alphazero", "shaping.weight": 0.1}, "shaping.weight would have no effect"),
        ({"imitation.teacher": "random"}, "imitation.share is 0"),
        ({"start_from": "ppo", "ppo.hidden": [192, 128], "ppo.action_bias": {"swap": -1.0}}, "a run with start_from"),
        ({"ppo.slot_width": 48}, "the network cards does not read it"),
        ({"exploration.noise": 0.5}, "has no habits"),
        ({"ppo.outlook_weight": 0.5}, "has no outlook"),
        ({"curriculum.share": 0.5}, "no shorter goals"),
        ({"network": "value", "ppo.hidden": [16, 16]}, "use --preset value"),
        ({"starts": "scrambled"}, "no scrambled starts"),
        ({"preset": "slot"}, "did you mean 'slots'"),
    ],
)
def test_a_setting_without_effect_is_refused_before_any_work(given, said, tmp_path):
    with pytest.raises(InputError, match=said):
        train("duel", tmp_path / "run", settings=TINY_RUN | given)
    assert not (tmp_path / "run").exists()


def test_a_presets_limit_never_lengthens_the_users_game():
    for rounds, trained in ((8, 8), (5000, 1500)):
        (table,) = trainer_for("opus2", preset="assisted", **{"options.max_rounds": rounds}).batches
        assert {game.options["max_rounds"] for game in table.rollouts.positions.games} == {trained}


def test_a_dry_run_prints_the_config_that_the_run_stores(tmp_path, capsys):
    flags = "train", "duel", "--preset", "slots", "--out", tmp_path / "run", *as_flags(TINY_RUN)
    assert alchemy(*flags, "--dry-run") == 0
    printed = capsys.readouterr().out
    assert not (tmp_path / "run").exists()
    assert alchemy(*flags) == 0
    assert capsys.readouterr().out.startswith("The preset slots, on the assisted track.\n")
    assert tomllib.loads(printed) == tomllib.loads((tmp_path / "run" / "config.toml").read_text())


def test_repeated_opponents_make_an_even_mix(capsys):
    assert alchemy("train", "duel", "--opponents", "greedy", "--opponents", "Self", "--dry-run") == 0
    assert tomllib.loads(capsys.readouterr().out)["opponents"] == {"greedy": 1, "self": 1}


@pytest.mark.parametrize("game", ["duel", "opus"])
def test_every_preset_is_listed_and_every_shipped_config_loads(game, capsys):
    assert alchemy("presets", game) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert [load_config(game, None, {"preset": name}).preset for name in listed] == list(described_presets(game))
    files = [*ROOT.glob(f"agents/*/games/{game}/weights/*.toml"), *ROOT.glob(f"experiments/configs/{game}_*.toml")]
    assert {load_config(game, file, {"start_from": ""}).game for file in files} == {game}


@pytest.mark.parametrize(
    ("given", "track", "uses_simulator"),
    [
        ({}, "plain", False),
        ({"starts": "scrambled"}, "plain", True),
        ({"network": "cards"}, "assisted", False),
        ({"shaping.progress": 0.1}, "assisted", False),
        ({"ppo.step_cost": 0.1}, "assisted", False),
        ({"imitation.share": 0.5}, "assisted", False),
        ({"reward": lambda new: new.reward}, "assisted", False),
        ({"learner": "alphazero", "shaping.progress": 0.5}, "plain", True),
    ],
)
def test_the_track_follows_from_the_settings(given, track, uses_simulator):
    about = trainer_for(
        "opus2", preset="assisted", **{"network": "mlp", "shaping.progress": 0.0, "ppo.step_cost": 0.0} | given
    ).trained_for
    assert (about["track"], about["uses_simulator"]) == (track, uses_simulator)


def test_a_run_inherits_the_track_and_the_positions_of_its_start_also_when_resumed(tmp_path):
    plain = TINY_RUN | {"shaping.weight": 0.0, "evaluation.opponents": []}
    for name, weight, track in (("shaped", 0.5, "assisted"), ("plain", 0.0, "plain")):
        train("duel", tmp_path / name, settings=plain | {"shaping.weight": weight})
        train("duel", tmp_path / f"{name}2", settings=plain | {"start_from": tmp_path / name, "steps": 256})
        train("duel", tmp_path / f"{name}2", settings={"steps": 512}, resume=True)
        about = read_weights(tmp_path / f"{name}2")[0]["trained_for"]
        assert (about["track"], about["steps"], about["positions"]) == (track, 512, 1536)
