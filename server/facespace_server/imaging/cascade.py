"""The Haar cascade that ships with OpenCV (Viola and Jones 2001), for when there is no YuNet."""

from dataclasses import replace
from importlib.resources import files

import cv2

from facespace_server.imaging.faces import Face, distinct
from facespace_server.imaging.pixels import shrink, to_grey
from facespace_server.imaging.pool import Pool
from facespace_server.imaging.samples import Array
from facespace_server.imaging.template import typical_landmarks


class Cascade:
    def __init__(self) -> None:
        path = str(files("cv2") / "data" / "haarcascade_frontalface_alt2.xml")
        self._pool = Pool(lambda: cv2.CascadeClassifier(path))

    def find(self, pixels: Array, side: int) -> list[Face]:
        small = to_grey(shrink(pixels, side))
        margin = min(small.shape) // 8
        padded = cv2.copyMakeBorder(small, *[margin] * 4, cv2.BORDER_REPLICATE)
        with self._pool.borrow() as cascade:
            boxes, votes = cascade.detectMultiScale2(padded, 1.1, 3)
        faces = [
            Face(float(x - margin), float(y - margin), float(w), float(h), float(n / (n + 5)))
            for (x, y, w, h), n in zip(boxes, votes, strict=True)
        ]
        return [face.moved(max(pixels.shape[:2]) / max(small.shape)) for face in distinct(faces)]

    def inspect(self, pixels: Array, near: Face) -> Face | None:
        return replace(near, landmarks=typical_landmarks(near))
