"""What every call goes through: its key, scope, gallery limit, admission, replay and errors."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, Protocol

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from facespace import Scope, limits
from facespace.errors import (
    CancelledError,
    FacespaceError,
    InvalidInputError,
    PermissionDeniedError,
)
from facespace.v1 import access_pb2
from facespace_server.api import requests
from facespace_server.api.admission import Admission, Lane, Quota
from facespace_server.api.keys import Keyring
from facespace_server.galleries import text
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.logs import log
from facespace_server.metrics import Metrics
from facespace_store import Store, keys
from facespace_store.journal import Author
from facespace_store.keys import KeyRow

_OPEN_TO_LIMITED_KEYS = (
    "GetServer",
    "ListGalleries",
    "Detect",
    "Compare",
    "EmbedFaces",
    "GroupFaces",
)
_GALLERY_IS_OPTIONAL = ("Backup", "ListAuditEvents")
_LONG_WORK = ("RenderReport", "AuditGallery", "ConvertGallery", "ListGroups")
_LONG_POLLS = ("GetRun",)
_CAMERA_STREAMS = ("Watch",)
_LARGE_MESSAGE_BYTES = 1 << 20
# A backup keeps a transaction open, and meanwhile SQLite's log grows and erasures stay pending.
_STALLED_READER_SECONDS = 60
_STALLED_SENDER_SECONDS = 1800  # The largest message takes 22 minutes at 100 kB/s.


class Exchange(Protocol):
    """One call, as its transport offers it."""

    authorization: str  # The header.

    def receive(self) -> bytes | None:
        """The next message, or None after the last. Nothing is read before this is called."""

    def decode(self, data: bytes, kind: type[Message]) -> Message: ...

    def encode(self, reply: Message) -> bytes: ...

    def peer(self) -> str: ...

    def is_active(self) -> bool:
        """Whether the caller still waits for an answer."""

    def cancel(self) -> None:
        """End the call, from any thread."""


class OpenCall:
    """A call under way, and the places that it holds."""

    def __init__(
        self, exchange: Exchange, key: KeyRow, method: Method, admission: Admission
    ) -> None:
        self.exchange = exchange
        self.key = key
        self.method = method
        self._admission = admission
        self._held: list[Quota] = []
        self._idle_since: float | None = None

    @property
    def idle_seconds(self) -> float:
        """How long it has been waiting for its caller to send a message, or to take one."""
        since = self._idle_since
        return 0 if since is None else time.monotonic() - since

    @contextmanager
    def idling(self) -> Iterator[None]:
        self._idle_since = time.monotonic()
        try:
            yield
        finally:
            self._idle_since = None

    def receive(self) -> bytes | None:
        with self.idling():
            return self.exchange.receive()

    def acquire(self, quota: Quota | None) -> None:
        if quota:
            quota.acquire(self.key.id, self.exchange.is_active)
            self._held.append(quota)

    def release(self, quota: Quota | None) -> None:
        if quota and quota in self._held:
            self._held.remove(quota)
            quota.release(self.key.id)

    def release_all(self) -> None:
        while self._held:
            self._held.pop().release(self.key.id)

    def check_active(self) -> None:
        if not self.exchange.is_active():
            raise CancelledError("The caller went away.")

    @contextmanager
    def waiting_for_training(self) -> Iterator[None]:
        """The wait may be long, so another call works in its place. A bulk stream keeps it."""
        lane, admission = self.method.lane, self._admission
        is_large = lane.uploads in self._held
        waiting = (
            admission.large_waiting_for_training if is_large else admission.waiting_for_training
        )
        work = None if self.method.is_stream and not self.method.is_camera else lane.work
        self.acquire(waiting)
        self.release(work)
        try:
            yield
        finally:
            self.release(waiting)
            self.acquire(work)


class Call(NamedTuple):
    """What a handler knows of a request: who sent it, and to which gallery."""

    key: KeyRow
    authorization: str  # The header.
    gallery: str
    author: Author
    waiting_for_training: Callable[[], AbstractContextManager[None]]
    check_active: Callable[[], None]  # Raises if the caller has gone away.

    @property
    def trusted(self) -> bool:
        """Whether the caller may learn who is enrolled."""
        return self.is_admin or Scope.MANAGE in self.key.scopes

    @property
    def is_admin(self) -> bool:
        return Scope.ADMIN in self.key.scopes


class Method:
    """One call of the protos, and its handler: `SomeCall` is handled by `some_call(call, request)`.

    A method that takes a stream and replies with one is called once for each message. One that
    takes a stream and replies once gets an iterator, and one that replies with a stream yields.
    A camera's frames belong together, so that handler takes all of its (call, request), and yields.
    """

    def __init__(
        self, descriptor: MethodDescriptor, handlers: object, admission: Admission
    ) -> None:
        self.descriptor = descriptor
        self.name: str = descriptor.name
        self.handler: Callable[..., Any]
        self.handler = getattr(handlers, re.sub(r"\B(?=[A-Z])", "_", self.name).lower())
        self.request_type = GetMessageClass(descriptor.input_type)
        declared = descriptor.GetOptions().Extensions[access_pb2.scope]
        self.scope = requests.SCOPES.get(declared)
        second = requests.SCOPES.get(descriptor.GetOptions().Extensions[access_pb2.second_scope])
        self.scopes = [scope for scope in (self.scope, second) if scope]
        self.open_to_any_key: bool = declared == access_pb2.SCOPE_ANY
        self.accepts_code = self.name == "SignIn"
        self.has_gallery = "gallery" in descriptor.input_type.fields_by_name
        self.needs_gallery = self.has_gallery and self.name not in _GALLERY_IS_OPTIONAL
        self.has_request_id = "request_id" in descriptor.input_type.fields_by_name
        self.takes_stream: bool = descriptor.client_streaming
        self.gives_stream: bool = descriptor.server_streaming
        self.is_stream = self.takes_stream or self.gives_stream
        self.is_upload = self.takes_stream and not self.gives_stream
        self.is_download = self.gives_stream and not self.takes_stream
        self.is_camera = self.name in _CAMERA_STREAMS
        self.lane = self._lane(admission)

    def _lane(self, admission: Admission) -> Lane:
        is_admin = self.scope in (Scope.ADMIN, Scope.MANAGE)
        if self.is_download:
            return admission.backups
        if self.is_upload:
            return admission.restores
        if self.is_camera:
            return admission.cameras
        if self.is_stream:
            return admission.bulk_streams
        if self.name in _LONG_POLLS:
            return admission.long_polls
        if self.name in _LONG_WORK:
            return admission.long_admin
        if self.scope is Scope.IDENTIFY:
            return admission.searches
        return admission.admin if is_admin else admission.others


class Api:
    """A transport finds the `Method` that a caller means, and has `serve` do the rest."""

    def __init__(
        self,
        store: Store,
        snapshots: SnapshotCache,
        keyring: Keyring,
        metrics: Metrics,
        handlers: Mapping[ServiceDescriptor, object],
    ) -> None:
        self._store = store
        self._snapshots = snapshots
        self._keyring = keyring
        self._timer = cache(metrics.calls.labels)
        self._admission = Admission()
        self.is_healthy = True  # False while the database is down.
        self._open_calls: set[OpenCall] = set()
        self.services = {
            service.full_name: [Method(each, owner, self._admission) for each in service.methods]
            for service, owner in handlers.items()
        }

    def serve(self, method: Method, exchange: Exchange) -> Generator[bytes]:
        """The encoded replies to a call. Any error is a `FacespaceError` that a caller may see."""
        start = time.perf_counter()
        try:
            key = self._keyring.authenticate(
                exchange.authorization, accept_code=method.accepts_code
            )
            _check_scope(method, key)
            call = OpenCall(exchange, key, method, self._admission)
            self._open_calls.add(call)
            try:
                call.acquire(method.lane.calls)
                if method.is_stream:
                    for reply in self._frames(call) if method.is_camera else self._stream(call):
                        with call.idling():
                            yield _encoded(exchange, reply)
                else:
                    yield _encoded(exchange, self._unary(call))
            finally:
                self._open_calls.remove(call)
                call.release_all()
        except Exception as error:
            refusal = _refusal(method, error)
            log("call refused", method=method.name, reason=refusal.reason, peer=exchange.peer())
            self._timer(method.name, refusal.status).observe(time.perf_counter() - start)
            raise refusal from None
        self._timer(method.name, "OK").observe(time.perf_counter() - start)

    def end_stalled_calls(self) -> None:
        """End the calls that wait too long for their callers, or for a caller who is revoked."""
        for call in self._open_calls.copy():
            method = call.method
            if not self._keyring.works(call.key):
                patience = 1.0  # A call that is not idle is refused at its next message.
            elif method.is_download:
                patience = _STALLED_READER_SECONDS
            elif method.is_upload or not method.is_stream:
                patience = _STALLED_SENDER_SECONDS
            else:
                continue  # A camera's or a bulk stream may stay open for its next frame.
            if call.idle_seconds > patience:
                log("call ended", method=method.name, key=call.key.id)
                call.exchange.cancel()

    def end_camera_streams(self) -> None:
        """They would never finish by themselves, so a server that stops does not wait for them."""
        for call in self._open_calls.copy():
            if call.method.is_camera:
                call.exchange.cancel()

    def _unary(self, call: OpenCall) -> Message:
        method = call.method
        call.acquire(method.lane.uploads)
        data = _first_message(call)
        if len(data) < _LARGE_MESSAGE_BYTES:
            call.release(method.lane.uploads)
        call.acquire(method.lane.work)
        caller, request = self._read(call, data)
        del data  # The request holds a copy, of up to 128 MiB.
        reply: Message = method.handler(caller, request)
        return reply

    def _stream(self, call: OpenCall) -> Iterator[Message]:
        method = call.method
        call.acquire(method.lane.work)
        rest = (self._read(call, data) for data in iter(call.receive, None))
        if method.takes_stream and method.gives_stream:
            yield from (method.handler(*each) for each in rest)
            return
        caller, request = self._read(call, _first_message(call))
        if method.takes_stream:
            yield method.handler(caller, chain([request], (later for _, later in rest)))
        else:
            for reply in method.handler(caller, request):
                self._keyring.authenticate(call.exchange.authorization)
                yield reply

    def _frames(self, call: OpenCall) -> Iterator[Message]:
        """A camera holds a place at work only from a frame's arrival until its reply."""
        work = call.method.lane.work

        def admitted(data: bytes) -> tuple[Call, Any]:
            limits.check("The frame", len(data), limits.FRAME_BYTES, "bytes", "Send it as a JPEG.")
            call.acquire(work)
            return self._read(call, data)

        with closing(call.method.handler(map(admitted, iter(call.receive, None)))) as replies:
            for reply in replies:
                call.release(work)
                yield reply

    def _read(self, call: OpenCall, data: bytes) -> tuple[Call, Any]:
        """A request, with the key checked again: it may have been revoked in the meantime."""
        method = call.method
        request: Any = call.exchange.decode(data, method.request_type)
        gallery = ""
        if method.needs_gallery or (method.has_gallery and request.gallery):
            gallery = text.name(request.gallery, "gallery")
        if self._store.shared:
            self._catch_up_with_replicas(call.key, gallery)
        header = call.exchange.authorization
        key = self._keyring.authenticate(header, accept_code=method.accepts_code)
        _check_gallery_limit(method, key, gallery)
        author = Author(key.id, _idempotency_key(method, key, request))
        caller = Call(key, header, gallery, author, call.waiting_for_training, call.check_active)
        return caller, request

    def _catch_up_with_replicas(self, key: KeyRow, gallery: str) -> None:
        with self._store.autocommit_read() as db:
            key_works, revision = keys.check(db, key, gallery)
        if key_works:
            self._snapshots.catch_up_to(gallery, revision)
        else:
            self._keyring.reload()


