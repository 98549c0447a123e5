"""From what a caller sent to the samples that a gallery of some layout stores or searches for."""

from dataclasses import replace

import numpy as np

from facespace import Box, Framing, Point, limits
from facespace.errors import InvalidInputError, NoFaceError, SeveralFacesError
from facespace_server.imaging.arrays import to_tensor
from facespace_server.imaging.decoding import DecodedImage, opened
from facespace_server.imaging.detection import (
    Detection,
    Detector,
    all_faces,
    main_faces,
    rivals,
)
from facespace_server.imaging.framing import check_structure, refuse_scene
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.parallel import on_every_core
from facespace_server.imaging.pixels import cut, resize, shrink
from facespace_server.imaging.samples import Array, Capture, FaceSample, Layout, Source

# The long sides at which a large photo is decoded: at first, and to show every face.
FIRST_DECODING, CROWD_DECODING = 480, 4000
DETAILED_FACE = 96  # pixels across, from which a larger decoding adds nothing
CROWD_FACES = 1_000
# A stored sample covers this many times the face's size, in at most so many pixels a side.
SAMPLE_SPAN, SAMPLE_SIDE = 1.8, 192
SMALLEST_ENROLLED, SMALLEST_PROBE = 32, 12  # pixels across the face


def capture(source: Source, layout: Layout, networks: Networks, *, enrolling: bool) -> Capture:
    """The main face. To be enrolled it must be larger, and clearly the most prominent."""
    if layout.framing is Framing.PHOTO:
        return _capture_main(source, networks, enrolling=enrolling)
    if layout.framing is Framing.CROPPED:
        return Capture(FaceSample(_cropped(source, layout.shape, networks)), None)
    return Capture(FaceSample(to_tensor(source, layout.shape)), None)


def capture_all(source: Source, layout: Layout, networks: Networks) -> list[Capture]:
    """Every face, most prominent first; none if there is none."""
    try:
        if layout.framing is Framing.PHOTO and source.box is None:
            return _capture_crowd(source, networks)
        return [capture(source, layout, networks, enrolling=False)]
    except NoFaceError:
        return []


def _cropped(source: Source, shape: tuple[int, ...], networks: Networks) -> Array:
    with opened(source, None if source.box else 4 * max(shape)) as image:
        pixels = image.pixels
        if source.box is not None:
            pixels = cut(pixels, _checked_box(source, image))
        check_structure(pixels, source.name)
        if source.box is None and pixels.shape[:2] != shape:
            refuse_scene(image, shape, networks, source.name)
        return resize(pixels, *shape).copy()


def _capture_main(source: Source, networks: Networks, *, enrolling: bool) -> Capture:
    """The face in the caller's box, or else the main one.

    The photo is decoded again at a larger size while its face is too coarse, or none is found.
    """
    detector, name = networks.face_detector(), source.name
    side = FIRST_DECODING
    while True:
        with opened(source, side, whole_frames=True) as image:
            box = None if source.box is None else _checked_box(source, image)
            if box is None:
                face = found = _main_face(image, detector, name, enrolling)
            else:
                found = _face_in_box(image, box, detector)
                face = found or Detection(*box)
            if face is None:
                side = _side_for_small_faces(image, name)
                continue
            side = _side_for_detail(image, face)
            if side <= image.side:
                if box and not found:
                    _check_box_content(image, box, detector, name)
                _check_size(face, name, enrolling)
                if box:
                    return Capture(cut_out(image, face, detector), box)
                return _detected(image, face, detector)


def _side_for_small_faces(image: DecodedImage, name: str) -> int:
    """The long side at which to decode the photo again, after no face was found in `image`."""
    if image.scale < 1 and image.side < CROWD_DECODING:
        return CROWD_DECODING
    raise NoFaceError(
        f"{name} shows no face that could be found. Use a clear photo from the front, or give a "
        "box (x, y, width, height)."
    )


def _capture_crowd(source: Source, networks: Networks) -> list[Capture]:
    """Every face, most prominent first."""
    detector = networks.face_detector()
    with opened(source, CROWD_DECODING) as image:
        found = all_faces(image.pixels, detector, image.scale)
        faces = [face.moved(1 / image.scale) for face in found]
        limits.check(source.name, len(faces), CROWD_FACES, "faces", "Send it in parts.")
        faces = [face for face in faces if face.size >= SMALLEST_PROBE]
        return on_every_core(lambda face: _detected(image, face, detector), faces)


