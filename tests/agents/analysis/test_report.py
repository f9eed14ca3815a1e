"""The report, on many kinds of agent. Two tests run the command; the others run its cells here, which is quicker."""

import re

import nbformat
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from torch import nn
from traitlets.config import Config

from alchemy_agents import Network, Output, make_agent, save_agent, train
from alchemy_agents.analysis.report import as_page, notebook_for
from alchemy_agents.analysis.subjects import by_name, home_game
from alchemy_agents.analysis.summary import say
from alchemy_env import InputError, duel_v0, make_game
from alchemy_env.formats.files import as_toml
from support import TEA, alchemy

SMALL_RUN = {"steps": 2000, "threads": 1, "ppo.games": 16, "ppo.rollout_steps": 32, "ppo.minibatch": 128}
SMALL_RUN |= {"keep_every": 1000, "evaluation.opponents": [], "evaluation.curve_opponents": ["random"]}
SMALL_RUN |= {"evaluation.curve_points": 2, "evaluation.curve_games": 4}
MARKET = {"cards": "market", "offers": "pairs", "max_rounds": 30}
NEVER_SWAPS = """
import numpy as np
from alchemy_env import make_game, sample_legal

SWAPS, rng = np.array(["swap" in move.kind for move in make_game("duel").moves]), np.random.default_rng(0)

def act(decisions):
    others = (decisions.action_mask == 1) & ~SWAPS
    return sample_legal(np.where(others.any(axis=1, keepdims=True), others, decisions.action_mask == 1), rng)
"""


class Recurrent(Network):
    def __init__(self, game):
        super().__init__()
        self.cell = nn.GRUCell(game.observation.size, 8)
        self.logits, self.value = nn.Linear(8, len(game.action_names)), nn.Linear(8, 1)

    def initial_state(self, rows):
        return torch.zeros(rows, 8)

    def forward(self, observation, state):
        state = self.cell(observation / 4, state)
        return Output(self.logits(state), self.value(state)[:, 0], state)


