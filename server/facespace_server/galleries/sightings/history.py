"""How long sightings are kept, who was seen when, and correcting that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from facespace import Erasure, Framing, limits
from facespace.errors import InvalidInputError, NotFoundError
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.sightings import faces
from facespace_server.galleries.sightings.recorder import Recorder
from facespace_server.imaging import Networks
from facespace_store import Store, Transaction, galleries, groups, journal, retention, sightings
from facespace_store.journal import Author
from facespace_store.sightings import AttendanceListing, Filter, SightingListing

__all__ = ["Filter", "History"]

_EXPIRED_AT_ONCE = 2_000


@dataclass(frozen=True)
class History:
    store: Store
    networks: Networks
    cache: SnapshotCache
    names: NameLookup
    recorder: Recorder
    # For each gallery's id, the sighting up to which `embed_some` has looked.
    _embedded_to: dict[int, int] = field(default_factory=dict)

    def keep(self, author: Author, name: str, days: float, most: int | None) -> None:
        """Keep sightings for so many `days`. With no `most`, that stays as it is."""
        _check_settings(days, most)

        def change(db: Transaction) -> None:
            gallery = galleries.find(db, name) if days else galleries.get(db, name)
            gallery = gallery or galleries.create(db, name, None, ())
            if days and gallery.framing == Framing.TENSOR:
                raise InvalidInputError(
                    f"{name!r} holds tensors, and a sighting is a face. Use a gallery of faces."
                )
            before = retention.get(db, gallery)
            kept = before._replace(days=days, most=most or before.most)
            revision = galleries.revise(db, gallery).revision
            if not before.days:
                kept = kept._replace(start_revision=revision, dropped=0)
            retention.put(db, kept)
            if days:
                # What has expired must not come back with a longer time.
                shorter = kept._replace(days=min(days, before.days))
                sightings.delete(db, kept, sightings.expired(db, shorter))
                sightings.delete_surplus(db, kept)
            else:
                sightings.delete_all(db, kept)
            groups.prune(db, kept)
            journal.record(db, author, "keep_sightings", gallery.id)

        self.cache.write(name, author, change, erase=True)

    def page(
        self,
        name: str,
        subject: str,
        wanted: Filter,
        after: tuple[float, int] | None,
        size: int,
        *,
        with_crops: bool,
    ) -> list[SightingListing]:
        """Of one subject or, with no subject, of all."""
        self.recorder.catch_up()
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            if subject:
                wanted = wanted._replace(subject_id=self.names.get(db, gallery, subject).id)
            kept = retention.get(db, gallery)
            return sightings.page(db, kept, wanted, after, size, with_crops=with_crops)

    def attendance(
        self, name: str, wanted: Filter, after: int, size: int, *, with_crops: bool
    ) -> list[AttendanceListing]:
        self.recorder.catch_up()
        with self.store.read() as db:
            kept = retention.get(db, galleries.get(db, name))
            return sightings.attendance(db, kept, wanted, after, size, with_crops=with_crops)

    def sighting(self, name: str, sighting_id: int) -> SightingListing:
        with self.store.read() as db:
            return sightings.get(db, retention.get(db, galleries.get(db, name)), sighting_id)

    def delete(self, author: Author, name: str, sighting_id: int) -> Erasure:
        def change(db: Transaction) -> None:
            kept = retention.get(db, galleries.get(db, name))
            sightings.delete(db, kept, [sightings.get(db, kept, sighting_id).id])
            journal.record(
                db, author, "delete_sighting", kept.gallery_id, "sighting", [sighting_id]
            )

        self.cache.write(name, author, change, erase=True)
        return Erasure(0, pending=not self.store.scrubbed, sightings=1)

    def move(
        self, author: Author, name: str, sighting_ids: Sequence[int], subject: str | None
    ) -> list[int]:
        """Give sightings to a subject or, with None, make them unknown. Gives their ids now."""
        ids = sorted(set(sighting_ids))

        def change(db: Transaction) -> list[int]:
            gallery = galleries.get(db, name)
            kept = retention.get(db, gallery)
            found = sightings.listings(db, kept, ids, with_crops=False)
            if missing := set(ids) - {each.id for each in found}:
                raise NotFoundError(
                    f"There is no sighting {min(missing)}, so nothing was changed. "
                    "It may have expired or been erased."
                )
            journal.record(db, author, "move_sightings", gallery.id, "sighting", ids)
            if subject is not None:
                sightings.assign(db, kept, ids, self.names.get(db, gallery, subject).id)
                return list(sighting_ids)
            named = [each.id for each in found if each.subject is not None]
            new_ids = sightings.make_unknown(db, kept, named)
            retention.put(db, kept._replace(last_id=kept.last_id + len(new_ids)))
            return [new_ids.get(id_, id_) for id_ in sighting_ids]

        return self.cache.write(name, author, change)

    def erase_expired(self) -> None:
        """To be called often."""
        with self.store.read() as db:
            keeping = retention.by_gallery_name(db)
            due = [name for name, kept in keeping.items() if sightings.expired(db, kept, 1)]
        for name in due:
            while self._erase_some_expired(name) == _EXPIRED_AT_ONCE:
                pass

    def embed_some(self) -> None:
        """To be called often. A little at a time, it spares groupings and erasures this work."""
        with self.store.read() as db:
            keeping = retention.by_gallery_name(db)
            behind = [
                (galleries.get(db, name), kept)
                for name, kept in keeping.items()
                if self._embedded_to.get(kept.gallery_id, 0) < kept.last_id
            ]
        for gallery, kept in behind:
            if codec := faces.codec_for(gallery, self.networks):
                after = self._embedded_to.get(gallery.id, 0)
                reached = faces.embed_some(self.store, gallery.name, kept, codec, after)
                self._embedded_to[gallery.id] = reached or kept.last_id

    def _erase_some_expired(self, name: str) -> int:
        with self.store.erase(name) as db:
            kept = retention.get(db, galleries.get(db, name))
            erased = sightings.delete(db, kept, sightings.expired(db, kept, _EXPIRED_AT_ONCE))
            groups.prune(db, kept)
        return erased


def _check_settings(days: float, most: int | None) -> None:
    if not 0 <= days <= limits.SIGHTING_DAYS:
        raise InvalidInputError(
            f"days is {days:g}. Give a number up to {limits.SIGHTING_DAYS:,}, or 0 to keep none."
        )
    if most == 0:
        raise InvalidInputError("limit is 0. To keep no sightings, set days to 0.")
    limits.check("limit", most or 0, limits.SIGHTINGS, "sightings", "Ask for fewer.")
