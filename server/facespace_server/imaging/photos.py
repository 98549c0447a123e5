"""Finding the faces in a photo, and cutting samples around them."""

from dataclasses import replace

import numpy as np

from facespace.errors import InvalidInputError, NoFaceError
from facespace_server.imaging.decoding import Picture, opened
from facespace_server.imaging.faces import Detector, Face, prominence
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import cut, resize
from facespace_server.imaging.samples import Array, Box, Capture, Sample, Source
from facespace_server.imaging.structure import check_structure

# The main face is sought at these sizes in turn, until one shows it clearly.
LOOKS = (160, 480, 1280)
CLEAR_SIZE = 28
FIRST_DECODING = 960
CROWD_LOOK = 2560
CROWD_DECODING = 4000

SAMPLE_SPAN = 1.8
SAMPLE_SIDE = 192
SMALLEST_ENROLLED = 32
SMALLEST_PROBE = 12
RIVAL = 0.7


def leading_faces(pixels: Array, detector: Detector) -> list[Face]:
    """The main face and any that rival it, most prominent first. Lesser faces may be left out."""
    height, width = pixels.shape[:2]
    faces: list[Face] = []
    for side in LOOKS:
        faces = detector.find(pixels, side) or faces
        faces.sort(key=lambda face: -prominence(face, width, height))
        long = max(height, width)
        if side >= long or (faces and faces[0].size * side / long >= CLEAR_SIZE):
            break
    return faces


def capture_main(source: Source, networks: Networks, *, enrolling: bool) -> Capture:
    with opened(source, FIRST_DECODING) as picture:
        if source.box is None:
            face = _main_face(picture, networks.finder(), source.name, enrolling)
        else:
            face = Face(*checked_box(source, picture))
        _check_size(face, source.name, enrolling)
        # Detail is worth a second decoding only if the first left the face well short of a sample's.
        if picture.scale == 1 or face.size * picture.scale >= 64:
            return _capture(picture, face, source, networks)
        side = round(max(picture.width, picture.height) * SAMPLE_SIDE / SAMPLE_SPAN / face.size)
    with opened(source, side) as picture:
        return _capture(picture, face, source, networks)


def capture_crowd(source: Source, networks: Networks) -> list[Capture]:
    """Every face, most prominent first."""
    with opened(source, CROWD_DECODING) as picture:
        found = networks.finder().find(picture.pixels, CROWD_LOOK)
        found = found or leading_faces(picture.pixels, networks.finder())
        faces = [face.moved(1 / picture.scale) for face in found]
        faces.sort(key=lambda face: -prominence(face, picture.width, picture.height))
        return [
            _capture(picture, face, source, networks)
            for face in faces
            if face.size >= SMALLEST_PROBE
        ]


def checked_box(source: Source, picture: Picture) -> Box:
    """The part of the caller's box that lies in the picture."""
    assert source.box is not None
    x, y, width, height = source.box
    if min(width, height, x + width, y + height, picture.width - x, picture.height - y) <= 0:
        raise InvalidInputError(
            f"{source.name} is {picture.width} x {picture.height}, and the box {tuple(source.box)} "
            "covers none of it. A box is (x, y, width, height) in the upright picture."
        )
    return Face(*source.box).box(picture.width, picture.height)


def _main_face(picture: Picture, detector: Detector, name: str, enrolling: bool) -> Face:
    faces = [face.moved(1 / picture.scale) for face in leading_faces(picture.pixels, detector)]
    if not faces:
        raise NoFaceError(
            f"{name} shows no face that could be found. Use a clear, upright photo from the front, "
            "or pass box=(x, y, width, height)."
        )
    scores = [prominence(face, picture.width, picture.height) for face in faces]
    rivals = sum(score >= RIVAL * scores[0] for score in scores)
    if enrolling and rivals > 1:
        raise InvalidInputError(
            f"{name} shows {rivals} faces of similar size. Crop it to one person, "
            "or pass box=(x, y, width, height)."
        )
    return faces[0]


def _check_size(face: Face, name: str, enrolling: bool) -> None:
    least = SMALLEST_ENROLLED if enrolling else SMALLEST_PROBE
    if face.size < least:
        raise NoFaceError(
            f"{name} shows a face too small to use: {int(face.size)} pixels across, where {least} "
            "are needed. Use a closer or larger photo."
        )


def _capture(picture: Picture, face: Face, source: Source, networks: Networks) -> Capture:
    """Cut out `face`, which is in full-size pixels."""
    box = face.box(picture.width, picture.height)
    face = face.moved(picture.scale)
    height, width = picture.pixels.shape[:2]
    if source.box is not None:
        check_structure(cut(picture.pixels, face.box(width, height)), source.name)
    landmarks = None
    if networks.detector == "yunet":
        face = networks.finder().inspect(picture.pixels, face) or face
        landmarks = face.landmarks
    around = face.surroundings(SAMPLE_SPAN)
    region = around.box(width, height)
    scale = min(1, SAMPLE_SIDE / around.width)
    rows, columns = (
        min(max(round(n * scale), 1), SAMPLE_SIDE) for n in (region.height, region.width)
    )
    pixels = np.array(resize(cut(picture.pixels, region), rows, columns))
    face = replace(face, landmarks=landmarks).moved(scale, -region.x * scale, -region.y * scale)
    return Capture(Sample(pixels, face.box(columns, rows), face.landmarks), box)
