"""The session that the terminal and the browser share, and the words that it finds."""

import re
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from alchemy_agents import evaluate, make_agent, read_records
from alchemy_app.guides.base import Aim, Guide
from alchemy_app.guides.duel import DuelGuide
from alchemy_app.guides.opus import OpusGuide
from alchemy_app.play.replay import export_gif
from alchemy_app.play.roster import is_baseline
from alchemy_app.play.session import HUMAN, Session
from alchemy_app.play.thoughts import thoughts_of
from alchemy_env import IllegalActionError, InputError, make_game
from alchemy_env.render.canvas import Canvas
from support import duel_at, mask_of, opus_at, play, random_steps, small_env


def test_a_duel_screen_fits_a_small_terminal_with_plays_before_swaps():
    guide, characters = DuelGuide(), set()
    for seed in range(20):
        env = small_env("duel", seed)
        for _ in random_steps(env, 60, seed):
            view = env.seat_view(env.agent_selection)
            menu = "\n".join(guide.menu(env, guide.order(env.game, np.flatnonzero(mask_of(env)).tolist())))
            lines = ["", *guide.position(env.game, env.snapshot(), view["player"]).split("\n"), *menu.split("\n"), ">"]
            assert len(lines) <= 24
            assert max(map(len, lines)) <= 80
            assert "play " not in menu.partition("swap")[2]
            characters.add(view["characters"][view["player"]])
    assert len(characters) == 9


def test_a_moves_name_follows_its_card():
    env, guide = duel_at(), DuelGuide()
    for line, name in (
        ("play craftsman", "play own1 1"),
        ("swap silversmith craftsman", "swap own1 center2"),
        ("play Craftsman 1", "play center2 1"),
        ("swap guild master mage", "swap own2 center1"),
    ):
        (action,) = guide.parse(env, line)
        assert env.action_names[action] == name
        if line.startswith("swap"):
            env.step(action)
    with pytest.raises(InputError, match="rival's row"):
        guide.parse(env, "play thief")


def test_narration_speaks_from_the_readers_side():
    env = duel_at(action={"type": "collect", "gain": {"lead": 1}, "rival_loses": {"energy": 1}})

    def told(name, reader):
        return DuelGuide().narrate(env.game, env.snapshot(), env.action_names.index(name), reader)

    rows = [told("swap rival1 center1", reader) for reader in (0, 1, None)]
    assert [row.split("(")[1].split(")")[0] for row in rows] == ["rival's row", "your row", "player_1's row"]
    assert told("play own1 1", 1).endswith("you lose 1 Energy")


@pytest.mark.parametrize(
    ("position", "move", "reason"),
    [
        (lambda: duel_at(rotated=False, token="mage"), "rotate center1", "Mage has the token"),
        (lambda: duel_at(rotated=False), "play own1 1", "rotate a card first"),
        (lambda: duel_at(locked=["mage"]), "swap own1 center1", "Mage is locked"),
        (lambda: duel_at(played=["mage"]), "play center1 1", "played Mage already"),
        (lambda: duel_at(own=(3, 3, 0, 0)), "transmute 1", "you need another 1 Energy"),
        (lambda: duel_at(own=(4, 3, 6, 0)), "transmute 1", "would not fit"),
        (lambda: opus_at(["mercury earth", ""]), "produce mercury 1", "you lack Burning, Fire in hand"),
        (lambda: opus_at(["fire", ""]), "discard fire", "more than 7 cards"),
        (lambda: opus_at(["fire " * 8, ""]), "end_turn", "discard down to 7"),
    ],
)
def test_a_refusal_gives_its_reason_and_changes_nothing(position, move, reason):
    session = seated_at(env := position())
    with pytest.raises(IllegalActionError, match=reason):
        session.play([env.action_names.index(move)])
    assert env.actions == []
    assert not session.can_undo


@pytest.mark.parametrize(("variant", "guide"), [("duel", DuelGuide()), ("opus3", OpusGuide())])
def test_every_illegal_move_has_a_reason_of_its_own(variant, guide):
    env = small_env(variant, 3)
    for step in random_steps(env, 60):
        for action in np.flatnonzero(mask_of(env) == 0)[step % 3 :: 3]:
            assert guide.refusal(env, action) not in (Guide().refusal(env, action), "you lack ")


def seated_at(env):
    session = Session(env.game, [HUMAN, *["greedy"] * (env.game.num_players - 1)], 0)
    session.env = env
    return session


@pytest.mark.parametrize(
    ("own", "rival", "action", "words"),
    [
        (0, 0, {"type": "steal", "take": {"energy": 2}}, "nothing changes"),
        (0, 1, {"type": "steal", "take": {"energy": 2}}, "steal 1 Energy"),
        (
            5,
            0,
            {"type": "collect", "gain": {"energy": 3}, "rival_gains": {"lead": 1}},
            "gain 1 Energy; rival gains 1 Lead",
        ),
        (
            1,
            1,
            {"type": "collect", "pay": {"energy": 1}, "rival_loses": {"energy": 2}},
            "pay 1 Energy; rival loses 1 Energy",
        ),
    ],
)
def test_the_log_gives_what_changed(own, rival, action, words):
    env = duel_at((own, 0, 0, 0), (rival, 0, 0, 0), action)
    (told,) = seated_at(env).play([env.action_names.index("play own1 1")])
    assert told.text == f"play Craftsman: {words}"


