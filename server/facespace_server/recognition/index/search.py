"""The nearest subjects to independent probes: rule rows out by their floors, and measure the rest.

Every distance in an answer is the metric's own, taken for one probe at a time, because only then
does its rounding not depend on where a row sits or on what it is measured with.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from facespace_server.recognition.index.bounds import (
    Shortlist,
    ceiling,
    probe_points,
    product_floors,
)
from facespace_server.recognition.index.ranking import merge, nth_least, rank
from facespace_server.recognition.index.rows import Hit
from facespace_server.recognition.index.segment import Segment
from facespace_server.recognition.index.sketch import Queries
from facespace_subspace import Floats, Ints, Metric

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
        if small or self.metric.name == "amd":
            return [self._measure_all(segments, probes[i : i + 1]) for i in range(len(probes))]
        # The metric refuses a probe of the wrong width, or one that is not finite.
        self.metric.distances(probes, segments[0].rows.features[:1])
        segments = [segment for segment in segments if segment.size]
        answers = []
        for start in range(0, len(probes), PROBES_AT_ONCE):
            batch = probes[start : start + PROBES_AT_ONCE]
            for probe, lists in zip(batch, self._shortlist(segments, batch), strict=True):
                answers.append(self._settle(segments, probe[None], lists))
        return answers

    @property
    def _depth(self) -> int:
        """How many of the nearest rows usually hold `top_k` subjects."""
        return 48 + 16 * self.top_k

    def _shortlist(
        self, segments: Sequence[Segment], probes: Floats, scale: int = 1, sketches: bool = True
    ) -> list[tuple[Shortlist, ...]]:
        """For each probe, a shortlist from each segment."""
        # About this share of random features, the hardest kind, is within a sketch's error.
        share = 1.25 * sqrt(self.top_k / sum(segment.size for segment in self.segments))
        grids = [segment.sketch.grid for segment in segments if segment.sketch and sketches]
        points = probe_points(self.metric, probes)
        queries = Queries.of(grids[0], points) if grids else None
        lists = []
        for segment in segments:
            length = scale * ceil(share * segment.size)
            if queries and segment.sketch and 16 * length <= segment.size:
                lists.append(segment.sketch.shortlists(queries, length))
            else:
                floors = product_floors(self.metric, points, segment.rows.features, segment.squares)
                lists.append([_lowest(row, scale * self._depth) for row in floors])
        return list(zip(*lists, strict=True))

    def _settle(
        self, segments: Sequence[Segment], probe: Floats, lists: Sequence[Shortlist]
    ) -> list[Hit]:
        """Work harder on each segment until no row left unmeasured could enter the answer."""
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
        cut = nth_least(np.concatenate([one.floors for one in lists]), self._depth)
        first = [(segment, one.positions[one.floors <= cut]) for segment, one in pairs]
        hits = merge([hits, self._measure(first, probe)], self.top_k)
        if (limit := self._limit(probe, hits)) > cut:
            rest = [
                (segment, one.positions[(one.floors > cut) & (one.floors <= limit)])
                for segment, one in pairs
            ]
            hits = merge([hits, self._measure(rest, probe)], self.top_k)
            limit = self._limit(probe, hits)
        return hits, [
            segment
            for segment, one in pairs
            if one.horizon <= limit and len(one.positions) < segment.size
        ]

    def _limit(self, probe: Floats, hits: list[Hit]) -> float:
        """The floor above which a row cannot change `hits`."""
        if len(hits) < self.top_k:
            return np.inf
        return ceiling(self.metric, probe, hits[-1].distance)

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


def _lowest(floors: Floats, length: int) -> Shortlist:
    horizon = nth_least(floors, length)
    positions = (floors < horizon).nonzero()[0]
    return Shortlist(positions, floors[positions], horizon)
