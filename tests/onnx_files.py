"""Small ONNX networks, written field by field so that no ONNX library is needed."""

from tests import datasets


def flattening(size):
    """An embedder whose embedding is its own (1, 3, size, size) input. `size` may be a name."""
    node = _field(1, b"face") + _field(2, b"embedding") + _field(4, b"Flatten")
    graph = (
        _field(1, node)
        + _field(11, _tensor(b"face", 1, 3, size, size))
        + _field(12, _tensor(b"embedding", 1, "width"))
    )
    format_version, operator_set = _field(1, 7), _field(8, _field(2, 13))
    return format_version + _field(7, graph) + operator_set


def unknown_embedder():
    """The public MobileFaceNet under another hash, which a doc string gives it."""
    weights = (datasets.folder("networks") / "mobilefacenet.onnx").read_bytes()
    return weights + _field(6, b"Not one that facespace knows.")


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
