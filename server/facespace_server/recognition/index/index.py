"""An immutable index of features, and how each version is derived from the last."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from facespace_server.recognition.corpus import sample_by_subject
from facespace_server.recognition.index.search import Search, search_sequence
from facespace_server.recognition.index.segment import Hit, Rows, Segment, live_subject_ids
from facespace_server.recognition.index.sketch import Sketch
from facespace_subspace import Floats, Ints, Metric

# A segment is large enough that the fixed cost of a scan is negligible, and small enough to seal or
# rewrite during a write.
SEGMENT_ROWS = 1 << 16
SEGMENT_VALUES = 1 << 23
WASTE = 8  # a segment is rewritten once more than one row in this many is dead


@dataclass(frozen=True, eq=False)
class Index:
    """Any number of threads may read a version while one writer derives the next."""

    metric: Metric
    width: int
    segments: tuple[Segment, ...]  # All are sealed except the last, the tail, which takes new rows.

    @classmethod
    def build(cls, metric: Metric, width: int, batches: Iterable[Rows]) -> Index:
        """Index batches of rows with distinct sample ids, holding one batch at a time."""
        index = cls(metric, width, (Segment.empty(width),))
        for batch in batches:
            # No write is waiting, so segments can be larger, and the tail can be sealed early.
            index = index._appended(batch, 2 * index._capacity)
        return index._sealed() if index.segments[-1].size * 4 >= index._capacity else index

    def updated(self, remove: Ints, add: Rows) -> Index:
        """Without the sample ids in `remove`, then with `add`, which replaces rows of its ids."""
        gone = sorted([*np.asarray(remove).tolist(), *add.sample_ids.tolist()])
        index = Index(self.metric, self.width, tuple([s.without(gone) for s in self.segments]))
        # Many segments may need compacting at once. A write does work in proportion to its size.
        for _ in range(1 + len(gone) * WASTE // self._capacity):
            index = index._compacted()
        return index._appended(add, self._capacity)

    def __len__(self) -> int:
        return sum(segment.size - segment.dead for segment in self.segments)

    def search(self, probes: Floats, top_k: int) -> list[list[Hit]]:
        """For each of (q, d) probes, the `top_k` nearest subjects, ties going by sample id."""
        return Search(self.metric, self.segments, top_k).run(probes)

    def search_sequence(self, frames: Floats, top_k: int) -> list[Hit]:
        """The `top_k` subjects nearest to (q, d) views of one person."""
        return search_sequence(self.metric, self.segments, frames, top_k)

    def rows_of(self, subject_id: int) -> Rows:
        """A subject's rows, by ascending sample id."""
        return self._gather([s.owned_by(subject_id, subject_id) for s in self.segments])

    def sample(self, limit: int) -> Rows:
        """The rows of `sample_by_subject`, by ascending sample id."""
        return self._rows_with(sample_by_subject(*self._live_ids(), limit))

    def one_each(self, limit: int, avoid: Ints) -> Rows:
        """One row of each of up to `limit` subjects, if possible none with a sample in `avoid`."""
        ids, owners = self._live_ids()
        subjects, firsts = np.unique(owners, return_index=True)
        avoided = np.isin(subjects, owners[np.isin(ids, avoid)])
        order = np.lexsort((np.random.default_rng(0).random(len(subjects)), avoided))
        return self._rows_with(ids[firsts[order[:limit]]])

    def _live_ids(self) -> tuple[Ints, Ints]:
        """The sample id and the subject id of every live row."""
        ids = np.concatenate([s.rows.sample_ids[s.live] for s in self.segments])
        return ids, live_subject_ids(self.segments)

    def _rows_with(self, ids: Ints) -> Rows:
        return self._gather([np.isin(s.rows.sample_ids, ids).nonzero()[0] for s in self.segments])

    @property
    def _capacity(self) -> int:
        return min(SEGMENT_ROWS, max(1, SEGMENT_VALUES // self.width))

    def _gather(self, positions: list[Ints]) -> Rows:
        picks = zip(self.segments, positions, strict=True)
        rows = Rows.join([Rows.empty(self.width), *(s.take(at) for s, at in picks if len(at))])
        return rows.take(rows.sample_ids.argsort())

    def _appended(self, rows: Rows, capacity: int) -> Index:
        index, start = self, 0
        while start < len(rows.sample_ids):
            *sealed, tail = index.segments
            stop = start + capacity - tail.size
            tail, start = tail.extended(rows.take(slice(start, stop)), capacity), stop
            index = Index(self.metric, self.width, (*sealed, tail))
            if tail.size == capacity:
                index = index._sealed()
        return index

    def _sealed(self) -> Index:
        """With the tail sealed, and an empty one after it."""
        *sealed, tail = self.segments
        # amd has no lower bounds. mad's weights stress the features that vary least, which a
        # sketch's single error bound does not allow for, so a matrix product gives better bounds.
        if self.metric.name in ("euclidean", "cosine"):
            tail = replace(tail, sketch=Sketch.of(self.metric, tail.rows.features))
        return Index(self.metric, self.width, (*sealed, tail, Segment.empty(self.width)))

    def _compacted(self) -> Index:
        """With the live rows of the most wasteful segment, if any, moved to the tail."""
        worst = max(self.segments, key=lambda segment: segment.dead * WASTE - segment.size)
        if worst.dead * WASTE <= worst.size:
            return self
        others = [segment for segment in self.segments if segment is not worst]
        if worst is self.segments[-1]:
            others.append(Segment.empty(self.width))
        index = Index(self.metric, self.width, tuple(others))
        step = max(1, self._capacity // WASTE)
        for positions in np.split(np.arange(worst.size), range(step, worst.size, step)):
            index = index._appended(worst.take(positions), self._capacity)
        return index
