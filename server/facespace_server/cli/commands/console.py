"""`facespace console`."""

import os
import sys
import webbrowser
from typing import Annotated
from urllib.parse import urlsplit

import typer

import facespace
from facespace import InvalidInputError, NotReadyError
from facespace_server.cli import output
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import grouped

OpenBrowser = Annotated[
    bool, typer.Option("--browser/--no-browser", help="Open the link, or only print it.")
]


@grouped
def console(
    server: Connection,
    url: Annotated[
        str | None,
        typer.Option(
            envvar="FACESPACE_URL", help="Where the server serves HTTP, if on another machine."
        ),
    ] = None,
    browser: OpenBrowser = True,
) -> None:
    """Open the console in a browser, signed in."""
    if url:
        _check_url(url, allow_plaintext=server.allow_plaintext)
    with server.client() as client:
        if not (url or facespace.is_loopback(client.address)):
            raise InvalidInputError(
                f"{client.address} is another machine. Give the address of its HTTP port too, "
                "such as --url https://faces.example.org:8000."
            )
        open_console(client, url, browser=browser)


def open_console(client: facespace.Client, url: str | None = None, *, browser: bool) -> None:
    sign_in = client.create_sign_in_code()
    if not (url := url or sign_in.http_url):
        raise NotReadyError(
            "The server does not serve HTTP, which the console needs. Start it with --http-port."
        )
    # A browser sends the part after "#" to no server, so the code stays out of every log.
    link = f"{url.rstrip('/')}/#code={sign_in.code}"
    if browser and _has_desktop() and webbrowser.open(link):
        output.note(f"Opened {url} in your browser.")
    else:
        output.note("Open this link within a minute. It signs in one browser tab, once.")
        print(link, flush=True)


def _check_url(url: str, *, allow_plaintext: bool) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise InvalidInputError("--url should look like https://faces.example.org:8000.")
    if parts.scheme == "http" and not (allow_plaintext or facespace.is_loopback(parts.netloc)):
        raise InvalidInputError(
            f"With {url}, keys and faces would cross the network in clear. "
            "Use https, or pass --allow-plaintext."
        )


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser, which cannot run the console."""
    return sys.platform == "darwin" or any(
        map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )
