"""Picking faces by their embeddings: those of a group to enrol, and those that show one person."""

import numpy as np

from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces
from facespace_subspace import Floats, Ints

# A face shows a person if only so small a share of strangers come as near to them. Both are tuned.
_MATCH_SHARE, _SURE_SHARE = 3e-4, 1e-4
# A face adds nothing to one that is nearer than this share of the distance of a sure match.
_COPY = 0.05
# This share of a group, the farthest from its middle, is not enrolled: any intruder is among them.
_FRINGE = 0.2
_SAMPLES_AT_ONCE = 64


def best_and_most_varied(faces: EmbeddedFaces, strangers: Tail, count: int) -> list[int]:
    """The positions of up to `count` faces of one group: the best, and then what each adds most."""
    vectors, scores = faces
    nearest_first = np.argsort(-vectors @ vectors.mean(axis=0), kind="stable")
    core = nearest_first[: len(vectors) - int(_FRINGE * len(vectors))]
    vectors, scores = vectors[core], scores[core]
    # A score runs from 0.5 for a face that is just usable, to 1.
    merits = np.maximum(2 * scores - 1, 0.01)
    least = _COPY * strangers.distance(_SURE_SHARE)
    gaps = np.ones(len(core), np.float32)  # to the nearest face that has been chosen
    chosen: list[int] = []
    while len(chosen) < count and (gaps > least).any():
        best = np.where(gaps > least, gaps * merits, 0).argmax()
        chosen.append(int(core[best]))
        gaps = np.minimum(gaps, 1 - vectors @ vectors[best])
    return chosen


def by_likeness(samples: Floats, faces: Floats, strangers: Tail) -> tuple[Ints, Ints]:
    """The positions of the `faces` that show the person of `samples`, and of all the others.

    Both are nearest first. The surest faces are averaged with the samples, and that mean finds
    poor faces which are far from every sample.
    """
    cosines = np.full(len(faces), -1, np.float32)
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        some = samples[start : start + _SAMPLES_AT_ONCE]
        cosines = np.maximum(cosines, (faces @ some.T).max(axis=1))
    sure = faces[1 - cosines <= strangers.distance(_SURE_SHARE)]
    mean = unit(samples.sum(axis=0) + sure.sum(axis=0))
    distances = 1 - np.maximum(cosines, faces @ mean)
    order = np.argsort(distances)
    matches = np.count_nonzero(distances <= strangers.distance(_MATCH_SHARE))
    return order[:matches], order[matches:]
