"""A gallery as a training sees it, and bounded, repeatable subsets of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from facespace_server.imaging import FaceSample, Layout
from facespace_server.imaging.samples import Array
from facespace_subspace import Ints

BATCH = 256

# When not every subject fits, each brings enough samples to show how one face varies.
_LEAST_EACH = 4


@dataclass(frozen=True)
class Corpus:
    """`sample_ids` and `subject_ids` are (n,), in any order, and n may be in the millions.

    `load` takes at most 512 sample ids and returns their samples in the order asked.
    """

    layout: Layout
    sample_ids: Ints
    subject_ids: Ints
    load: Callable[[Ints], list[FaceSample]]


@dataclass(frozen=True)
class Subset:
    """Some samples of a corpus: (n,) ids, grouped by (n,) labels that count subjects from 0."""

    ids: Ints
    labels: Ints

    @classmethod
    def whole(cls, corpus: Corpus) -> Self:
        order = np.lexsort((corpus.sample_ids, corpus.subject_ids))
        return cls(corpus.sample_ids[order], _renumber(corpus.subject_ids[order]))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def subjects(self) -> int:
        return int(self.labels[-1]) + 1 if len(self) else 0

    def take(self, positions: Ints) -> Self:
        """The samples at ascending `positions`."""
        return replace(self, ids=self.ids[positions], labels=_renumber(self.labels[positions]))

    def limited(self, limit: int, each: int | None = None) -> Self:
        """At most `limit` samples, and `each` a subject, spread over the subjects."""
        sizes = np.bincount(self.labels)
        quotas = np.minimum(sizes, min(each or limit, _fair_share(sizes, limit)))
        if quotas.sum() == len(self) <= limit:
            return self
        queue = np.random.default_rng(0).permutation(len(sizes))
        chosen = np.sort(queue[np.cumsum(quotas[queue]) <= limit])
        owners = np.repeat(chosen, quotas[chosen])
        turns = np.arange(len(owners)) - np.searchsorted(owners, owners)
        # Even steps through a subject's samples, since neighbours are often frames of one visit.
        starts = np.cumsum(sizes) - sizes
        return self.take(starts[owners] + turns * sizes[owners] // quotas[owners])

    def batches(self) -> Iterator[Self]:
        """Batches of at most 2 * BATCH samples. A subject with up to BATCH is never split."""
        marks = np.arange(0, len(self), BATCH)
        starts = np.searchsorted(self.labels, self.labels[marks])
        cuts = np.where(marks - starts < BATCH, starts, marks)
        for start, stop in pairwise([*np.unique(cuts), len(self)]):
            yield self.take(np.arange(start, stop))


Reader = Callable[[Ints], Array]
"""Gives the descriptors of the samples with these ids."""


def in_memory(subset: Subset, read: Reader) -> Reader:
    """A reader of the samples of `subset` that reads each only once, and keeps it."""
    table = np.concatenate([read(batch.ids) for batch in subset.batches()])
    order = np.argsort(subset.ids)
    return lambda ids: table[order[np.searchsorted(subset.ids, ids, sorter=order)]]


def sample_by_subject(sample_ids: Ints, subject_ids: Ints, limit: int) -> Ints:
    """All of `sample_ids`, or about `limit` of them, whatever order they are given in.

    Subjects come whole, unless they are so large that fewer than eight would fit.
    """
    if len(sample_ids) <= limit:
        return sample_ids
    subjects, sizes = np.unique(subject_ids, return_counts=True)
    most_each = max(1, limit // min(8, len(subjects)))
    shuffled = np.random.default_rng(0).permutation(len(subjects))
    totals = np.minimum(sizes[shuffled], most_each).cumsum()
    chosen = subjects[shuffled[: totals.searchsorted(limit) + 1]]
    order = np.lexsort((sample_ids, subject_ids))
    ids, owners = sample_ids[order], subject_ids[order]
    place_in_subject = np.arange(len(ids)) - owners.searchsorted(owners)
    return ids[np.isin(owners, chosen) & (place_in_subject < most_each)]


def _fair_share(sizes: Ints, limit: int) -> int:
    """The most samples per subject that keeps the total within `limit`."""
    ascending = np.sort(sizes)
    room = limit - (np.cumsum(ascending) - ascending)
    return min(limit, max(_LEAST_EACH, int((room // np.arange(len(sizes), 0, -1)).max())))


def _renumber(grouped: Ints) -> Ints:
    return np.cumsum(np.diff(grouped, prepend=grouped[:1]) != 0)
