"""Groups of unknown sightings, as a forest.

A sighting names the first group that it was in. A group that gains faces is not changed: it gets a
parent, with a higher id. So an id always stands for the faces that it was given for, less those
that have been taken out, and a face costs at most one row however often its group grows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, and_, bindparam, cast, func, select

from facespace_store.retention import Retention
from facespace_store.schema import group_parents, sightings
from facespace_store.sightings import of, unexpired
from facespace_store.store import Transaction, chunks


class Member(NamedTuple):
    id: int
    time: float
    score: float


class GroupableFace(NamedTuple):
    id: int
    group_id: int | None  # The group that it is in now; None until it has been grouped.
    scene: int
    start: float | None
    end: float | None
    embedding: bytes


_MEMBER = sightings.c["id", "time", "score"]


def has_ungrouped(db: Transaction, kept: Retention) -> bool:
    waiting = of(kept), sightings.c.id > kept.last_grouped_id, sightings.c.groupable
    return db.scalar(select(sightings.c.id).where(*waiting).limit(1)) is not None


def groupable_faces(db: Transaction, kept: Retention, most: int) -> list[GroupableFace]:
    """The latest faces up to `kept.last_id` that are in a group or are new, by ascending id."""
    is_new = sightings.c.id > kept.last_grouped_id
    wanted = and_(
        of(kept),
        sightings.c.id <= kept.last_id,
        sightings.c.groupable,
        sightings.c.embedding.is_not(None),
        is_new | sightings.c.group_id.is_not(None),
    )
    query = select(*sightings.c[*GroupableFace._fields]).where(wanted)
    roots = _roots(db, kept)
    rows = db.execute(query.order_by(sightings.c.id.desc()).limit(most)).all()
    return [GroupableFace(id_, roots.get(first, first), *rest) for id_, first, *rest in rows[::-1]]


def add(
    db: Transaction, kept: Retention, firsts: Mapping[int, int], parents: Mapping[int, int]
) -> None:
    """Give sightings their first groups, and groups their parents. Both are by id."""
    if firsts:
        rows = [{"sighting_id": id_, "group_id": group_id} for id_, group_id in firsts.items()]
        chosen = of(kept), sightings.c.id == bindparam("sighting_id"), sightings.c.groupable
        db.execute(sightings.update().where(*chosen), rows)
    if parents:
        shared = {"gallery_id": kept.gallery_id}
        rows = [shared | {"id": id_, "parent_id": parent} for id_, parent in parents.items()]
        db.execute(group_parents.insert(), rows)


class Forest:
    """The groups that have no parent, as one transaction sees them."""

    def __init__(self, db: Transaction, kept: Retention) -> None:
        self._db = db
        self._kept = kept
        self._roots = _roots(db, kept)

    def sizes(self) -> Counter[int]:
        """By group id."""
        # All of them less the few that have expired, because the indexes alone can count those.
        first = sightings.c.group_id
        counts = select(first, func.count()).where(of(self._kept), first > 0).group_by(first)
        expired = select(first).where(of(self._kept), sightings.c.time < self._kept.oldest_time)
        sizes: Counter[int] = Counter()
        for id_, count in self._db.execute(counts):
            sizes[self._roots.get(id_, id_)] += count
        return sizes - Counter(self._roots.get(id_, id_) for id_ in self._db.scalars(expired))

    def members(self, ids: Sequence[int]) -> dict[int, list[Member]]:
        """Of each of these groups that has any, in the order given."""
        found: dict[int, list[Member]] = {id_: [] for id_ in ids}
        firsts = [*ids, *(id_ for id_, root in self._roots.items() if root in found)]
        query = select(sightings.c.group_id, *_MEMBER).where(of(self._kept))
        oldest = self._kept.oldest_time
        for some in chunks(firsts):
            for first, id_, time, score in self._db.execute(
                query.where(sightings.c.group_id.in_(some))
            ):
                if time >= oldest:
                    found[self._roots.get(first, first)].append(Member(id_, time, score))
        return {id_: members for id_, members in found.items() if members}


def members(db: Transaction, kept: Retention, group_id: int) -> list[Member]:
    tree = select(cast(group_id, BigInteger).label("id")).cte(recursive=True)
    children = select(group_parents.c.id).where(
        group_parents.c.gallery_id == kept.gallery_id, group_parents.c.parent_id == tree.c.id
    )
    in_tree = sightings.c.group_id.in_(select(tree.union_all(children).c.id))
    return [Member(*row) for row in db.execute(select(*_MEMBER).where(unexpired(kept), in_tree))]


def prune(db: Transaction, kept: Retention) -> None:
    """Forget the groups that are older than every sighting, and so have none."""
    oldest = db.scalar(select(func.min(sightings.c.id)).where(of(kept))) or kept.last_id + 1
    empty = group_parents.c.gallery_id == kept.gallery_id, group_parents.c.id < oldest
    db.execute(group_parents.delete().where(*empty))


def _roots(db: Transaction, kept: Retention) -> dict[int, int]:
    """For each group that has a parent, its farthest ancestor."""
    query = select(*group_parents.c["id", "parent_id"])
    query = query.where(group_parents.c.gallery_id == kept.gallery_id)
    roots: dict[int, int] = {}
    for id_, parent in db.execute(query.order_by(group_parents.c.id.desc())):
        roots[id_] = roots.get(parent, parent)
    return roots
