"""A fresh `facespace serve` process to measure, and faces to fill it with."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from facespace import Client, Gallery
from facespace_server.imaging.drawn import draw_face
from tests.servers import Server

_DRAWN = 1_000


@contextmanager
def serving(*options: object) -> Iterator[tuple[Server, Client]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", "--no-auto-retrain", *options) as server,
        server.client(timeout=3600) as client,
    ):
        yield server, client


def fill(gallery: Gallery, items: Iterable[tuple[str, object]], framing: str) -> None:
    for item in gallery.enroll_many(items, framing=framing):
        assert item.sample and not item.sample.duplicate, item  # noqa: PT018


def drawn_files(people: int, views: int = 5) -> Iterator[tuple[str, bytes]]:
    """Names and PGM files, no two alike. Past a thousand, people are blends of two drawn ones."""
    drawn = [[draw_face(p, view) for view in range(views)] for p in range(min(people, _DRAWN))]
    for person in range(people):
        lap, first = divmod(person, _DRAWN)
        for one, other in zip(drawn[first], drawn[(first + lap) % _DRAWN], strict=True):
            file = io.BytesIO()
            Image.fromarray(((one.astype(np.uint16) + other) // 2).astype(np.uint8)).save(
                file, "PPM"
            )
            yield f"p{person}", file.getvalue()
