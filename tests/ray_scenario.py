"""Run by test_studies.py inside a network namespace: the same studies locally and on two Ray nodes."""

import os
import sys
from functools import partial
from pathlib import Path

from ray.cluster_utils import Cluster

from alchemy_agents.studies.psro import psro
from alchemy_agents.studies.sweep import sweep
from alchemy_agents.studies.tournament import tournament
from alchemy_agents.studies.workers import _joined, run_tasks
from support import TINY_RUN

os.environ.update(RAY_worker_niceness="0")  # or the other test process starves the workers
folder = Path(sys.argv[1])
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
try:
    results = []
    with _joined(cluster.address):  # once for both studies, since each new connection starts new workers
        for name, where in (("local", {"workers": 0}), ("ray", {"ray": cluster.address})):
            runs = sweep("duel", {}, [0, 1], settings=TINY_RUN, out=folder / name / "sweep", **where)
            trained = folder / "local" / "sweep" / "setting0-seed0"
            standings = tournament("duel", ["random", "greedy", trained], 10, out=folder / name / "matches", **where)
            weights = (runs.folder / "setting0-seed1" / "weights.safetensors").read_bytes()
            grown = psro("duel", 1, folder / name / "psro", settings=TINY_RUN, games=4, **where)
            results.append((runs.runs.to_csv(), standings.ratings.to_csv(), grown.payoffs.to_csv(), weights))
    assert results[0] == results[1]

    finished = {}
    try:
        finished.update(run_tasks({"dies": partial(os._exit, 1), "lives": partial(abs, -3)}, ray=cluster.address))
    except RuntimeError as error:
        print(finished, error)
finally:
    cluster.shutdown()
