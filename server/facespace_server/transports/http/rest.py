"""From an HTTP request to a call of the API, and from its reply or its error to the response."""

import io
import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from typing import Any

import PIL.Image
from google.protobuf.message import Message

from facespace import arrays, errors, limits
from facespace.errors import FacespaceError, InvalidInputError, NotFoundError
from facespace_server.api.calls import Api
from facespace_server.api.replies import failure_fields
from facespace_server.transports.http import messages, openapi
from facespace_server.transports.http.connection import JSON, MULTIPART, HttpConnection, parse_json
from facespace_server.transports.http.routes import BYTES, Route, routes_of, status_of


class RestApi:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._routes = list(routes_of(m for methods in api.services.values() for m in methods))

    def handle(self, connection: HttpConnection) -> None:
        try:
            self._dispatch(connection)
        except FacespaceError as error:
            if not connection.has_responded:
                _respond_error(connection, error)

    def _dispatch(self, connection: HttpConnection) -> None:
        path = connection.path()
        match connection.method, path:
            case "GET", ["openapi.json"]:
                return connection.respond_json(200, self._openapi)
            case "GET", ["health"]:
                status = 200 if self._api.is_healthy else 503
                return connection.respond_json(status, {"serving": self._api.is_healthy})
        verbs = []
        for route in self._routes:
            if (fields := route.match(path)) is not None:
                if route.verb == connection.method:
                    return self._call(route, _HttpExchange(connection, route, fields), connection)
                verbs.append(route.verb)
        if not verbs:
            raise NotFoundError("There is no such route. /openapi.json lists them.")
        error = InvalidInputError(f"This route takes {' or '.join(verbs)}.")
        return connection.respond_json(405, failure_fields(error), {"allow": ", ".join(verbs)})

    def _call(self, route: Route, exchange: _HttpExchange, connection: HttpConnection) -> None:
        with closing(self._api.serve(route.method, exchange)) as replies:
            if route.method.is_download:
                return connection.respond_stream(BYTES, replies)
            [reply] = replies
        return connection.respond(200, exchange.reply_type, reply)

    @cached_property
    def _openapi(self) -> dict[str, Any]:
        return openapi.document(self._routes)


class _HttpExchange:
    """A call has one message, a batch if it is a bulk call. An upload has one for each chunk."""

    def __init__(self, connection: HttpConnection, route: Route, fields: dict[str, str]) -> None:
        self.authorization = connection.headers.get("authorization", "")
        self.is_active, self.cancel = connection.is_active, connection.cancel
        self.reply_type = JSON
        self._connection = connection
        self._route = route
        self._path_fields = fields
        # An upload's first message, by which a repeat is known, must not depend on the network.
        upload = chain([b""], connection.chunks())
        self._bodies = upload if route.method.is_upload else self._whole_body()

    def receive(self) -> bytes | None:
        return next(self._bodies, None)

    def decode(self, data: bytes, kind: type[Message]) -> Message:
        """The query adds to the body, and the path overrules both."""
        query = self._connection.query()
        if self._route.method.has_request_id and (
            request_id := self._connection.headers.get("idempotency-key")
        ):
            query.append(("request_id", request_id))
        request = self._from_body(data, kind)
        request.MergeFrom(messages.from_pairs(kind, query))
        in_path = messages.from_json(kind, self._path_fields)
        for name in self._path_fields:
            setattr(request, name, getattr(in_path, name))
        return request

    def encode(self, reply: Any) -> bytes:
        if self._route.method.is_download:
            return bytes(reply.data)
        wants_json = JSON in self._connection.headers.get("accept", "")
        file = None if wants_json else self._route.reply_file
        if file and (data := _as_file(getattr(reply, file.field))):
            self.reply_type = file.content_type
            return data
        return json.dumps(messages.to_json(reply), ensure_ascii=False).encode() + b"\n"

    def peer(self) -> str:
        return self._connection.peer

    def _whole_body(self) -> Iterator[bytes]:
        is_image = self._connection.content_type.startswith("image/")
        yield self._connection.body(limits.IMAGE_BYTES if is_image else limits.MESSAGE_BYTES)

    def _from_body(self, body: bytes, kind: type[Message]) -> Message:
        content_type, image_field = self._connection.content_type, self._route.image_field
        if self._route.method.is_upload:
            return messages.from_json(kind, {"data": body})
        if not body:
            return kind()
        if content_type == MULTIPART:
            return messages.from_pairs(kind, self._form_pairs(body))
        # curl calls any body a form unless it is told otherwise, and no image begins with a brace.
        if image_field and content_type != JSON and not body[:64].lstrip().startswith(b"{"):
            return messages.from_json(kind, {image_field: {"encoded": body}})
        return messages.from_json(kind, parse_json(body))

    def _form_pairs(self, body: bytes) -> Iterator[tuple[str, object]]:
        """If the call has one field for images, a file goes there whatever its part is called."""
        for name, data, file_name in self._connection.form(body):
            if file_name is not None:
                yield self._route.image_field or name, {"encoded": data, "label": file_name}
                continue
            try:
                yield name, data.decode()
            except UnicodeError:
                raise InvalidInputError(
                    f"The part {name!r} is not UTF-8 text. If it is an image, give it a file name."
                ) from None


def _as_file(content: Any) -> bytes | None:
    if isinstance(content, str):
        return content.encode()
    return content if isinstance(content, bytes) else as_png(content)


def as_png(array: Any) -> bytes | None:
    """None for a tensor that is no picture."""
    if len(array.shape) < 2 or list(array.shape[2:]) not in ([], [3]):
        return None
    pixels, file = arrays.from_message(array).round().clip(0, 255).astype("uint8"), io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _respond_error(connection: HttpConnection, error: FacespaceError) -> None:
    status = status_of(error)
    headers = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}.get(status, {})
    with suppress(errors.CancelledError):
        connection.respond_json(status, failure_fields(error), headers)
