"""The gRPC server itself: its socket, its TLS, and the standard health and reflection services."""

import socket
import ssl
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from facespace import is_loopback, limits
from facespace.errors import InvalidInputError, NotReadyError
from facespace_server.rpc import admission
from facespace_server.rpc.dispatch import Dispatcher

DRAIN_SECONDS = 20
# Beyond the admitted calls: they answer health checks and turn the excess away.
_SPARE_THREADS = 16
_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ("grpc.enable_channelz", 0),
    ("grpc.keepalive_time_ms", 60_000),  # A vanished caller gives its place back.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@dataclass(frozen=True)
class Endpoint:
    """Where to listen. Port 0 takes any free one."""

    host: str = "127.0.0.1"
    port: int = 0
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    behind_proxy: bool = False

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise InvalidInputError("TLS needs both --tls-cert and --tls-key.")
        if not (self.tls_cert or self.behind_proxy or is_loopback(self.bracketed_host)):
            raise InvalidInputError(
                f"{self.host} is not a loopback address, so keys and faces would cross the network "
                "in clear. Give --tls-cert and --tls-key, or --behind-proxy if a proxy does TLS."
            )

    @property
    def bracketed_host(self) -> str:
        """The host as it is written before a port."""
        return f"[{self.host}]" if ":" in self.host else self.host

    def credentials(self) -> grpc.ServerCredentials | None:
        if not (self.tls_cert and self.tls_key):
            return None
        try:
            # gRPC would report a bad file only as a failure to bind.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
            if self.tls_client_ca:
                context.load_verify_locations(self.tls_client_ca)
        except OSError as error:
            raise InvalidInputError(
                f"The TLS files cannot be used ({error}). Give a PEM certificate, and its PEM key "
                "without a password."
            ) from None
        return grpc.ssl_server_credentials(
            [(self.tls_key.read_bytes(), self.tls_cert.read_bytes())],
            root_certificates=self.tls_client_ca.read_bytes() if self.tls_client_ca else None,
            require_client_auth=self.tls_client_ca is not None,
        )


class Listener:
    """Serves from its making until `close`."""

    def __init__(
        self,
        endpoint: Endpoint,
        dispatcher: Dispatcher,
        servicers: Mapping[ServiceDescriptor, object],
    ) -> None:
        self._threads = ThreadPoolExecutor(admission.CALLS + _SPARE_THREADS, "call")
        handlers = [dispatcher.handlers(*pair) for pair in servicers.items()]
        self._server = grpc.server(self._threads, handlers, options=_OPTIONS)
        names = [service.full_name for service in servicers]
        self._health = health.HealthServicer()
        for name in names:
            self._health.set(name, "SERVING")  # type: ignore[arg-type]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        standard = [health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names + standard, self._server)
        self.address = self._bind(endpoint)
        self._server.start()

    def close(self) -> None:
        """Take no new call, and let those under way finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(DRAIN_SECONDS).wait()
        self._threads.shutdown(wait=False)

    def _bind(self, endpoint: Endpoint) -> str:
        host = endpoint.bracketed_host
        address, credentials = f"{host}:{endpoint.port}", endpoint.credentials()
        try:
            # Tried first without gRPC, which would not say why it failed.
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((endpoint.host, endpoint.port), family=family).close()
            if credentials:
                return f"{host}:{self._server.add_secure_port(address, credentials)}"
            return f"{host}:{self._server.add_insecure_port(address)}"
        except (OSError, RuntimeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise NotReadyError(
                f"Cannot listen on {address}: {cause}. Stop what is using it, or choose another "
                "--port."
            ) from None
