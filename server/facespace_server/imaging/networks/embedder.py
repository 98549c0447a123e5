"""A network that turns an aligned face into a vector."""

import hashlib
from collections.abc import Iterable

import cv2
import numpy as np

from facespace_server.imaging.drawn import draw_aligned
from facespace_server.imaging.networks.record import KNOWN_REFERENCES, NetworkRecord
from facespace_server.imaging.networks.runtime import (
    CompiledNetwork,
    Feed,
    Precision,
    fastest_precision,
    input_shape,
)
from facespace_server.imaging.pixels import resize, to_grey
from facespace_server.imaging.samples import FACE_SIDE, Array, Floats

# The least cosine between a face's embeddings in bf16 and in f32. Replicas must agree to 0.999,
# and the worst of many real faces is farther off than the worst of a few drawn ones.
AGREEMENT = 0.9995
_TRIAL_FACES = 3
# Rounding moves the embedding of a face in deep shadow most. Below this mean value, it gets f32.
DIM = 70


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
        self.precision: Precision = "f32"
        self._fast = self._exact = self._compiled("f32")
        trial = self._forward(self._exact, np.full((FACE_SIDE, FACE_SIDE, 3), 128, np.uint8))
        self.width = int(trial.size)
        is_vector = self.width > 1 and trial.shape in ((1, self.width), (1, self.width, 1, 1))
        if not (is_vector and np.isfinite(trial).all()):
            raise ValueError(f"its output, of shape {trial.shape}, is not a finite vector")
        if fastest_precision() == "bf16" and self._agrees(fast := self._compiled("bf16")):
            self.precision, self._fast = "bf16", fast

    def embed(self, faces: Iterable[Array]) -> Floats:
        """Unit rows (n, d) for uint8 `faces`, each grey or RGB."""
        # One at a time: some networks fix their batch at one, and a batch is no faster.
        rows = [self._forward(self._exact if _is_dim(face) else self._fast, face) for face in faces]
        return unit(np.array(rows, np.float32).reshape(-1, self.width))

    def _compiled(self, precision: Precision) -> CompiledNetwork:
        size, channels, black, white = self.record.interface
        return CompiledNetwork(self._weights, Feed(size, size, channels, black, white), precision)

    def _agrees(self, fast: CompiledNetwork) -> bool:
        """Whether `fast` gives the same embeddings as f32. Some networks lose too much in bf16."""
        drawn = [draw_aligned(person) for person in range(_TRIAL_FACES)]
        faces = [*drawn, to_grey(drawn[0]), drawn[1] // 2]
        try:
            rows = np.array([self._forward(fast, face).ravel() for face in faces])
        except ValueError:
            return False
        exact = np.array([self._forward(self._exact, face).ravel() for face in faces])
        with np.errstate(invalid="ignore", over="ignore"):
            return bool(np.sum(unit(rows) * unit(exact), axis=1).min() >= AGREEMENT)

    def _forward(self, network: CompiledNetwork, face: Array) -> Floats:
        outputs = network.run(resize(face, self.record.size, self.record.size))
        return next(iter(outputs.values()))


def _is_dim(face: Array) -> bool:
    return cv2.mean(to_grey(face))[0] < DIM


def _check_input(declared: tuple[int | None, ...], size: int) -> None:
    """A network may run on a face of the wrong size, and give nonsense."""
    taken, given = declared[1:], (3, size, size)
    if any(length not in (None, fed) for length, fed in zip(taken, given, strict=False)):
        shape = " x ".join(str(length or "any") for length in taken)
        raise ValueError(f"it takes {shape}, not 3 x {size} x {size}")


def unit(rows: Floats) -> Floats:
    """The rows at length 1."""
    lengths = np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
    return np.asarray(rows / lengths, np.float32)
