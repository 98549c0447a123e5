"""What an ONNX file declares of its input. OpenCV neither tells that nor enforces it."""

from collections.abc import Iterator

# Paths of field numbers in ONNX's protobuf schema.
_INPUTS, _WEIGHT_NAMES = (7, 11), (7, 5, 8)  # from the model
_NAME, _DIMENSIONS = (1,), (2, 1, 2, 1)  # from an input
_LENGTH = (1,)  # from a dimension

_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def input_shape(model: bytes) -> tuple[int | None, ...]:
    """None stands for a free dimension. Empty if the file declares no shape."""
    message = memoryview(model)
    weights = set(_find(message, _WEIGHT_NAMES))  # Older files list these among the inputs.
    for each in _find(message, _INPUTS):
        if weights.isdisjoint(_find(each, _NAME)):
            return tuple(_length(dimension) for dimension in _find(each, _DIMENSIONS))
    return ()


def _length(dimension: memoryview) -> int | None:
    length = next((_varint(value)[0] for value in _find(dimension, _LENGTH)), 0)
    return length if 0 < length < 2**63 else None  # Some exporters write 0 or -1 for a free one.


def _find(message: memoryview, path: tuple[int, ...]) -> Iterator[memoryview]:
    """The encoded value of every field at the end of `path`."""
    while message:
        tag, message = _varint(message)
        number, kind = divmod(tag, 8)
        if kind == _BYTES:
            width, message = _varint(message)
        elif kind == _VARINT:
            width = len(message) - len(_varint(message)[1])
        else:
            width = _FIXED_WIDTHS.get(kind, len(message))
        value, message = message[:width], message[width:]
        if number == path[0]:
            yield from _find(value, path[1:]) if path[1:] else [value]


def _varint(message: memoryview) -> tuple[int, memoryview]:
    """The number at the start, and what follows it."""
    number = 0
    for place, byte in enumerate(message[:10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, message[place + 1 :]
    raise ValueError("it is not an ONNX file")