def _check_scope(method: Method, key: KeyRow) -> None:
    if method.open_to_any_key:
        return
    if method.scope is None:
        raise PermissionDeniedError(f"{method.name} declares no scope, so no key may call it.")
    for scope in method.scopes:
        if scope not in key.scopes and Scope.ADMIN not in key.scopes:
            raise PermissionDeniedError(
                f"{method.name} needs the {scope} scope, which this key lacks. "
                "Ask an admin for a key that has it."
            )


def _check_gallery_limit(method: Method, key: KeyRow, gallery: str) -> None:
    is_open = method.open_to_any_key or method.name in _OPEN_TO_LIMITED_KEYS
    if key.galleries and gallery not in key.galleries and not is_open:
        allowed = ", ".join(map(repr, key.galleries))
        raise PermissionDeniedError(f"This key is limited to {allowed}. Ask an admin for more.")


def _idempotency_key(method: Method, key: KeyRow, request: Any) -> bytes:
    """Equal only for a repeat of the same request by the same key. Empty without a request id."""
    if not (method.has_request_id and request.request_id):
        return b""
    digest = hashlib.sha256(f"{key.id} {method.name} ".encode())
    digest.update(request.SerializeToString(deterministic=True))
    return digest.digest()


def _first_message(call: OpenCall) -> bytes:
    if (data := call.receive()) is None:
        raise InvalidInputError(f"The call ended without a request. Send {call.method.name} one.")
    return data


def _encoded(exchange: Exchange, reply: Message) -> bytes:
    data = exchange.encode(reply)
    limits.check("The reply", len(data), limits.MESSAGE_BYTES, "bytes", "Ask for less at a time.")
    return data


def _refusal(method: Method, error: Exception) -> FacespaceError:
    """The text of any other error stays in the log."""
    if isinstance(error, FacespaceError):
        return error
    log("call crashed", logging.ERROR, method=method.name)
    return FacespaceError("The server met a fault of its own. Its log has the details.")
