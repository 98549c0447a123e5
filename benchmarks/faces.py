"""Cropped faces as the files that users send. They are real as far as the data sets reach."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image

from facespace_server.imaging.drawn import draw_face
from tests import datasets

Faces = list[tuple[str, bytes]]  # Each person's name, with a file.

_LFW_FACE = (72, 65, 178, 195)
_ORL_SIZE = (92, 112)
_DRAWN_PEOPLE, _DRAWN_VIEWS = 1_000, 5


def orl_faces() -> tuple[Faces, Faces]:
    """The enrolled faces and the probes, as PNG."""
    enrolled, probes = (
        [(name, _encoded(Image.open(file), "PNG")) for name in side for file in side[name]]
        for side in datasets.split("orl")
    )
    return enrolled, probes


def lfw_faces(count: int) -> Faces:
    """The middles of LFW's photos, as grey PNG of ORL's size. Each person has two to four."""
    people = datasets.people("lfw_wide").items()
    photos = [(name, file) for name, files in people if len(files) > 1 for file in files]
    assert count <= len(photos)
    return [
        (name, _encoded(Image.open(file).convert("L").resize(_ORL_SIZE, box=_LFW_FACE), "PNG"))
        for name, file in photos[:count]
    ]


def drawn_faces(count: int) -> Iterator[tuple[str, bytes]]:
    """JPEG files, no two alike. Past a thousand, people are blends of two drawn ones."""
    views = range(_DRAWN_VIEWS)
    drawn = [[draw_face(person, view) for view in views] for person in range(_DRAWN_PEOPLE)]
    for person in range(count // _DRAWN_VIEWS):
        lap, first = divmod(person, _DRAWN_PEOPLE)
        for one, other in zip(drawn[first], drawn[(first + lap) % _DRAWN_PEOPLE], strict=True):
            blend = ((one.astype(np.uint16) + other) // 2).astype(np.uint8)
            yield f"p{person}", _encoded(Image.fromarray(blend), "JPEG", quality=90)


def _encoded(picture: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
