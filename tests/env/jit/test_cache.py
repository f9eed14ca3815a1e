"""A kernel compiles afresh when its stored code is damaged, and without storing it when that is impossible."""

import gc

import numba
import numpy as np
import pytest
from numba.core import caching, event

from alchemy_env.jit import cache
from alchemy_env.jit.compiled import inlined, jitable, kernel


def doubled():
    """Calls a new kernel, as a new process would, and says whether it came from the cache."""

    @kernel
    def double(values):
        values[0] *= 2

    values = np.array([21])
    double(values)
    assert values[0] == 42
    return bool(double.stats.cache_hits)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache._warn_once.cache_clear()


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-40], lambda data: data[:200] + bytes(64) + data[264:]],
    ids=["empty", "cut", "zeroed"],
)
def test_damage_is_mended(files, damage, tmp_path):
    assert not doubled()
    (path,) = tmp_path.rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    assert [doubled(), doubled()] == [False, True]


def test_without_a_writable_folder_there_is_one_warning(tmp_path, monkeypatch):
    # Permissions do not bind root, so the folder is put under a file, and Numba's other places are taken away.
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file" / "cache"))
    for place in caching.CacheImpl._locator_classes[1:]:
        monkeypatch.setattr(place, "from_function", lambda *_: None)
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR") as warned:
        assert [doubled(), doubled()] == [False, False]
    assert len(warned) == 1


def test_a_helper_is_compiled_once_for_all_its_callers_and_the_collector_comes_back():
    @inlined
    def twice(value):
        return 2 * value

    @jitable
    def four_times(value):
        return twice(twice(value))

    @kernel
    def eight_times(value):
        return twice(four_times(value))

    with event.install_recorder("numba:run_pass") as recorder:
        assert eight_times(5) == 40
    lowered = [
        each.data["name"] for _, each in recorder.buffer if each.is_end and "native_lowering" in each.data["name"]
    ]
    assert len(lowered) == 3
    assert gc.isenabled()
