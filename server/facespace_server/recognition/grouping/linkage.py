"""Agglomerative clustering: the two nearest groups join, for as long as they are near enough.

The distance is the mean cosine distance from the faces of one group to the centre of the other,
which is the more varied. As in average linkage, one face that resembles two people cannot chain
them together. But a centre is a better picture of a person than any one face, so the limit can be
strict enough for two lone faces, and a person's odd face still finds their group.

All that this needs of a group is the sum of its vectors. So the same code adds new faces to the
groups that there are already.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
lazy import faiss  # It costs 40 MB, which a server that groups nothing can do without.

from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition import pairs
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces
from facespace_server.recognition.progress import Heartbeat
from facespace_subspace import Floats, Ints, class_means

# Groups join within the distance at which a face has this chance of being near a face of one of the
# other people. Tuned.
CHANCE = 0.018
# However few the people, no more than this share of strangers' pairs is near enough to join: more
# people may come, and a group is never split. Tuned.
LOOSEST_SHARE = 1.2e-5
# A group is tried with so many of its nearest at a time.
_NEIGHBOURS = 6
# Groups that search at a time. For many fewer, FAISS uses no matrix product and is much slower.
_BLOCK = 4096
# The search for neighbours leaves out axes that together move a distance by under this share.
_NEGLIGIBLE = 0.02


class Appearance(NamedTuple):
    """Faces that are in one scene at the same time are different people."""

    scene: int  # a picture, or a video
    start: float | None = None  # in a video's seconds
    end: float | None = None


def group(
    faces: EmbeddedFaces,
    appearances: Sequence[Appearance],
    strangers: Tail,
    heartbeat: Heartbeat = lambda: None,
    known: Ints | None = None,
) -> Ints:
    """For each face, the position of the last face of its group; -1 if it is too poor for any.

    `known` numbers the groups that there are already, and is 0 for a new face. Such a group stays
    whole, and joins another only together with a new face.
    """
    known = np.zeros(len(appearances), np.int64) if known is None else known
    labels = np.full(len(known), -1)
    usable = np.flatnonzero((faces.scores >= pairs.USABLE) | (known > 0))
    if not len(usable):
        return labels
    # The known groups come first, and then one group for each new face.
    keys = np.where(known[usable] > 0, known[usable], known.max() + 1 + usable)
    distinct, numbers = np.unique(keys, return_inverse=True)
    moments = _moments([appearances[place] for place in usable.tolist()])
    usable_faces = EmbeddedFaces(faces.vectors[usable], faces.scores[usable])
    groups = _Groups(usable_faces, numbers, moments, strangers)
    changed = np.flatnonzero(distinct > known.max())
    while len(changed):
        changed = groups.join_near(changed, heartbeat)
    roots = np.array([groups.root(each) for each in range(len(distinct))])[numbers]
    lasts = np.zeros(len(distinct), np.int64)
    np.maximum.at(lasts, roots, usable)
    labels[usable] = lasts[roots]
    return labels


class _Groups:
    """A disjoint-set forest. Each root holds the totals of its faces."""

    def __init__(
        self, faces: EmbeddedFaces, labels: Ints, moments: Sequence[range], strangers: Tail
    ) -> None:
        self._strangers = strangers
        self._loosest = strangers.distance(LOOSEST_SHARE)
        self._count = count = int(labels.max()) + 1
        self._parents = list(range(count))
        self._sizes: list[int] = np.bincount(labels).tolist()
        means = class_means(faces.vectors, labels)
        self._sums = means * np.array(self._sizes, np.float32)[:, None]
        # The length of a group's mean: 1 for copies of one face, and less the more they differ.
        self._lengths: list[float] = np.linalg.norm(means, axis=1).tolist()
        # Soft pictures look alike, so such a face counts as farther from every other.
        penalties = self._loosest * pairs.shrinkage(faces.scores) / 2
        self._penalties: list[float] = np.bincount(labels, penalties).tolist()
        self._moments: list[set[int]] = [set() for _ in range(count)]
        for label, span in zip(labels.tolist(), moments, strict=True):
            self._moments[label].update(span)
        self._axes = _main_axes(faces.vectors, _NEGLIGIBLE * self._loosest)
        self._queue: list[tuple[float, int, int]] = []  # a heap of pairs, by their last distance
        self._queued: dict[tuple[int, int], float] = {}  # the least distance of each pair in it

    def root(self, member: int) -> int:
        parents = self._parents
        while (parent := parents[member]) != member:
            parents[member], member = parents[parent], parent
        return member

    def join_near(self, changed: Ints, heartbeat: Heartbeat) -> Ints:
        """Find neighbours for the `changed` groups, and join pairs. Gives the groups that grew."""
        for one, other in self._neighbours(changed, heartbeat):
            self._enqueue(self._distance(one, other), one, other)
        grown, limit = [], 0.0
        while self._queue:
            # The limit loosens as the faces turn out to be of fewer people.
            if self._queue[0][0] > limit and self._queue[0][0] > (limit := self._limit()):
                break
            queued, one, other = heapq.heappop(self._queue)
            self._queued.pop((one, other), None)
            one, other = sorted((self.root(one), self.root(other)))
            if one == other:
                continue
            if (distance := self._distance(one, other)) > queued:  # One of them has grown since.
                self._enqueue(distance, one, other)
            elif self._moments[one].isdisjoint(self._moments[other]):
                grown.append(self._join(one, other))
        return np.unique(np.array([self.root(each) for each in grown], np.int64))

    def _limit(self) -> float:
        return min(self._strangers.distance(CHANCE / self._count), self._loosest)

    def _enqueue(self, distance: float, one: int, other: int) -> None:
        if distance < self._queued.get((one, other), self._loosest):
            heapq.heappush(self._queue, (distance, one, other))
            self._queued[one, other] = distance

    def _distance(self, one: int, other: int) -> float:
        size, other_size = self._sizes[one], self._sizes[other]
        length = max(min(self._lengths[one], self._lengths[other]), 1e-6)
        cosine = float(self._sums[one].dot(self._sums[other])) / (size * other_size * length)
        return 1 - cosine + (self._penalties[one] / size + self._penalties[other] / other_size)

    def _join(self, one: int, other: int) -> int:
        smaller, larger = sorted((one, other), key=self._sizes.__getitem__)
        self._parents[smaller] = larger
        self._sizes[larger] += self._sizes[smaller]
        total = self._sums[larger]
        total += self._sums[smaller]
        self._lengths[larger] = math.sqrt(total.dot(total)) / self._sizes[larger]
        self._penalties[larger] += self._penalties[smaller]
        self._moments[larger] |= self._moments[smaller]
        self._moments[smaller].clear()
        self._count -= 1
        return larger

    def _neighbours(self, changed: Ints, heartbeat: Heartbeat) -> Iterator[list[int]]:
        """Pairs that may be near enough. A changed group searches only those ordered before it."""
        faiss.omp_set_num_threads(1)
        roots = np.flatnonzero(np.equal(self._parents, np.arange(len(self._parents))))
        order = np.concatenate([np.setdiff1d(roots, changed, assume_unique=True), changed])
        centres = unit(self._sums[order]) @ self._axes  # No two groups are nearer than these.
        least = 1 - (1 + _NEGLIGIBLE) * self._loosest
        for start in range(len(order) - len(changed), len(order), _BLOCK):
            heartbeat()
            end = start + _BLOCK
            cosines, nearest = faiss.knn(
                centres[start:end], centres[:end], 1 + _NEIGHBOURS, faiss.METRIC_INNER_PRODUCT
            )
            rows, columns = np.nonzero(cosines >= least)
            found = np.sort([order[start + rows], order[nearest[rows, columns]]], axis=0)
            yield from np.unique(found[:, found[0] != found[1]], axis=1).T.tolist()


def _main_axes(vectors: Floats, negligible: float) -> Floats:
    """The (width, k) axes that hold all of every vector's squared length but a `negligible` part.

    A network's embeddings may span far fewer dimensions than they have.
    """
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors  # The weakest come first.
    left_out = np.zeros(len(axes))
    for start in range(0, len(vectors), _BLOCK):
        squares = np.square(vectors[start : start + _BLOCK] @ axes)
        left_out = np.maximum(left_out, squares.cumsum(axis=1).max(axis=0))
    return np.asarray(axes[:, left_out > negligible], np.float32)


def _moments(appearances: Sequence[Appearance]) -> list[range]:
    """For each face, the moments at which it shares a scene. A moment is some face's arrival."""
    faces_in = Counter(each.scene for each in appearances)
    arrivals = sorted(
        {(scene, start or 0) for scene, start, _ in appearances if faces_in[scene] > 1}
    )
    return [
        range(bisect_left(arrivals, (scene, start or 0)), bisect_right(arrivals, (scene, end or 0)))
        for scene, start, end in appearances
    ]