def _detected(image: DecodedImage, face: Detection, detector: Detector) -> Capture:
    has_points = detector.sees_landmarks and face.landmarks is not None
    points = np.asarray(face.landmarks).tolist() if has_points else []
    return Capture(
        cut_out(image, face, detector),
        face.box(image.width, image.height),
        tuple(Point(round(x, 1), round(y, 1)) for x, y in points),
        face.confidence,
    )


def _checked_box(source: Source, image: DecodedImage) -> Box:
    """The part of the caller's box that lies in the picture."""
    assert source.box is not None
    x, y, width, height = source.box
    if min(width, height, x + width, y + height, image.width - x, image.height - y) <= 0:
        raise InvalidInputError(
            f"{source.name} is {image.width} x {image.height}, and the box {tuple(source.box)} "
            "covers none of it. A box is (x, y, width, height) in the upright picture."
        )
    return Detection(*source.box).box(image.width, image.height)


def _main_face(
    image: DecodedImage, detector: Detector, name: str, enrolling: bool
) -> Detection | None:
    found = main_faces(image.pixels, detector, image.scale)
    faces = [face.moved(1 / image.scale) for face in found]
    if not faces:
        return None
    if enrolling and (others := rivals(faces, image.width, image.height)):
        raise SeveralFacesError(
            f"{name} shows {1 + len(others)} faces of similar size. Crop it to one person, "
            "or give a box (x, y, width, height)."
        )
    return faces[0]


def _face_in_box(image: DecodedImage, box: Box, detector: Detector) -> Detection | None:
    """The face that a caller's box means. The box may be loose."""
    given = Detection(*box).moved(image.scale)
    height, width = image.pixels.shape[:2]
    region = given.surroundings(1.5).box(width, height)
    for found in main_faces(cut(image.pixels, region), detector):
        # Its close-up lacks what lies outside the region.
        face = replace(found, closer=None).moved(1, region.x, region.y)
        if _is_in_box(face, given):
            return face.moved(1 / image.scale)
    return None


def _is_in_box(face: Detection, given: Detection) -> bool:
    return face.overlap(given) > 0.6 and face.size < 2 * given.size


def _side_for_detail(image: DecodedImage, face: Detection) -> int:
    """The long side at which to decode the photo, for enough pixels across `face`."""
    shortfall = DETAILED_FACE / (face.size * image.scale)
    return int(image.side * shortfall) + 1 if image.scale < 1 and shortfall > 1 else image.side


def _check_box_content(image: DecodedImage, box: Box, detector: Detector, name: str) -> None:
    """Refuse a box around a blank or noise, unless the server itself would find a face there."""
    given = Detection(*box).moved(image.scale)
    height, width = image.pixels.shape[:2]
    if given.size < SMALLEST_PROBE:
        return
    try:
        check_structure(cut(image.pixels, given.box(width, height)), name)
    except NoFaceError:
        # A soft face in glare is as smooth as a wall, and may show only in the whole picture.
        searches = (
            search(image.pixels, detector, image.scale) for search in (main_faces, all_faces)
        )
        if not any(_is_in_box(face, given) for faces in searches for face in faces):
            raise


def _check_size(face: Detection, name: str, enrolling: bool) -> None:
    least = SMALLEST_ENROLLED if enrolling else SMALLEST_PROBE
    if face.size < least:
        raise NoFaceError(
            f"{name} shows a face too small to use: {int(face.size)} pixels across, where {least} "
            "are needed. Use a closer or larger photo."
        )


def cut_out(image: DecodedImage, face: Detection, detector: Detector) -> FaceSample:
    """Cut out `face`, which is in full-size pixels, and set it upright."""
    height, width = image.pixels.shape[:2]
    upright = np.rot90(image.pixels, face.turns)
    face = face.moved(image.scale).turned(face.turns, width, height)
    if detector.sees_landmarks:
        # A close-up at one fixed scale gives the same landmarks however large the photo was.
        face = detector.inspect(upright, face) or face
    region = face.surroundings(SAMPLE_SPAN).box(upright.shape[1], upright.shape[0])
    pixels = shrink(cut(upright, region), SAMPLE_SIDE).copy()
    scale = max(pixels.shape[:2]) / max(region.width, region.height)
    face = face.moved(1, -region.x, -region.y).moved(scale)
    box = face.box(pixels.shape[1], pixels.shape[0])
    return FaceSample(pixels, box, face.landmarks if detector.sees_landmarks else None)
