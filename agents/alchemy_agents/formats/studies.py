"""Stored studies of earlier formats, in today's terms. Nothing else knows those formats."""

from collections.abc import Mapping
from typing import Any

from alchemy_agents.core.names import AgentName
from alchemy_agents.core.provenance import group_of
from alchemy_env.formats.files import content_hash

STUDY_FORMAT, MATCH_FORMAT, SCORES_FORMAT = 3, 2, 3
# Formats 1 and 2 noted a bare name beside a checksum of its weights. These are the shipped ones, by version.
_SHIPPED = {
    **dict.fromkeys(["a62ea1b50ccabd80", "971d2d2db137566c"], 0),  # ppo
    **dict.fromkeys(["e5bf1e4f0c9c2613", "714dbb63d55a79ad", "21c392997e310005"], 1),
    "87af587053bf36d9": 2,
    **dict.fromkeys(["7948906d93e429b0", "d5f9d8f309393ba6", "986058721659486a", "7d9a67a317e29f68"], 0),  # engine
    **dict.fromkeys(["6d363d0679e7b8ca", "bf835bb3212e1aa3"], 1),
}


def upgrade_study(kind: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a tournament, sweep or other `kind` of study."""
    study, version = dict(stored), stored["format"]
    if version == STUDY_FORMAT:
        return study
    if "weights or code" in study:
        noted = zip(study["agents"], study.pop("weights or code"), strict=True)
        study["players"] = [_player(label.partition(" #")[0], identity, version) for label, identity in noted]
    if kind == "tournament":
        study["repeats"] = False
    if kind == "generalize":
        name, identity = study["opponent"]
        study = {"game": "duel_v0", **study, "opponent": name, "players": [_player(name, identity, 1)]}
    if kind == "sweep":
        contents = study.pop("cards, weights or code")
        study.setdefault("given", {})  # the first sweeps did not note which settings their call had named
        study["contents"] = {run: _contents(contents[run], study["settings"][run], version) for run in contents}
    return study | {"format": STUDY_FORMAT}


def _player(text: str, identity: str | None, version: int) -> dict[str, Any]:
    """What format 1 noted of a user's code proves nothing, so it holds only as a checksum of weights."""
    name, shipped = AgentName.parse(text), _SHIPPED.get(str(identity))
    if shipped is not None and name.source is not None:
        text = str(name._replace(source=_player(name.source, identity, version)["name"]))
    elif shipped is not None and name.family in ("ppo", "engine"):
        text = str(name._replace(version=shipped))
    return {"name": text, "weights" if version == 1 else "identity": identity}


def _contents(stored: Mapping[str, Any], settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    agents, code = stored["agents"], stored.get("code", [])
    if version == 1:  # it has lists, in the order of the names
        evaluation, imitation = settings["evaluation"], settings["imitation"]
        names = {*settings["opponents"], *evaluation["opponents"], *evaluation["curve_opponents"]}
        names |= {settings["start_from"], imitation["teacher"], *imitation["keep_against"]}
        agents = dict(zip(sorted(names - {"self", "league", ""}), agents, strict=True))
        classes = [settings[key] for key in ("network", "learner") if ":" in settings.get(key, "")]
        code = {name: f"sample {source}" for name, source in zip(classes, code, strict=True)}
    # Format 2 put "0 " before the identity of an agent with `version = 0`.
    players = {name: _player(name, noted and noted.removeprefix("0 "), version) for name, noted in agents.items()}
    return {"cards": stored["cards"], "agents": players, "code": code}


def upgrade_match(key: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has no stamp, and its first files no checksum. In it, `compare` kept only each deal's points."""
    if stored["format"] != 1:
        return dict(stored)
    games = stored.get("games") or stored["points"]
    if "checksum" in stored and stored["checksum"] != content_hash([key, games]):
        raise ValueError("its checksum does not match")
    if "points" in stored:
        games = {"deal": list(range(len(games))), "points": [own for own, _ in games]}
    elif not {"deal", "winner", "truncated", "return_0", "return_1"} <= games.keys():
        raise ValueError("it lacks a column")
    return {"format": MATCH_FORMAT, "stamp": None, "games": games, "checksum": content_hash([key, games])}


def upgrade_scores(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The benchmark's results.json. Format 1 lacks forfeits, each seed's score, and who saw hidden cards.

    Format 2 lacks splits and groups. Nor does it say how far an agent searched, so its rows cannot be ranked.
    """
    scores = dict(stored["scores"])
    for name, entry in scores.items() if stored["format"] == 1 else ():
        seed_scores = [entry["score"]] if entry["seeds"] == 1 else None
        scores[name] = {"forfeits": None, "saw_hidden": None, "seed_scores": seed_scores} | entry
    for name, entry in scores.items() if stored["format"] <= 2 else ():
        parts = entry["agents"][0]["name"].split("+")
        scores[name] = entry | {
            **dict.fromkeys(["split", "seed", "search"]),
            "group": group_of(entry["track"], entry["uses_simulator"]),
            "reference": all(AgentName.parse(part).version is not None for part in parts),
            "unranked": "scored by an earlier release",
        }
    return {**stored, "format": SCORES_FORMAT, "scores": scores}
