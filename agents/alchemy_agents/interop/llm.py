"""A language model behind an OpenAI-compatible endpoint: `llm:MODEL`."""

import os
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.entrant import Entrant
from alchemy_agents.core.journal import OutageError
from alchemy_agents.interop.text_agent import MAX_CONCURRENCY, Reply, Talker
from alchemy_env import Game, InputError
from alchemy_env.errors import shown, whole_number
from alchemy_env.interop.extras import import_extra

_NO_KEY = "none"  # the client insists on one, and local servers need none
_SHORTEST_SECRET = 12  # a shorter key is a placeholder, and may well be a word of an honest reply


class LanguageModel(Entrant):
    """`llm:MODEL` with settings. `timeout` (seconds) and `max_retries` are the client's, by default as it has them.

    Other keywords, such as `temperature` and `max_tokens`, go into every request.
    """

    def __init__(
        self,
        model: str,
        *,
        concurrency: int = 16,
        timeout: float | None = None,
        max_retries: int | None = None,
        **request: Any,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InputError(f"name a model, as in llm:MODEL, not {shown(model)}")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be a number of seconds above 0, not {shown(timeout)}")
        self.model, self.request = model.strip(), request
        self.concurrency = whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY)
        self.client_settings: dict[str, float] = {} if timeout is None else {"timeout": timeout}
        if max_retries is not None:
            self.client_settings["max_retries"] = whole_number("max_retries", max_retries, 0)

    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        _endpoint()
        import_extra("openai", "llm")
        return ModelTalker(name or f"llm:{self.model}", game, seed, self)


class ModelTalker(Talker):
    """It holds neither address nor key, so no pickle does. Each process reads them from its environment."""

    def __init__(self, name: str, game: Game, seed: int, settings: LanguageModel) -> None:
        super().__init__(name, game, seed)
        self.settings, self.concurrency = settings, settings.concurrency

    def terms(self) -> dict[str, Any]:
        return {"model": self.settings.model, **self.settings.request}

    def ask(self, rules: str, observation: str) -> Reply:
        openai, settings = import_extra("openai", "llm"), self.settings
        url, key = _endpoint(), os.environ.get("OPENAI_API_KEY", "").strip()
        try:
            completion = _client(url, key or _NO_KEY, **settings.client_settings).chat.completions.create(
                model=settings.model, messages=chat_prompt(rules, observation), **settings.request
            )
            reply = _reply_in(completion)
        except (openai.OpenAIError, ValueError) as error:
            cause = str(error)
        else:
            return reply._replace(text=reply.text.replace(key, "<key>")) if len(key) >= _SHORTEST_SECRET else reply
        # Raised out here, since a server's error may quote the key, and must not stay attached as the context.
        cause = " ".join((cause.replace(key, "<key>") if key else cause).split())[:300].rstrip(".")
        raise OutageError(f"{self.name} got no answer from {urlsplit(url).netloc.rpartition('@')[2]}: {cause}")


def chat_prompt(rules: str, observation: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": rules}, {"role": "user", "content": observation}]


def _reply_in(completion: Any) -> Reply:
    # The client does not check what a server sends.
    choices = getattr(completion, "choices", None)
    message = getattr(choices[0], "message", None) if isinstance(choices, list) and choices else None
    if not isinstance(getattr(message, "content", ...), str | None):
        raise ValueError("what it sent is not a chat completion")
    choice = completion.choices[0]
    text, refusal = choice.message.content or "", choice.message.refusal
    if refusal or choice.finish_reason == "content_filter":
        return Reply(str(refusal or text), "it was a refusal")
    # The last brackets of a reply that was cut off may be a move that it was only weighing.
    return Reply(text, "it was cut off, so be shorter" if choice.finish_reason == "length" else None)


def _endpoint() -> str:
    url = os.environ.get("OPENAI_BASE_URL", "").strip()
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError("llm:MODEL needs a server's address in OPENAI_BASE_URL, such as http://127.0.0.1:8080/v1")


@lru_cache(maxsize=8)
def _client(url: str, key: str, **settings: float) -> Any:
    return import_extra("openai", "llm").OpenAI(base_url=url, api_key=key, **settings)
