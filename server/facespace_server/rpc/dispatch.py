"""What every call goes through: its key, its turn, its scope, and the status of its error."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from facespace import limits
from facespace.errors import (
    REASON_HEADER,
    SUBREASON_HEADER,
    CancelledError,
    FacespaceError,
    InvalidInputError,
    PermissionDeniedError,
    wire_reasons,
)
from facespace.v1 import access_pb2
from facespace_server.galleries import text
from facespace_server.galleries.live import Live
from facespace_server.logs import log
from facespace_server.metrics import Metrics
from facespace_server.rpc.admission import Admission
from facespace_server.rpc.keyring import ADMIN, Keyring
from facespace_server.rpc.replies import scope_name
from facespace_store import keys
from facespace_store.journal import Author
from facespace_store.keys import KeyRow

_FOR_LIMITED_KEYS = ("GetServer", "ListGalleries")
_GALLERY_IS_OPTIONAL = ("Backup", "ListAuditEvents")
_LONG_POLLS = ("GetRun",)
_DETAILS_CHARACTERS = 600  # Percent-encoded, a status must stay under 8 kB.


class Call(NamedTuple):
    """Who sent a request, and to which gallery."""

    key: KeyRow
    gallery: str
    author: Author

    @property
    def trusted(self) -> bool:
        return ADMIN in self.key.scopes


@dataclass(frozen=True)
class Dispatcher:
    """Serves each method `SomeCall` by a servicer's `some_call(call, request)`.

    A method that takes a stream and replies with one is called once for each message. One that
    takes a stream and replies once gets an iterator, and one that replies with a stream yields.
    """

    live: Live
    keyring: Keyring
    metrics: Metrics
    admission: Admission

    def handlers(self, service: ServiceDescriptor, servicer: object) -> grpc.GenericRpcHandler:
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
        for method in service.methods:
            function = getattr(servicer, re.sub(r"\B(?=[A-Z])", "_", method.name).lower())
            route = _Route(self, method, function)
            # On the wire a single request is a stream of one. Taking it as a stream lets a call
            # be refused before its message, of up to 128 MiB, is read into memory.
            handlers[method.name] = (
                grpc.stream_stream_rpc_method_handler(route.stream)
                if method.server_streaming
                else grpc.stream_unary_rpc_method_handler(route.unary)
            )
        return grpc.method_handlers_generic_handler(service.full_name, handlers)


class _Route:
    def __init__(
        self, dispatcher: Dispatcher, method: MethodDescriptor, function: Callable[[Call, Any], Any]
    ) -> None:
        self._live, self._keyring = dispatcher.live, dispatcher.keyring
        self._name, self._function = method.name, function
        self._takes_stream = method.client_streaming
        self._request = GetMessageClass(method.input_type)
        self._scope = scope_name(method.GetOptions().Extensions[access_pb2.scope])
        self._has_gallery = "gallery" in method.input_type.fields_by_name
        self._has_request_id = "request_id" in method.input_type.fields_by_name
        self._timer = cache(lambda status: dispatcher.metrics.calls.labels(method.name, status))
        gates = dispatcher.admission
        self._calls = gates.calls
        self._turn: AbstractContextManager[None] = gates.others
        if method.client_streaming or method.server_streaming:
            self._turn = gates.streams
        elif self._scope == "identify":
            self._turn = gates.searches
        elif method.name in _LONG_POLLS:
            self._turn = nullcontext()

    def unary(self, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        start = time.perf_counter()
        try:
            header = self._admit(context)
            with self._calls, self._turn:
                call, request = self._open(header, next(messages, None))
                if self._takes_stream:
                    request = chain([request], map(self._parse, messages))
                reply = _serialise(self._function(call, request))
        except Exception as error:
            self._fail(error, context, start)
        self._timer("OK").observe(time.perf_counter() - start)
        return reply

    def stream(self, messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        start = time.perf_counter()
        try:
            header = self._admit(context)
            with self._calls, self._turn:
                if self._takes_stream:
                    replies = (self._function(*self._open(header, message)) for message in messages)
                else:
                    replies = self._function(*self._open(header, next(messages, None)))
                yield from map(_serialise, replies)
        except Exception as error:
            self._fail(error, context, start)
        self._timer("OK").observe(time.perf_counter() - start)

    def _admit(self, context: grpc.ServicerContext) -> str | bytes:
        """Check the key and its scope, and give the header that holds it."""
        header = dict(context.invocation_metadata()).get("authorization", "")
        scopes = self._keyring.authenticate(header).scopes
        if self._scope is None:
            raise PermissionDeniedError(f"{self._name} declares no scope, so no key may call it.")
        if self._scope not in scopes and ADMIN not in scopes:
            raise PermissionDeniedError(
                f"{self._name} needs the {self._scope} scope, which this key lacks. "
                "Ask an admin for a key that has it."
            )
        return header

    def _open(self, header: str | bytes, message: bytes | None) -> tuple[Call, Any]:
        """A request, with the key checked again: it may have been revoked during a stream."""
        request = self._parse(message)
        gallery = ""
        if self._has_gallery and (request.gallery or self._name not in _GALLERY_IS_OPTIONAL):
            gallery = text.name(request.gallery, "gallery")
        if self._live.store.shared:
            self._keep_in_step(gallery)
        key = self._keyring.authenticate(header)
        if key.galleries and gallery not in key.galleries and self._name not in _FOR_LIMITED_KEYS:
            allowed = ", ".join(map(repr, key.galleries))
            raise PermissionDeniedError(f"This key is limited to {allowed}. Ask an admin for more.")
        ticket = b""
        if self._has_request_id and request.request_id:
            digest = hashlib.sha256(f"{key.id} {self._name} ".encode())
            digest.update(request.SerializeToString(deterministic=True))
            ticket = digest.digest()
        return Call(key, gallery, Author(key.id, ticket)), request

    def _keep_in_step(self, gallery: str) -> None:
        """One query tells a replica whether another has changed the keys or this gallery."""
        with self._live.store.glance() as db:
            pulse = keys.pulse(db, gallery)
        if pulse.key_revision > self._keyring.revision:
            self._keyring.reload()
        self._live.notice(gallery, pulse.gallery_id, pulse.gallery_revision)

    def _parse(self, message: bytes | None) -> Any:
        try:
            if message is not None:
                return self._request.FromString(message)
        except DecodeError:
            pass
        raise InvalidInputError(f"The request is no {self._request.__name__}. Check the stubs.")

    def _fail(self, error: Exception, context: grpc.ServicerContext, start: float) -> NoReturn:
        if isinstance(error, grpc.RpcError):
            error = CancelledError("The caller went away.")
        elif not isinstance(error, FacespaceError):
            log("call crashed", logging.ERROR, method=self._name)
            error = FacespaceError("The server met a fault of its own. Its log has the details.")
        log("call refused", method=self._name, reason=error.reason, peer=context.peer())
        self._timer(error.status).observe(time.perf_counter() - start)
        trailers = zip((REASON_HEADER, SUBREASON_HEADER), wire_reasons(error), strict=True)
        context.set_trailing_metadata(tuple((name, value) for name, value in trailers if value))
        context.abort(grpc.StatusCode[error.status], _abridged(str(error)))


def _serialise(reply: Message) -> bytes:
    data = reply.SerializeToString()
    limits.check("The reply", len(data), limits.MESSAGE_BYTES, "bytes", "Ask for less at a time.")
    return data


def _abridged(message: str) -> str:
    """Cut in the middle, since the end says what to do."""
    half = _DETAILS_CHARACTERS // 2
    return message if len(message) <= 2 * half else f"{message[:half]}...{message[-half:]}"
