"""From distances to the nearest distinct subjects, with ties broken by sample id."""

from collections.abc import Iterable
from itertools import chain
from operator import itemgetter

import numpy as np

from facespace_server.recognition.index.rows import Hit
from facespace_subspace import Floats, Ints


def rank(distances: Floats, sample_ids: Ints, subject_ids: Ints, top_k: int) -> list[Hit]:
    """The `top_k` nearest subjects among n samples; all three arrays are (n,)."""
    depth = 8 * top_k
    while True:
        near = (distances <= nth_least(distances, depth)).nonzero()[0]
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
    for hit in sorted(chain.from_iterable(rankings), key=itemgetter(2, 1)):
        best.setdefault(hit.subject_id, hit)
    return list(best.values())[:top_k]


def nth_least(values: Floats, n: int) -> float:
    """A value that at least `n` of `values` do not exceed."""
    if n >= len(values):
        return np.inf
    values = values.copy()
    values.partition(n)
    return values.item(n)
