"""How long each gallery keeps sightings, and the counters that go with them."""

import time
from typing import NamedTuple

from sqlalchemy import bindparam, select

from facespace_store.galleries import GalleryRow
from facespace_store.schema import galleries, retention
from facespace_store.store import Transaction

USUAL_MOST = 100_000

_DAY = 24 * 3600
_GET = retention.select().where(retention.c.gallery_id == bindparam("gallery_id"))


class Retention(NamedTuple):
    """A sighting is stored some time after its decision. The revisions tell if that is too late."""

    gallery_id: int
    days: float = 0  # 0 keeps nothing.
    most: int = USUAL_MOST
    last_id: int = 0
    last_grouped_id: int = 0
    dropped: int = 0
    start_revision: int = 0  # The gallery's, when it last began to keep sightings.
    erasure_revision: int = 0  # The gallery's, when it last erased a person.

    @property
    def oldest_time(self) -> float:
        """Anything earlier has expired, even if it has not been deleted yet."""
        return time.time() - self.days * _DAY


def get(db: Transaction, gallery: GalleryRow) -> Retention:
    row = db.execute(_GET, {"gallery_id": gallery.id}).first()
    return Retention(*row) if row else Retention(gallery.id)


def put(db: Transaction, row: Retention) -> None:
    change = retention.update().where(retention.c.gallery_id == row.gallery_id)
    if not db.execute(change.values(row._asdict())).rowcount:
        db.execute(retention.insert(), row._asdict())


def by_gallery_name(db: Transaction) -> dict[str, Retention]:
    """Of the galleries that keep sightings."""
    query = select(galleries.c.name, retention).join(galleries).where(retention.c.days > 0)
    return {name: Retention(*row) for name, *row in db.execute(query)}
