"""Reading what an OpenAI-compatible server sends. Servers differ, and the client checks none of it."""

import re
from typing import Any

from alchemy_agents.core.journal import Reply

_FAILED = re.compile("error|abort|insufficient|cancel|time_?out|fail|interrupt|overload|unavailable")
_CUT_OFF = re.compile("length|max_|repetition")
_REFUSED = ("content_filter", "refusal", "safety")
_ENDED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "function_call")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_REASONING_PART = re.compile("think|reason|thought")


class ServerError(Exception):
    """The server gave no reply of the model's. `status` is HTTP's, or its like, and None if nothing came back."""

    def __init__(self, message: str, status: int | None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


def read_completion(body: Any) -> Reply:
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
        problem = "it was cut off, so be shorter"
    elif not text.strip() and reason not in _ENDED:
        raise ServerError("it ended an empty reply without saying that the model had finished", 502)
    elif not text.strip() and reasoning:
        problem = "it has reasoning, but no answer after it"

    usage = _entry(body, "usage")
    thinking = _entry(usage, "completion_tokens_details", "reasoning_tokens") or _entry(usage, "reasoning_tokens")
    counts = _entry(usage, "prompt_tokens"), _entry(usage, "completion_tokens"), thinking
    tokens = (count if isinstance(count, int) and count > 0 else 0 for count in counts)
    return Reply(text, problem, reasoning, _text(_entry(body, "model")), *tokens)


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
