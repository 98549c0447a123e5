"""A fresh `facespace serve` process to measure."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from facespace import Client, Gallery
from tests.servers import Server


@contextmanager
def serving(*options: object, env: dict[str, str] | None = None) -> Iterator[tuple[Server, Client]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", "--no-auto-retrain", *options, env=env) as server,
        server.client(timeout=3600) as client,
    ):
        yield server, client


def fill(gallery: Gallery, items: Iterable[tuple[str, object]], framing: str) -> None:
    for item in gallery.enroll_many(items, framing=framing):
        assert item.sample and not item.sample.duplicate, item  # noqa: PT018
