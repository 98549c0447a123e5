"""`facespace serve`."""

import ctypes
import os
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from facespace_server.cli.options import DEFAULT_DATA, Data, NetworksFolder, networks_folder
from facespace_server.directory import KEY_FILE
from facespace_server.threads import thread_variables
lazy from facespace_server import logs, service

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def _option(variable: str, text: str, **more: Any) -> Any:
    return typer.Option(envvar=f"FACESPACE_{variable}", help=text, **more)


def _http(variable: str, text: str, **more: Any) -> Any:
    return _option(variable, text, rich_help_panel="HTTP", **more)


def _pem(variable: str, text: str) -> Any:
    return _option(variable, text, exists=True, dir_okay=False, rich_help_panel="TLS")


Database = Annotated[
    str | None, _option("DATABASE", "A postgresql:// URL, in place of SQLite.", metavar="URL")
]


def serve(
    data: Data = DEFAULT_DATA,
    host: Annotated[str, _option("HOST", "Any address but loopback needs TLS.")] = "127.0.0.1",
    port: Annotated[int, _option("PORT", "0 takes any free port.", min=0, max=65535)] = 50051,
    http_port: Annotated[
        int | None,
        _http("HTTP_PORT", "By default 8000 or a free one, on loopback only.", min=0, max=65535),
    ] = None,
    http: Annotated[bool, _http("HTTP", "Serve HTTP on loopback without being asked.")] = True,
    cors_origin: Annotated[
        list[str] | None, _http("CORS_ORIGIN", "Let pages of this origin call.", metavar="URL")
    ] = None,
    networks: NetworksFolder = None,
    database: Database = None,
    auto_retrain: Annotated[
        bool, _option("AUTO_RETRAIN", "Retrain a gallery that has outgrown its model.")
    ] = True,
    cached_galleries: Annotated[
        int, _option("CACHED_GALLERIES", "How many small galleries stay in memory.", min=1)
    ] = 100,
    metrics_port: Annotated[
        int | None, _option("METRICS_PORT", "Serve Prometheus metrics here.", min=1, max=65535)
    ] = None,
    metrics_host: Annotated[
        str, _option("METRICS_HOST", "Metrics need no key, and show galleries' names.")
    ] = "127.0.0.1",
    tls_cert: Annotated[Path | None, _pem("TLS_CERT", "The server's certificate chain.")] = None,
    tls_key: Annotated[Path | None, _pem("TLS_KEY", "Its private key.")] = None,
    tls_client_ca: Annotated[
        Path | None, _pem("TLS_CLIENT_CA", "Demand client certificates signed by this CA.")
    ] = None,
    behind_proxy: Annotated[
        bool, _option("BEHIND_PROXY", "Listen without TLS, for a proxy.", rich_help_panel="TLS")
    ] = False,
) -> None:
    """Run the server until Ctrl-C or SIGTERM."""
    _configure_process()

    settings = service.Settings(
        data,
        networks_folder(data, networks),
        database,
        service.Endpoint(
            host,
            port,
            tls_cert,
            tls_key,
            tls_client_ca,
            behind_proxy,
            http_port,
            local_http=http,
            cors_origins=cors_origin or (),
        ),
        auto_retrain,
        cached_galleries,
        # Only a variable: other users can read an option in the process list.
        first_key=os.environ.pop("FACESPACE_ADMIN_KEY", None),
    )
    logs.log_to_stderr()
    with service.running(settings) as running:
        # So that there is a place to copy networks into. A full disk must not stop the start.
        if networks is None:
            with suppress(OSError):
                networks_folder(data, None).mkdir(exist_ok=True)
        if metrics_port:
            running.metrics.publish(metrics_host, metrics_port)
        with until_signalled():
            logs.log("serving", address=running.address, http=running.http_url or None)
            if sys.stdout.isatty():
                _greet(running.address, running.http_url, data)
        logs.log("draining")


@contextmanager
def until_signalled() -> Iterator[None]:
    """After the block, wait for Ctrl-C or SIGTERM. One that comes during the block counts too."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    yield
    # Poll, because a signal that another thread receives does not interrupt a plain wait.
    while not stop.wait(0.2):
        pass


def _greet(address: str, http_url: str, data: Path) -> None:
    over_http = f", and HTTP on {http_url}" if http_url else ""
    print(f"Serving gRPC on {address}{over_http}. Ctrl-C stops the server.")
    print(f"The admin key is in {data / KEY_FILE}.")
    # The path that started this server also works where the command is not on PATH.
    program = sys.argv[0] if Path(sys.argv[0]).name == "facespace" else "facespace"
    if shutil.which("facespace") == program:
        program = "facespace"
    command = [program, "console" if http_url else "status"]
    if data != DEFAULT_DATA:
        command += ["--data", str(data)]
    purpose = "To open the console, signed in" if http_url else "To see what to do next"
    print(f"{purpose}, run this in another terminal:\n\n    {shlex.join(command)}\n")


def _configure_process() -> None:
    """Settings for the whole process, which an embedded server leaves to its host."""
    os.umask(0o077)
    # Calls run in parallel, so each gets one thread.
    os.environ.update(thread_variables(1))
    # With glibc's arena for each thread, every thread would keep the memory of its largest image.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
