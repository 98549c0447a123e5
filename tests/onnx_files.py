"""Small ONNX networks, written field by field so that no ONNX library is needed."""

import numpy as np

from tests import datasets


def flattening(size):
    """An embedder whose embedding is its own (1, 3, size, size) input. `size` may be a name."""
    return _embedder([_node(b"Flatten", [b"face"], b"embedding")], size)


def fragile():
    """An embedder that needs f32: the rows of a face, times a matrix whose terms nearly cancel."""
    random = np.random.default_rng(0)
    large = np.tile([[1000], [-1000]], (56, 1)) * random.uniform(1, 2, 4)
    matrix = (large + random.normal(size=(112, 4))).astype("<f4")
    # The second product takes out the large terms, which leaves the small ones and any rounding.
    undo = (-large).astype("<f4")
    nodes = [
        _node(b"MatMul", [b"face", b"matrix"], b"sum"),
        _node(b"MatMul", [b"face", b"undo"], b"large"),
        _node(b"Add", [b"sum", b"large"], b"small"),
        _node(b"Flatten", [b"small"], b"embedding"),
    ]
    return _embedder(nodes, 112, _weights(b"matrix", matrix) + _weights(b"undo", undo))


def unknown_embedder():
    """The public MobileFaceNet under another hash, which a doc string gives it."""
    weights = (datasets.folder("networks") / "mobilefacenet.onnx").read_bytes()
    return weights + _field(6, b"Not one that facespace knows.")


def _embedder(nodes, size, weights=b""):
    graph = (
        b"".join(_field(1, node) for node in nodes)
        + weights
        + _field(11, _tensor(b"face", 1, 3, size, size))
        + _field(12, _tensor(b"embedding", 1, "width"))
    )
    format_version, operator_set = _field(1, 7), _field(8, _field(2, 13))
    return format_version + _field(7, graph) + operator_set


def _node(operator, inputs, output):
    return b"".join(_field(1, name) for name in inputs) + _field(2, output) + _field(4, operator)


def _weights(name, array):
    shape, float32 = b"".join(_field(1, side) for side in array.shape), _field(2, 1)
    return _field(5, shape + float32 + _field(8, name) + _field(9, array.tobytes()))


def _tensor(name, *shape):
    sides = (_field(2, s.encode()) if isinstance(s, str) else _field(1, s % 2**64) for s in shape)
    float32, dimensions = _field(1, 1), b"".join(_field(1, side) for side in sides)
    return _field(1, name) + _field(2, _field(1, float32 + _field(2, dimensions)))


def _field(number, value):
    """A whole number or some bytes, as protobuf encodes a field."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)
