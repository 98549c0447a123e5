"""Deciding whether images are photos, cropped faces or tensors, or show nothing at all."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto

import cv2
import numpy as np

from facespace import Framing, limits
from facespace.errors import InvalidInputError, NoFaceError
from facespace_server.imaging.arrays import check_array, has_image_shape
from facespace_server.imaging.decoding import DecodedImage, opened
from facespace_server.imaging.detection import main_faces
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import to_grey
from facespace_server.imaging.samples import FACE_SIDE, Array, Layout, Source

PHOTO = Layout(Framing.PHOTO, (FACE_SIDE, FACE_SIDE))
CROPPED_SIDE, LARGEST_CROPPED_SIDE = 256, 1024
TENSOR_VALUES = 1 << 22

VOTING_IMAGES, VOTING_SIDE = 9, 960
# The share of a picture that the face covers, below which the picture is a scene.
CROPPED_FILL = 0.38
# In a passport photo the face may cover as much as in ORL's crops, 0.47 and up, so only size and
# colour tell the two apart. A larger crop must be tighter: Yale B's faces cover 0.62 and up.
SMALL_CROP_SIDE, SMALL_CROP_FILL, LARGE_CROP_FILL = 128, 0.45, 0.6
# A picture is grey if a pixel's channels differ by at most this on average, as compression allows.
GREY_SPREAD = 3
# A shadow in a cropped face can look like a small face, so a scene needs a confident detection.
SCENE_CONFIDENCE = 0.75
CAMERA_SIDE = 640
THUMBNAIL_SIDE = 64
LANDSCAPE = 1.25


class _ImageType(Enum):
    """What a picture looks like, which decides its vote on the gallery's framing."""

    SCENE = auto()
    PORTRAIT = auto()  # such as a badge: either framing could hold it
    CROP = auto()
    UNCLEAR = auto()


def check_layout(framing: Framing | None, shape: tuple[int, ...] | None) -> Layout | None:
    """The layout that a creator gave, or None if the first images must still decide part of it."""
    if framing is Framing.PHOTO:
        if shape and shape != PHOTO.shape:
            raise InvalidInputError(
                f"Photos are aligned to {PHOTO.shape}, not {shape}. Leave the shape out."
            )
        return PHOTO
    if not shape:
        return None
    if min(shape) < 1 or len(shape) > limits.ARRAY_DIMENSIONS:
        raise InvalidInputError(
            f"A shape is 1 to {limits.ARRAY_DIMENSIONS} positive sizes, not {shape}."
        )
    name, remedy = f"The shape {shape}", "Use a smaller one."
    if framing is Framing.CROPPED:
        if len(shape) != 2:
            raise InvalidInputError(f"The shape of cropped faces is (height, width), not {shape}.")
        limits.check(name, max(shape), LARGEST_CROPPED_SIDE, "pixels a side", remedy)
    limits.check(name, math.prod(shape), TENSOR_VALUES, "values", remedy)
    return Layout(framing, shape) if framing else None


def infer_layout(
    sources: Sequence[Source],
    framing: Framing | None,
    shape: tuple[int, ...] | None,
    networks: Networks,
) -> Layout:
    """The layout of a gallery, from what its creator gave and from its first batch of images.

    Only a few of `sources` are looked at, so the sequence may read them on demand.
    """
    while (layout := check_layout(framing, shape)) is None:
        if not sources:
            raise InvalidInputError("There is no image to enrol. Send at least one.")
        first = next(_spread(sources), None) or sources[0]
        if framing is Framing.TENSOR or (framing is None and _is_tensor(first, shape)):
            framing, shape = Framing.TENSOR, shape or _tensor_shape(first)
        elif shape and shape != PHOTO.shape:
            framing = Framing.CROPPED
        else:
            framing, seen = _vote(sources, framing, networks)
            shape = PHOTO.shape if framing is Framing.PHOTO else shape or seen
    return layout


def refuse_scene(
    image: DecodedImage, shape: tuple[int, ...], networks: Networks, name: str
) -> None:
    """Refuse a picture that is plainly more than a face, on its way into a cropped gallery."""
    remedy = (
        "Crop it or give a box (x, y, width, height). To take photos, use a gallery with "
        'framing="photo": `facespace galleries convert NAME` makes this one so.'
    )
    fill = _face_coverage(image, networks)
    if fill is not None and fill < CROPPED_FILL:
        raise InvalidInputError(
            f"{name} is a scene, of which the face covers {max(fill, 0.01):.0%}, but this gallery "
            f"holds cropped faces. {remedy}"
        )
    if fill is None and image.width / image.height > LANDSCAPE * max(1, shape[1] / shape[0]):
        raise NoFaceError(
            f"{name} is a scene, {image.width} wide and {image.height} high, but this gallery "
            f"holds cropped faces, {shape[1]} wide and {shape[0]} high. {remedy}"
        )


def _is_tensor(source: Source, shape: tuple[int, ...] | None) -> bool:
    if shape and len(shape) != 2:
        return isinstance(source.data, np.ndarray)
    return isinstance(source.data, np.ndarray) and not has_image_shape(source.data)


def _tensor_shape(source: Source) -> tuple[int, ...]:
    if not isinstance(source.data, np.ndarray):
        raise InvalidInputError(f"{source.name} is a file, but a tensor gallery takes arrays.")
    check_array(source.data, source.name)
    return source.data.shape


