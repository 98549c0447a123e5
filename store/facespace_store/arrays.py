"""Arrays in columns: typed little-endian bytes, never pickled."""

import struct
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from facespace.errors import CorruptDataError

Array = NDArray[Any]

# NumPy's kind letter, the bytes of an item and the dimensions; then a uint32 for each dimension.
_HEADER = struct.Struct("<cBH")


def encode(array: Array) -> bytes:
    kind = array.dtype
    header = _HEADER.pack(kind.kind.encode(), kind.itemsize, array.ndim)
    shape = struct.pack(f"<{array.ndim}I", *array.shape)
    return header + shape + array.astype(kind.newbyteorder("<"), copy=False).tobytes()


def decode(data: bytes) -> Array:
    """A read-only view of what `encode` wrote."""
    try:
        kind, size, dimensions = _HEADER.unpack_from(data)
        shape = struct.unpack_from(f"<{dimensions}I", data, _HEADER.size)
        start = _HEADER.size + 4 * dimensions
        return np.frombuffer(data, f"<{kind.decode()}{size}", offset=start).reshape(shape)
    except struct.error, TypeError, ValueError:
        raise CorruptDataError("A stored array is damaged. Restore a backup.") from None


def encode_named(named: Mapping[str, Array]) -> bytes:
    return bytes(msgpack.packb({name: encode(array) for name, array in named.items()}))


def decode_named(data: bytes) -> dict[str, Array]:
    return {name: decode(encoded) for name, encoded in msgpack.unpackb(data).items()}
