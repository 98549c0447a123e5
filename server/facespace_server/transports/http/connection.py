"""One HTTP request, for a thread that may block while the event loop moves its bytes."""

import asyncio
import json
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent import futures
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from facespace import limits
from facespace.errors import CancelledError, InvalidInputError

JSON = "application/json"
MULTIPART = "multipart/form-data"
# A parsed value takes many times the memory of its text.
_MOST_JSON_VALUES, _MOST_PARTS = 1_000_000, 2 * limits.IMAGES_PER_MESSAGE
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "sandbox",
    "x-content-type-options": "nosniff",
}


class FormPart(NamedTuple):
    name: str
    data: bytes
    file_name: str | None  # None if it is no file.


class HttpConnection:
    """Nothing of the body is read until it is asked for."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.raw_path: bytes = scope["raw_path"]
        self.headers = Headers(scope=scope)
        self.content_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        self.peer = "{}:{}".format(*scope["client"])
        self.has_responded = False
        self._scope, self._receive, self._send = scope, receive, send
        self._loop = asyncio.get_running_loop()
        self._pending: futures.Future[Any] | None = None
        self._active = True

    def path(self) -> list[str]:
        """The segments. They are decoded after splitting, so a name may hold a slash as %2F."""
        try:
            segments = self.raw_path.decode().split("/")[1:]
            return [unquote(segment, errors="strict") for segment in segments]
        except UnicodeError:
            raise InvalidInputError("The path is not UTF-8. Percent-encode it as that.") from None

    def query(self) -> list[tuple[str, str]]:
        try:
            text = self._scope["query_string"].decode()
            return parse_qsl(text, keep_blank_values=True, errors="strict")
        except UnicodeError:
            raise InvalidInputError("The query is not UTF-8. Percent-encode it as that.") from None

    def chunks(self) -> Iterator[bytes]:
        """The body, as it arrives."""
        while True:
            message = self._wait(self._next_message())
            if not self._active:
                raise CancelledError("The caller went away.")
            yield message["body"]
            if not message["more_body"]:
                # All that can come now is the end of the connection.
                asyncio.run_coroutine_threadsafe(self._next_message(), self._loop)
                return

    def body(self, limit: int) -> bytes:
        """If the request says that it is over the limit, none of it is read."""
        remedy = "Send less at a time."
        limits.check("The body", int(self.headers.get("content-length", 0)), limit, "bytes", remedy)
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            limits.check("The body", len(body), limit, "bytes or more", remedy)
        return bytes(body)

    def form(self, body: bytes) -> list[FormPart]:
        """The parts of a multipart body. None of them is written to disk."""
        parts: list[FormPart] = []

        def add(name: bytes | None, data: bytes, file_name: bytes | None) -> None:
            label = None if file_name is None else file_name.decode(errors="replace")
            parts.append(FormPart((name or b"").decode(errors="replace"), data, label))
            limits.check("The form", len(parts), _MOST_PARTS, "parts or more", "Send fewer.")

        def add_field(field: Field) -> None:
            add(field.field_name, field.value or b"", None)

        def add_file(file: File) -> None:
            file.file_object.seek(0)
            add(file.field_name, file.file_object.read(), file.file_name or b"")

        headers = {"Content-Type": self.headers["content-type"].encode("latin-1")}
        try:
            options = {"MAX_MEMORY_FILE_SIZE": len(body)}
            parser = create_form_parser(headers, add_field, add_file, options)
            parser.write(body)
            parser.finalize()
        except FormParserError:
            raise InvalidInputError("The body is not the multipart form that it claims.") from None
        return parts

    def respond(
        self, status: int, content_type: str, body: bytes, headers: Mapping[str, str] = {}
    ) -> None:
        headers = {"content-length": str(len(body)), **headers}
        start = self._start(status, content_type, headers)
        self._wait(self._send_all(start, {"type": "http.response.body", "body": body}))

    def respond_json(self, status: int, value: object, headers: Mapping[str, str] = {}) -> None:
        self.respond(status, JSON, json.dumps(value, ensure_ascii=False).encode() + b"\n", headers)

    def respond_stream(self, content_type: str, chunks: Iterable[bytes]) -> None:
        """The status waits for the first chunk. A later error leaves the body without its end."""
        for chunk in chunks:
            start = [] if self.has_responded else [self._start(200, content_type, {})]
            part = {"type": "http.response.body", "body": chunk, "more_body": True}
            self._wait(self._send_all(*start, part))
        self._wait(self._send_all({"type": "http.response.body"}))

    def is_active(self) -> bool:
        return self._active

    def cancel(self) -> None:
        self._active = False
        if pending := self._pending:
            pending.cancel()

    def _start(self, status: int, content_type: str, headers: Mapping[str, str]) -> dict[str, Any]:
        self.has_responded = True
        every = Headers({"content-type": content_type, **_HEADERS, **headers})
        return {"type": "http.response.start", "status": status, "headers": every.raw}

    async def _next_message(self) -> Mapping[str, Any]:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self._active = False
        return message

    async def _send_all(self, *messages: dict[str, Any]) -> None:
        if not self._active and messages[-1].get("more_body"):
            raise CancelledError("The caller went away.")
        for message in messages:
            await self._send(message)

    def _wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        try:
            self._pending = pending = asyncio.run_coroutine_threadsafe(work, self._loop)
            return pending.result()
        except futures.CancelledError:
            raise CancelledError(
                "The call was ended: it stalled, or its key was revoked."
            ) from None


def parse_json(body: bytes) -> object:
    values = sum(map(body.count, (b",", b"[", b"{")))
    limits.check("The JSON", values, _MOST_JSON_VALUES, "values", "Send less at a time.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The body is not JSON ({error}).") from None
