"""A helper of `crew.leading`: it keeps step with its leader, over standard input and output."""

import os
import signal
import sys

from alchemy_agents.core.user_code import AgentError, failure
from alchemy_agents.training.crew import Crew, Line
from alchemy_agents.training.trainer import Trainer
from alchemy_env import InputError


def follow(line: Line) -> None:
    try:
        place, size, config = line.receive()
        trainer = Trainer(config, has_checkpoint=True, agents={}, crew=Crew(place, size, [line]))
        while True:
            trainer.advance()
    except (AgentError, InputError) as error:
        line.send(error)
    except Exception as error:
        line.send(AgentError(f"one of the training's processes failed with {failure(error)}"))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    leader = Line(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # whatever else is printed stays out of the line
    follow(leader)
