"""Where the server listens, and with which certificates."""

import re
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from facespace import is_loopback
from facespace.errors import InvalidInputError, NotReadyError
from facespace_server.api import admission

DRAIN_SECONDS = 20
# Of each transport. Those beyond the admitted calls turn the excess away.
THREADS = admission.THREADS + 16
_USUAL_HTTP_PORT = 8000


@dataclass(frozen=True)
class Endpoint:
    """Port 0 takes any free one. Without `http_port`, `local_http` serves HTTP, if on loopback."""

    host: str = "127.0.0.1"
    port: int = 0
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    behind_proxy: bool = False
    http_port: int | None = None
    local_http: bool = False
    cors_origins: Sequence[str] = ()

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise InvalidInputError("TLS needs both --tls-cert and --tls-key.")
        if not (self.tls_cert or self.behind_proxy or is_loopback(self.bracketed_host)):
            raise InvalidInputError(
                f"{self.host} is not a loopback address, so keys and faces would cross the network "
                "in clear. Give --tls-cert and --tls-key, or --behind-proxy if a proxy does TLS."
            )
        for origin in self.cors_origins:
            if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/\sA-Z]+", origin):
                raise InvalidInputError(
                    f"{origin!r} is not an origin as a browser sends it. Give one such as "
                    "https://app.example.org, in lower case and with no path."
                )

    @property
    def bracketed_host(self) -> str:
        """The host as it is written before a port."""
        return f"[{self.host}]" if ":" in self.host else self.host

    def check_tls(self) -> None:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
            if self.tls_client_ca:
                context.load_verify_locations(self.tls_client_ca)
        except OSError as error:
            raise InvalidInputError(
                f"The TLS files cannot be used ({error}). Give a PEM certificate, and its PEM key "
                "without a password."
            ) from None

    def listen(self, port: int, option: str) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise NotReadyError(
                f"Cannot listen on {self.bracketed_host}:{port}: {cause}. "
                f"Stop what is using it, or choose another {option}."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def listen_for_http(self) -> socket.socket | None:
        """An upgrade must open nothing to the network, nor fail for a port nobody asked for."""
        if self.http_port is not None:
            return self.listen(self.http_port, "--http-port")
        if not (self.local_http and is_loopback(self.bracketed_host)):
            return None
        try:
            return self.listen(0 if self.port == _USUAL_HTTP_PORT else _USUAL_HTTP_PORT, "")
        except NotReadyError:
            return self.listen(0, "--http-port")

    def as_dialled(self, port: int) -> str:
        """How a caller on this machine reaches a port, if the server listens everywhere too."""
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.bracketed_host
        return f"{host}:{port}"
