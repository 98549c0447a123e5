"""Groups of unknown sightings: bringing them up to date, listing them, and correcting them."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from facespace import limits
from facespace.errors import NotFoundError
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.sightings import faces
from facespace_server.galleries.sightings.recorder import Recorder
from facespace_server.imaging import Networks
from facespace_server.recognition.grouping import linkage
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec
from facespace_server.recognition.progress import Heartbeat
from facespace_store import Store, Transaction, galleries, groups, journal, retention, sightings
from facespace_store.groups import GroupableFace, Member
from facespace_store.journal import Author
from facespace_store.retention import Retention
from facespace_store.sightings import SightingListing


class Detail(NamedTuple):
    """How much of each group to give."""

    sightings: int | None  # None for all.
    with_crops: bool


class GroupListing(NamedTuple):
    id: int
    size: int
    sightings: list[SightingListing]
    first_time: float
    last_time: float


class GroupPage(NamedTuple):
    groups: list[GroupListing]
    total_size: int
    warning: str


@dataclass(frozen=True)
class Grouper:
    store: Store
    networks: Networks
    cache: SnapshotCache
    recorder: Recorder
    # By gallery id, so that two callers do not both do the same long work.
    _grouping: dict[int, threading.Lock] = field(
        default_factory=lambda: defaultdict(threading.Lock)
    )

    def page(
        self,
        name: str,
        min_size: int,
        after: tuple[float, int] | None,
        size: int,
        detail: Detail,
        heartbeat: Heartbeat,
    ) -> GroupPage:
        """Largest first, from the one that follows the size and the id in `after`."""
        if after is None:
            self.recorder.catch_up()
            while not self._group_new_faces(name, heartbeat):
                pass
        with self.store.read() as db:
            gallery = galleries.get(db, name)
            kept = retention.get(db, gallery)
            forest = groups.Forest(db, kept)
            keys = [(count, id_) for id_, count in forest.sizes().items() if count >= min_size]
            later = sorted((key for key in keys if after is None or key < after), reverse=True)
            listed = _listings(db, kept, forest.members([id_ for _, id_ in later[:size]]), detail)
        codec = faces.codec_for(gallery, self.networks)
        return GroupPage(listed, len(keys), codec.warning if codec else "")

    def group(self, name: str, group_id: int, detail: Detail) -> GroupListing:
        with self.store.read() as db:
            kept = retention.get(db, galleries.get(db, name))
            return _listings(db, kept, {group_id: members_of(db, kept, group_id)}, detail)[0]

    def remove(self, author: Author, name: str, sighting_ids: Sequence[int]) -> None:
        ids = sorted(set(sighting_ids))

        def change(db: Transaction) -> None:
            kept = retention.get(db, galleries.get(db, name))
            found = sightings.listings(db, kept, ids, with_crops=False)
            if wrong := set(ids) - {each.id for each in found if each.subject is None}:
                raise NotFoundError(
                    f"There is no unknown sighting {min(wrong)}, so nothing was changed. "
                    "It may have been named, or have expired."
                )
            sightings.exclude_from_groups(db, kept, ids)
            journal.record(db, author, "remove_from_group", kept.gallery_id, "sighting", ids)

        self.cache.write(name, author, change)

    def dismiss(self, author: Author, name: str, group_id: int, *, erase: bool) -> int:
        """Gives the number of its sightings."""

        def change(db: Transaction) -> int:
            kept = retention.get(db, galleries.get(db, name))
            ids = [member.id for member in members_of(db, kept, group_id)]
            (sightings.delete if erase else sightings.exclude_from_groups)(db, kept, ids)
            action = "delete_group" if erase else "dismiss_group"
            journal.record(db, author, action, kept.gallery_id, "group", [group_id])
            return len(ids)

        return self.cache.write(name, author, change, erase=erase)

    def _group_new_faces(self, name: str, heartbeat: Heartbeat) -> bool:
        """False if another replica stored its groups first, which leaves little to do again."""
        with self.store.read() as db:
            gallery = galleries.get(db, name)
        with self._grouping[gallery.id]:
            with self.store.read() as db:
                kept = retention.get(db, gallery)
                has_work = groups.has_ungrouped(db, kept)
            if not (has_work and (codec := faces.codec_for(gallery, self.networks))):
                return True
            faces.embed_all(self.store, name, kept, codec, heartbeat)
            with self.store.read() as db:
                found = groups.groupable_faces(db, kept, limits.GROUPED_FACES)
            found = [face for face in found if codec.can_decode(face.embedding)]
            firsts, parents = _new_groups(found, codec, heartbeat)
            with self.store.write(name) as db:
                now = retention.get(db, gallery)
                if now.last_grouped_id != kept.last_grouped_id or not now.days:
                    return False
                groups.add(db, kept, firsts, parents)
                groups.prune(db, now)
                retention.put(db, now._replace(last_grouped_id=kept.last_id))
            return True


def members_of(db: Transaction, kept: Retention, group_id: int) -> list[Member]:
    if members := groups.members(db, kept, group_id):
        return members
    raise NotFoundError(
        f"There is no group {group_id}. It may have been named or dismissed, or have expired. "
        "List the groups again."
    )


def _new_groups(
    found: Sequence[GroupableFace], codec: EmbeddingCodec, heartbeat: Heartbeat
) -> tuple[dict[int, int], dict[int, int]]:
    """The group of each new face, and the parent of each group that has grown, by id.

    A group's id is that of its last face, which is a new one in a group that has grown.
    """
    embedded = codec.decode([face.embedding for face in found])
    appearances = [linkage.Appearance(face.scene, face.start, face.end) for face in found]
    known = np.array([face.group_id or 0 for face in found], np.int64)
    lasts = linkage.group(
        embedded, appearances, codec.strangers(embedded.vectors), heartbeat, known
    )
    firsts, parents = {}, {}
    for face, last in zip(found, lasts.tolist(), strict=True):
        if last < 0 or found[last].group_id:
            continue
        if face.group_id:
            parents[face.group_id] = found[last].id
        else:
            firsts[face.id] = found[last].id
    return firsts, parents


def _listings(
    db: Transaction, kept: Retention, chosen: Mapping[int, Sequence[Member]], detail: Detail
) -> list[GroupListing]:
    shown = {
        id_: sorted(members, key=lambda each: (-each.score, each.id))[: detail.sightings]
        for id_, members in chosen.items()
    }
    ids = [member.id for members in shown.values() for member in members]
    if detail.with_crops:
        remedy = "Ask for fewer groups, or fewer sightings of each."
        limits.check("The reply", len(ids), limits.CROPS, "crops", remedy)
    found = {s.id: s for s in sightings.listings(db, kept, ids, with_crops=detail.with_crops)}
    return [
        GroupListing(
            id_,
            len(members),
            [found[member.id] for member in shown[id_] if member.id in found],
            min(member.time for member in members),
            max(member.time for member in members),
        )
        for id_, members in chosen.items()
    ]
