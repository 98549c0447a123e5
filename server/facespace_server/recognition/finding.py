"""Where the faces of a photo are, and how good each is. Nobody is identified."""

from facespace import DetectedFace, Point, limits
from facespace.errors import InvalidInputError
from facespace_server.imaging import Networks, Source
from facespace_server.imaging.capturing import CROWD_DECODING, CROWD_FACES, SMALLEST_PROBE, _sample
from facespace_server.imaging.decoding import opened
from facespace_server.imaging.detection import Detection, all_faces
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.quality import assess


def detect(source: Source, networks: Networks) -> list[DetectedFace]:
    """The faces that `capture_all` gives, with what the detector said of each."""
    if source.box is not None:
        raise InvalidInputError(
            f"{source.name} has a box, but detecting looks at the whole picture. Leave it out."
        )
    detector = networks.face_detector()
    with opened(source, CROWD_DECODING) as image:
        found = all_faces(image.pixels, detector, image.scale)
        faces = [face.moved(1 / image.scale) for face in found]
        limits.check(source.name, len(faces), CROWD_FACES, "faces", "Send it in parts.")
        faces = [face for face in faces if face.size >= SMALLEST_PROBE]
        samples = [_sample(image, face, detector) for face in faces]
        boxes = [face.box(image.width, image.height) for face in faces]
    return [
        DetectedFace(box, _points(face) if detector.sees_landmarks else (), face.confidence, judged)
        for face, box, judged in zip(faces, boxes, assess(samples, PHOTO, networks), strict=True)
        if judged  # Only a tensor has no quality.
    ]


def _points(face: Detection) -> tuple[Point, ...]:
    points = [] if face.landmarks is None else face.landmarks.tolist()
    return tuple(Point(round(x, 1), round(y, 1)) for x, y in points)
