"""Where the faces of a photo are, and how good each is. Nobody is identified."""

from facespace import DetectedFace
from facespace.errors import InvalidInputError
from facespace_server.imaging.capturing import capture_all
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.quality import assess
from facespace_server.imaging.samples import Source


def detect(source: Source, networks: Networks) -> list[DetectedFace]:
    if source.box is not None:
        raise InvalidInputError(
            f"{source.name} has a box, but detecting looks at the whole picture. Leave it out."
        )
    faces = capture_all(source, PHOTO, networks)
    qualities = assess([face.sample for face in faces], PHOTO, networks)
    return [
        DetectedFace(face.box, face.landmarks, face.confidence or 0, quality)
        for face, quality in zip(faces, qualities, strict=True)
        if face.box and quality  # Every face of a photo has both.
    ]