MARKET = {"cards": "market"}


@pytest.mark.parametrize("table", ["sulfur mercury", "sulfur salt", "mercury salt", "mercury azoth"])
def test_fast_forward_stops_for_a_win_by_any_way(table):
    game = make_game("opus", **MARKET)
    recipes = [each for each in game.productions if each.output == "elixir"]
    wins = [(recipe, lacking) for recipe in recipes if len(lacking := recipe.from_table.keys() - table.split()) == 1]
    for recipe, (name,) in wins:
        step = next(each for each in game.productions if each.output == name)
        hand = " ".join((Counter(recipe.from_hand) + Counter(step.from_hand) + Counter(["spirit"] * 2)).elements())
        for aim in (Aim(), Aim("sulfur")):
            session = seated_at(opus_at([hand, ""], [table, ""], MARKET))
            session.set_aim(aim)
            with pytest.raises(InputError, match=f"(?i)win now: produce {name}, then elixir"):
                list(session.skip())
    assert wins


@pytest.mark.parametrize(
    ("given", "asked", "keep", "reason"),
    [
        ("fire", "earth", (), "this offer brings Sulfur nearer"),
        ("fire", "earth", ("earth",), None),
        ("fire", "burning", (), None),
        ("water", "earth", (), None),
        ("elixir", "sulfur", (), "this offer brings a card that you will need"),
        ("elixir", "sulfur", ("sulfur", "sulfur"), None),
        ("elixir", "burning", (), None),
    ],
)
def test_fast_forward_stops_only_for_an_offer_that_helps(given, asked, keep, reason):
    env = opus_at(["sulfur sulfur burning fire earth", "fire water elixir"], options=MARKET, active=1, player=1, turn=1)
    play(env, f"give hand {given}", f"ask hand {asked}", "propose all")
    session = seated_at(env)
    session.set_aim(Aim(None, keep))
    assert session.real_choice() == reason


def test_fast_forward_reaches_its_target_keeps_cards_and_is_undone_after_a_restart(tmp_path):
    session = Session(make_game("opus"), [HUMAN, "passive"], 1)
    kept = next(iter(session.env.snapshot()["hands"][0]))
    session.set_aim(Aim("azoth", (kept, "no such card")))
    made = [told.cards[0] for told in session.skip() if told.kind == "produce"]
    assert (len(made), session.real_choice()) == (1, "you can produce Azoth")
    assert kept in session.env.snapshot()["hands"][0]
    session.save(file := tmp_path / "game.jsonl")
    resumed = Session.resume(read_records(file)[0], session.seats, file)
    assert resumed.aim == Aim("azoth", (kept,))
    assert resumed.undo() == "took back the fast-forward"
    assert (resumed.env.actions, resumed.can_undo) == ([], False)
    session.play(session.guide.course(session.env, 0, session.aim)["plan"])
    assert session.aim.target is None


def test_an_undo_gives_back_the_target_the_kept_cards_and_the_log_even_after_a_restart(tmp_path):
    session = Session(make_game("opus"), [HUMAN, "passive"], 1)
    session.set_aim(Aim("azoth"))
    list(session.skip())
    (last_step,) = session.guide.course(session.env, 0, session.aim)["plan"]
    session.set_aim(aim := Aim("azoth", ("azoth",)))
    story = session.story[-20:]
    session.play([last_step])
    while len(session.env.actions) < story[-1].ply + 2 * session.guide.log_moves:
        list(session.skip()) if session.can_skip else session.play(session.moves()[:1])
        list(session.advance())
    assert session.aim == Aim()
    session.save(file := tmp_path / "game.jsonl")
    for each in (session, Session.resume(read_records(file)[0], session.seats, file)):
        while len(each.env.actions) > story[-1].ply + 1:
            words = each.undo()
        assert words.startswith("took back your move (produce Azoth")
        assert (each.aim, each.story[-20:]) == (aim, story)


