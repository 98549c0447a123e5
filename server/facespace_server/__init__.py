"""The facespace server. `embedded` runs it inside your own program."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from facespace import Client
lazy from facespace_server.directory import NETWORKS_FOLDER, read_key
lazy from facespace_server.service import Endpoint, Settings, running
lazy from facespace_server.threads import limited_blas

__all__ = ["embedded"]


@contextmanager
def embedded(
    directory: str | os.PathLike[str],
    *,
    networks: str | os.PathLike[str] | None = None,
    auto_retrain: bool = True,
    http_port: int | None = None,
) -> Iterator[Client]:
    """Run the real service in this process, on a free loopback port, and give an admin's client.

    `directory` holds the data, as for `facespace serve --data`, and is made if need be.
    `networks` defaults to $FACESPACE_NETWORKS, or else to `directory`/networks.
    With an `http_port`, or 0 for any, it serves HTTP too, at `client.server_info().http_url`.
    Until the `with` block ends, the linear algebra of the whole process uses one thread.
    """
    data = Path(directory).absolute()
    folder = Path(networks or os.environ.get("FACESPACE_NETWORKS") or data / NETWORKS_FOLDER)
    endpoint = Endpoint(http_port=http_port)
    with (
        limited_blas(1),
        running(Settings(data, folder, endpoint=endpoint, auto_retrain=auto_retrain)) as service,
        Client(service.address, key=read_key(data), tls=False) as client,
    ):
        yield client
