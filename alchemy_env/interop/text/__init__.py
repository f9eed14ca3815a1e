"""The games in text, for language models. This needs no other library."""

from alchemy_env.interop.text import duel, opus  # noqa: F401  (they register their wordings)
from alchemy_env.interop.text.env import TextEnv
from alchemy_env.interop.text.narrator import Narrator
from alchemy_env.interop.text.replies import MAX_MESSAGE, Choice, InvalidReplyError
from alchemy_env.interop.text.wording import Wording, wording_for

__all__ = ["MAX_MESSAGE", "Choice", "InvalidReplyError", "Narrator", "TextEnv", "Wording", "wording_for"]
