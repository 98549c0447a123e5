"""What each call looks like in HTTP: its route, its bodies and the statuses of its errors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from facespace import errors
from facespace_server.api.calls import Method
from facespace_server.transports.http.messages import IMAGE

BYTES, HTML = "application/octet-stream", "text/html; charset=utf-8"
JPEG, PNG = "image/jpeg", "image/png"
# An error has the status of the first of its classes that is listed.
STATUSES: dict[type, int] = {
    errors.InvalidInputError: 400,
    errors.AuthenticationError: 401,
    errors.PermissionDeniedError: 403,
    errors.NotFoundError: 404,
    errors.AlreadyExistsError: 409,
    errors.CancelledError: 409,
    errors.NotReadyError: 409,
    errors.TooLargeError: 413,
    errors.NoFaceError: 422,
    errors.FacespaceError: 500,
    errors.UnavailableError: 503,
    errors.StorageFullError: 507,
}

# The standard methods. Any other call is a POST to its own name.
_VERBS = {"Get": "GET", "List": "GET", "Create": "POST", "Update": "PATCH", "Delete": "DELETE"}
_ID_FIELDS = {"model": "version"}


class ReplyFile(NamedTuple):
    """The field of a reply that is sent as a file, unless the caller asks for JSON."""

    field: str
    content_type: str


_REPLY_FILES = {
    "Image": ReplyFile("array", PNG),
    "Reconstruction": ReplyFile("array", PNG),
    "RenderReportResponse": ReplyFile("html", HTML),
    "Sample": ReplyFile("pixels", PNG),
    "Sighting": ReplyFile("crop", JPEG),
}


@dataclass(frozen=True)
class Route:
    verb: str
    segments: tuple[str, ...]  # One in braces is a field of the request.
    method: Method

    @property
    def path(self) -> str:
        return "/" + "/".join(self.segments)

    @property
    def fields(self) -> list[str]:
        return [segment[1:-1] for segment in self.segments if segment.startswith("{")]

    @property
    def image_field(self) -> str | None:
        """The field that takes a raw body: the request's only one for images."""
        fields = self.method.descriptor.input_type.fields
        names = [field.name for field in fields if field.message_type is IMAGE]
        return names[0] if len(names) == 1 else None

    @property
    def reply_file(self) -> ReplyFile | None:
        return _REPLY_FILES.get(self.method.descriptor.output_type.name)

    def match(self, path: Sequence[str]) -> dict[str, str] | None:
        """The fields that this path gives, if it is this route's."""
        # An empty name must never be read as "all of them", nor as the parent.
        if len(path) != len(self.segments) or not all(path):
            return None
        given = {}
        for segment, value in zip(self.segments, path, strict=True):
            if segment.startswith("{"):
                given[segment[1:-1]] = value
            elif segment != value:
                return None
        return given


def status_of(error: errors.FacespaceError) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


def routes_of(methods: Iterable[Method]) -> Iterator[Route]:
    for method in methods:
        verb, resource = _verb_and_resource(method)
        if method.has_gallery:
            yield Route(verb, ("v1", "galleries", "{gallery}", *resource), method)
        if not method.needs_gallery:
            yield Route(verb, ("v1", *resource), method)


def _verb_and_resource(method: Method) -> tuple[str, tuple[str, ...]]:
    """ListSubjects is GET subjects, GetSample GET samples/{sample_id}, Verify POST verify."""
    first, *rest = re.findall("[A-Z][a-z]*", method.name)
    words = [word.lower() for word in rest if word != "Gallery"]
    if first not in _VERBS:
        return "POST", ("-".join([first.lower(), *words]),)
    noun, verb = "-".join(words), _VERBS[first]
    if not noun:
        return verb, ()
    if first == "Create":
        return verb, (f"{noun}s",)
    for field in (noun, f"{noun}_id", _ID_FIELDS.get(noun)):
        if field in method.descriptor.input_type.fields_by_name:
            return verb, (f"{noun}s", f"{{{field}}}")
    return verb, (noun,)
