"""The environments are in two distributions, which must agree. `make alone` installs the smaller one."""

import tomllib

from support import ROOT

WHOLE, ALONE = (
    tomllib.loads((home / "pyproject.toml").read_text())["project"] for home in (ROOT, ROOT / "alchemy_env")
)


def test_the_environments_alone_ask_for_few_libraries_at_the_same_versions():
    assert len(ALONE["dependencies"]) <= 8
    assert set(ALONE["dependencies"]) <= set(WHOLE["dependencies"])
    for extra, needs in ALONE["optional-dependencies"].items():
        assert set(needs) <= {*WHOLE["dependencies"], *WHOLE["optional-dependencies"][extra]}


def test_both_have_one_version_and_one_licence():
    assert [ALONE[key] for key in ("version", "requires-python")] == [
        WHOLE[key] for key in ("version", "requires-python")
    ]
    assert (ROOT / "alchemy_env" / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
