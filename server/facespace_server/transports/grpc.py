"""The API over gRPC, with the standard health and reflection services."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from facespace import limits
from facespace.errors import (
    REASON_HEADER,
    SUBREASON_HEADER,
    CancelledError,
    FacespaceError,
    InvalidInputError,
    NotReadyError,
    wire_reasons,
)
from facespace_server.api.calls import Api, Method
from facespace_server.transports.endpoint import DRAIN_SECONDS, THREADS, Endpoint

_DETAILS_CHARACTERS = 600  # Percent-encoded, a status must stay under 8 kB.
_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ("grpc.enable_channelz", 0),
    # By default gRPC widens its windows on a fast link, until it takes in the whole message of
    # each call that is still waiting for its turn.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
    ("grpc.http2.max_frame_size", 1 << 20),
    ("grpc.keepalive_time_ms", 60_000),  # A vanished caller gives its place back.
    # Clients ping, also on an idle connection, to notice a server that has frozen.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.http2.max_ping_strikes", 0),
]


class GrpcServer:
    """Serves from its making until `close`."""

    def __init__(self, endpoint: Endpoint, api: Api) -> None:
        self._api = api
        self._threads = ThreadPoolExecutor(THREADS, "call")
        handlers = [
            grpc.method_handlers_generic_handler(name, {m.name: _handler(api, m) for m in methods})
            for name, methods in api.services.items()
        ]
        self._server = grpc.server(self._threads, handlers, options=_OPTIONS)
        self._health = health.HealthServicer()
        self._services = [health.OVERALL_HEALTH, *api.services]
        self.report_health(True)
        self._keyless_threads = (
            ThreadPoolExecutor(16, "health"),
            ThreadPoolExecutor(4, "reflection"),
        )
        self._health.Check = _on_own_threads(self._health.Check, self._keyless_threads[0])  # type: ignore[method-assign]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        listed = [*api.services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        self._server.add_generic_rpc_handlers(_reflection(listed, self._keyless_threads[1]))
        self.port = self._bind(endpoint)
        self._server.start()

    def report_health(self, serving: bool) -> None:
        for name in self._services:
            self._health.set(name, "SERVING" if serving else "NOT_SERVING")  # type: ignore[arg-type]

    def stop_listening(self) -> threading.Event:
        """Take no new call. The event is set when those under way have finished."""
        self._health.enter_graceful_shutdown()
        stopped = self._server.stop(DRAIN_SECONDS)
        self._api.end_camera_streams()
        return stopped

    def close(self) -> None:
        self.stop_listening().wait()
        for threads in (self._threads, *self._keyless_threads):
            threads.shutdown(wait=False)

    def _bind(self, endpoint: Endpoint) -> int:
        endpoint.check_tls()
        endpoint.listen(endpoint.port, "--port").close()  # gRPC would not say why it cannot bind.
        address, client_ca = f"{endpoint.bracketed_host}:{endpoint.port}", endpoint.tls_client_ca
        try:
            if not (endpoint.tls_cert and endpoint.tls_key):
                return self._server.add_insecure_port(address)
            credentials = grpc.ssl_server_credentials(
                [(endpoint.tls_key.read_bytes(), endpoint.tls_cert.read_bytes())],
                root_certificates=client_ca.read_bytes() if client_ca else None,
                require_client_auth=client_ca is not None,
            )
            return self._server.add_secure_port(address, credentials)
        except RuntimeError as error:
            raise NotReadyError(f"Cannot listen on {address}: {error}") from None


class _GrpcExchange:
    def __init__(self, messages: Iterator[bytes], context: grpc.ServicerContext) -> None:
        self.authorization = str(dict(context.invocation_metadata()).get("authorization", ""))
        self._messages = messages
        self._context = context

    def receive(self) -> bytes | None:
        try:
            return next(self._messages, None)
        except grpc.RpcError:
            raise CancelledError("The caller went away.") from None

    def decode(self, data: bytes, kind: type[Message]) -> Message:
        try:
            return kind.FromString(data)
        except DecodeError:
            raise InvalidInputError(
                f"The request is no {kind.__name__}. Check the stubs."
            ) from None

    def encode(self, reply: Message) -> bytes:
        return reply.SerializeToString()

    def peer(self) -> str:
        return self._context.peer()

    def is_active(self) -> bool:
        return self._context.is_active()

    def cancel(self) -> None:
        self._context.cancel()


def _handler(api: Api, method: Method) -> grpc.RpcMethodHandler[Any, Any]:
    """On the wire a single request is a stream of one.

    Taking it as a stream lets a call be refused before its message, of up to 128 MiB, is read.
    """

    def replies(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            yield from api.serve(method, _GrpcExchange(messages, context))
        except FacespaceError as error:
            trailers = zip((REASON_HEADER, SUBREASON_HEADER), wire_reasons(error), strict=True)
            context.set_trailing_metadata(tuple((name, value) for name, value in trailers if value))
            context.abort(grpc.StatusCode[error.status], _abridged(str(error)))

    def one_reply(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        [reply] = replies(messages, context)
        return reply

    if method.gives_stream:
        return grpc.stream_stream_rpc_method_handler(replies)
    return grpc.stream_unary_rpc_method_handler(one_reply)


def _reflection(services: list[str], threads: Executor) -> list[grpc.GenericRpcHandler]:
    """The library has only v1alpha, whose messages are the same as those of v1."""
    handler: grpc.RpcMethodHandler[Any, Any] = grpc.stream_stream_rpc_method_handler(
        _on_own_threads(reflection.ReflectionServicer(services).ServerReflectionInfo, threads),
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    names = (f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha"))
    methods = {"ServerReflectionInfo": handler}
    return [grpc.method_handlers_generic_handler(name, methods) for name in names]


def _on_own_threads(behaviour: Callable[..., Any], threads: Executor) -> Any:
    """For a call that needs no key. Left open, it must not take a thread from the others."""
    own = partial(behaviour)
    own.experimental_thread_pool = threads  # type: ignore[attr-defined]
    return own


def _abridged(message: str) -> str:
    """Cut in the middle, since the end says what to do."""
    half = _DETAILS_CHARACTERS // 2
    return message if len(message) <= 2 * half else f"{message[:half]}...{message[-half:]}"
