"""Runs every notebook from top to bottom: at a small size, or with --write in full, saving the outputs."""

import argparse
import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(FOLDER.glob("*.ipynb")), help="by default all")
parser.add_argument("--write", action="store_true")
args = parser.parse_args()
os.environ["ALCHEMY_NOTEBOOK_SIZE"] = "1" if args.write else "0.05"
# The kernel is started as `python`, which must be this environment's.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
for path in args.notebooks:
    notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
    client = NotebookClient(notebook, timeout=900, kernel_name="python3", record_timing=False, coalesce_streams=True)
    client.execute(cwd=FOLDER)
    print(f"{path.name}: {time.perf_counter() - start:.0f} s")
    if args.write:
        nbformat.write(notebook, path)