def _vote(
    sources: Sequence[Source], framing: Framing | None, networks: Networks
) -> tuple[Framing, tuple[int, ...]]:
    """The framing on which a few usable images agree, and the shape that most would take."""
    votes: Counter[_ImageType] = Counter()
    sizes: Counter[tuple[int, int]] = Counter()
    refusals = []
    for source in _spread(sources):
        try:
            with opened(source, VOTING_SIDE) as image:
                check_structure(image.pixels, source.name)
                box = source.box
                sizes[(box.height, box.width) if box else (image.height, image.width)] += 1
                if framing is None:
                    votes[_ImageType.SCENE if box else _image_type(image, networks)] += 1
        except InvalidInputError as refusal:
            refusals.append(refusal)  # Its capture will report this. The others can still vote.
        if sizes.total() == VOTING_IMAGES:
            break
    if not sizes:
        raise refusals[0]
    [(size, _)] = sizes.most_common(1)
    scale = min(1, CROPPED_SIDE / max(*size, 1))
    shape = tuple(max(1, round(side * scale)) for side in size)
    return framing or _majority(votes, next(_spread(sources)).name), shape


def _majority(votes: Counter[_ImageType], first_name: str) -> Framing:
    """The framing with over two votes to one. Portraits are photos, unless crops outnumber them."""
    scenes, crops = votes[_ImageType.SCENE], votes[_ImageType.CROP]
    portraits = votes[_ImageType.PORTRAIT]
    if crops > scenes + portraits and crops + portraits > 2 * scenes:
        return Framing.CROPPED
    if scenes + portraits > 2 * crops or (portraits and not scenes):
        return Framing.PHOTO
    cause = (
        "Some of the first images look like cropped faces and some like photos"
        if crops
        else f"{first_name} shows no face that could be found"
    )
    raise InvalidInputError(
        f"{cause}, so the gallery's framing is unclear. Create it with "
        'framing="photo", framing="cropped" or framing="tensor".'
    )


def _spread(sources: Sequence[Source]) -> Iterator[Source]:
    """The readable sources, from all over the batch first, so that no one person's decide."""
    stride = max(len(sources) // VOTING_IMAGES, 1)
    for start in range(stride):
        for index in range(start, len(sources), stride):
            with suppress(InvalidInputError):  # Its capture will report this.
                yield sources[index]


def _image_type(image: DecodedImage, networks: Networks) -> _ImageType:
    width, height = image.width, image.height
    fill = _face_coverage(image, networks)
    if fill is None:
        return _ImageType.CROP if _sized_like_a_crop(image) else _ImageType.UNCLEAR
    # A face that fills a camera's frame is still a scene: the next frame will differ.
    if max(width, height) >= CAMERA_SIDE or width > LANDSCAPE * height or fill < CROPPED_FILL:
        return _ImageType.SCENE
    if max(width, height) <= THUMBNAIL_SIDE:
        return _ImageType.CROP
    tight = fill >= (SMALL_CROP_FILL if max(width, height) <= SMALL_CROP_SIDE else LARGE_CROP_FILL)
    return _ImageType.CROP if tight and _is_grey(image.pixels) else _ImageType.PORTRAIT


def _is_grey(pixels: Array) -> bool:
    return pixels.ndim == 2 or bool(np.ptp(pixels, axis=2).mean() <= GREY_SPREAD)


def _sized_like_a_crop(image: DecodedImage) -> bool:
    """The only sign of a cropped face that is too dark or too small for a detector."""
    _, width, height = image
    return width < height <= CROPPED_SIDE or width == height <= THUMBNAIL_SIDE


def _face_coverage(image: DecodedImage, networks: Networks) -> float | None:
    """The share of the picture that its main face covers, if there is one to be sure of."""
    detector, area = networks.face_detector(), math.prod(image.pixels.shape[:2])
    faces = main_faces(image.pixels, detector)
    if not faces:
        return None
    fill = faces[0].size ** 2 / area
    # A turned face was already confirmed in a close-up.
    if fill >= CROPPED_FILL or faces[0].turns or not _sized_like_a_crop(image):
        return fill
    face = detector.inspect(image.pixels, faces[0])
    return face.size**2 / area if face and face.confidence >= SCENE_CONFIDENCE else None


# At this many cells across, a face's features outweigh sensor noise, even when it is nearly black.
CELLS = 32
# The mean squared step between neighbouring cells, over twice their variance, is 1 for noise,
# near 0 for a lit wall, and from 0.03 to 0.3 for faces.
SMOOTHEST, ROUGHEST = 0.006, 0.55


def check_structure(pixels: Array, name: str) -> None:
    """Raise NoFaceError for a blank frame or for noise."""
    grey = to_grey(pixels)
    step = max(1, round(min(grey.shape) / CELLS))
    cells = cv2.blur(grey, (step, step))[step // 2 :: step, step // 2 :: step].copy()
    variance = cv2.meanStdDev(cells)[1].item() ** 2
    if variance and min(cells.shape) < 0.75 * CELLS:
        return  # A face of so few pixels is as rough as noise.
    down = cv2.norm(cells[1:], cells[:-1], cv2.NORM_L2SQR) if variance else 0
    across = cv2.norm(cells[:, 1:], cells[:, :-1], cv2.NORM_L2SQR) if variance else 0
    roughness = (down + across) / (4 * cells.size)
    if roughness <= SMOOTHEST * variance:
        raise NoFaceError(f"{name} is blank. Send a picture of a face.")
    if roughness > ROUGHEST * variance:
        raise NoFaceError(f"{name} shows only noise. Send a picture of a face.")
