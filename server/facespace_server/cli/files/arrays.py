"""Samples in NumPy's .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facespace.errors import InvalidInputError

_LABEL_KEYS = ("labels", "y")


@dataclass(frozen=True)
class ArrayFile:
    """The one sample of a .npy file, read only when it is wanted."""

    path: Path

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        with _reading(self.path), self.path.open("rb") as file:
            return np.asarray(np.lib.format.read_array(file), dtype)


def unpack(path: Path) -> list[tuple[str, str | None, NDArray[Any]]]:
    """The samples of a .npz file, each with a label and, if the file gives one, a subject.

    A file of two arrays, one called `labels` or `y`, has a sample a row. In any other, each array
    is a sample.
    """
    with _reading(path), path.open("rb") as raw, np.lib.npyio.NpzFile(raw) as file:
        arrays = {key: np.asarray(file[key]) for key in file}
    names = next((arrays.pop(key) for key in _LABEL_KEYS if key in arrays), None)
    if names is None:
        return [(f"{path}[{key}]", None, array) for key, array in arrays.items()]
    if [array.shape[:1] for array in arrays.values()] != [names.shape] or not names.size:
        raise InvalidInputError(
            f"{path} has labels of shape {names.shape}, which fit no other array. "
            "Save one array with a sample a row, and a label for each."
        )
    [rows] = arrays.values()
    subjects = (
        name.decode(errors="replace") if isinstance(name, bytes) else name for name in names
    )
    return [(f"{path}[{i}]", str(subject), rows[i]) for i, subject in enumerate(subjects)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InvalidInputError(
            f"{path} is damaged, or holds objects. Save plain arrays with numpy.save or savez."
        ) from error
