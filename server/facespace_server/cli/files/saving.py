"""Writes faces and bases to files that only their owner can read."""

import io
import os
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray
lazy from PIL import Image

from facespace import InvalidInputError


def save_bytes(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def save_array(path: Path, array: NDArray[Any] | Image.Image, *, zero: int = 0) -> None:
    """Write a .npy file exactly, or else a picture in which 0 has the grey level `zero`."""
    values, file, suffix = np.asarray(array), io.BytesIO(), path.suffix.lower()
    kind = Image.registered_extensions().get(suffix)
    if suffix == ".npy":
        np.save(file, values)
    elif values.ndim < 2 or values.shape[2:] not in ((), (3,)):
        raise InvalidInputError(
            f"An array of shape {values.shape} is no picture. Name a .npy file."
        )
    elif kind in Image.SAVE:
        Image.fromarray((values + zero).round().clip(0, 255).astype(np.uint8)).save(file, kind)
    else:
        raise InvalidInputError(f"{path} names no known format. End it in .png, .jpg or .npy.")
    save_bytes(path, file.getvalue())


def save_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> None:
    """Write a .npz file."""
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    save_bytes(path, file.getvalue())
