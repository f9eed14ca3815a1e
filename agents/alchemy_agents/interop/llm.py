"""A language model behind an OpenAI-compatible endpoint: `llm:MODEL`."""

import inspect
import json
import math
import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from alchemy_agents.core.agent import Agent, OutageError
from alchemy_agents.core.names import AgentName
from alchemy_agents.interop.completions import CUT_OFF
from alchemy_agents.interop.endpoint import Endpoint, TokenCap, public_address
from alchemy_agents.interop.journal import Reply
from alchemy_agents.interop.text_agent import MAX_CONCURRENCY, Question, Talker
from alchemy_agents.registry import AgentSpec, Entrant
from alchemy_env import Game, InputError
from alchemy_env.errors import import_extra, shown, unknown, whole_number
from alchemy_env.formats.files import content_hash
from alchemy_env.interop.text import Narrator

_SECRET = re.compile(r"key|secret|password|credential|authorization|(^|[_-])token$|^extra_(headers|query)$", re.I)
_OURS_TO_SEND = ("self", "model", "messages", "stream", "stream_options")
_AS_JSON = 'Give that move as JSON, and nothing else: {"move": "[MOVE]"}'
_USE_KEY_ENV = "put the key in an environment variable and give its name as key_env"
_SHORTEST_PROMPT = "Reply with this move alone.\n\nLegal moves: [end_turn]"
_EXAMPLE = "such as http://127.0.0.1:8080/v1"
# OpenAI's limits on the values of an enum: in all, and in one whose values have over so many characters.
_MOST_VALUES, _LONG_ENUM, _LONG_ENUMS_CHARACTERS = 1000, 250, 15_000
_SMALL_CONTEXTS, _SLACK = (2048, 4096, 8192), 8  # tokens; Ollama cuts a prompt to its context, or to half of that
_PADDING = "\n" + "1 2 3 4 5 6 7 8 " * 4


class LanguageModel(Entrant):
    """A model, an endpoint and settings. As a name, it is `llm:MODEL,url=...,temperature=0`.

    `name` is what results call it. Keywords that are not listed here, such as `temperature` and `max_tokens`, go
    into every request.
    """

    def __init__(
        self,
        model: str,
        *,
        name: str | None = None,
        url: str | None = None,
        key_env: str | None = None,
        system: bool = True,
        list_moves: bool = True,
        constrained: bool = False,
        token_cap: int | None = None,
        wait: float = 300,
        concurrency: int = 16,
        timeout: float | None = None,
        max_retries: int | None = None,
        **request: Any,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InputError(f"name a model, as in llm:MODEL, not {shown(model)}")
        if "api_key" in request or "key" in request or not re.fullmatch(r"[A-Za-z_]\w*", str(key_env)):
            raise InputError(f"a key is no setting: {_USE_KEY_ENV}")
        if url is not None and public_address(url) != str(url).strip().rstrip("/"):
            raise InputError(f"url must be a server's address, {_EXAMPLE}, without a key, a password or a query")
        self.model, self.url, self.key_env, self.request = model.strip(), public_address(url), key_env, request
        self.system, self.list_moves = _flag("system", system), _flag("list_moves", list_moves)
        self.constrained = _flag("constrained", constrained)
        if constrained and "response_format" in request:
            raise InputError("constrained sets response_format itself; give one of them")
        self.token_cap = None if token_cap is None else whole_number("token_cap", token_cap, 1)
        self.concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)
        self.wait = 0 if wait == 0 else _seconds("wait", wait)
        self.timeout = None if timeout is None else _seconds("timeout", timeout)
        self.max_retries = None if max_retries is None else whole_number("max_retries", max_retries, 0)
        written = ({"url": self.url} if self.url else {}) | self.play_settings()
        self.name = str(
            name or ",".join([f"llm:{self.model}", *(f"{key}={_written(written[key])}" for key in written)])
        )

    def play_settings(self) -> dict[str, Any]:
        """The settings that bear on its moves, without any that may hold a key."""
        own = {"system": self.system, "list_moves": self.list_moves, "constrained": self.constrained}
        changed = {key: value for key, value in own.items() if value != _PARAMETERS[key].default}
        return changed | dict(sorted(_public(self.request).items()))

    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        url = self.url or public_address(os.environ.get("OPENAI_BASE_URL"))
        if url is None:
            raise InputError(f"llm:MODEL needs a server's address, {_EXAMPLE}, in OPENAI_BASE_URL or as url=")
        create = import_extra("openai.resources.chat", "llm").Completions.create
        known = [key for key in (*_PARAMETERS, *inspect.signature(create).parameters) if key not in _OURS_TO_SEND]
        if strange := [key for key in self.request if key not in known]:
            raise InputError(f"{unknown('setting', strange[0], known)} (a server's own ones go in extra_body)")
        name, account = name or self.name, content_hash([url, self.model])
        cap = None if self.token_cap is None else TokenCap(name, account, self.token_cap)
        endpoint = Endpoint(name, url, self.key_env, self.wait, self.timeout, self.max_retries, cap)
        return ModelTalker(name, game, seed, self, endpoint)


