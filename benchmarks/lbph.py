"""The default recipe through the SDK, beside OpenCV's LBPH in process."""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.faces import Faces, lfw_faces, orl_faces
from benchmarks.measure import Row, race
from benchmarks.serving import fill, serving
from facespace import Gallery


def decoded(faces: Faces) -> list[np.ndarray]:
    return [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE) for _, file in faces]


def compare(gallery: Gallery, faces: Faces, probes: Faces, targets: tuple) -> Iterator[Row]:
    fill(gallery, faces, "cropped")
    lbph = cv2.face.LBPHFaceRecognizer_create()
    images, pictures = decoded(faces), decoded(probes)
    labels = np.unique([name for name, _ in faces], return_inverse=True)[1].astype(np.int32)
    ours, theirs = race(gallery.train, lambda: lbph.train(images, labels), rounds=3)
    yield Row(f"Default training, {len(faces):,} faces", ours, "LBPH train", theirs, targets[0])
    ours, theirs = race(
        lambda: [gallery.identify(file) for _, file in probes],
        lambda: [lbph.predict(picture) for picture in pictures],
        rounds=5,
    )
    what, count = f"Default Identify of a PNG, {len(faces):,} faces", len(probes)
    yield Row(what, ours / count, "LBPH predict", theirs / count, targets[1])


def run() -> Iterator[Row]:
    with serving() as (_, client):
        yield from compare(client.gallery("orl"), *orl_faces(), (0.1, 2))
        faces = lfw_faces(2_040)
        held_back = faces[::51]
        del faces[::51]
        yield from compare(client.gallery("lfw"), faces, held_back, (None, 10))
