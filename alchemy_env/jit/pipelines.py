"""Numba's compiler, made to do less.

Numba would optimise each helper and turn it into machine code, and then do both again in every caller, which doubles
the time. Here a helper stops at LLVM's IR, and the kernel that links it does the rest, once.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Numba compiles a helper afresh for each kind of caller, even where its own types and flags are the same.
_compiled: dict[tuple[Any, ...], Any] = {}


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def collector_paused() -> Iterator[None]:
    """Compiling and importing make millions of objects, and each full collection then walks through all of torch."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        with collector_paused():
            return super().compile_extra(function)


class HelperCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        # One version serves integers of any width. Only for the rules, since a width decides a float32's promotion.
        if function.__module__.startswith("alchemy_env."):
            state.args = tuple(types.int64 if each in types.signed_domain else each for each in state.args)
        key = function, tuple(state.args), state.flags.get_mangle_string()
        if key not in _compiled:
            state.library = _LinkedOnly(state.targetctx.codegen(), function.__qualname__)
            state.flags.no_compile = True
            # Numba finds a function's code by its entry point, which must be a built-in. This one is never called.
            result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
            state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
            _compiled[key] = result
        return _compiled[key]._replace(metadata={})  # each dispatcher notes its own timings there
