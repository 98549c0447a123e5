"""Exact search for the nearest subjects, with ties broken by sample id.

Lower bounds exclude most rows, and the rest are measured. Distances are computed for one probe at
a time, so that their rounding does not depend on a row's position or on the other probes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil
from operator import attrgetter

import numpy as np

from facespace_server.recognition.index.bounds import (
    Shortlist,
    probe_points,
    product_bounds,
    pruning_limit,
)
from facespace_server.recognition.index.segment import Hit, Segment, live_subject_ids
from facespace_subspace import Floats, Ints, Metric, sequence_distances

FEW_VALUES = 1 << 17  # up to this many, measuring every row is quicker than ruling rows out
PROBES_AT_ONCE = 32

# How many times longer than usual the shortlists of each further attempt are, and whether they
# may come from sketches.
RETRIES = ((4, True), (16, False))


@dataclass(frozen=True)
class Search:
    metric: Metric
    segments: Sequence[Segment]
    top_k: int

    def run(self, probes: Floats) -> list[list[Hit]]:
        """The answers to (q, d) probes."""
        segments = self.segments
        small = len(segments) == 1 and segments[0].rows.features.size <= FEW_VALUES
        if (small and segments[0].size) or self.metric.name == "amd":
            return [self._measure_all(segments, probes[i : i + 1]) for i in range(len(probes))]
        # The metric refuses a probe of the wrong width, or one that is not finite.
        self.metric.distances(probes, segments[0].rows.features[:1])
        segments = [segment for segment in segments if segment.size]
        if not segments:
            return [[] for _ in probes]
        answers = []
        for start in range(0, len(probes), PROBES_AT_ONCE):
            batch = probes[start : start + PROBES_AT_ONCE]
            for probe, lists in zip(batch, self._shortlist(segments, batch), strict=True):
                answers.append(self._complete(segments, probe[None], lists))
        return answers

    @property
    def _depth(self) -> int:
        """How many of the nearest rows usually hold `top_k` subjects."""
        return 48 + 16 * self.top_k

    def _shortlist(
        self, segments: Sequence[Segment], probes: Floats, scale: int = 1, sketches: bool = True
    ) -> list[tuple[Shortlist, ...]]:
        """For each probe, a shortlist from each segment."""
        rows = sum(segment.size for segment in self.segments)
        points = probe_points(self.metric, probes)
        lists = []
        for segment in segments:
            # A long list slows a scan. Each segment has its share of the nearest rows, or more.
            length = scale * ceil(self._depth * max(segment.size / rows, 0.25))
            if sketches and segment.sketch and length < segment.size:
                lists.append(segment.sketch.shortlists(points, length))
            else:
                bounds = product_bounds(self.metric, points, segment.rows.features, segment.squares)
                lists.append([_lowest(row, scale * self._depth) for row in bounds])
        return list(zip(*lists, strict=True))

    def _complete(
        self, segments: Sequence[Segment], probe: Floats, lists: Sequence[Shortlist]
    ) -> list[Hit]:
        """Retry with longer shortlists until no unmeasured row could be among the nearest."""
        hits, segments = self._rerank(segments, probe, lists, [])
        for scale, sketches in RETRIES:
            if segments:
                [lists] = self._shortlist(segments, probe, scale, sketches)
                hits, segments = self._rerank(segments, probe, lists, hits)
        return merge([hits, self._measure_all(segments, probe)], self.top_k) if segments else hits

    def _rerank(
        self,
        segments: Sequence[Segment],
        probe: Floats,
        lists: Sequence[Shortlist],
        hits: list[Hit],
    ) -> tuple[list[Hit], list[Segment]]:
        """Improve `hits` from the shortlists, and name the segments whose lists were too short."""
        pairs = list(zip(segments, lists, strict=True))
        # The most promising rows go first: their distances rule out most of the others.
        cut = nth_smallest(np.concatenate([one.lower_bounds for one in lists]), self._depth)
        first = [(segment, one.positions[one.lower_bounds <= cut]) for segment, one in pairs]
        hits = merge([hits, self._measure(first, probe)], self.top_k)
        if (limit := self._limit(probe, hits)) > cut:
            rest = [
                (segment, one.positions[(one.lower_bounds > cut) & (one.lower_bounds <= limit)])
                for segment, one in pairs
            ]
            hits = merge([hits, self._measure(rest, probe)], self.top_k)
            limit = self._limit(probe, hits)
        return hits, [
            segment
            for segment, one in pairs
            if one.cutoff <= limit and len(one.positions) < segment.size
        ]

    def _limit(self, probe: Floats, hits: list[Hit]) -> float:
        """The lower bound above which a row cannot change `hits`."""
        if len(hits) < self.top_k:
            return np.inf
        return pruning_limit(self.metric, probe, hits[-1].distance)

    def _measure(self, picks: list[tuple[Segment, Ints]], probe: Floats) -> list[Hit]:
        """The nearest subjects among the rows at the given positions of the given segments."""
        parts = []
        for segment, positions in picks:
            if len(positions):
                sample_ids, subject_ids, features = segment.take(positions)
                parts.append((self.metric.distances(probe, features)[0], sample_ids, subject_ids))
        if not parts:
            return []
        distances, sample_ids, subject_ids = map(np.concatenate, zip(*parts, strict=True))
        return rank(distances, sample_ids, subject_ids, self.top_k)

    def _measure_all(self, segments: Sequence[Segment], probe: Floats) -> list[Hit]:
        rankings = []
        for segment in segments:
            sample_ids, subject_ids, features = segment.rows
            distances = self.metric.distances(probe, features)[0]
            if segment.dead:
                distances = distances[segment.live]
                sample_ids, subject_ids = sample_ids[segment.live], subject_ids[segment.live]
            rankings.append(rank(distances, sample_ids, subject_ids, self.top_k))
        return rankings[0] if len(rankings) == 1 else merge(rankings, self.top_k)


def _lowest(lower_bounds: Floats, length: int) -> Shortlist:
    cutoff = nth_smallest(lower_bounds, length)
    positions = (lower_bounds < cutoff).nonzero()[0]
    return Shortlist(positions, lower_bounds[positions], cutoff)


BLOCK_PAIRS = 1 << 20  # A sequence is searched in blocks of this many frames x rows.
CACHED_VALUES = 1 << 17  # features that stay in the CPU's cache while all frames are measured


def search_sequence(
    metric: Metric, segments: Sequence[Segment], frames: Floats, top_k: int
) -> list[Hit]:
    """Each hit has the sequence's distance, and the subject's sample nearest to any frame."""
    hits: list[Hit] = []
    for first, last in _subject_blocks(
        live_subject_ids(segments), BLOCK_PAIRS // max(len(frames), 8)
    ):
        parts = zip(*_sequence_block_distances(metric, segments, frames, first, last), strict=True)
        distances, sample_ids, subject_ids = (np.concatenate(part, axis=-1) for part in parts)
        nearest = distances.min(axis=0)
        # A fixed order also fixes how the means are rounded.
        order = np.lexsort((sample_ids, nearest, subject_ids))
        subjects, scores = sequence_distances(distances[:, order], subject_ids[order])
        best = order[subject_ids[order].searchsorted(subjects)]
        hits = merge([hits, rank(scores, sample_ids[best], subjects, top_k)], top_k)
    return hits


def _subject_blocks(subject_ids: Ints, rows: int) -> Iterator[tuple[int, int]]:
    """The first and last subject id of blocks of about `rows` rows."""
    subject_ids.sort()
    start = 0
    while start < len(subject_ids):
        last = subject_ids[start : start + max(rows, 1)].item(-1)
        yield subject_ids.item(start), last
        start = int(subject_ids.searchsorted(last, side="right"))


def _sequence_block_distances(
    metric: Metric, segments: Sequence[Segment], frames: Floats, first: int, last: int
) -> Iterator[tuple[Floats, Ints, Ints]]:
    """(q, n) distances to some subjects' rows, with the rows' ids, a few rows at a time."""
    for segment in segments:
        positions = segment.owned_by(first, last)
        step = max(1, CACHED_VALUES // segment.rows.features.shape[1])
        for start in range(0, len(positions), step):
            sample_ids, subject_ids, features = segment.take(positions[start : start + step])
            distances = [metric.distances(frame[None], features) for frame in frames]
            yield np.concatenate(distances), sample_ids, subject_ids


def rank(distances: Floats, sample_ids: Ints, subject_ids: Ints, top_k: int) -> list[Hit]:
    """The `top_k` nearest subjects among n samples; all three arrays are (n,)."""
    depth = 8 * top_k
    while True:
        near = (distances <= nth_smallest(distances, depth)).nonzero()[0]
        near = near[np.lexsort((sample_ids[near], distances[near]))]
        places: dict[int, int] = {}
        for subject_id, place in zip(subject_ids[near].tolist(), near.tolist(), strict=True):
            places.setdefault(subject_id, place)
            if len(places) == top_k:
                break
        if len(places) == top_k or len(near) == len(distances):
            return [Hit(who, sample_ids.item(at), distances.item(at)) for who, at in places.items()]
        depth *= 8


def merge(rankings: Iterable[list[Hit]], top_k: int) -> list[Hit]:
    """One ranking from several, which may have subjects or samples in common."""
    best: dict[int, Hit] = {}
    for hit in sorted(chain.from_iterable(rankings), key=attrgetter("distance", "sample_id")):
        best.setdefault(hit.subject_id, hit)
    return list(best.values())[:top_k]


def nth_smallest(values: Floats, n: int) -> float:
    """A value that at least `n` of `values` do not exceed."""
    if n >= len(values):
        return np.inf
    values = values.copy()
    values.partition(n)
    return values.item(n)
