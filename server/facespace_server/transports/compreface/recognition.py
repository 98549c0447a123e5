"""CompreFace's recognize, detect and verify, with our decisions told as its similarities."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from facespace.errors import (
    NobodyEnrolledError,
    NoFaceError,
    NotFoundError,
    NotReadyError,
    SeveralFacesError,
)
from facespace.v1.media_pb2 import Box
from facespace.v1.recognition_pb2 import OUTCOME_MATCH, OUTCOME_NO_FACE, DetectedFace
from facespace_server.transports.compreface.faces import sample_of
from facespace_server.transports.compreface.request import CompreFaceRequest, Fields
from facespace_server.transports.http.messages import to_json

# Double Take shows a name from 0.4 and accepts it from 0.6. Viseron accepts it from 0.5.
_LEAST_MATCH = 0.6
# Never an empty list, on which Viseron fails.
_NOBODY = {"subject": "unknown", "similarity": 0.0}
_WHOLE_PICTURE = Box(width=2**30, height=2**30)  # The API cuts a box down to its picture.
_PLUGINS = {"detector": "facespace", "calculator": "facespace"}


class _Faces:
    """Finds the faces that a request's options ask for, and describes them as CompreFace does."""

    def __init__(self, request: CompreFaceRequest) -> None:
        self._request = request
        self._limit = request.whole_number("limit", 0, least=0)
        self._least_confidence = request.fraction("det_prob_threshold")
        self._with_status = request.flag("status", default=False)
        # Like CompreFace, this ignores a plugin that it does not have.
        plugins = request.options.get("face_plugins", "").split(",")
        self._with_landmarks = "landmarks" in map(str.strip, plugins)
        self._start = self._detected = time.perf_counter()

    def detect(self, part: str, *, only_one: bool = False) -> list[DetectedFace]:
        found = self._request.call_with_body("Detect", lambda: {"image": self._request.image(part)})
        return [found.faces[place] for place in self.choose(found.faces, part, only_one=only_one)]

    def choose(
        self, found: Sequence[DetectedFace], part: str, *, only_one: bool = False
    ) -> list[int]:
        """The places of the faces to report: at least one, and the largest first."""
        self._detected = time.perf_counter()
        places = [n for n, face in enumerate(found) if face.confidence >= self._least_confidence]
        if not places:
            remedy = "Lower det_prob_threshold." if found else "Use a clearer photo."
            raise NoFaceError(f"No face is found in {part!r}. {remedy}")
        if only_one and len(places) > 1:
            raise SeveralFacesError(f"{part!r} shows {len(places)} faces. Crop it to one person.")
        places.sort(key=lambda n: found[n].box.width * found[n].box.height, reverse=True)
        return places[: self._limit or None]

    def describe(self, face: DetectedFace, answer: Fields) -> Fields:
        x, y, width, height = face.box.x, face.box.y, face.box.width, face.box.height
        corners = {"x_min": x, "y_min": y, "x_max": x + width, "y_max": y + height}
        described: Fields = {"box": {"probability": round(face.confidence, 5), **corners}}
        if self._with_landmarks:
            described["landmarks"] = [[round(each.x), round(each.y)] for each in face.landmarks]
        if self._with_status:
            described["execution_time"] = {
                "detector": round(1000 * (self._detected - self._start), 1),
                "calculator": round(1000 * (time.perf_counter() - self._detected), 1),
            }
        return described | answer

    def status(self) -> Fields:
        return {"plugins_versions": _PLUGINS} if self._with_status else {}


def detect(request: CompreFaceRequest) -> Fields:
    faces = _Faces(request)
    return {"result": [faces.describe(face, {}) for face in faces.detect("file")], **faces.status()}


def recognize(request: CompreFaceRequest) -> Fields:
    request.whole_number("prediction_count", 1, least=1)  # Only a match is ever named.
    faces = _Faces(request)
    named = [] if request.flag("detect_faces", default=True) else _name_crop(request)
    named = named or _name_each(request, faces)
    result = [faces.describe(face, {"subjects": [subject]}) for face, subject in named]
    return {"result": result, **faces.status()}


def verify_enrolled(request: CompreFaceRequest, image_id: str) -> Fields:
    """Compare each face with the subject who has that image."""
    faces, subject = _Faces(request), sample_of(request, image_id).subject

    def fields(face: DetectedFace) -> Fields:
        return {"subject": subject, "image": _boxed(request, "file", face.box)}

    result = []
    for face in faces.detect("file"):
        answer = request.call_with_body("Verify", partial(fields, face))
        named = {"subject": subject, "similarity": _similarity(answer, answer.distance)}
        result.append(faces.describe(face, named if answer.outcome == OUTCOME_MATCH else _NOBODY))
    return {"result": result, **faces.status()}


def verify_pair(request: CompreFaceRequest) -> Fields:
    """Compare the one face of the source with each face of the target."""
    faces = _Faces(request)
    [source] = faces.detect("source_image", only_one=True)

    def fields(target: DetectedFace) -> Fields:
        first = _boxed(request, "source_image", source.box)
        return {"first": first, "second": _boxed(request, "target_image", target.box)}

    matches = []
    for target in faces.detect("target_image"):
        answer = request.call_with_body("Compare", partial(fields, target))
        matches.append(faces.describe(target, {"similarity": _similarity(answer, answer.distance)}))
    result = {"source_image_face": faces.describe(source, {}), "face_matches": matches}
    return {"result": [result | faces.status()]}


def _name_each(request: CompreFaceRequest, faces: _Faces) -> list[tuple[DetectedFace, Fields]]:
    if (reply := _search(request, "IdentifyFaces", None)) is None:
        return [(face, _NOBODY) for face in faces.detect("file")]
    if not all(each.HasField("box") for each in reply.faces):
        raise NotReadyError(
            f"The gallery {request.gallery!r} does not hold photos. Use another, or convert it "
            "with `facespace galleries convert`."
        )
    found = [
        DetectedFace(box=each.box, landmarks=each.landmarks, confidence=each.detector_confidence)
        for each in reply.faces
    ]
    return [(found[place], _subject(reply.faces[place])) for place in faces.choose(found, "file")]


def _name_crop(request: CompreFaceRequest) -> list[tuple[DetectedFace, Fields]]:
    """Take the whole picture as one face. Empty if it cannot be searched for."""
    answer = _search(request, "Identify", _WHOLE_PICTURE)
    if answer is None or answer.outcome == OUTCOME_NO_FACE:
        return []
    return [(DetectedFace(box=answer.box, confidence=1), _subject(answer))]


def _search(request: CompreFaceRequest, call: str, box: Box | None) -> Any:
    """None if nobody was ever enrolled."""
    try:
        return request.call_with_body(
            call, lambda: {"image": _boxed(request, "file", box), "top_k": 1}
        )
    except NotFoundError, NobodyEnrolledError:
        return None


def _subject(identification: Any) -> Fields:
    if identification.outcome != OUTCOME_MATCH:
        return _NOBODY
    similarity = _similarity(identification, identification.candidates[0].distance)
    return {"subject": identification.subject, "similarity": similarity}


def _similarity(answer: Any, distance: float) -> float:
    """0 unless it is a match. A match runs from 0.6 at the threshold to 1 at no distance."""
    if answer.outcome != OUTCOME_MATCH:
        return 0.0
    share: float = min(max(distance / answer.threshold, 0), 1) if answer.threshold > 0 else 0
    return round(1 - (1 - _LEAST_MATCH) * share, 5)


def _boxed(request: CompreFaceRequest, part: str, box: Box | None) -> Fields:
    return request.image(part) | {"box": None if box is None else to_json(box)}
