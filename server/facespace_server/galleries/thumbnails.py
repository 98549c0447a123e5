"""Small pictures of stored faces, for showing many at once."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import PIL.Image

from facespace import Quality, limits
from facespace_server.galleries import stored
from facespace_server.imaging import FaceSample, Framing, Networks
from facespace_server.imaging.quality import assess
from facespace_store import Store, galleries, samples

_MOST = 100
_SIDE = 160


class Thumbnail(NamedTuple):
    sample_id: int
    jpeg: bytes
    quality: Quality | None


def thumbnails(
    store: Store, networks: Networks, name: str, sample_ids: Sequence[int], *, judge: bool
) -> list[Thumbnail]:
    """Of those samples that exist and are pictures. With `judge`, each has its quality."""
    limits.check("The request", len(sample_ids), _MOST, "samples", "Ask for fewer at a time.")
    with store.read() as db:
        gallery = galleries.get(db, name)
        layout = stored.layout_of(gallery)
        if layout is None or layout.framing is Framing.TENSOR:
            return []
        found = samples.load(db, gallery, sample_ids)
    faces = [stored.sample_of(sample) for sample in found]
    qualities = assess(faces, layout, networks) if judge else [None] * len(faces)
    return [
        Thumbnail(sample.id, _jpeg(face), quality)
        for sample, face, quality in zip(found, faces, qualities, strict=True)
    ]


def _jpeg(face: FaceSample) -> bytes:
    picture, file = PIL.Image.fromarray(face.pixels), io.BytesIO()
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()
