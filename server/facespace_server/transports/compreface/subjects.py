"""CompreFace's subjects. They can exist before they have a face, and ours cannot."""

import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from facespace import limits
from facespace.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from facespace_server.api.requests import stored_name
from facespace_server.transports.compreface.errors import CompreFaceError, ErrorCode
from facespace_server.transports.compreface.request import CompreFaceRequest, Fields

MOST_RESERVED = 10_000  # Names in one gallery.


class ReservedNames:
    """For each gallery, the subjects that were added and have no face yet. Only in memory."""

    def __init__(self) -> None:
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._lock = threading.Lock()

    def of(self, gallery: str) -> set[str]:
        with self._lock:
            return set(self._names[gallery])

    def add(self, gallery: str, name: str) -> None:
        with self._lock:
            count, remedy = len(self._names[gallery]) + 1, "Add faces to them, or delete them."
            limits.check("The gallery", count, MOST_RESERVED, "subjects without a face", remedy)
            self._names[gallery].add(name)

    def remove(self, gallery: str, names: Iterable[str]) -> None:
        with self._lock:
            self._names[gallery].difference_update(names)


def checked_name(text: str | None) -> str:
    """A subject's name. A reserved one never reaches the gallery, which would check it."""
    if text is None or not text.strip():
        raise CompreFaceError(ErrorCode.EMPTY_FIELD, "The subject's name is empty. Give one.")
    if any(unicodedata.category(letter) == "Cs" for letter in stored_name(text)):
        raise InvalidInputError("The subject's name holds half a character. Remove it.")
    return text


class SubjectRoutes:
    """Each first makes a call that needs the manage scope, which so guards reserved names too."""

    def __init__(self, reserved: ReservedNames) -> None:
        self._reserved = reserved

    def add(self, request: CompreFaceRequest) -> Fields:
        is_enrolled = _is_body_subject_enrolled(request)
        name = stored_name(_body_subject(request))
        if is_enrolled or name in self._reserved.of(request.gallery):
            message = f"There is already a subject {name!r}. Add faces to it, or use another name."
            raise CompreFaceError(ErrorCode.SUBJECT_EXISTS, message)
        self._reserved.add(request.gallery, name)
        return {"subject": name}

    def list_all(self, request: CompreFaceRequest) -> Fields:
        enrolled = []
        with suppress(NotFoundError):
            enrolled = [
                each.name for page in request.pages("ListSubjects") for each in page.subjects
            ]
        self._reserved.remove(request.gallery, enrolled)  # Another API may have enrolled them.
        return {"subjects": sorted([*enrolled, *self._reserved.of(request.gallery)])}

    def rename(self, request: CompreFaceRequest, name: str) -> Fields:
        """If the new name is taken, the two subjects become one."""
        name = checked_name(name)
        try:
            request.call_with_body(
                "UpdateSubject", lambda: {"subject": name, "name": _body_subject(request)}
            )
        except AlreadyExistsError:
            request.call("MergeSubjects", subject=name, into=_body_subject(request))
        except NotFoundError:
            self._release(request, name)
            if not _is_body_subject_enrolled(request):
                self._reserved.add(request.gallery, stored_name(_body_subject(request)))
            return {"updated": True}
        self._reserved.remove(request.gallery, map(stored_name, (name, _body_subject(request))))
        return {"updated": True}

    def delete(self, request: CompreFaceRequest, name: str) -> Fields:
        try:
            request.call("DeleteSubject", subject=checked_name(name))
            self._reserved.remove(request.gallery, [stored_name(name)])
        except NotFoundError:
            self._release(request, name)
        return {"subject": name}

    def delete_all(self, request: CompreFaceRequest) -> Fields:
        if request.options:  # Whoever sends `?subject=Ada` does not mean everyone.
            message = "This route deletes everyone, and takes no query. Put a name in the path."
            raise CompreFaceError(ErrorCode.BAD_ARGUMENT, message)
        enrolled = 0
        with suppress(NotFoundError):
            enrolled = request.call("GetGallery").subjects
            request.call("DeleteAllSubjects")
        reserved = self._reserved.of(request.gallery)
        self._reserved.remove(request.gallery, reserved)
        return {"deleted": enrolled + len(reserved)}

    def _release(self, request: CompreFaceRequest, name: str) -> None:
        """Remove a subject that is not enrolled, and so must be a reserved name."""
        if stored_name(name) not in self._reserved.of(request.gallery):
            raise NotFoundError(f"There is no subject {name!r}. A subject goes with its last face.")
        self._reserved.remove(request.gallery, [stored_name(name)])


def _body_subject(request: CompreFaceRequest) -> str:
    return checked_name(request.text("subject"))


def _is_body_subject_enrolled(request: CompreFaceRequest) -> bool:
    try:
        request.call_with_body("GetSubject", lambda: {"subject": _body_subject(request)})
    except NotFoundError:
        return False
    return True
