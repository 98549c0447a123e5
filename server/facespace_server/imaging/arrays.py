"""Numeric arrays, read as pictures or as tensors."""

import cv2
import numpy as np

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_server.imaging.samples import Array, Floats, Source
from facespace_subspace import LARGEST_SAMPLE

ROUNDING = 1e-3


def check_array(array: Array, name: str) -> None:
    if array.dtype.kind not in "buif":
        raise InvalidInputError(f"{name} holds {array.dtype} values. Send integers or floats.")
    if array.ndim == 0 or array.size == 0:
        raise InvalidInputError(f"{name} has shape {array.shape}, which is no image or tensor.")
    limits.check(name, array.nbytes, limits.IMAGE_BYTES, "bytes", "Send a smaller one.")


def has_image_shape(array: Array) -> bool:
    return array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))


def to_tensor(source: Source, shape: tuple[int, ...]) -> Floats:
    """The source's array as float32, if it has this `shape`."""
    array, name = source.data, source.name
    if not isinstance(array, np.ndarray):
        raise InvalidInputError(
            f"{name} is a file, but this gallery holds tensors. Send an array of shape {shape}."
        )
    if source.box is not None:
        raise InvalidInputError(f"{name} has a box, but a tensor is taken whole. Leave it out.")
    check_array(array, name)
    if array.shape != shape:
        raise InvalidInputError(
            f"{name} has shape {array.shape}, but this gallery holds tensors of shape {shape}."
        )
    extreme = max(_value_range(array, name), key=abs)
    if abs(extreme) > LARGEST_SAMPLE:
        raise InvalidInputError(
            f"{name} holds {extreme:g}, which would overflow float32 arithmetic. "
            f"Scale it to within ±{LARGEST_SAMPLE:g}."
        )
    return np.array(array, np.float32, order="C")


def to_pixels(array: Array, name: str) -> Array:
    """A grey, RGB or RGBA array of any numeric type, as uint8 grey or RGB."""
    if not has_image_shape(array):
        raise InvalidInputError(
            f"{name} has shape {array.shape}, but an image is (height, width), or (height, width, "
            'channels) with 1, 3 or 4 channels. Other arrays need a gallery with framing="tensor".'
        )
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != np.uint8:
        scaled = np.multiply(array, 255 / _white(array, name), dtype=np.float32, casting="unsafe")
        array = np.rint(scaled, out=scaled).astype(np.uint8)
    array = np.ascontiguousarray(array)
    if array.ndim == 3 and array.shape[2] == 4:
        ink = cv2.bitwise_not(cv2.cvtColor(array, cv2.COLOR_RGBA2RGB))
        opacity = cv2.cvtColor(array[..., 3], cv2.COLOR_GRAY2RGB)
        array = cv2.bitwise_not(cv2.multiply(ink, opacity, scale=1 / 255))
    return array


def _value_range(array: Array, name: str) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        culprit = "NaN" if np.isnan(low) else "infinity"
        raise InvalidInputError(f"{name} holds {culprit}. Every value must be finite.")
    return low, high


def _white(array: Array, name: str) -> int:
    """The value that stands for white."""
    if array.dtype.kind == "b":
        return 1
    low, high = _value_range(array, name)
    if array.dtype.kind == "f":
        if low >= -ROUNDING and high <= 1 + ROUNDING:
            return 1
        # A peak of 1 to 4 is ambiguous. Only whole numbers show it to be a dark 0-255 picture.
        if low >= -ROUNDING and high <= 255 + ROUNDING and (high > 4 or not (array % 1).any()):
            return 255
        scales = "Floats must run from 0 to 1, or from 0 to 255"
    elif low >= 0 and high <= 65535:
        # Sensors put 8, 10 or 12 bits in the low end of 16, which would read as black. A dark
        # picture that was scaled up from 8 bits differs from those: it has only multiples of 257.
        if high < 4096 and (array.astype(np.uint16) % 257).any():
            return next(white for white in (255, 1023, 4095) if high <= white)
        return 65535
    else:
        scales = "Integers must run from 0 to 255, or from 0 to 65535"
    raise InvalidInputError(
        f"{name} has values from {low:g} to {high:g}, which leaves white ambiguous. {scales}, "
        'or go to a gallery with framing="tensor".'
    )
