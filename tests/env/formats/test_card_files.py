import numpy as np
import pytest
import tomli_w

from alchemy_agents import evaluate
from alchemy_env import GAMES, InputError, duel_v0, make_game, opus_v0
from alchemy_env.formats.files import as_toml, read_lines, read_toml
from support import TEA, alchemy


def default_text(game):
    return GAMES[game].default_cards_file.read_text()


@pytest.mark.parametrize("game", ["duel", "opus"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files_as_people_save_them(game, encoding, tmp_path):
    text = default_text(game).replace('"guild_master"', '"Guild Master"').replace("energy", "Energy")
    text = text.replace('"clean_gold"', '" Clean Gold"').replace("[[cards]]", "[[Cards]]")
    (tmp_path / "cards.toml").write_bytes(f"# café\n{text}".replace("\n", "\r\n").encode(encoding))
    assert make_game(game, cards=tmp_path / "cards.toml").cards_hash == make_game(game).cards_hash


@pytest.mark.parametrize(
    ("game", "old", "new", "message"),
    [
        ("duel", "take = { energy", "taek = { energy", "cards 'chemist', top #1: unknown key 'taek'.*'take'"),
        ("duel", "take = { lead", "take = { leed", "'silversmith', bottom #1, take: unknown item 'leed'.*'lead'"),
        ("duel", "take = { energy = 2", "take = { energy = 7", "'chemist', top #1, take, energy: .*1 to 6"),
        ("duel", '"miner"', '"mage"', "'mage' has 2 cards and 'miner' has no cards"),
        ("duel", "gold = 1", "silver = 1", "transmutes: no way to gold"),
        ("duel", "gain = { silver = 1 }", "gain = { lead = 1 }", "no way to gold.*silver"),
        ("duel", "take = { energy = 2", "take = { gold = 1", "only be the 'gain' of a transmute"),
        ("duel", "get = { silver", "get = { copper", "copper is under both"),
        ("duel", "format = 1", "format = 2", "upgrade"),
        ("duel", "format = 1", "format = ", "not valid TOML.*line"),
        ("duel", "format = 1", "#" * 300_000, "over the limit"),
        ("opus", '"boiling"', '"boilling"', "'burning_stone', recipes #2, procedure: .*did you mean 'boiling'"),
        ("opus", "{ lapis = 1, water = 1 }", "{ resurrected_lapis = 1 }", "can never be made"),
        ("opus", "gold = 2", "gold = 6", "'clean_gold', recipes #1, inputs: it never fits a hand"),
        ("opus", "copies = 6", "copies = 60", "the limit is 1 to 512"),
        ("opus", '"diluted_lapis"', '"=SUM(A1)"', "must start with a letter"),
        ("opus", '"diluted_lapis"', '"[red]x\\u001b"', "must start with a letter"),
        ("opus", '"diluted_lapis"', '"fire"', "listed twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_the_place_and_the_fix(game, old, new, message, tmp_path):
    (tmp_path / "mine.toml").write_text(default_text(game).replace(old, new))
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        make_game(game, cards=tmp_path / "mine.toml")


@pytest.mark.parametrize("game", ["duel", "opus"])
def test_export_then_check(game, tmp_path, capsys):
    path = tmp_path / "cards.toml"
    assert alchemy("cards", "export", game, path) == alchemy("cards", "check", path) == 0
    assert make_game(game).cards_hash in capsys.readouterr().out
    assert alchemy("cards", "export", game, path) == 2
    path.write_text(as_toml(make_game(game).cards))
    assert make_game(game, cards=path).cards_hash == make_game(game).cards_hash


def test_random_cards_are_distinct_and_get_won():
    sets = [duel_v0.random_cards(seed) for seed in range(60)]
    assert len({cards.hash for cards in sets}) == 60
    games = evaluate("duel", ["greedy", "greedy"], 600, cards=sets).games
    assert games.groupby("card_set")["truncated"].mean().max() < 0.5


def test_greedy_plays_other_recipes_even_with_a_loop():
    assert evaluate("opus", ["greedy", "greedy"], 40, cards=TEA, goal="iced tea", max_rounds=400).truncated == 0


def test_a_character_cannot_reach_gold_by_anothers_transmutes(tmp_path):
    cards = duel_v0.load_cards().model_dump(mode="json", exclude_defaults=True)
    for actions in (cards["transmutes"], *(card[end] for card in cards["cards"] for end in ("top", "bottom"))):
        actions[:] = [action for action in actions if "silver" not in action.get("gain", {}) | action.get("get", {})]
    (tmp_path / "mine.toml").write_text(tomli_w.dumps(cards))
    with pytest.raises(InputError, match=r"'craftsman', transmutes: no way to gold.*silver"):
        duel_v0.load_cards(tmp_path / "mine.toml")


def test_a_batch_refuses_decks_of_different_sizes(tmp_path):
    (tmp_path / "more.toml").write_text(default_text("opus").replace("fire = 9", "fire = 40"))
    with pytest.raises(InputError, match="same number of cards"):
        opus_v0.batch(2, cards=[None, tmp_path / "more.toml"])


def test_names_as_the_cards_print_them(tmp_path):
    text = default_text("duel").replace('"thief"', '"The Thief"').replace('"guild_master"', '"the guild\u2011master"')
    (tmp_path / "cards.toml").write_text(text, "utf-8")
    assert make_game("duel", cards=tmp_path / "cards.toml").cards_hash == make_game("duel").cards_hash
    assert make_game("opus", goal="Latona (Philosophical Sulfur)").options["goal"] == "latona"


@pytest.mark.parametrize("padding", [0, 1, 2, 2**18 - 100])
def test_utf8_is_read_as_utf8_whatever_its_comments_and_size(padding, tmp_path):
    name, file = "café 水銀 पारा ртуть 😀", tmp_path / "file"
    file.write_bytes(f'# coding: latin-1{" " * padding}\rname = "{name}"\r\n'.encode())
    assert read_toml(file) == {"name": name}
    file.write_bytes((" " * padding + f"{name}\n" * 9000).encode())
    assert {text for _, text in read_lines(file, 2**20)} == {name}


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1), ("utf-16-be", 1)])
def test_another_encoding_is_named_as_the_cause(encoding, line, tmp_path):
    (tmp_path / "file").write_bytes('format = 1\nname = "café"\n'.encode(encoding))
    for read in read_toml, lambda file: list(read_lines(file, 100)):
        with pytest.raises(InputError, match=f"line {line}: it is not text in UTF-8; save"):
            read(tmp_path / "file")


def test_numpys_scalars_count_as_pythons():
    env = duel_v0.env(max_turns=np.int64(50))
    env.reset(seed=np.uint8(1))
    before = env.snapshot()
    env.reset(options={"snapshot": before | {"turn": np.int64(0), "center": np.array(before["center"])}})
    assert env.snapshot() == before
