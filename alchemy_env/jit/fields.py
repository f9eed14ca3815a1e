"""Record dtypes derived from classes of annotated fields, so that mypy checks the rules' field names."""

from types import SimpleNamespace
from typing import Annotated, Any, TypeAlias, get_type_hints

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Flag: TypeAlias = Annotated[bool, np.bool_]
Int8: TypeAlias = Annotated[int, np.int8]
Int16: TypeAlias = Annotated[int, np.int16]
Int32: TypeAlias = Annotated[int, np.int32]
Int64: TypeAlias = Annotated[int, np.int64]

NOBODY = -1


class CommonState:
    """The fields that the generic layers read in every game's state."""

    seed: Int64  # the seed that dealt this game
    setup: Int32  # which of a batch's setups it is played with
    turn: Int32  # turns ended
    player: Int8  # who decides now
    winner: Int8  # a seat, or NOBODY
    over: Flag  # won or truncated


def record_dtype(fields: type) -> np.dtype[Any]:
    """The aligned dtype of a class whose fields are `Annotated[python_type, numpy_type, *shape]`."""
    hints = {name: hint.__metadata__ for name, hint in get_type_hints(fields, include_extras=True).items()}
    return np.dtype([(name, kind, tuple(shape)) for name, (kind, *shape) in hints.items()], align=True)


def new_record(dtype: np.dtype[Any]) -> tuple[Array, Any]:
    """A zeroed record: as the length-1 array that kernels take, and as an object with named fields."""
    array = np.zeros(1, dtype)
    return array, fields_of(array)


def fields_of(records: Array, index: int = 0) -> Any:
    """One record as an object whose attributes read and write its fields."""
    return records.view(np.recarray)[index]


def values_of(record: Any) -> Any:
    """A record's fields as Python's own numbers and plain arrays, which are ten times as fast to read."""
    return SimpleNamespace(**dict(zip(record.dtype.names, record.item(), strict=True)))


def as_blocks(records: Array) -> Array:
    """The records as opaque blocks of bytes, which NumPy copies whole instead of field by field."""
    return records.view(f"V{records.itemsize}")


def copy_records(records: Array) -> Array:
    return as_blocks(records).copy().view(records.dtype)
