"""How this project uses Numba: rule functions, cached kernels and the compile notice."""

import sys
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from alchemy_env.jit.cache import cache_on_disk
from alchemy_env.jit.digest import code_digest
from alchemy_env.jit.pipelines import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates, so it needs no reference counts; their atomic updates would cost more
# than the rules do, and make threads contend.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS = _OPTIONS | {"pipeline_class": HelperCompiler}


def jitable(function: Function) -> Function:
    """Let kernels call `function`. It stays a plain Python function too.

    A helper that both games use must take only numbers and plain arrays: Numba names a record type by a
    per-process counter, so two games' cached versions of one helper could get the same symbol.
    """
    return cast(Function, register_jitable(**_HELPER_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `jitable`, for small functions on the hot path."""
    return cast(Function, register_jitable(forceinline=True, **_HELPER_OPTIONS)(function))


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile `function` as an entry point from Python, cached on disk.

    Numba's cache notices neither an edit to a callee in another file, nor the bounds-check setting, nor
    which game a closure was made for. So all three go into the name under which it is stored.
    """
    checked = "_checked" * bool(numba.config.BOUNDSCHECK)
    function.__qualname__ = f"{function.__name__}_{code_digest(cast(FunctionType, function))}{checked}"
    compiled = numba.njit(nogil=nogil, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        cache_on_disk(compiled)
    return cast(Function, compiled)


def short_kernel(function: Function) -> Function:
    """Like `kernel`, for one that takes less time than letting go of the GIL does."""
    return kernel(function, nogil=False)


def without_dispatch(function: Function, *examples: object) -> Function:
    """A kernel's code for arguments of exactly the examples' types, which it no longer checks.

    Numba takes longer to recognise a record array than a game takes to move.
    """
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _event: Any) -> None:
        if not self.said:
            self.said = True
            print("Compiling the game code. This happens once, and takes up to a minute.", file=sys.stderr)

    def on_end(self, _event: Any) -> None:
        pass


@cache
def announce_compiling() -> None:
    """From now on, say on standard error when a kernel has to be compiled rather than loaded."""
    event.register("numba:compile", _Notice())
