"""A network that turns an aligned face into a vector."""

import hashlib
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from facespace_server.imaging.networks.onnx import input_shape
from facespace_server.imaging.networks.pool import Pool
from facespace_server.imaging.networks.record import KNOWN_REFERENCES, NetworkRecord
from facespace_server.imaging.pixels import resize
from facespace_server.imaging.samples import FACE_SIDE, Array, Floats


class Embedder:
    """An ONNX network from a (1, 3, size, size) face, as its `record` describes it, to (1, d)."""

    def __init__(self, name: str, weights: bytes, record: NetworkRecord) -> None:
        _check_input(input_shape(weights), record.size)
        self.name = name
        self.record = record
        self._weights = weights
        # The same weights give other embeddings when fed differently, so a model must notice.
        is_default = record.interface == NetworkRecord().interface
        unusual = b"" if is_default else repr(record.interface).encode()
        self.sha256 = hashlib.sha256(weights + unusual).hexdigest()
        self.reference = record.reference or KNOWN_REFERENCES.get(self.sha256)
        self._pool = Pool(lambda: cv2.dnn.readNetFromONNX(np.frombuffer(weights, np.uint8)))
        trial = self._forward(np.full((FACE_SIDE, FACE_SIDE, 3), 128, np.uint8))
        self.width = int(trial.size)
        is_vector = self.width > 1 and trial.shape in ((1, self.width), (1, self.width, 1, 1))
        if not (is_vector and np.isfinite(trial).all()):
            raise ValueError(f"its output, of shape {trial.shape}, is not a finite vector")

    def __reduce__(self) -> tuple[Any, ...]:
        return Embedder, (self.name, self._weights, self.record)

    def embed(self, faces: Iterable[Array]) -> Floats:
        """Unit rows (n, d) for uint8 `faces`, each grey or RGB."""
        # One at a time: some networks fix their batch at one, and a batch is no faster.
        rows = np.array([self._forward(face) for face in faces], np.float32).reshape(-1, self.width)
        return unit(rows)

    def _forward(self, face: Array) -> Array:
        size, channels, black, white = self.record.interface
        face = resize(face, size, size)
        blob = np.empty((1, 3, size, size), np.float32)
        if face.ndim == 2:
            blob[0] = face
        else:
            blob[0] = (face if channels == "rgb" else face[..., ::-1]).transpose(2, 0, 1)
        with self._pool.borrow() as network:
            network.setInput(blob * ((white - black) / 255) + black)
            return network.forward().copy()


def _check_input(declared: tuple[int | None, ...], size: int) -> None:
    """OpenCV would run a network on a face of the wrong size, and give nonsense."""
    taken, given = declared[1:], (3, size, size)
    if any(length not in (None, fed) for length, fed in zip(taken, given, strict=False)):
        shape = " x ".join(str(length or "any") for length in taken)
        raise ValueError(f"it takes {shape}, not 3 x {size} x {size}")


def unit(rows: Floats) -> Floats:
    """The rows at length 1."""
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
    return scaled
