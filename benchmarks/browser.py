"""The CPU time that the browser app's server takes to answer, once warm: python benchmarks/browser.py"""

import statistics
import tempfile
import time
from pathlib import Path

from fastapi.testclient import TestClient

from alchemy_app.web.app import create_app
from alchemy_app.web.library import Library

WARM_UP, REQUESTS = 8, 40


def answer_times(client, game, opponent):
    """Milliseconds for each request of a person who takes the first move listed, and asks for one reply at a time."""
    times = []
    while len(times) < WARM_UP + REQUESTS:
        key = client.post("/api/tables", json={"game": game, "seats": ["human", opponent]}).json()["id"]
        state = client.get(f"/api/tables/{key}").json()["state"]
        while state["mover"] is not None and len(times) < WARM_UP + REQUESTS:
            what, body = ("move", {"actions": state["moves"][0][:1]}) if state["moves"] else ("advance", {"moves": 1})
            began = time.process_time()
            state = client.post(f"/api/tables/{key}/{what}", json=body | {"revision": state["revision"]}).json()
            times.append(1000 * (time.process_time() - began))
    return times[WARM_UP:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as runs:
        client = TestClient(create_app(Library(Path(runs))), base_url="http://127.0.0.1")
        for game, opponent in (("duel_v0", "ppo"), ("duel_v0", "engine"), ("opus_v0", "ppo")):
            times = answer_times(client, game, opponent)
            print(f"{game} against {opponent}: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms")
