"""The nearest subjects to a sequence of frames, by brute force over blocks of whole subjects."""

from collections.abc import Iterator, Sequence

import numpy as np

from facespace_server.recognition.index.ranking import merge, rank
from facespace_server.recognition.index.rows import Hit
from facespace_server.recognition.index.segment import Segment, live_subject_ids
from facespace_subspace import Floats, Ints, Metric, sequence_distances

BLOCK_PAIRS = 1 << 20  # of a frame and a row
CACHED_VALUES = 1 << 17  # features that stay in cache while every frame is measured against them


def search_sequence(
    metric: Metric, segments: Sequence[Segment], frames: Floats, top_k: int
) -> list[Hit]:
    """Each hit has the sequence's distance, and the subject's sample nearest to any frame."""
    hits: list[Hit] = []
    for first, last in _blocks(live_subject_ids(segments), BLOCK_PAIRS // max(len(frames), 8)):
        parts = zip(*_measure(metric, segments, frames, first, last), strict=True)
        distances, sample_ids, subject_ids = (np.concatenate(part, axis=-1) for part in parts)
        nearest = distances.min(axis=0)
        # A fixed order also fixes how the means are rounded.
        order = np.lexsort((sample_ids, nearest, subject_ids))
        subjects, scores = sequence_distances(distances[:, order], subject_ids[order])
        best = order[subject_ids[order].searchsorted(subjects)]
        hits = merge([hits, rank(scores, sample_ids[best], subjects, top_k)], top_k)
    return hits


def _blocks(subject_ids: Ints, rows: int) -> Iterator[tuple[int, int]]:
    """The first and last subject id of blocks of about `rows` rows."""
    subject_ids.sort()
    start = 0
    while start < len(subject_ids):
        last = subject_ids[start : start + max(rows, 1)].item(-1)
        yield subject_ids.item(start), last
        start = int(subject_ids.searchsorted(last, side="right"))


def _measure(
    metric: Metric, segments: Sequence[Segment], frames: Floats, first: int, last: int
) -> Iterator[tuple[Floats, Ints, Ints]]:
    """(q, n) distances to some subjects' rows, with the rows' ids, a few rows at a time."""
    for segment in segments:
        positions = segment.owned_by(first, last)
        step = max(1, CACHED_VALUES // segment.rows.features.shape[1])
        for start in range(0, len(positions), step):
            sample_ids, subject_ids, features = segment.take(positions[start : start + step])
            # Frame by frame, a distance does not depend on where its row sits.
            distances = [metric.distances(frame[None], features) for frame in frames]
            yield np.concatenate(distances), sample_ids, subject_ids