@pytest.fixture
def shell(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture
def findings(shell):
    """From the values of the notebook's parameters to its sentences and the titles of its figures."""

    def run(game, **parameters):
        names = {}
        with capture_output() as shown:
            for cell in notebook_for(game, CONTRAST=parameters.get("CONTRAST") and "given").cells:
                if cell.cell_type == "code":
                    exec(cell.source, names)
                    names |= parameters if "parameters" in cell.metadata.get("tags", ()) else {}
        return "\n".join(each.data["text/plain"] for each in shown.outputs if not each.update)

    return run


def sections(folder):
    """The text of the outputs under each heading of a stored report."""
    found = {"": ""}
    for cell in nbformat.read(folder / "report.ipynb", as_version=4).cells:
        if cell.source.startswith("## "):
            found[cell.source.splitlines()[0].removeprefix("## ")] = ""
        for output in cell.get("outputs", ()):
            assert output.output_type == "display_data", output
            found[list(found)[-1]] += output.data["text/plain"] + "\n"
    return found


def test_two_agents_are_compared_and_one_that_never_swaps_is_found_out(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text(NEVER_SWAPS)
    train("duel", "mine", settings=SMALL_RUN | {"options.max_turns": 20})
    assert alchemy("report", "planted:act", "mine", "--quick", "--out", "out") == 0
    found, printed = sections(tmp_path / "out"), capfd.readouterr()
    assert list(found)[1:3] == ["Where do they differ?", "In short"]
    assert all(found.values())
    assert "max_turns=20" in found[""]
    assert "planted:act never chooses swaps" in found["In short"]
    assert "planted:act has no learning curve" in found["When did it get there?"]
    assert "mine never wins as much as 10%" in found["When did it get there?"]
    assert "progress counts" in found["Which of its habits matter?"]
    assert "report.html" in printed.out
    assert "report 100%" in printed.err
    assert "WARNING" not in printed.err


def test_a_run_is_reported_on_its_own_card_file_and_four_seats(tmp_path):
    (cards := tmp_path / "tea.toml").write_text(TEA.read_text())
    options = {"cards": str(cards), "goal": "iced_tea", "num_players": 4, "max_rounds": 12}
    train("opus", tmp_path / "tea run", settings=SMALL_RUN | {"options": options})
    cards.unlink()
    out = tmp_path / "out"
    assert alchemy("report", tmp_path / "tea run", "--quick", "--out", out) == 0
    found, page = sections(out), (out / "report.html").read_text("utf-8")
    assert all(found.values())
    assert "num_players=4" in found[""]
    assert "tea run is stuck longest before" in found["In short"]
    assert "Tea" in found["Where does it get stuck, and for lack of what?"]
    assert "engine" not in found["In short"].replace("against engine", "")
    assert page.count("<img ") == len(list(out.glob("figures/*.pdf"))) >= 8
    assert "<iframe " in page


def test_a_planted_hoard_is_found_and_no_other(findings):
    planted = findings("opus", RUN="hoarder:boiling", CONTRAST="greedy", OPTIONS=MARKET, SIZE=0.1)
    hoards = [line.partition(": it")[0] for line in planted.splitlines() if " hoards " in line]
    assert hoards == ["hoarder-v0:boiling hoards Boiling", "greedy-v0 hoards no card."]
    assert "In the cards kept, hoarder-v0:boiling differs most from greedy-v0 on Boiling: +" in planted


def test_the_long_game_tries_trading_with_it_on_and_cards_with_it_off(findings):
    text = findings("opus", RUN="greedy", OPTIONS={"max_rounds": 30}, SIZE=0.01)
    assert "Trading is off where" in text
    assert re.search("inconclusive: keeping [^,]+, keeping [^,]+, trading", text)
    assert "greedy-v0 asks for" in text


def test_a_recurrent_network_that_was_saved_is_reported(findings, tmp_path):
    game = make_game("opus", **MARKET | {"max_rounds": 4})
    save_agent(Recurrent(game), game, tmp_path / "memory.safetensors")
    text = findings("opus", RUN=tmp_path / "memory.safetensors", SIZE=0.01)
    assert "memory is stuck longest before" in text
    assert "The past of memory cannot be played" in text


def test_a_run_on_duel_cards_that_no_engine_knows_has_its_mistakes_reviewed(findings, tmp_path):
    (cards := tmp_path / "cards.toml").write_text(as_toml(duel_v0.random_cards(1)))
    train("duel", tmp_path / "mine", settings=SMALL_RUN | {"options": {"cards": str(cards), "max_turns": 20}})
    text = findings("duel", RUN=tmp_path / "mine", SIZE=0.01)
    assert "games of mine are reviewed by ppo-v0" in text
    assert "left out: engine:100." in text
    assert text.count("Warning: ppo-v0 was trained on another card set") == 1


def test_a_value_run_shows_what_cards_are_worth(findings, tmp_path):
    settings = {"preset": "value", "steps": 2000, "threads": 1, "ppo.games": 16, "options": MARKET | {"max_offers": 0}}
    train("opus", tmp_path / "value", settings=settings | {"evaluation.opponents": [], "evaluation.curve_points": 0})
    text = findings("opus", RUN=tmp_path / "value", SIZE=0.01)
    assert "value values " in text
    assert "value cannot trade, since max_offers is 0." in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["greedy"], "add --game duel or --game opus"),
        (["gredy", "--game", "duel"], "unknown duel agent 'gredy'"),
        (["greedy", "hoarder", "--game", "duel"], "unknown duel agent 'hoarder'"),
        (["greedy", "--game", "duel", "--players", 3], "unknown duel option 'num_players'"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(arguments, words, tmp_path, capsys):
    assert alchemy("report", *arguments, "--out", tmp_path / "out") == 2
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_earlier_report_is_not_overwritten(tmp_path):
    (tmp_path / "report.ipynb").write_text("my own cells")
    assert alchemy("report", "greedy", "--game", "duel", "--out", tmp_path) == 2
    assert (tmp_path / "report.ipynb").read_text() == "my own cells"


def test_agents_get_names_that_differ_and_weights_keep_their_game(tmp_path):
    game = make_game("duel", cards="balanced", max_turns=7)
    files = [tmp_path / folder / "net.safetensors" for folder in "ab"]
    for file in files:
        save_agent(Recurrent(game), game, file)
    assert list(by_name(files, game)) == ["a/net", "b/net"]
    assert len(by_name(["greedy", make_agent("greedy", game)], game)) == 2
    assert repr(home_game(["greedy", f"{files[0]}:sampled"])) == repr(game)
    assert repr(home_game([tmp_path / "a"], "opus")) == repr(make_game("opus"))  # a folder that only shares a name
    with pytest.raises(InputError, match="trained on duel_v0, and cannot play opus"):
        home_game(files, "opus")


def test_a_name_stays_text_in_the_page(shell):
    name = "<script>alert(1)</script>"
    with capture_output() as shown:
        say(name)
    outputs = [nbformat.v4.new_output("display_data", data) for data in (shown.outputs[0].data, {"text/plain": name})]
    outputs += [nbformat.v4.new_output("display_data", {"text/plain": f'">{name}', "image/png": ""})]
    page = as_page(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=outputs)]), name)
    assert (page.count("<script"), page.count("&lt;script&gt;")) == (0, 4)