_PARAMETERS = {key: each for key, each in inspect.signature(LanguageModel).parameters.items() if key != "request"}


class ModelTalker(Talker):
    def __init__(self, name: str, game: Game, seed: int, settings: LanguageModel, endpoint: Endpoint) -> None:
        super().__init__(name, game, seed)
        self.settings, self.endpoint, self.concurrency = settings, endpoint, settings.concurrency
        self.list_moves, self.constrained = settings.list_moves, settings.constrained
        self._longest_prompt = 0  # in tokens, that the server is known to have read whole

    @cached_property
    def serves(self) -> str | None:
        settings = self.settings
        extras = {key: value for key, value in settings.request.items() if key in ("extra_headers", "extra_query")}
        if listed := self.endpoint.only_model(**extras):
            return listed
        # The names in a longer list may be aliases, and only a reply says what stands behind one today.
        messages = [{"role": "user", "content": _SHORTEST_PROMPT}]
        return self.endpoint.complete(model=settings.model, messages=messages, **settings.request).served or None

    def terms(self) -> dict[str, Any]:
        place = {"model": self.settings.model, "endpoint": self.endpoint.url, "serves": self.serves}
        return place | self.settings.play_settings()

    def identity(self) -> Any:
        return self.terms()

    def rules(self, narrator: Narrator) -> str:
        return super().rules(narrator) + f" {_AS_JSON}" * self.constrained

    def count_kept(self, reply: Reply) -> None:
        if self.endpoint.cap is not None:
            self.endpoint.cap.add(reply.tokens)

    def ask(self, question: Question) -> Reply:
        reply = self._complete(question)
        limit = self.settings.request.get("max_completion_tokens") or self.settings.request.get("max_tokens")
        if reply.problem == CUT_OFF and _fills_a_context(reply.tokens) and not (limit and reply.tokens_out >= limit):
            raise self._too_little_context(f"a reply, at {reply.tokens:,} tokens with its prompt")
        if _fills_a_context(reply.tokens_in) and reply.tokens_in + _SLACK > self._longest_prompt:
            # Either by chance, or the server cut the prompt without a word. Then it counts no more for a longer one.
            longer = self._complete(question._replace(rules=question.rules + _PADDING))
            if longer.tokens_in < reply.tokens_in + 2 * _SLACK:
                raise self._too_little_context(f"the prompt to {reply.tokens_in:,} tokens")
            self._longest_prompt, reply = longer.tokens_in, reply.with_cost_of(longer)
        if self.constrained:
            with suppress(ValueError, LookupError, TypeError):  # then the server ignored the constraint
                return reply._replace(text=str(json.loads(reply.text)["move"]))
        return reply

    def _complete(self, question: Question) -> Reply:
        settings = self.settings
        messages = chat_prompt(question.rules, question.observation, settings.system)
        constraint = {"response_format": _choice_among(question.replies)} if self.constrained else {}
        return self.endpoint.complete(model=settings.model, messages=messages, **settings.request, **constraint)

    def _too_little_context(self, what: str) -> OutageError:
        advice = "give it a longer context, such as OLLAMA_CONTEXT_LENGTH=16384 for Ollama or -c 16384 for llama.cpp"
        return OutageError(f"the server of {self.name} cut {what}; {advice}")


