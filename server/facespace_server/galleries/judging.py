"""The quality of samples that are already stored."""

from collections.abc import Callable, Sequence

from facespace import Quality
from facespace_server.galleries import stored
from facespace_server.galleries.live import Live
from facespace_server.imaging import FaceSample
from facespace_store import samples
from facespace_store.galleries import GalleryRow
from facespace_store.store import chunks

Judge = Callable[[Sequence[FaceSample]], list[Quality | None]]

_BATCH = 128


def poor_among(
    live: Live, gallery: GalleryRow, judge: Judge, ids: Sequence[int]
) -> dict[int, Quality]:
    """The quality of each of these samples that is not usable."""
    poor = {}
    for some in chunks(ids, _BATCH):
        with live.store.read() as db:
            found = samples.load(db, gallery, some)
        faces = [stored.sample_of(sample.content) for sample in found]
        for sample, quality in zip(found, judge(faces), strict=True):
            if quality and not quality.usable:
                poor[sample.id] = quality
    return poor
