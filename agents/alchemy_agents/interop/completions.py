"""Reading what an OpenAI-compatible server sends. Servers differ, and the client checks none of it."""

import re
from typing import Any

from alchemy_agents.interop.journal import Reply

_FAILED = re.compile("error|abort|insufficient|cancel|time_?out|fail|interrupt|overload|unavailable")
_CUT_OFF = re.compile("length|max_|repetition")
_REFUSED = ("content_filter", "refusal", "safety")
_ENDED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "function_call")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_PART = re.compile("think|reason|thought")
# Errors by which llama.cpp, Ollama, vLLM, Groq and OpenAI say that the model's own output was of no use.
_BAD_OUTPUT = re.compile(
    "model produced output that|failed to parse (input at pos|tool call)|error parsing tool call"
    "|unexpected tokens? .{0,40}(while expecting|in message header)|(json_validate|tool_use|output_parse)_failed",
    re.IGNORECASE,
)
_OUT_OF_TOKENS = re.compile("could not finish the message because max_tokens", re.IGNORECASE)
CUT_OFF = "it was cut off, so be shorter"


class ServerError(Exception):
    """The server gave no reply of the model's. `status` is HTTP's, or its like, and None if nothing came back."""

    def __init__(self, message: str, status: int | None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.cost = Reply("")  # the tokens that the server counted nonetheless
        self.may_be_billed = status in (408, 504)  # the model may have gone on working after the time was up

    def as_invalid_reply(self) -> Reply | None:
        """If the model is at fault. Waiting would not help, since the same prompt may always fail."""
        if _OUT_OF_TOKENS.search(str(self)):
            return self.cost._replace(problem=CUT_OFF)
        return self.cost._replace(problem="the server could not read it") if _BAD_OUTPUT.search(str(self)) else None


def read_completion(body: Any) -> Reply:
    cost = _cost(_entry(body, "usage"))
    try:
        return _read_choice(body).with_cost_of(cost)
    except ServerError as error:
        error.cost = cost
        raise


def _cost(usage: Any) -> Reply:
    """All that is billed. Some servers count cached input, or reasoning, apart from the two usual sums."""

    def count(*keys: str) -> int:
        found = _entry(usage, *keys)
        return int(found) if isinstance(found, int | float) and 0 < found < 2**40 else 0

    read = count("prompt_tokens") or count("input_tokens")
    written = count("completion_tokens") or count("output_tokens")
    cached = count("cache_creation_input_tokens") + count("cache_read_input_tokens")
    reasoning = count("completion_tokens_details", "reasoning_tokens") or count("reasoning_tokens")
    total = count("total_tokens")
    read += cached if cached > read or total == read + cached + written else 0
    written += reasoning if reasoning > written else 0
    return Reply("", tokens_in=read, tokens_out=max(written, total - read), tokens_reasoning=reasoning)


def _read_choice(body: Any) -> Reply:
    choices = _entry(body, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    # Routers have sent their status before the model starts, so they report its failure in the body.
    if error := _entry(body, "error") or _entry(choice, "error"):
        code = str(_entry(error, "code"))
        raise ServerError(str(error), int(code) if re.fullmatch(r"[45]\d\d", code) else 502)
    reason, message = str(_entry(choice, "finish_reason")).lower(), _entry(choice, "message")
    if _FAILED.search(reason):
        raise ServerError(f"it ended the reply with the reason {reason!r}", 502)
    if not isinstance(message, dict) or not isinstance(message.get("content"), str | list | None):
        raise ServerError("what it sent is not a chat completion", 200)

    parts = message["content"] if isinstance(message.get("content"), list) else [message.get("content")]
    thoughts = [part for part in parts if _entry(part, "thought") is True or _REASONING_PART.search(_kind(part))]
    text = _text([part for part in parts if part not in thoughts])
    reasoning = next(filter(None, (_text(message.get(name)) for name in _REASONING_FIELDS)), _text(thoughts))
    problem = None
    if message.get("refusal") or reason in _REFUSED or "refusal" in map(_kind, parts):
        text, problem = _text(message.get("refusal")) or text, "it was a refusal"
    elif _CUT_OFF.search(reason):  # its last brackets may hold a move that it was only weighing
        problem = CUT_OFF
    elif not text.strip() and reason not in _ENDED:
        raise ServerError("it ended an empty reply without saying that the model had finished", 502)
    elif not text.strip() and reasoning:
        problem = "it has reasoning, but no answer after it"
    return Reply(text, problem, reasoning, _text(_entry(body, "model")))


def only_model(body: Any) -> str | None:
    """The model of a server that lists exactly one, and so runs it under any name."""
    listed = _entry(body, "data")
    if not isinstance(listed, list) or len(listed) != 1:
        return None
    # Behind an alias, vLLM gives the weights' name as the root, and llama.cpp gives their size.
    size = _entry(listed[0], "meta", "size")
    facts = _entry(listed[0], "id"), _entry(listed[0], "root"), size and f"{size} bytes"
    return ", ".join(dict.fromkeys(map(str, filter(None, facts))))


def _entry(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _kind(part: Any) -> str:
    return str(_entry(part, "type"))


def _text(part: Any) -> str:
    if isinstance(part, dict):
        return _text([part.get(key) for key in ("text", "thinking", "reasoning", "summary", "refusal")])
    return "".join(map(_text, part)) if isinstance(part, list) else part if isinstance(part, str) else ""
