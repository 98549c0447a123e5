"""The options that say where the server is, and how a local one is found without them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

import facespace
from facespace.errors import AuthenticationError
from facespace_server.cli.options import DEFAULT_DATA, DEFAULT_GALLERY, Data, GalleryName
from facespace_server.directory import ADDRESS_FILE, KEY_FILE, TLS_PREFIX


def _option(name: str, text: str, metavar: str | None = None) -> Any:
    variable = f"FACESPACE_{name.upper().replace('-', '_')}"
    return typer.Option(
        f"--{name}", envvar=variable, help=text, metavar=metavar, rich_help_panel="Connection"
    )


@dataclass(frozen=True)
class Connection:
    """The options of a command that calls a server."""

    data: Data = DEFAULT_DATA
    address: Annotated[
        str | None, _option("address", "The server, or several with commas.", "HOST:PORT")
    ] = None
    key: Annotated[str | None, _option("key", "The access key.")] = field(default=None, repr=False)
    timeout: Annotated[float | None, _option("timeout", "Seconds that a call may take.")] = None
    tls: Annotated[bool, _option("tls", "Use TLS.")] = False
    ca_cert: Annotated[Path | None, _option("ca-cert", "The authority to trust.", "PEM")] = None
    client_cert: Annotated[Path | None, _option("client-cert", "For mutual TLS.", "PEM")] = None
    client_key: Annotated[Path | None, _option("client-key", "For mutual TLS.", "PEM")] = None
    server_name: Annotated[
        str | None, _option("server-name", "The name in the server's certificate.")
    ] = None
    allow_plaintext: Annotated[
        bool, _option("allow-plaintext", "Send the key to another machine without TLS.")
    ] = False

    def client(self, *, keyless: bool = False) -> facespace.Client:
        """Connect. What the options leave out comes from the files that a local server wrote."""
        address, tls = self.address, self.tls
        if not address and (written := self._read(ADDRESS_FILE)):
            address = written.removeprefix(TLS_PREFIX)
            tls = tls or written.startswith(TLS_PREFIX)
        # Never send the local admin key to another machine.
        local = not self.address or facespace.is_loopback(self.address)
        key = "" if keyless else self.key or (self._read(KEY_FILE) if local else None)
        if key is None and not address:
            raise AuthenticationError(
                f"There is no {self.data / KEY_FILE}. Start a server with `facespace serve`; "
                "for one that is running, set FACESPACE_DATA to its folder, or set FACESPACE_KEY."
            )
        return facespace.Client(
            address,
            key=key,
            timeout=self.timeout,
            tls=tls or None,  # None lets the SDK decide.
            ca_cert=self.ca_cert,
            client_cert=self.client_cert,
            client_key=self.client_key,
            server_name=self.server_name,
            allow_plaintext=self.allow_plaintext,
        )

    def _read(self, name: str) -> str | None:
        try:
            return (self.data / name).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None


@dataclass(frozen=True)
class GalleryConnection(Connection):
    """The options of a command that works on one gallery."""

    gallery: GalleryName = DEFAULT_GALLERY

    @contextmanager
    def open(self) -> Iterator[facespace.Gallery]:
        with self.client() as client:
            yield client.gallery(self.gallery)
