"""Where the server listens, and with which certificates."""

import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from facespace import is_loopback
from facespace.errors import InvalidInputError, NotReadyError


@dataclass(frozen=True)
class Endpoint:
    """Port 0 takes any free one."""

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

    def check(self) -> None:
        """Say what is wrong with the files or the port. gRPC would only say that it cannot bind."""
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
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            socket.create_server((self.host, self.port), family=family).close()
        except OSError as error:
            raise self.cannot_listen(str(error.strerror).partition(" (while")[0]) from None

    def cannot_listen(self, cause: str) -> NotReadyError:
        return NotReadyError(
            f"Cannot listen on {self.bracketed_host}:{self.port}: {cause}. "
            "Stop what is using it, or choose another --port."
        )
