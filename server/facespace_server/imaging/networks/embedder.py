"""A network that turns an aligned face into a vector, with SFace's interface."""

import hashlib

import cv2
import numpy as np

from facespace_server.imaging.networks.pool import Pool
from facespace_server.imaging.samples import FACE_SIDE, Array, Floats


class Embedder:
    """An ONNX network from (1, 3, 112, 112) RGB values of 0-255 to (1, d)."""

    def __init__(self, name: str, weights: bytes) -> None:
        self.name = name
        self.sha256 = hashlib.sha256(weights).hexdigest()
        self._pool = Pool(lambda: cv2.dnn.readNetFromONNX(np.frombuffer(weights, np.uint8)))
        trial = self._forward(np.full((FACE_SIDE, FACE_SIDE, 3), 128, np.uint8))
        self.width = int(trial.size)
        if (
            self.width < 2
            or trial.shape not in ((1, self.width), (1, self.width, 1, 1))
            or not np.isfinite(trial).all()
        ):
            raise ValueError(f"its output, of shape {trial.shape}, is not a finite vector")

    def embed(self, faces: Array) -> Floats:
        """Unit rows (n, d) for uint8 `faces`, (n, 112, 112, 3) RGB or (n, 112, 112) grey."""
        # One at a time: some networks fix their batch at one, and a batch is no faster.
        rows = np.array([self._forward(face) for face in faces], np.float32).reshape(-1, self.width)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return rows

    def _forward(self, face: Array) -> Array:
        blob = np.empty((1, 3, FACE_SIDE, FACE_SIDE), np.float32)
        blob[0] = face if face.ndim == 2 else face.transpose(2, 0, 1)
        with self._pool.borrow() as network:
            network.setInput(blob)
            return network.forward().copy()
