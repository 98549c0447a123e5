"""From a path under /api/v1 to its handler, and from the answer or the error to the response."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from facespace.errors import CancelledError, FacespaceError
from facespace_server.api.calls import Api
from facespace_server.transports.compreface import recognition
from facespace_server.transports.compreface.errors import (
    CompreFaceError,
    ErrorCode,
    status_and_code,
)
from facespace_server.transports.compreface.faces import FaceRoutes
from facespace_server.transports.compreface.request import CompreFaceRequest
from facespace_server.transports.compreface.subjects import ReservedNames, SubjectRoutes
from facespace_server.transports.http.connection import HttpConnection
from facespace_server.transports.http.routes import BYTES

Handler = Callable[[CompreFaceRequest], object]


class CompreFaceApi:
    """Serves the paths under /api/v1, and gives every other request to `otherwise`."""

    def __init__(self, api: Api, otherwise: Callable[[HttpConnection], None]) -> None:
        self._api, self._otherwise = api, otherwise
        self._methods = {each.name: each for methods in api.services.values() for each in methods}
        reserved = ReservedNames()
        self._subjects, self._faces = SubjectRoutes(reserved), FaceRoutes(reserved)

    def handle(self, connection: HttpConnection) -> None:
        if not connection.raw_path.startswith(b"/api/v1/"):
            return self._otherwise(connection)
        with suppress(CancelledError):  # The caller went away during the response.
            status, answer = self._answer(connection)
            if isinstance(answer, bytes):
                connection.respond(status, BYTES, answer)
            else:
                connection.respond_json(
                    status, answer, {"retry-after": "1"} if status == 503 else {}
                )
        return None

    def _answer(self, connection: HttpConnection) -> tuple[int, object]:
        try:
            path = connection.path()[2:]
            # To a deletion, a slash at the end is an empty name, and never means everyone.
            if connection.method != "DELETE" and not path[-1]:
                path.pop()
            status, handler = self._route(connection.method, path)
            return status, handler(CompreFaceRequest(self._api, self._methods, connection))
        except FacespaceError as error:
            status, code = status_and_code(error)
            return status, {"message": str(error), "code": code}

    def _route(self, verb: str, path: list[str]) -> tuple[int, Handler]:
        """The status of a success, and the handler."""
        subjects, faces = self._subjects, self._faces
        match verb, *path:
            case "POST", "recognition", "subjects":
                return 201, subjects.add
            case "GET", "recognition", "subjects":
                return 200, subjects.list_all
            case "DELETE", "recognition", "subjects":
                return 200, subjects.delete_all
            # CompreFace's Python SDK does not escape a slash in a name.
            case "PUT", "recognition", "subjects", *name:
                return 200, partial(subjects.rename, name="/".join(name))
            case "DELETE", "recognition", "subjects", *name:
                return 200, partial(subjects.delete, name="/".join(name))
            case "POST", "recognition", "faces":
                return 201, faces.add
            case "GET", "recognition", "faces":
                return 200, faces.list_page
            case "DELETE", "recognition", "faces":
                return 200, faces.delete_all
            case "POST", "recognition", "faces", "delete":
                return 200, faces.delete_listed
            case "DELETE", "recognition", "faces", image_id:
                return 200, partial(faces.delete, image_id=image_id)
            case "GET", "recognition", "faces", image_id, "img":
                return 200, partial(faces.picture, image_id=image_id)
            case "POST", "recognition", "faces", image_id, "verify":
                return 200, partial(recognition.verify_enrolled, image_id=image_id)
            case "POST", "recognition", "recognize":
                return 200, recognition.recognize
            case "POST", "detection", "detect":
                return 200, recognition.detect
            case "POST", "verification", "verify":
                return 200, recognition.verify_pair
            case _, _, "embeddings", *_:
                message = "facespace does not offer the embedding routes. Send the image instead."
            case _, "static", *_:
                message = (
                    "facespace takes no key in a URL, where logs would keep it. "
                    "Use /api/v1/recognition/faces/ID/img, with the header x-api-key."
                )
            case _:
                message = f"CompreFace's API has no such route for {verb}. See docs/migrating.md."
        raise CompreFaceError(ErrorCode.OTHER, message, 404)
