"""Finding the faces in a photo, and cutting samples around them."""

from facespace import Box, limits
from facespace.errors import InvalidInputError, NoFaceError
from facespace_server.imaging.decoding import DecodedImage, opened
from facespace_server.imaging.detection import Detection, Detector, distinct, prominence
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.pixels import cut, shrink
from facespace_server.imaging.samples import Array, Capture, Sample, Source
from facespace_server.imaging.structure import check_structure

# Decoding is most of a large photo's cost, so it starts coarse and goes on only for a small face.
FIRST_DECODING, LAST_DECODING = 480, 1280
DETAILED = 96
# A probe that is slow to decode again makes do with less.
LARGE_PHOTO, ADEQUATE = 4_000_000, 40
CROWD_LOOK = 2560
CROWD_DECODING = 4000
CROWD_FACES = 1_000

SAMPLE_SPAN = 1.8
SAMPLE_SIDE = 192
SMALLEST_ENROLLED = 32
SMALLEST_PROBE = 12
# A face with this share of the main one's prominence leaves it unclear who is meant.
RIVAL = 0.7


def leading_faces(pixels: Array, detector: Detector) -> list[Detection]:
    """The main face and any that rival it, most prominent first. Lesser faces may be left out."""
    height, width = pixels.shape[:2]
    faces: list[Detection] = []
    for side in detector.looks:
        faces = detector.find(pixels, side) or faces
        faces.sort(key=lambda face: -prominence(face, width, height))
        scale = side / max(height, width)
        if scale >= 1:
            break
        # A closer look is needed only while a face too small for this one could be a rival.
        if faces and RIVAL * prominence(faces[0], width, height) * scale >= detector.smallest:
            break
    return faces


def capture_main(source: Source, networks: Networks, *, enrolling: bool) -> Capture:
    outcome: Capture | int = FIRST_DECODING
    while isinstance(outcome, int):
        outcome = _attempt(source, outcome, networks.finder(), enrolling)
    return outcome


def capture_crowd(source: Source, networks: Networks) -> list[Capture]:
    """Every face, most prominent first."""
    detector = networks.finder()
    with opened(source, CROWD_DECODING) as picture:
        found = detector.find(picture.pixels, CROWD_LOOK)
        # A face that fills the picture may show only from afar.
        found = distinct(found + detector.find(picture.pixels, detector.looks[0]))
        limits.check(source.name, len(found), CROWD_FACES, "faces", "Send it in parts.")
        faces = [face.moved(1 / picture.scale) for face in found]
        faces.sort(key=lambda face: -prominence(face, picture.width, picture.height))
        return [
            Capture(_sample(picture, face, detector), face.box(picture.width, picture.height))
            for face in faces
            if face.size >= SMALLEST_PROBE
        ]


def checked_box(source: Source, picture: DecodedImage) -> Box:
    """The part of the caller's box that lies in the picture."""
    assert source.box is not None
    x, y, width, height = source.box
    if min(width, height, x + width, y + height, picture.width - x, picture.height - y) <= 0:
        raise InvalidInputError(
            f"{source.name} is {picture.width} x {picture.height}, and the box {tuple(source.box)} "
            "covers none of it. A box is (x, y, width, height) in the upright picture."
        )
    return Detection(*source.box).box(picture.width, picture.height)


def _attempt(source: Source, side: int, detector: Detector, enrolling: bool) -> Capture | int:
    """The main face from a decoding at `side`, or else the greater side that it takes."""
    with opened(source, side) as picture:
        if source.box is None:
            box, face = None, _main_face(picture, detector, source.name, enrolling)
        else:
            box = checked_box(source, picture)
            face = _boxed_face(picture, detector, box, source.name)
        side = int(max(picture.pixels.shape[:2]))
        if face is None:
            if picture.scale < 1 and side < LAST_DECODING:
                return LAST_DECODING
            raise NoFaceError(
                f"{source.name} shows no face that could be found. Use a clear, upright photo "
                "from the front, or give a box (x, y, width, height)."
            )
        hurried = not enrolling and picture.width * picture.height >= LARGE_PHOTO
        shortfall = (ADEQUATE if hurried else DETAILED) / (face.size * picture.scale)
        if picture.scale < 1 and shortfall > 1:
            return int(side * shortfall) + 1
        _check_size(face, source.name, enrolling)
        box = box or face.box(picture.width, picture.height)
        return Capture(_sample(picture, face, detector), box)


def _main_face(
    picture: DecodedImage, detector: Detector, name: str, enrolling: bool
) -> Detection | None:
    faces = [face.moved(1 / picture.scale) for face in leading_faces(picture.pixels, detector)]
    if not faces:
        return None
    scores = [prominence(face, picture.width, picture.height) for face in faces]
    rivals = sum(score >= RIVAL * scores[0] for score in scores)
    if enrolling and rivals > 1:
        raise InvalidInputError(
            f"{name} shows {rivals} faces of similar size. Crop it to one person, "
            "or give a box (x, y, width, height)."
        )
    return faces[0]


def _boxed_face(picture: DecodedImage, detector: Detector, box: Box, name: str) -> Detection:
    """The face in a caller's box, which may be loose; or the box itself, if none is found there."""
    given = Detection(*box).moved(picture.scale)
    height, width = picture.pixels.shape[:2]
    if given.size >= SMALLEST_PROBE:
        check_structure(cut(picture.pixels, given.box(width, height)), name)
    region = given.surroundings(1.5).box(width, height)
    for found in leading_faces(cut(picture.pixels, region), detector):
        face = found.moved(1, region.x, region.y)
        if face.overlap(given) > 0.6 and face.size < 2 * given.size:
            return face.moved(1 / picture.scale)
    return Detection(*box)


def _check_size(face: Detection, name: str, enrolling: bool) -> None:
    least = SMALLEST_ENROLLED if enrolling else SMALLEST_PROBE
    if face.size < least:
        raise NoFaceError(
            f"{name} shows a face too small to use: {int(face.size)} pixels across, where {least} "
            "are needed. Use a closer or larger photo."
        )


def _sample(picture: DecodedImage, face: Detection, detector: Detector) -> Sample:
    """Cut out `face`, which is in full-size pixels."""
    face = face.moved(picture.scale)
    if detector.sees_landmarks:
        # A look at one fixed scale gives the same points however large the photo was.
        face = detector.inspect(picture.pixels, face) or face
    around = face.surroundings(SAMPLE_SPAN)
    region = around.box(picture.pixels.shape[1], picture.pixels.shape[0])
    pixels = shrink(cut(picture.pixels, region), SAMPLE_SIDE).copy()
    scale = max(pixels.shape[:2]) / max(region.width, region.height)
    face = face.moved(1, -region.x, -region.y).moved(scale)
    box = face.box(pixels.shape[1], pixels.shape[0])
    return Sample(pixels, box, face.landmarks if detector.sees_landmarks else None)
