"""Comparing newly enrolled faces with the gallery and with each other, to catch wrong names."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from facespace_server.recognition.index import Hit, Index, Rows
from facespace_server.recognition.model import TrainedModel
from facespace_subspace import Floats, Ints

# A few faces are always compared. For more, the work is bounded, so that bulk enrolment stays
# linear: to that of a batch of 256 against 10,000 samples, at 256 features each.
_FEW_FACES = 32
_MOST_OPERATIONS = 256 * 10_000 * 256
# Room for the face's own subject, and for one that was enrolled after a repeated face.
_SUBJECTS_SEARCHED = 3
_FEWEST_FOR_QUARTILES = 12


class SuspectFace(NamedTuple):
    """A new face that is too near another subject, or too far from its own."""

    kind: Literal["matches_other", "far_from_own"]
    sample_id: int
    nearest_id: int  # The nearest sample of that subject.


def find_suspects(model: TrainedModel, index: Index, new: Rows, subjects: int) -> list[SuspectFace]:
    """The suspect faces among `new` rows, in a gallery of so many `subjects` with theirs.

    `index` holds the gallery's other samples, and may hold some of the new ones as well.
    """
    faces = len(new.sample_ids)
    if not (faces and _affordable(model, faces, faces)):
        return []
    if not _affordable(model, faces, len(index)):
        index = Index.build(model.metric, model.width, [])
    probes = new._replace(features=model.space.projection.as_probes(new.features))
    among = model.metric.distances(probes.features, new.features)
    # Everyone who is enrolled is searched for, so the usual rate would raise many false alarms.
    rate = min(model.recipe.false_match_rate, 1 / max(subjects, 1))
    far = max(model.calibration.far, model.threshold(subjects))
    return [
        *_matching_others(index, probes, among, model.threshold(subjects, rate)),
        *_far_from_own(index, probes, among, far),
    ]


def _affordable(model: TrainedModel, faces: int, others: int) -> bool:
    return faces <= _FEW_FACES or faces * others * model.comparison_cost <= _MOST_OPERATIONS


def _matching_others(
    index: Index, new: Rows, among: Floats, threshold: float
) -> Iterator[SuspectFace]:
    """The faces that match an earlier sample of another subject: of a pair, only the later one."""
    ids, owners = new.sample_ids, new.subject_ids
    rivals = np.where((ids < ids[:, None]) & (owners != owners[:, None]), among, np.inf)
    searches = index.search(new.features, _SUBJECTS_SEARCHED)
    for row, (found, mate) in enumerate(zip(searches, rivals.argmin(axis=1), strict=True)):
        hits = [hit for hit in found if hit.subject_id != owners[row] and hit.sample_id < ids[row]]
        hits.append(Hit(int(owners[mate]), int(ids[mate]), float(rivals[row, mate])))
        nearest = min(hits, key=lambda hit: hit.distance)
        if nearest.distance <= threshold:
            yield SuspectFace("matches_other", int(ids[row]), nearest.sample_id)


def _far_from_own(index: Index, new: Rows, among: Floats, far: float) -> Iterator[SuspectFace]:
    """The faces that no chain of likenesses links to their subject's stored samples.

    A subject with no stored samples is taken to be its largest group of new faces.
    """
    owners = new.subject_ids
    to_mates = np.where(owners == owners[:, None], among, np.inf)
    np.fill_diagonal(to_mates, np.inf)
    to_stored, stored_ids = _nearest_stored(index, new)
    far = max(far, _outlier_fence(np.minimum(to_stored, to_mates.min(axis=1))))
    _, groups = connected_components(to_mates <= far, directed=False)
    for row in np.flatnonzero(~np.isin(groups, groups[to_stored <= far])).tolist():
        sample_id = int(new.sample_ids[row])
        if stored_ids[row]:
            yield SuspectFace("far_from_own", sample_id, int(stored_ids[row]))
        elif groups[row] != (largest := np.bincount(groups[owners == owners[row]]).argmax()):
            nearest = np.where(groups == largest, among[row], np.inf).argmin()
            yield SuspectFace("far_from_own", sample_id, int(new.sample_ids[nearest]))


def _nearest_stored(index: Index, new: Rows) -> tuple[Floats, Ints]:
    """The distance and the id of each face's nearest stored sample of its subject, or inf and 0."""
    nearest = np.full(len(new.sample_ids), np.inf, np.float32)
    nearest_ids = np.zeros_like(new.sample_ids)
    if not len(index):
        return nearest, nearest_ids
    for subject_id in np.unique(new.subject_ids).tolist():
        rows, own = new.subject_ids == subject_id, index.rows_of(subject_id)
        own = own.take(~np.isin(own.sample_ids, new.sample_ids[rows]))
        if len(own.sample_ids):
            distances = index.metric.distances(new.features[rows], own.features)
            nearest[rows] = distances.min(axis=1)
            nearest_ids[rows] = own.sample_ids[distances.argmin(axis=1)]
    return nearest, nearest_ids


def _outlier_fence(distances: Floats) -> float:
    """Tukey's upper fence. Where many faces are far from their own, that is no sign of error."""
    known = distances[np.isfinite(distances)]
    if len(known) < _FEWEST_FOR_QUARTILES:
        return -np.inf
    lower, upper = np.quantile(known, [0.25, 0.75])
    return float(upper + 1.5 * (upper - lower))
