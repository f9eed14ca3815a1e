import pickle

import pytest

from alchemy_env import InputError, make_game, opus_v0
from alchemy_env.formats.files import as_toml
from support import TEA, alchemy


def card_file(folder, text):
    (folder / "cards.toml").write_text(text, "utf-8")
    return folder / "cards.toml"


def chain(names, count=1):
    """Each substance is made from `count` of the one before."""
    recipes = zip(names, ["ore", *names], [1] + [count] * len(names), strict=False)
    return "elements = { ore = 20 }\nprocedures = { smelting = 20 }\n" + "".join(
        f'[[substances]]\nname = "{name}"\ncopies = 6\n'
        f'recipes = [{{ procedure = "smelting", inputs = {{ "{source}" = {many} }} }}]\n'
        for name, source, many in recipes
    )


def test_a_files_goal_holds_unless_another_is_given(tmp_path):
    path = card_file(tmp_path, 'Goal = "Latona"\n' + make_game("opus").default_cards_file.read_text())
    assert opus_v0.env(cards=path).game.options["goal"] == opus_v0.batch(1, cards=path).game.options["goal"] == "latona"
    chosen = make_game("opus", cards=path, goal="resurrected_lapis")
    assert pickle.loads(pickle.dumps(chosen)).options["goal"] == "resurrected_lapis"
    assert chosen.cards_hash == make_game("opus").cards_hash


def test_new_cards_bring_their_goal_unless_one_was_chosen():
    market = make_game("opus").replace(cards="market")
    assert market.options["goal"] == "elixir"
    assert market.replace(cards=None).options["goal"] == "resurrected_lapis"
    assert make_game("opus", goal="sulfur").replace(cards="market").options["goal"] == "sulfur"


def test_a_missing_or_misspelt_goal_is_explained(tmp_path):
    with pytest.raises(InputError, match="these cards name no goal"):
        make_game("opus", cards=TEA)
    with pytest.raises(InputError, match=r"cards\.toml: unknown goal 'tee'.*'tea'"):
        opus_v0.load_cards(card_file(tmp_path, 'goal = "tee"\n' + TEA.read_text()))


def test_a_built_in_name_is_not_mistaken_for_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "market").write_text(TEA.read_text())
    assert opus_v0.load_cards("./market") == opus_v0.load_cards(TEA) != opus_v0.load_cards("Market")
    assert alchemy("cards", "export", "opus", "mine.toml", "--cards", "market") == 0
    assert opus_v0.load_cards("mine.toml") == opus_v0.load_cards("market")
    assert alchemy("cards", "check", "market") == 0
    assert "Goal: Elixir" in capsys.readouterr().out


def test_a_goal_beyond_the_planners_limit_is_refused(tmp_path):
    path = card_file(tmp_path, chain([f"s{level}" for level in range(32)], 2))
    assert len(make_game("opus", cards=path, goal="s9").shortest_plan()) == 1023
    with pytest.raises(InputError, match="'s10' takes 2,047 productions, and the limit is 1,024"):
        make_game("opus", cards=path, goal="s10")


@pytest.mark.parametrize("name", ["தங்கம்", "सोना", "ทองคำ", "金", "می\u200cخک", "e\u0301tain"])
def test_names_in_any_script(name, tmp_path):
    env = opus_v0.env("ansi", cards=card_file(tmp_path, chain([name])), goal=name)
    env.reset(seed=0)
    assert env.game.options["goal"] in env.render().lower()


@pytest.mark.parametrize("name", ["\u0301a", "a\u202eb", "a<b", "1a"])
def test_names_hold_no_markup_or_controls(name, tmp_path):
    with pytest.raises(InputError, match="must start with a letter"):
        opus_v0.load_cards(card_file(tmp_path, chain([name])))


def test_the_rulebooks_spellings_mean_the_same_cards(tmp_path):
    text = make_game("opus").default_cards_file.read_text()
    for ours, printed in {
        '"distillation"': '"Destillation"',
        "antimony = 1": "Antimon = 1",
        "spirit = 1": '"The Alchemists Spirit" = 1',
        '"azoth"': '"Azoth (Unified Fluid Mercury)"',
    }.items():
        assert ours in text
        text = text.replace(ours, printed)
    game = make_game("opus", cards=card_file(tmp_path, text), goal="Resurrected Lapis Philosophorum")
    assert (game.cards_hash, game.options) == (make_game("opus").cards_hash, make_game("opus").options)
    with pytest.raises(InputError, match="one card twice"):
        opus_v0.load_cards(card_file(tmp_path, text.replace("Antimon = 1", "Antimon = 1, antimony = 1")))


def test_random_sets_never_change():
    pinned = [("76c811d7449bffe3", "clean_mercury"), ("77376033de232bc0", "black_united_substance")]
    assert [(cards.hash, cards.goal) for cards in map(opus_v0.random_cards, range(2))] == pinned


def test_random_sets_vary_in_depth_and_share_the_default_layout(tmp_path):
    sets = [opus_v0.random_cards(seed) for seed in range(30)]
    games = opus_v0.batch(4, cards=[None, *sets])
    games.reset(0)
    lengths = [len(game.shortest_plan()) for game in games.positions.games[1:]]
    assert lengths == [cards.plan_lengths[cards.goal] for cards in sets]
    assert len(set(lengths)) >= 10
    assert set(lengths) <= set(range(4, 17))
    assert opus_v0.load_cards(card_file(tmp_path, as_toml(sets[0]))) == sets[0]
