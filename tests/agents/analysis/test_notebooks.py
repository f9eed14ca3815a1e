import re
import runpy

import nbformat
import pytest

from support import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_stored_notebook_is_current_and_holds_no_local_path(path):
    stored, source = nbformat.read(path, as_version=4), runpy.run_path(path.with_name("execute.py"))["source_of"](path)
    assert [cell.source for cell in stored.cells] == [cell.source for cell in source.cells], (
        "make notebooks ARGS=--write"
    )
    outputs = [output for cell in stored.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    texts = [output.get("text") or output.data["text/plain"] for output in outputs]
    assert not [text for text in texts if re.search(r"(?<!\w)/(tmp|home|root|work|Users)/", text)]
