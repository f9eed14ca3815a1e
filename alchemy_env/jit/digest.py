"""A digest of everything that goes into a kernel's machine code."""

import dis
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType

import numpy as np

# Numba compiles these itself, and stamps its cache with its own version.
_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}


def code_digest(function: FunctionType) -> str:
    """It changes with the code of `function` and of all that it calls, and with every constant that they read.

    Names are followed to their objects, so it makes no difference how, or through which package, they were imported.
    """
    digest = hashlib.sha256()
    for piece in _pieces(function, (), set()):
        digest.update(piece)
    return digest.hexdigest()[:16]


def _pieces(thing: object, attributes: tuple[str, ...], seen: set[object]) -> Iterator[bytes]:
    """`attributes` are the names that the referring function may look up on a module or a class."""
    thing = getattr(thing, "py_func", None) or getattr(thing, "_defn", None) or thing  # a kernel or an intrinsic
    if isinstance(thing, ModuleType | FunctionType | type):
        name = thing.__name__ if isinstance(thing, ModuleType) else f"{thing.__module__}.{thing.__qualname__}"
        yield name.encode()
        visit = thing if isinstance(thing, FunctionType) else (thing, attributes)
        if name.partition(".")[0] in _LIBRARIES or visit in seen:
            return
        seen.add(visit)
        if isinstance(thing, FunctionType):
            yield from _function_pieces(thing, seen)
            return
        yield repr(getattr(thing, "_fields", None)).encode()
        for attribute in attributes:
            if attribute in vars(thing):
                yield from _pieces(vars(thing)[attribute], attributes, seen)
    elif isinstance(thing, np.ndarray):
        yield repr((thing.dtype, thing.shape)).encode() + thing.tobytes()
    elif isinstance(thing, tuple):
        yield b"(%d" % len(thing)
        for entry in thing:
            yield from _pieces(entry, attributes, seen)
    else:
        # Any other callable belongs to a library, and its repr may hold an address.
        yield repr(getattr(thing, "__name__", type(thing)) if callable(thing) else thing).encode()


def _function_pieces(function: FunctionType, seen: set[object]) -> Iterator[bytes]:
    instructions, global_names, attributes = _read(function.__code__)
    yield instructions
    held = tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _pieces((*held, *(function.__defaults__ or ())), attributes, seen)
    for name in global_names:
        if name in function.__globals__:
            yield from _pieces(function.__globals__[name], attributes, seen)
        elif name not in function.__builtins__:
            raise NameError(f"{function.__qualname__} uses {name!r}: define that above the kernels that reach it")


@cache
def _read(code: CodeType) -> tuple[bytes, tuple[str, ...], tuple[str, ...]]:
    """The instructions without line numbers, the global names that they load, and all the names that they use."""
    constants = [sorted(each) if isinstance(each, frozenset) else each for each in code.co_consts]
    plain = [each for each in constants if not isinstance(each, CodeType)]
    instructions = code.co_code + repr((plain, code.co_names, code.co_varnames)).encode()
    global_names = tuple(each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    names = code.co_names
    for inner, more_globals, more_names in (_read(each) for each in constants if isinstance(each, CodeType)):
        instructions, global_names, names = instructions + inner, global_names + more_globals, names + more_names
    return instructions, tuple(dict.fromkeys(global_names)), names
