"""Runs every notebook from top to bottom: at a small size, or with --write in full, saving the outputs."""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

write = "--write" in sys.argv[1:]
os.environ["ALCHEMY_NOTEBOOK_SIZE"] = "1" if write else "0.05"
# The kernel is started as `python`, which must be this environment's.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
for path in sorted(Path(__file__).parent.glob("*.ipynb")):
    notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
    NotebookClient(notebook, timeout=900, kernel_name="python3", record_timing=False).execute()
    print(f"{path.name}: {time.perf_counter() - start:.0f} s")
    if write:
        nbformat.write(notebook, path)
