"""An OpenAI-compatible server: its address, its key, and waiting out its passing failures."""

import itertools
import json
import logging
import os
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from alchemy_agents.core.journal import OutageError, Reply
from alchemy_agents.interop.completions import ServerError, only_model, read_completion
from alchemy_env import InputError
from alchemy_env.errors import import_extra

Answer = TypeVar("Answer")

_NO_KEY = "none"  # the client insists on one, and local servers need none
_SHORTEST_SECRET = 12  # a shorter key is a placeholder, and may well be a word of an honest reply
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30  # seconds
_FIRST_CONTACT = 5  # seconds; where nothing has ever answered, the address is more likely wrong than the server down
_BUSY = (None, 408, 429, 502, 503, 504)
_NO_CREDIT = ("insufficient_quota", "billing_not_active")  # OpenAI sends these with the status of a rate limit
_log = logging.getLogger(__name__)


@dataclass
class Endpoint:
    """It holds no key, so no pickle does. Each process reads that from its environment."""

    who: str  # the agent, for messages
    url: str  # without credentials
    key_env: str | None
    wait: float
    timeout: float | None
    max_retries: int | None
    has_answered: bool = False
    quiet_until: float = 0

    def complete(self, **request: Any) -> Reply:
        reply = self._patiently(
            lambda client: read_completion(_body(client.chat.completions.with_raw_response.create, **request))
        )
        key = self._credentials()[1]
        if len(key) < _SHORTEST_SECRET:
            return reply
        return Reply(*(each.replace(key, "<key>") if isinstance(each, str) else each for each in reply))  # type: ignore[arg-type]

    def only_model(self, **request: Any) -> str | None:
        """What the server says that it runs, if it lists exactly one model."""

        def listed(client: Any) -> str | None:
            try:
                return only_model(_body(client.models.with_raw_response.list, **request))
            except ServerError as error:
                if error.status in _BUSY:
                    raise
                return None

        return self._patiently(listed)

    def _patiently(self, call: Callable[[Any], Answer]) -> Answer:
        url, key = self._credentials()
        client, since = _client(url, key or _NO_KEY, self.timeout), None
        for retries in itertools.count():
            try:
                answer = call(client)
            except ServerError as error:
                failure = error
            else:
                self.has_answered = True
                return answer
            cause = " ".join((str(failure).replace(key, "<key>") if key else str(failure)).split())[:300].rstrip(".")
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

    def _credentials(self) -> tuple[str, str]:
        """The address to call, and the key. The default key goes to the default address alone."""
        default = os.environ.get("OPENAI_BASE_URL", "").strip()
        is_default = public_address(default) == self.url
        variable = self.key_env or ("OPENAI_API_KEY" if is_default else "")
        key = os.environ.get(variable, "").strip()
        if self.key_env and not key:
            raise InputError(f"{self.who} finds no key in the environment variable that key_env names")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"the key in {variable} has a character that no key has; copy it again")
        return default if is_default else self.url, key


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


def _body(send: Callable[..., Any], **request: Any) -> Any:
    openai = import_extra("openai", "llm")
    try:
        text = send(**request).text
    except openai.APIStatusError as error:
        status = 402 if error.code in _NO_CREDIT else error.status_code
        raise ServerError(str(error), status, _retry_after(error.response.headers)) from None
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
def _client(url: str, key: str, timeout: float | None) -> Any:
    settings = {} if timeout is None else {"timeout": timeout}
    return import_extra("openai", "llm").OpenAI(base_url=url, api_key=key, max_retries=0, **settings)