def _fills_a_context(tokens: int) -> bool:
    return any(abs(tokens - size) <= _SLACK for size in _SMALL_CONTEXTS)


def named_model(name: str) -> LanguageModel:
    """The entrant that "llm:MODEL,KEY=VALUE,..." means. A value is JSON, or else text."""
    model, *pairs = re.split(r",\s*(?=[\w-]+\s*=)", name.partition(":")[2])
    if "," in model:
        raise InputError("write a model's settings as in llm:MODEL,temperature=0,constrained=true")
    settings: dict[str, Any] = {}
    for key, _, value in (map(str.strip, pair.partition("=")) for pair in pairs):
        if (key := key.replace("-", "_")) in (*settings, "model"):
            raise InputError(f"the setting {key} of llm:{model} is given twice")
        settings[key] = value
        with suppress(ValueError):
            settings[key] = json.loads(value.lower() if value in ("True", "False") else value)
        if key == "extra_body" and not isinstance(settings[key], dict):
            raise InputError(
                'extra_body must be JSON, such as {"top_k":5}; put the name in single quotes for the shell'
            )
    # Studies and runs store an agent's name as it was typed.
    if any(_public({key: value}) != {key: value} for key, value in settings.items() if key != "key_env"):
        raise InputError(f"a name must hold no key, header or query: {_USE_KEY_ENV}, or use LanguageModel in Python")
    return LanguageModel(model, **settings)


def without_limits(agent: AgentSpec) -> str:
    """What an agent is called in every call of a command, also once its `token_cap` has been raised."""
    if isinstance(agent, str) and AgentName.parse(agent).family == "llm":
        return named_model(agent).name
    if isinstance(agent, str | os.PathLike):
        return str(agent)
    return str(getattr(agent, "name", None) or getattr(agent, "__name__", type(agent).__name__))


def chat_prompt(rules: str, observation: str, system: bool = True) -> list[dict[str, str]]:
    if system:
        return [{"role": "system", "content": rules}, {"role": "user", "content": observation}]
    return [{"role": "user", "content": f"{rules}\n\n{observation}"}]


def _choice_among(replies: list[str]) -> dict[str, Any]:
    # The one form that OpenAI, vLLM and llama.cpp share. OpenAI wants an object at the root.
    move = _one_of(replies)
    schema = {"type": "object", "properties": {"move": move}, "required": ["move"], "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "move", "strict": True, "schema": schema}}


def _one_of(texts: list[str]) -> dict[str, Any]:
    if len(texts) > _MOST_VALUES:
        escaped = (re.sub(r"([^\w ,-])", r"\\\1", text) for text in texts)
        return {"type": "string", "pattern": f"^({'|'.join(escaped)})$"}
    if len(texts) > _LONG_ENUM and sum(map(len, texts)) > _LONG_ENUMS_CHARACTERS:
        return {"anyOf": [_one_of(texts[start : start + _LONG_ENUM]) for start in range(0, len(texts), _LONG_ENUM)]}
    return {"type": "string", "enum": texts}


def _public(value: Any) -> Any:
    """As plain data, without any entry that may hold a secret."""
    if isinstance(value, dict):
        return {str(key): _public(entry) for key, entry in value.items() if not _SECRET.search(str(key))}
    if isinstance(value, list | tuple):
        return [_public(entry) for entry in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _written(value: Any) -> str:
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value, separators=(",", ":"))


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {shown(value)}")
    return value


def _seconds(name: str, value: object) -> float:
    if not (isinstance(value, int | float) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number of seconds above 0, not {shown(value)}")
    return value
