"""Whether a face is good enough to tell people apart."""

from collections.abc import Sequence

import cv2
import numpy as np

from facespace import Framing, Quality
from facespace_server.imaging.alignment import align
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import resize, to_grey
from facespace_server.imaging.samples import Array, Layout, Sample

_LEAST_DETAIL = 0.25


def assess(samples: Sequence[Sample], layout: Layout, networks: Networks) -> list[Quality | None]:
    """Each sample's quality. Tensors are not judged."""
    if layout.framing is Framing.TENSOR:
        return [None] * len(samples)
    detector = networks.detector if layout.framing is Framing.PHOTO else None
    return [_judge(align(sample, layout, networks, detector)) for sample in samples]


def _judge(face: Array) -> Quality:
    grey = resize(to_grey(face), 64, 64).astype(np.float32)
    fine, medium, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 1.5, 4))
    detail = float((fine - medium).std() / max((medium - coarse).std(), 1e-6))
    score = detail / (detail + _LEAST_DETAIL)
    return Quality(score, ("blurred",) if score < 0.5 else ())
