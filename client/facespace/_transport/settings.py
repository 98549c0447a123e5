"""Where the server is and how to reach it safely, from arguments and FACESPACE_* variables."""

import ipaddress
import math
import os
import re
import reprlib
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from facespace import limits
from facespace._messages.requests import file_problem
from facespace.errors import InvalidInputError, UnavailableError

DEFAULT_ADDRESS = "127.0.0.1:50051"

type PemFile = str | os.PathLike[str] | None

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_channelz", 0),
    # Otherwise the http_proxy variable would apply, even to loopback addresses.
    ("grpc.enable_http_proxy", 0),
    # gRPC does not retry large requests, so the SDK makes all retries itself.
    ("grpc.enable_retries", 0),
    # By default the pause before reconnecting grows to two minutes, and all clients share it.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    # Despite its name, the time that one connection may take.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    # Ping a silent server, for as long as a call waits. Never ping without a call, nor more often
    # than every 5 seconds: a 0.1.0 server closes the connection for either.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 0),
    ("grpc.http2.max_pings_without_data", 0),
)

# On a slow link a ping waits behind the data sent before it, and a short timeout would break the
# transfer. So give up early only when there is another address to try.
_PING_TIMEOUT_MS = 60_000
_PING_TIMEOUT_WITH_REPLICAS_MS = 10_000


@dataclass(frozen=True)
class ChannelSettings:
    """All that a transport needs to open a channel and make calls on it."""

    address: str
    key: str | None = field(repr=False)
    timeout: float | None
    target: str
    credentials: grpc.ChannelCredentials | None
    options: tuple[tuple[str, int | str], ...]

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.key}"),) if self.key else ()


def read_settings(
    address: str | Sequence[str] | None,
    key: str | None,
    timeout: float | None,
    tls: bool | None,
    ca_cert: PemFile,
    client_cert: PemFile,
    client_key: PemFile,
    server_name: str | None,
    allow_plaintext: bool | None,
) -> ChannelSettings:
    """Fill in what was left out from the environment, and refuse what is unsafe."""
    address = address or _variable("ADDRESS") or DEFAULT_ADDRESS
    if isinstance(address, list | tuple):
        address = ",".join(map(str, address))
    address = str(address)
    endpoints = _endpoints(address)
    key = _key(_variable("KEY") if key is None else key)

    files = (
        ca_cert or _variable("CA_CERT"),
        client_key or _variable("CLIENT_KEY"),
        client_cert or _variable("CLIENT_CERT"),
    )
    if tls is None:
        tls = _switch("TLS") or any(files)
    if allow_plaintext is None:
        allow_plaintext = _switch("ALLOW_PLAINTEXT")
    if key and not (tls or allow_plaintext or is_loopback(address)):
        raise InvalidInputError(
            f"The key would travel to {address} in clear text. Use TLS (tls=True, or "
            "FACESPACE_TLS=1), or on a trusted network allow_plaintext=True "
            "(FACESPACE_ALLOW_PLAINTEXT=1)."
        )

    ping_timeout = _PING_TIMEOUT_WITH_REPLICAS_MS if len(endpoints) > 1 else _PING_TIMEOUT_MS
    options: tuple[tuple[str, int | str], ...] = (
        *_CHANNEL_OPTIONS,
        # gRPC applies the first to a ping's answer, and the second to a blocked write.
        ("grpc.http2.ping_timeout_ms", ping_timeout),
        ("grpc.keepalive_timeout_ms", ping_timeout),
    )
    # gRPC gets a list as IP addresses, so it must be told which name the certificate has.
    name = server_name or _variable("SERVER_NAME") or (len(endpoints) > 1 and endpoints[0][0])
    if tls and name:
        options += (("grpc.ssl_target_name_override", str(name)),)
    credentials = _tls(*files) if tls else None
    return ChannelSettings(
        address, key, _timeout(timeout), _target(endpoints), credentials, options
    )


def is_loopback(address: str) -> bool:
    """Whether every one of the comma-separated addresses is on this machine."""
    return all(_is_loopback(host) for host, _ in _endpoints(address))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _endpoints(address: str) -> list[tuple[str, int]]:
    endpoints = []
    for part in address.split(","):
        match = _ADDRESS.fullmatch(part.strip())
        port = int(match["port"] or DEFAULT_ADDRESS.split(":")[1]) if match else 0
        if not match or not 0 < port < 65536 or (match["host"] or "").isdigit():
            raise InvalidInputError(
                f"{part!r} is not an address. Write HOST:PORT, such as {DEFAULT_ADDRESS}."
            )
        endpoints.append((match["v6"] or match["host"], port))
    return endpoints


def _target(endpoints: list[tuple[str, int]]) -> str:
    if len(endpoints) == 1:
        host, port = endpoints[0]
        return f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    # gRPC takes a list only of numeric addresses of one family; IPv4 ones fit into IPv6.
    found = [(ip, port) for host, port in endpoints for ip in _resolve(host)]
    if not found:
        hosts = ", ".join(host for host, _ in endpoints)
        raise UnavailableError(f"None of these hosts is known: {hosts}. Check the addresses.")
    mapped = (f"[{ip if ':' in ip else f'::ffff:{ip}'}]:{port}" for ip, port in found)
    return f"ipv6:{','.join(mapped)}"


def _resolve(host: str) -> list[str]:
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        # A replica that is down may have no DNS record. The others can still serve.
        return []
    return [str(answer[4][0]) for answer in answers]


def _tls(ca_cert: PemFile, client_key: PemFile, client_cert: PemFile) -> grpc.ChannelCredentials:
    if bool(client_cert) != bool(client_key):
        raise InvalidInputError("Mutual TLS needs a client certificate and its key. Give both.")
    return grpc.ssl_channel_credentials(_pem(ca_cert), _pem(client_key), _pem(client_cert))


def _pem(path: PemFile) -> bytes | None:
    if not path:
        return None
    if "-----BEGIN" in str(path):
        raise InvalidInputError("A TLS certificate or key was given as text. Name its file.")
    try:
        data = Path(path).read_bytes()
    except (OSError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{path} cannot be read: {file_problem(error)}. Name a PEM file."
        ) from error
    if b"-----BEGIN" not in data:
        raise InvalidInputError(f"{path} holds no certificate or key. Name a PEM file.")
    return data


def _key(key: object) -> str | None:
    if key is not None and not (isinstance(key, str) and re.fullmatch(r"\s*[!-~]*\s*", key)):
        raise InvalidInputError("The key is not one word of ASCII text. Copy it again.")
    return (key or "").strip() or None


def _timeout(timeout: float | None) -> float | None:
    given = _variable("TIMEOUT") if timeout is None else timeout
    if given is None:
        return None
    try:
        seconds = float(given)
    except TypeError, ValueError, OverflowError:
        seconds = math.nan
    if not 0 < seconds < 1e9:
        raise InvalidInputError(f"timeout cannot be {reprlib.repr(given)}. Pass seconds above 0.")
    return seconds


def _switch(name: str) -> bool:
    return (_variable(name) or "").lower() in ("1", "true", "yes", "on")


def _variable(name: str) -> str | None:
    return os.environ.get(f"FACESPACE_{name}") or None
