"""NumPy arrays to and from the `Array` message. Importing this module imports NumPy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facespace.errors import InvalidInputError
from facespace.limits import ARRAY_DIMENSIONS
from facespace.v1.media_pb2 import Array

_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in (
        *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
        *("float16", "float32", "float64"),
    )
}


def to_message(array: ArrayLike) -> Array:
    """Pack an array, or nested lists of numbers, whatever its byte order and strides."""
    try:
        values = np.asarray(array)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInputError(
            f"This cannot be read as an array ({error}). Pass numbers in rows of equal length."
        ) from error
    dtype = _checked(values.dtype.name, values.shape)
    data = values.astype(dtype, copy=False).tobytes()
    return Array(dtype=dtype.name, shape=values.shape, data=data)


def from_message(message: Array) -> NDArray[Any]:
    """Unpack a message, which may be hostile, as a read-only array."""
    shape, data = tuple(message.shape), message.data
    dtype = _checked(message.dtype, shape)
    expected = math.prod(shape) * dtype.itemsize
    if len(data) != expected:
        raise InvalidInputError(
            f"A {dtype.name} array of shape {shape} takes {expected:,} bytes, but {len(data):,} "
            "were sent. Send every value, little-endian and in row-major order."
        )
    if dtype.kind == "b":
        # NumPy's behaviour is undefined for a bool whose byte is neither 0 nor 1.
        data = (np.frombuffer(data, np.uint8) != 0).tobytes()
    return np.frombuffer(data, dtype).reshape(shape)


def _checked(name: str, shape: tuple[int, ...]) -> np.dtype[Any]:
    if name not in _DTYPES:
        raise InvalidInputError(
            f"An array cannot hold {name[:32]!r} values. Use one of {', '.join(_DTYPES)}."
        )
    if not 1 <= len(shape) <= ARRAY_DIMENSIONS:
        raise InvalidInputError(
            f"The array has {len(shape)} dimensions. Reshape it to have 1 to {ARRAY_DIMENSIONS}."
        )
    if 0 in shape:
        raise InvalidInputError(f"The array of shape {shape} is empty. Send one with values.")
    return _DTYPES[name]
