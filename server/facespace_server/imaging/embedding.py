"""A sample's embedding, worked out once for its quality and its features alike."""

from collections.abc import Sequence

import cv2
import numpy as np

from facespace_server.imaging.alignment import align, second_view
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.networks.embedder import Embedder
from facespace_server.imaging.pixels import warp
from facespace_server.imaging.samples import FACE_SIDE, Array, FaceSample, Floats, Layout

# In a face under this many pixels across, a JPEG's blocks are as large as the eyes.
SMALL_FACE = 36


def embed(
    samples: Sequence[FaceSample],
    layout: Layout,
    networks: Networks,
    detector: str | None,
    embedder: Embedder,
    *,
    second: bool = False,
) -> Floats:
    """The (n, d) unit embeddings of the aligned faces, or of their `second` views."""

    def embedding(sample: FaceSample) -> Floats:
        face = (second_view if second else align)(sample, layout, networks, detector)
        [row] = embedder.embed([_softened(face) if second and is_small(sample) else face])
        return np.asarray(row)

    key = embedder.sha256, detector, second
    return np.stack([sample.derive(key, embedding) for sample in samples])


def is_small(sample: FaceSample) -> bool:
    return sample.box is not None and sample.box.width * sample.box.height < SMALL_FACE**2


def _softened(face: Array) -> Array:
    """The face zoomed out a little, and smoothed to hide the edges of a JPEG's blocks."""
    centre = (FACE_SIDE / 2, FACE_SIDE / 2)
    farther = warp(
        face, cv2.getRotationMatrix2D(centre, 0, 0.92), FACE_SIDE, interpolation=cv2.INTER_CUBIC
    )
    return cv2.bilateralFilter(farther, 9, 25, 3)
