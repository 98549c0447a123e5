"""CompreFace's faces, which are our samples."""

import hashlib
import math
from contextlib import suppress
from itertools import islice
from typing import Any
from uuid import UUID

from facespace import limits
from facespace.errors import InvalidInputError, NotFoundError
from facespace_server.api.requests import stored_name
from facespace_server.transports.compreface.errors import CompreFaceError, ErrorCode
from facespace_server.transports.compreface.request import CompreFaceRequest, Fields
from facespace_server.transports.compreface.subjects import ReservedNames, checked_name
from facespace_server.transports.http.rest import as_png

_SAMPLE_ID_BITS = 62  # The part of a UUID that follows its variant.


class FaceRoutes:
    def __init__(self, reserved: ReservedNames) -> None:
        self._reserved = reserved

    def add(self, request: CompreFaceRequest) -> Fields:
        def fields() -> Fields:
            name = request.options.get("subject", request.text("subject"))
            if name is None:
                message = "The request names no subject. Add ?subject=NAME."
                raise CompreFaceError(ErrorCode.MISSING_PARAMETER, message)
            images = [request.image("file")]
            return {"subject": checked_name(name), "images": images, "framing": "photo"}

        done = request.call_with_body("Enroll", fields)
        self._reserved.remove(request.gallery, [stored_name(done.subject)])
        return _face(request, done.samples[0].sample_id, done.subject)

    def list_page(self, request: CompreFaceRequest) -> Fields:
        number = request.whole_number("page", 0, least=0)
        size = request.whole_number("size", 20, least=1)
        name = _chosen_subject(request)
        total, faces = 0, []
        with suppress(NotFoundError):
            owner = request.call("GetSubject", subject=name) if name else request.call("GetGallery")
            total, start, end = owner.samples, number * size, (number + 1) * size
            if start < total:
                pages = request.pages(
                    "ListSamples", subject=name, page_size=min(end, limits.PAGE_SIZE)
                )
                samples = islice((each for page in pages for each in page.samples), start, end)
                faces = [_face(request, each.id, each.subject) for each in samples]
        return {
            "faces": faces,
            "page_number": number,
            "page_size": size,
            "total_pages": math.ceil(total / size),
            "total_elements": total,
        }

    def delete_all(self, request: CompreFaceRequest) -> Fields:
        """One subject's faces or, with no query at all, everyone's."""
        name = _chosen_subject(request)
        if request.options and not name:
            message = (
                "The query names no subject. Add subject=NAME, or send none to delete everyone."
            )
            raise CompreFaceError(ErrorCode.MISSING_PARAMETER, message)
        try:
            if name:
                return {"deleted": request.call("DeleteSubject", subject=name).samples}
            return {"deleted": request.call("DeleteAllSubjects").samples}
        except NotFoundError:
            return {"deleted": 0}

    def delete(self, request: CompreFaceRequest, image_id: str) -> Fields:
        sample = sample_of(request, image_id)
        try:
            request.call("DeleteSample", sample_id=sample.id)
        except NotFoundError:
            raise _no_image(image_id) from None
        return _face(request, sample.id, sample.subject)

    def delete_listed(self, request: CompreFaceRequest) -> list[Fields]:
        """Ids that are not found are passed over."""
        with suppress(NotFoundError):
            request.call_with_body("GetGallery", dict)  # Only to have the body admitted.
        ids = request.json
        if not (isinstance(ids, list) and all(isinstance(each, str) for each in ids)):
            raise InvalidInputError("The body must be a JSON array of image ids.")
        limits.check("The request", len(ids), limits.PAGE_SIZE, "ids", "Send fewer at a time.")
        deleted = []
        for image_id in ids:
            with suppress(CompreFaceError):
                deleted.append(self.delete(request, image_id))
        return deleted

    def picture(self, request: CompreFaceRequest, image_id: str) -> bytes:
        """The stored crop as PNG. As in CompreFace, it is empty if there is no such face."""
        try:
            return as_png(sample_of(request, image_id).pixels) or b""
        except CompreFaceError:
            return b""


def sample_of(request: CompreFaceRequest, image_id: str) -> Any:
    try:
        return request.call("GetSample", sample_id=_sample_id(request.gallery, image_id))
    except NotFoundError:
        raise _no_image(image_id) from None


def _image_id(gallery: str, sample_id: int) -> UUID:
    """The sample's id, after a hash that ties it to its gallery."""
    digest = hashlib.sha256(f"{sample_id} {gallery}".encode()).digest()
    return UUID(bytes=digest[:8] + sample_id.to_bytes(8), version=4)


def _sample_id(gallery: str, image_id: str) -> int:
    """0, which no sample has, if it is not an id of this gallery."""
    try:
        given = UUID(image_id)
    except ValueError:
        return 0
    sample_id = given.int % 2**_SAMPLE_ID_BITS
    return sample_id if given == _image_id(gallery, sample_id) else 0


def _face(request: CompreFaceRequest, sample_id: int, subject: str) -> Fields:
    return {"image_id": str(_image_id(request.gallery, sample_id)), "subject": subject}


def _chosen_subject(request: CompreFaceRequest) -> str | None:
    """An empty name is an error, and never means everyone."""
    return checked_name(request.options["subject"]) if "subject" in request.options else None


def _no_image(image_id: str) -> CompreFaceError:
    message = f"This gallery has no image {image_id[:40]!r}. List its faces."
    return CompreFaceError(ErrorCode.IMAGE_NOT_FOUND, message, 404)
