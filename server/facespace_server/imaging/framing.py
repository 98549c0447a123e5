"""Deciding whether images are photos, cropped faces or tensors."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_server.imaging.arrays import check_array, has_image_shape
from facespace_server.imaging.decoding import Picture, opened
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.photos import FIRST_DECODING, leading_faces
from facespace_server.imaging.samples import FACE_SIDE, Framing, Layout, Source

PHOTO = Layout(Framing.PHOTO, (FACE_SIDE, FACE_SIDE))
CROPPED_SIDE = 256
TENSOR_MODES = 8
WITNESSES = 9
CROPPED_FILL = {"yunet": 0.45, "cascade": 0.40}
SCENE_FILL = 0.3


class _Sighting(NamedTuple):
    shape: tuple[int, int]
    fill: float | None


def check_layout(framing: Framing | None, shape: tuple[int, ...] | None) -> Layout | None:
    """The layout that a creator gave, or None while the first images have something to settle."""
    if framing is Framing.PHOTO:
        if shape and shape != PHOTO.shape:
            raise InvalidInputError(
                f"Photos are aligned to {PHOTO.shape}, not {shape}. Leave the shape out."
            )
        return PHOTO
    if not shape:
        return None
    if min(shape) < 1 or len(shape) > TENSOR_MODES:
        raise InvalidInputError(f"A shape is 1 to {TENSOR_MODES} positive sizes, not {shape}.")
    if framing is Framing.CROPPED and len(shape) != 2:
        raise InvalidInputError(f"The shape of cropped faces is (height, width), not {shape}.")
    limits.check(f"The shape {shape}", math.prod(shape), 1 << 20, "values", "Choose a smaller one.")
    return Layout(framing, shape) if framing else None


def settle(
    sources: Sequence[Source],
    framing: Framing | None,
    shape: tuple[int, ...] | None,
    networks: Networks,
) -> Layout:
    """The layout of a gallery, from what its creator gave and from its first images."""
    if layout := check_layout(framing, shape):
        return layout
    if not sources:
        raise InvalidInputError("There is no image to enrol. Send at least one.")
    first = sources[0]
    if isinstance(first.data, np.ndarray):
        check_array(first.data, first.name)
        if framing is Framing.TENSOR or (framing is None and not has_image_shape(first.data)):
            return settle(sources, Framing.TENSOR, shape or first.data.shape, networks)
    elif framing is Framing.TENSOR:
        raise InvalidInputError(f"{first.name} is a file, but a tensor gallery takes arrays.")
    sightings = []
    for source in sources[:WITNESSES]:
        with opened(source, FIRST_DECODING) as picture:
            fill = None if framing else _fill(picture, networks)
            sightings.append(_Sighting((picture.height, picture.width), fill))
    size = Counter(sighting.shape for sighting in sightings).most_common(1)[0][0]
    if framing is None:
        fills = [s.fill for s in sightings if s.fill is not None]
        if any(source.box for source in sources):
            return PHOTO
        if fills and statistics.median(fills) < CROPPED_FILL[networks.detector]:
            return PHOTO
        if not fills and not size[1] <= size[0] <= CROPPED_SIDE:
            raise InvalidInputError(
                f"{first.name} shows no face that could be found, so it is unclear what this "
                'gallery holds. Create it with framing="photo", "cropped" or "tensor".'
            )
    scale = min(1, CROPPED_SIDE / max(size))
    shape = shape or tuple(max(1, round(side * scale)) for side in size)
    return settle(sources, Framing.CROPPED, shape, networks)


def refuse_scene(picture: Picture, shape: tuple[int, ...], networks: Networks, name: str) -> None:
    fill = _fill(picture, networks)
    if fill is not None and fill < SCENE_FILL:
        raise InvalidInputError(
            f"{name} is a scene, in which the face covers {fill:.0%}, but this gallery holds cropped "
            'faces. Crop it, pass box=(x, y, width, height), or use a gallery with framing="photo".'
        )


def _fill(picture: Picture, networks: Networks) -> float | None:
    """The share of the picture that its main face covers."""
    faces = leading_faces(picture.pixels, networks.finder())
    return faces[0].size ** 2 / math.prod(picture.pixels.shape[:2]) if faces else None
