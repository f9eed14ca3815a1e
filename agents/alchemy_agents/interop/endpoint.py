"""An OpenAI-compatible server: its address, its key, the cap on its tokens, and waiting out its passing failures."""

import itertools
import json
import logging
import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np

from alchemy_agents.core.agent import OutageError
from alchemy_agents.core.command import command_folder
from alchemy_agents.interop.completions import ServerError, only_model, read_completion
from alchemy_agents.interop.journal import Reply
from alchemy_env import InputError
from alchemy_env.errors import import_extra

Answer = TypeVar("Answer")

_NO_KEY = "none"  # the client insists on one, and local servers need none
_SHORTEST_SECRET = 12  # a shorter key is a placeholder, and may well be a word of an honest reply
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30  # seconds
_FIRST_CONTACT = 5  # seconds; where nothing has ever answered, the address is more likely wrong than the server down
_BUSY = (None, 408, 429, 502, 503, 504)
_NO_CREDIT = ("insufficient_quota", "billing_not_active")  # OpenAI sends these with the status of a rate limit
_CHARACTERS_A_TOKEN = 3
_first_request = threading.Lock()
_log = logging.getLogger(__name__)


class TokenCapError(OutageError):
    """A model has used the tokens that it was allowed. With a higher cap, the command goes on."""


