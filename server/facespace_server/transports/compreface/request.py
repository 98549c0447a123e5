"""One request of a CompreFace client: its key, its options, its body, and the calls made for it."""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

from google.protobuf.message import Message

from facespace.errors import CancelledError, PermissionDeniedError
from facespace_server.api.calls import Api, Method
from facespace_server.transports.compreface.errors import CompreFaceError, ErrorCode
from facespace_server.transports.http import messages
from facespace_server.transports.http.connection import (
    MULTIPART,
    FormPart,
    HttpConnection,
    parse_json,
)

Fields = dict[str, Any]

# Between two calls a body has no upload place, so its limit is lower than a message's.
# It is twice CompreFace's own.
BODY_BYTES = 20 << 20
# CompreFace's JavaScript SDK joins options with "?", as in `subject=Ada?det_prob_threshold=0.8`.
_JOINED_OPTION = re.compile(r"\?(limit|det_prob_threshold|prediction_count|face_plugins|status)=")


class CompreFaceRequest:
    """Making one checks its key. Its body can be used once `call_with_body` has read it."""

    def __init__(self, api: Api, methods: Mapping[str, Method], connection: HttpConnection) -> None:
        self._api, self._methods, self._connection = api, methods, connection
        self._body: bytes | None = None
        self.gallery = self._only_gallery()
        self.options: dict[str, str] = {}
        for name, text in connection.query():
            pieces = [name, *_JOINED_OPTION.split(text)]
            self.options.update(zip(pieces[::2], pieces[1::2], strict=True))

    def call(self, name: str, /, **fields: object) -> Any:
        """The reply of one call of the API, made on the key's gallery."""
        return self._serve(name, lambda: b"", lambda: fields)

    def call_with_body(self, name: str, fields: Callable[[], Fields]) -> Any:
        """As `call`. The body is read, and `fields` is asked, once the API has admitted it."""
        return self._serve(name, self._read_body, fields)

    def pages(self, name: str, /, **fields: object) -> Iterator[Any]:
        """Each reply of a listing."""
        token = ""
        while True:
            page = self.call(name, page_token=token, **fields)
            yield page
            if not (token := page.next_page_token):
                return

    def whole_number(self, name: str, default: int, *, least: int) -> int:
        text = self.options.get(name) or str(default)
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) < least:
            raise _bad_option(name, text, f"a whole number, at least {least}")
        return int(text)

    def fraction(self, name: str) -> float:
        """0 if it is not given."""
        text = self.options.get(name) or "0"
        try:
            if 0 <= (value := float(text)) <= 1:
                return value
        except ValueError:
            pass
        raise _bad_option(name, text, "a number from 0 to 1")

    def flag(self, name: str, *, default: bool) -> bool:
        text = (self.options.get(name) or str(default)).lower()
        if text not in ("true", "false", "1", "0"):
            raise _bad_option(name, text, "true or false")
        return text in ("true", "1")

    @cached_property
    def json(self) -> object:
        assert self._body is not None
        return parse_json(self._body) if self._body else None

    def text(self, name: str) -> str | None:
        """A field of the body, be that JSON or a form."""
        if self._connection.content_type == MULTIPART:
            part = self._form.get(name)
            return part.data.decode(errors="replace") if part else None
        value = self.json.get(name) if isinstance(self.json, dict) else None
        return value if isinstance(value, str) else None

    def image(self, name: str) -> Fields:
        """A file of the form, or base64 in the JSON, as the fields of an Image."""
        if self._connection.content_type == MULTIPART:
            if part := self._form.get(name):
                return {"encoded": part.data, "label": part.file_name or ""}
        elif text := self.text(name):
            try:
                return {"encoded": messages.decode_base64(text)}
            except ValueError:
                message = f"{name} is not base64. Encode the image's file as that."
                raise CompreFaceError(ErrorCode.NOT_BASE64, message) from None
        raise CompreFaceError(
            ErrorCode.MISSING_PART,
            f"The request has no {name!r}. Send the image under that name, as a part of a form or "
            "as base64 in JSON.",
        )

    @cached_property
    def _form(self) -> dict[str, FormPart]:
        assert self._body is not None
        return {part.name: part for part in self._connection.form(self._body)}

    def _only_gallery(self) -> str:
        remedy = (
            "Make one with `facespace keys create NAME --gallery GALLERY --scope identify "
            "--scope enroll --scope manage`."
        )
        if not self._connection.headers.get("x-api-key"):
            message = f"The request has no key. Send one in the header x-api-key. {remedy}"
            raise CompreFaceError(ErrorCode.MISSING_HEADER, message)
        galleries: list[str] = self.call("GetOwnKey").galleries
        if len(galleries) != 1:
            raise PermissionDeniedError(
                "CompreFace's routes name no gallery, so the key must be limited to exactly one. "
                + remedy
            )
        return galleries[0]

    def _read_body(self) -> bytes:
        if self._body is None:
            self._body = self._connection.body(BODY_BYTES)
        return self._body

    def _serve(self, name: str, receive: Callable[[], bytes], fields: Callable[[], Fields]) -> Any:
        if not self._connection.is_active():
            raise CancelledError("The caller went away.")
        method = self._methods[name]
        gallery = {"gallery": self.gallery} if method.has_gallery else {}
        exchange = _TranslatedExchange(self._connection, receive, lambda: fields() | gallery)
        with closing(self._api.serve(method, exchange)) as replies:
            [_] = replies
        return exchange.reply


class _TranslatedExchange:
    """A call whose request is built here, and whose reply is kept as a message."""

    def __init__(
        self, connection: HttpConnection, receive: Callable[[], bytes], fields: Callable[[], Fields]
    ) -> None:
        self.authorization = f"Bearer {connection.headers['x-api-key']}"
        self.is_active, self.cancel = connection.is_active, connection.cancel
        self.receive = receive
        self.reply: Message | None = None
        self._peer = connection.peer
        self._fields = fields

    def decode(self, data: bytes, kind: type[Message]) -> Message:
        return messages.from_json(kind, self._fields())

    def encode(self, reply: Message) -> bytes:
        self.reply = reply
        return b""

    def peer(self) -> str:
        return self._peer


def _bad_option(name: str, text: str, wanted: str) -> CompreFaceError:
    message = f"{name} is {reprlib.repr(text)}. It must be {wanted}."
    return CompreFaceError(ErrorCode.BAD_ARGUMENT, message)
