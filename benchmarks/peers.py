"""Other libraries' face recognisers, with their default settings, to compare facespace with.

They get every probe: where a peer's detector finds no face, the whole picture is taken as the face.
"""

from collections.abc import Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests import datasets

_OPENCV_FACE_SIZE = 92, 112
_OPENCV_RECOGNISERS = {
    "Eigenfaces": cv2.face.EigenFaceRecognizer_create,
    "Fisherfaces": cv2.face.FisherFaceRecognizer_create,
    "LBPH": cv2.face.LBPHFaceRecognizer_create,
}

Box = tuple[int, int, int, int]  # x, y, width, height


class Dlib:
    """dlib's detector, five-point aligner and ResNet, as the face_recognition package uses them."""

    def __init__(self) -> None:
        self._dlib = pytest.importorskip("dlib")
        models = Path(find_spec("face_recognition_models").origin).with_name("models")
        self._detect = self._dlib.get_frontal_face_detector()
        self._align = self._dlib.shape_predictor(
            str(models / "shape_predictor_5_face_landmarks.dat")
        )
        self._network = self._dlib.face_recognition_model_v1(
            str(models / "dlib_face_recognition_resnet_model_v1.dat")
        )

    def embed(self, picture: np.ndarray) -> np.ndarray:
        """The embedding of the central face of an RGB picture."""
        found = self._detect(picture, 1)  # Upsampled once, as face_recognition does.
        boxes = [(box.left(), box.top(), box.width(), box.height()) for box in found]
        x, y, width, height = _central_face(boxes, picture)
        landmarks = self._align(picture, self._dlib.rectangle(x, y, x + width - 1, y + height - 1))
        return np.array(self._network.compute_face_descriptor(picture, landmarks))


def rank1_errors() -> Iterator[tuple[object, ...]]:
    """A table of each peer's errors on each set, under the split that facespace is measured on."""
    yield "Rank-1 errors", *_OPENCV_RECOGNISERS, "dlib"
    dlib = Dlib()
    for name in datasets.FRAMING:
        yield name, *_opencv_errors(name), _dlib_errors(name, dlib)


def _opencv_errors(name: str) -> Iterator[int]:
    cascade = cv2.CascadeClassifier(str(files("cv2") / "data/haarcascade_frontalface_default.xml"))

    def grey_face(file: Path) -> np.ndarray:
        grey = np.array(Image.open(file).convert("L"))
        if datasets.FRAMING[name] == "photo":
            x, y, width, height = _central_face(list(cascade.detectMultiScale(grey)), grey)
            grey = grey[y : y + height, x : x + width]
        return cv2.resize(grey, _OPENCV_FACE_SIZE, interpolation=cv2.INTER_AREA)

    (enrolled, labels), (probes, truth) = map(_labelled_files, datasets.split(name))
    enrolled_faces, probe_faces = list(map(grey_face, enrolled)), list(map(grey_face, probes))
    for create in _OPENCV_RECOGNISERS.values():
        recogniser = create()
        recogniser.train(enrolled_faces, labels)
        predicted = [recogniser.predict(face)[0] for face in probe_faces]
        yield np.count_nonzero(predicted != truth)


def _dlib_errors(name: str, dlib: Dlib) -> int:
    def embed(file: Path) -> np.ndarray:
        return dlib.embed(np.array(Image.open(file).convert("RGB")))

    (enrolled, labels), (probes, truth) = map(_labelled_files, datasets.split(name))
    gallery = np.array([embed(file) for file in enrolled])
    nearest = [np.linalg.norm(gallery - embed(file), axis=1).argmin() for file in probes]
    return np.count_nonzero(labels[nearest] != truth)


def _labelled_files(files_by_person: dict[str, list[Path]]) -> tuple[list[Path], np.ndarray]:
    """Every file, and the number of each file's person."""
    groups = list(files_by_person.values())
    labels = [number for number, group in enumerate(groups) for _ in group]
    return [file for group in groups for file in group], np.array(labels, np.int32)


def _central_face(boxes: list[Box], picture: np.ndarray) -> Box:
    """The box nearest to the centre, where LFW has its labelled face; or else the whole picture."""
    height, width = picture.shape[:2]

    def distance_from_centre(box: Box) -> float:
        x, y, box_width, box_height = box
        return np.hypot(x + (box_width - width) / 2, y + (box_height - height) / 2)

    return min(boxes, key=distance_from_centre, default=(0, 0, width, height))