@dataclass
class TokenCap:
    """It holds for a whole command, over its seats, matches and worker processes.

    All agents with the same `account` add to one file of counts. Appending needs no lock between processes.
    """

    who: str  # the agent, for messages
    account: str
    limit: int
    latest: int = 0  # the cost of the latest request

    def spend(self, send: Callable[[], Reply], guess: int) -> Reply:
        """Make one request, unless the cap is reached. `guess` is its cost, if nothing better is known."""
        with _first_request:  # until a cost is known, concurrent requests could overshoot by any amount
            if not self.latest:
                return self._charged(send, guess)
        return self._charged(send, self.latest)

    def _charged(self, send: Callable[[], Reply], expected: int) -> Reply:
        # Charged in advance, so that other threads and processes count the requests that are still open.
        if (used := self.add(expected) - expected) >= self.limit:
            self.add(-expected)
            raise TokenCapError(f"{self.who} has used {used:,} tokens; raise token_cap={self.limit} to go on")
        try:
            reply = send()
        except ServerError as error:
            self.add((error.cost.tokens or expected * error.may_be_billed) - expected)
            raise
        if not reply.tokens and reply.problem is None:
            raise TokenCapError(f"the server of {self.who} does not count tokens, so token_cap cannot be kept")
        self.latest = reply.tokens or self.latest
        self.add((reply.tokens or expected) - expected)
        return reply

    def add(self, tokens: int) -> int:
        """Charge the account, and return its total."""
        file = command_folder() / self.account
        with file.open("ab", buffering=0) as counts:
            counts.write(np.int64(tokens).tobytes())
            end = counts.tell()
        return int(np.fromfile(file, np.int64, end // 8).sum())


@dataclass
class Endpoint:
    """It holds no key, so no pickle does. Each process reads that from its environment."""

    who: str  # the agent, for messages
    url: str  # without credentials
    key_env: str | None
    wait: float
    timeout: float | None
    max_retries: int | None
    cap: TokenCap | None = None
    has_answered: bool = False
    quiet_until: float = 0

    def complete(self, **request: Any) -> Reply:
        """The model's reply, with the tokens of all the attempts that it took."""
        wasted, guess = Reply(""), len(str(request["messages"])) // _CHARACTERS_A_TOKEN

        def attempt(client: Any) -> Reply:
            nonlocal wasted
            send = partial(_completion, client, request)
            try:
                return send() if self.cap is None else self.cap.spend(send, guess)
            except ServerError as error:
                wasted = wasted.with_cost_of(error.cost)
                raise

        reply = self._patiently(attempt, request).with_cost_of(wasted)
        clean = partial(self._without_secrets, shortest=_SHORTEST_SECRET)
        return reply._replace(text=clean(reply.text), reasoning=clean(reply.reasoning), served=clean(reply.served))

    def only_model(self, **request: Any) -> str | None:
        """What the server says that it runs, if it lists exactly one model."""

        def listed(client: Any) -> str | None:
            try:
                return only_model(_body(client.models.with_raw_response.list, **request))
            except ServerError as error:
                if error.status in _BUSY:
                    raise
                return None

        return self._patiently(listed, request)

    def _patiently(self, call: Callable[[Any], Answer], request: Mapping[str, Any]) -> Answer:
        client, since = self._client(bool(request.get("extra_headers"))), None
        for retries in itertools.count():
            try:
                answer = call(client)
            except ServerError as error:
                failure = error
            else:
                self.has_answered = True
                return answer
            cause = " ".join(self._without_secrets(str(failure)).split())[:300].rstrip(".")
            problem = f"{self.who} got no answer from {urlsplit(self.url).netloc}: {cause}"
            self.has_answered |= failure.status is not None
            since = since or time.monotonic()
            waited, wait = time.monotonic() - since, self.wait if self.has_answered else min(self.wait, _FIRST_CONTACT)
            if not _may_pass(failure) or retries == self.max_retries:
                break
            if waited + failure.retry_after >= wait:
                asked = f", and the server asks for {failure.retry_after:.0f} s more" * (failure.retry_after >= 1)
                problem += f" (waited {waited:.0f} s of wait={self.wait:g}{asked})"
                break
            if waited > _FIRST_CONTACT and time.monotonic() > self.quiet_until:
                self.quiet_until = time.monotonic() + 2 * _LONGEST_PAUSE
                _log.warning("%s; trying again for up to %.0f s", problem, wait - waited)
            # Spread out, or all the games of a match would try again at the same moment.
            pause = min(_FIRST_PAUSE * 2 ** min(retries, 10), _LONGEST_PAUSE) * random.SystemRandom().uniform(0.7, 1)
            time.sleep(max(failure.retry_after, min(pause, wait - waited)))
        # Raised out here, since a server's error may quote the key, and must not stay attached as the context.
        raise OutageError(problem)

    def _client(self, has_own_headers: bool) -> Any:
        """What the environment holds for the default address, such as a gateway's headers, goes nowhere else."""
        key, ambient = self._key() or _NO_KEY, _ambient_headers()
        withheld = () if self._is_default() else (*ambient, "OpenAI-Organization", "OpenAI-Project")
        url = os.environ["OPENAI_BASE_URL"].strip() if self._is_default() else self.url
        # A redirect to another host drops the key, but would take any other header along.
        redirects = not has_own_headers and not (ambient and self._is_default())
        key_wins = bool(self.key_env or withheld)
        return _client(url, key, key_wins, withheld, redirects, self.timeout, tuple(ambient.items()))

    def _is_default(self) -> bool:
        return public_address(os.environ.get("OPENAI_BASE_URL")) == self.url

    def _key(self) -> str:
        variable = self.key_env or ("OPENAI_API_KEY" if self._is_default() else "")
        key = os.environ.get(variable, "").strip()
        if self.key_env and not key:
            raise InputError(f"{self.who} finds no key in the environment variable that key_env names")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"the key in {variable} has a character that no key has; copy it again")
        return key

    def _without_secrets(self, text: str, shortest: int = 1) -> str:
        words = [word for value in _ambient_headers().values() for word in value.split()]
        for secret in [self._key(), *(word for word in words if len(word) >= _SHORTEST_SECRET)]:
            text = text.replace(secret, "<key>") if len(secret) >= shortest else text
        return text


def _ambient_headers() -> dict[str, str]:
    """Those that OpenAI's client adds to every request, whatever its address."""
    lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def public_address(url: object) -> str | None:
    """`url` without the parts that may be secret; None if it is no server's address."""
    with suppress(ValueError):
        parts = urlsplit(str(url).strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return None


def _may_pass(failure: ServerError) -> bool:
    is_internal = failure.status is not None and failure.status >= 500 and failure.status != 501
    return is_internal or failure.status in (*_BUSY, 409) or (failure.status == 402 and failure.retry_after > 0)


def _completion(client: Any, request: Mapping[str, Any]) -> Reply:
    try:
        return read_completion(_body(client.chat.completions.with_raw_response.create, **request))
    except ServerError as error:
        if (reply := error.as_invalid_reply()) is None:
            raise
        return reply


def _body(send: Callable[..., Any], **request: Any) -> Any:
    openai = import_extra("openai", "llm")
    try:
        text = send(**request).text
    except openai.APIStatusError as error:
        status = 402 if error.code in _NO_CREDIT else error.status_code
        message = f"status {error.status_code}, {error.response.text}"
        raise ServerError(message, status, _retry_after(error.response.headers)) from None
    except openai.APIConnectionError as error:
        raise ServerError(str(error), 408 if isinstance(error, openai.APITimeoutError) else None) from None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        # A router keeps the line open with blanks while the model works, and sends no more if that fails.
        raise ServerError("what it sent is not JSON", 502 if text.strip()[:1] in ("", "{") else 200) from None


def _retry_after(headers: Mapping[str, str]) -> float:
    """The header holds seconds or a date."""
    given = headers.get("retry-after", "0")
    with suppress(ValueError):
        return max(0, float(given))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(given).timestamp() - time.time())
    return 0


@lru_cache(maxsize=8)
def _client(
    url: str, key: str, key_wins: bool, withheld: tuple[str, ...], redirects: bool, timeout: float | None, _read: object
) -> Any:
    """`_read` is what the client will read from the environment, so that a change there makes a new one."""
    openai = import_extra("openai", "llm")
    headers = {name: openai.Omit() for name in withheld if name.lower() != "authorization"}
    headers |= {"Authorization": f"Bearer {key}"} if key_wins else {}
    settings = {"http_client": openai.DefaultHttpxClient(follow_redirects=redirects)}
    settings |= {} if timeout is None else {"timeout": timeout}
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, default_headers=headers, **settings)
