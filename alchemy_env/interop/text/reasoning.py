"""Telling a model's reasoning from its answer, where its server left both in one text."""

import re

_NAME = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad|inner_monologue)"
# Besides XML's, the marks of Magistral, Kimi, OpenThinker, Command, gpt-oss and Gemma.
_MARK = re.compile(
    rf"""(?P<opening> <{_NAME}(?:\s[^<>]{{0,80}})?> | \[think\] | \u25c1think\u25b7 | <\|begin_of_thought\|>
                    | <\|start_thinking\|> | <\|channel\|>analysis | <\|channel>thought )
       | </{_NAME}\s?> | \[/think\] | \u25c1/think\u25b7 | <\|end_of_thought\|>
       | <\|end_thinking\|> | <\|channel\|>final(?:<\|message\|>)? | assistantfinal | <channel\|>""",
    re.VERBOSE | re.IGNORECASE,
)
_TOKEN = re.compile(r"<\|\w{1,30}\|>")
_ANSWER = re.compile(r"<(?:final_)?answer>([^<]*+)</(?:final_)?answer>\W*+\Z", re.IGNORECASE)


def final_answer(reply: str) -> str:
    """What is left without the reasoning. A reply that ends within its reasoning has no answer."""
    kept: list[str] = []
    depth = start = 0
    for mark in _MARK.finditer(reply):
        if mark["opening"]:
            kept += [] if depth else [reply[start : mark.start()]]
            depth += 1
        elif depth:
            depth -= 1
        else:  # many chat templates write the opening mark themselves, as the end of the prompt
            kept.clear()
        start = mark.end()
    answer = "" if depth else _TOKEN.sub(" ", "\n\n".join([*kept, reply[start:]]))
    return tagged[1] if (tagged := _ANSWER.search(answer)) else answer
