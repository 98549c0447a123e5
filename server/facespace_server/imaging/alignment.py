"""From a stored sample to a normalised face and its embedding, each cached in the sample."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from facespace import Framing
from facespace_server.imaging.detection import Detection, onto_template, typical_landmarks
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.networks.embedder import Embedder
from facespace_server.imaging.parallel import on_every_core
from facespace_server.imaging.pixels import warp
from facespace_server.imaging.samples import FACE_SIDE, Array, FaceSample, Floats, Layout

# The size of a detector's box in a typical cropped face, as a share of the crop's.
CROPPED_FACE = 0.9
# In a face under this many pixels across, a JPEG's blocks are as large as the eyes.
SMALL_FACE = 36
_NO_LANDMARKS = np.empty((0, 2), np.float32)


def align(sample: FaceSample, layout: Layout, networks: Networks, detector: str | None) -> Array:
    """The face as uint8 grey or RGB, 112 x 112 on the template, by the geometry of `detector`.

    With no detector, a cropped sample or a tensor is given as it is.
    """
    if layout.framing is Framing.TENSOR or (detector is None and layout.framing is Framing.CROPPED):
        return sample.pixels

    def aligned(sample: FaceSample) -> Array:
        landmarks = found_landmarks(sample, networks, detector)
        if landmarks is None:
            landmarks = typical_landmarks(_expected_face(sample))
        return warp(sample.pixels, onto_template(landmarks), FACE_SIDE)

    return sample.derive(("aligned", detector), aligned)


def _second_view(
    sample: FaceSample, layout: Layout, networks: Networks, detector: str | None
) -> Array:
    """The face aligned again more carefully, and mirrored, so its errors differ from `align`'s."""
    face = align(sample, layout, networks, detector)
    if detector and (landmarks := found_landmarks(sample, networks, detector)) is not None:
        first = replace(_expected_face(sample), landmarks=landmarks)
        refined = networks.face_detector(detector).refine(sample.pixels, first) or first
        assert refined.landmarks is not None
        transform = onto_template(refined.landmarks)
        face = warp(sample.pixels, transform, FACE_SIDE, interpolation=cv2.INTER_CUBIC)
    return cv2.flip(face, 1)


def found_landmarks(sample: FaceSample, networks: Networks, detector: str | None) -> Floats | None:
    """The face's five points, unless `detector` sees no face where one should be."""
    if sample.landmarks is not None and detector != "cascade":
        return sample.landmarks

    def find(sample: FaceSample) -> Floats:
        face = networks.face_detector(detector).inspect(sample.pixels, _expected_face(sample))
        return _NO_LANDMARKS if face is None or face.landmarks is None else face.landmarks

    name = output_name("landmarks", sample, networks, detector or networks.detector)
    landmarks = sample.output(name, find)
    return landmarks if len(landmarks) else None


def output_name(
    kind: str,
    sample: FaceSample,
    networks: Networks,
    detector: str | None,
    embedder: Embedder | None = None,
) -> str:
    """Names one of a sample's `outputs` by all that it depends on. A conversion adds a box."""
    kind += " boxed" if sample.box else " whole"
    return with_hashes(kind, networks, detector, embedder)


def with_hashes(
    kind: str, networks: Networks, detector: str | None, embedder: Embedder | None = None
) -> str:
    hashes = [networks.face_detector(detector).sha256] if detector else []
    hashes += [embedder.sha256] if embedder else []
    return " ".join([kind, *(each[:16] for each in hashes)])


def coverage(sample: FaceSample, networks: Networks, detector: str | None) -> float:
    """The share of the aligned face that the sample shows; 0 if `detector` sees no face in it."""
    if (landmarks := found_landmarks(sample, networks, detector)) is None:
        return 0
    shown = np.ones(sample.pixels.shape[:2], np.uint8)
    return float(cv2.warpAffine(shown, onto_template(landmarks), (FACE_SIDE, FACE_SIDE)).mean())


def _expected_face(sample: FaceSample) -> Detection:
    if sample.box:
        return Detection(*sample.box)
    height, width = sample.pixels.shape[:2]
    return Detection(0, 0, width, height).surroundings(CROPPED_FACE)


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
        face = (_second_view if second else align)(sample, layout, networks, detector)
        [row] = embedder.embed([_softened(face) if second and is_small(sample) else face])
        return np.asarray(row)

    kind = "second view" if second else "first view"
    names = [output_name(kind, sample, networks, detector, embedder) for sample in samples]
    named = list(zip(samples, names, strict=True))
    missing = [(sample, name) for sample, name in named if name not in sample.outputs]
    on_every_core(lambda each: each[0].output(each[1], embedding), missing)
    return np.stack([sample.output(name, embedding) for sample, name in named])


def is_small(sample: FaceSample) -> bool:
    return sample.box is not None and sample.box.width * sample.box.height < SMALL_FACE**2


def _softened(face: Array) -> Array:
    """The face zoomed out a little, and smoothed to hide the edges of a JPEG's blocks."""
    zoom_out = cv2.getRotationMatrix2D((FACE_SIDE / 2, FACE_SIDE / 2), 0, 0.92)
    farther = warp(face, zoom_out, FACE_SIDE, interpolation=cv2.INTER_CUBIC)
    return cv2.bilateralFilter(farther, 9, 25, 3)
