"""Rows of features, and a segment of them: append-only, with tombstones for the deleted ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facespace_server.recognition.index.sketch import Sketch
from facespace_subspace import Floats, Ints

Mask = NDArray[np.bool_]


class Rows(NamedTuple):
    """Samples' features: (n,), (n,) and (n, d)."""

    sample_ids: Ints
    subject_ids: Ints
    features: Floats

    @classmethod
    def empty(cls, width: int, count: int = 0) -> Rows:
        """Memory for `count` rows, not yet written."""
        return cls(
            np.empty(count, np.int64),
            np.empty(count, np.int64),
            np.empty((count, width), np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: slice | Ints | Mask) -> Rows:
        return Rows(self.sample_ids[which], self.subject_ids[which], self.features[which])


class Hit(NamedTuple):
    """A subject, by its nearest sample."""

    subject_id: int
    sample_id: int
    distance: float


GROWTH = 8


class IdRange(NamedTuple):
    """The lowest and the highest of some ids. It lets a look-up skip most segments."""

    low: int
    high: int

    def widened(self, ids: Ints) -> IdRange:
        return IdRange(min(self.low, int(ids.min())), max(self.high, int(ids.max())))


NO_IDS = IdRange(np.iinfo(np.int64).max, np.iinfo(np.int64).min)


@dataclass
class RowBuffer:
    """Storage shared by the versions of a segment, each of which reads only its own first rows."""

    rows: Rows
    squares: Floats
    used: int = 0

    @classmethod
    def empty(cls, width: int, count: int) -> RowBuffer:
        return cls(Rows.empty(width, count), np.empty(count, np.float32))

    def append(self, rows: Rows) -> None:
        span = slice(self.used, self.used + len(rows.sample_ids))
        sample_ids, subject_ids, features = self.rows.take(span)
        sample_ids[:], subject_ids[:], features[:] = rows
        self.squares[span] = np.vecdot(features, features)
        self.used = span.stop


@dataclass(frozen=True)
class Segment:
    buffer: RowBuffer
    rows: Rows  # the dead ones too
    squares: Floats  # (n,) squared lengths of the features
    live: Mask  # (n,)
    dead: int = 0
    samples: IdRange = NO_IDS
    subjects: IdRange = NO_IDS
    ascending: bool = True  # by sample id, which holds until a row is moved or added again
    sketch: Sketch | None = None

    @classmethod
    def empty(cls, width: int) -> Segment:
        buffer = RowBuffer.empty(width, 0)
        return cls(buffer, buffer.rows, buffer.squares, np.ones(0, bool))

    @property
    def size(self) -> int:
        return len(self.live)

    def extended(self, rows: Rows, capacity: int) -> Segment:
        """With one or more `rows` at the end, which must not take it past `capacity`."""
        buffer, size = self.buffer, self.size + len(rows.sample_ids)
        # If another version has already appended to the shared buffer, this one needs a copy.
        if buffer.used != self.size or size > len(buffer.squares):
            buffer = RowBuffer.empty(self.rows.features.shape[1], min(GROWTH * size, capacity))
            buffer.append(self.rows)
        buffer.append(rows)
        recent = buffer.rows.sample_ids[max(self.size - 1, 0) : size]
        return Segment(
            buffer,
            buffer.rows.take(slice(size)),
            buffer.squares[:size],
            np.concatenate([self.live, np.ones(size - self.size, bool)]),
            self.dead,
            self.samples.widened(rows.sample_ids),
            self.subjects.widened(rows.subject_ids),
            self.ascending and bool((recent[1:] > recent[:-1]).all()),
        )

    def without(self, sample_ids: list[int]) -> Segment:
        """With tombstones on those of the ascending `sample_ids` that it holds."""
        low, high = self.samples
        ours = sample_ids[bisect_left(sample_ids, low) : bisect_right(sample_ids, high)]
        if not ours:
            return self
        live, held = self.live.copy(), self.rows.sample_ids
        if self.ascending:
            positions = held.searchsorted(ours)
            live[positions[held[positions] == ours]] = False
        else:
            live[np.isin(held, ours)] = False
        return replace(self, live=live, dead=self.size - int(np.count_nonzero(live)))

    def take(self, positions: Ints) -> Rows:
        """A copy of those of the rows at `positions` that are live."""
        if self.dead:
            positions = positions[self.live[positions]]
        sample_ids, subject_ids, features = self.rows
        return Rows(sample_ids[positions], subject_ids[positions], features.take(positions, 0))

    def owned_by(self, first: int, last: int) -> Ints:
        """The positions of the live rows whose subject ids are from `first` to `last`."""
        if last < self.subjects.low or first > self.subjects.high:
            return np.empty(0, np.int64)
        owners = self.rows.subject_ids
        return ((owners >= first) & (owners <= last) & self.live).nonzero()[0]


def live_subject_ids(segments: Sequence[Segment]) -> Ints:
    """The owner of every live row."""
    return np.concatenate([segment.rows.subject_ids[segment.live] for segment in segments])