def test_fast_forward_never_runs_to_a_rivals_win_unannounced():
    game, warned_of, losses = make_game("opus", cards="market", num_players=3), set(), 0
    for seed in range(8):
        session = Session(game, [HUMAN, "greedy", "greedy"], seed)
        while session.in_progress:
            if not session.can_skip:
                session.play(session.moves()[-1:] if session.env.snapshot()["offer"] else session.moves()[:1])
                list(session.advance())
                continue
            to_go = [len(game.shortest_plan(table)) for table in session.env.snapshot()["tables"]]
            list(session.skip())
            if winner := session.env.snapshot()["winner"]:
                assert to_go[winner] <= 2
                losses += 1
            for rival, words in re.findall(r"player_(\d) is (one|two) production", session.why_stopped() or ""):
                now = len(game.shortest_plan(session.env.snapshot()["tables"][int(rival)]))
                assert now == {"one": 1, "two": 2}[words] != to_go[int(rival)]
                warned_of.add(now)
    assert (warned_of, losses > 0) == ({1, 2}, True)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("trade 2 fire for gold", "only 1 Fire in hand"),
        ("trade table azoth for gold", "no Azoth on your table"),
        ("trade fire for 4 gold", "no rival holds more than 3 cards"),
        ("trade fire for table azoth, table latona", "no one rival has Azoth, Latona on the table"),
        ("trade fire for table azoth with player_2", "player_2's table lacks Azoth"),
        ("trade fire for 2 gold with player_2", "player_2 has only 1 hidden"),
        ("trade fire for mixing", "all 3 Mixing"),
    ],
)
def test_an_offer_that_cannot_be_taken_is_told_why(line, reason):
    session = seated_at(opus_at(["fire mixing mixing mixing", "gold gold soul", "water"], ["", "azoth", "latona"]))
    session.consider(session.guide.parse(session.env, "trade fire for 2 gold"))
    with pytest.raises(InputError, match=reason):
        session.consider(session.guide.parse(session.env, line))
    assert session.env.actions == []


def test_thoughts_are_whole_offers_whose_shares_add_up():
    env = opus_at(
        ["sulfur burning fire water water", "mercury distillation"], options=MARKET, known=[{}, {"mercury": 1}]
    )
    for name in ("greedy", "ppo"):
        moves = thoughts_of(make_agent(name, env), env, OpusGuide(), 0).moves
        assert re.fullmatch(r"propose to .*: give .* for .*", moves[0][1])
        assert not {env.game.moves[action].kind for action, *_ in moves} & {"give", "ask"}
        assert 0.1 < sum(share for *_, share in moves) <= 1 + 1e-6


def test_a_person_cannot_move_for_a_rival_or_twice_at_once():
    session = Session(make_game("duel"), ["greedy", HUMAN], 1)
    with pytest.raises(InputError, match="not your move"):
        session.play([0])
    list(session.advance())
    with pytest.raises(InputError, match="one whole move"):
        session.play(session.moves()[:2])


def test_a_resumed_game_undoes_a_whole_offer():
    game = make_game("opus", goal="latona")
    session = Session(game, [HUMAN, "greedy"], 1)
    session.play(session.guide.parse(session.env, "trade nothing for 2 fire"))
    list(session.advance())
    resumed = Session(game, session.seats, 1, session.env.actions)
    assert resumed.story == session.story
    resumed.undo()
    assert (resumed.env.actions, resumed.story, resumed.can_undo) == ([], [], False)


def test_a_pair_is_offered_in_one_line():
    env = opus_at(["fire", "gold"], options={"offers": "pairs"})
    assert [env.action_names[each] for each in OpusGuide().parse(env, "trade fire for gold")] == ["offer fire for gold"]
    with pytest.raises(InputError, match="one hand card for another"):
        OpusGuide().parse(env, "trade 2 fire for gold")


def test_only_the_packages_own_agents_count_as_baselines():
    game = make_game("duel")
    assert all(is_baseline(name, game) for name in ("greedy-v0", "mcts-v0:400+ppo-v0", "ppo"))
    assert is_baseline("hoarder-v0:mixing", make_game("opus"))
    assert not any(is_baseline(name, game) for name in ("random:seed", "os:getcwd", "mcts:4+runs/mine", "llm:model"))


def test_each_gif_frame_has_its_own_caption(tmp_path):
    evaluate("duel", ["greedy", "random"], 2, record=tmp_path / "games.jsonl", max_turns=1)
    record = read_records(tmp_path / "games.jsonl")[0]
    frames = export_gif(record, tmp_path / "game.gif", None)
    strip = Image.open(tmp_path / "game.gif").height - next(record.replay()).picture().height
    with Image.open(tmp_path / "game.gif") as gif:
        captions = {gif.seek(frame) or gif.convert("L").crop((0, 0, 900, strip)).tobytes() for frame in range(frames)}
    assert len(captions) == frames


def test_letters_that_the_font_lacks_are_spelt_in_latin():
    def drawn(words):
        canvas = Canvas(200, 30)
        canvas.label(0, 15, words)
        return canvas.image.tobytes()

    assert drawn("2 黄金") == drawn("2 HuangJin")
    assert drawn("Золото") != drawn("Zoloto")


def test_a_text_agent_that_forfeits_ends_the_game_for_good(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mute.py").write_text("from alchemy_agents import TextAgent\nagent = TextAgent(lambda prompt: 'no')\n")
    session = Session(make_game("duel"), ["mute:agent", HUMAN], 1)
    assert [told.kind for told in session.advance()] == ["forfeit"]
    session.save(tmp_path / "game.jsonl")
    assert not Session.resume(read_records("game.jsonl")[0], session.seats).in_progress
    assert (tmp_path / "game.transcript.jsonl").exists()
