"""Likely mislabels, and one person under two names."""

from math import isqrt
from typing import Literal, NamedTuple

import numpy as np

from facespace_server.recognition.calibration.label_errors import find_label_errors
from facespace_server.recognition.calibration.trials import nearest_by_subject
from facespace_server.recognition.recogniser import Recogniser

AUDITED_SAMPLES = 4_000
_OPERATIONS = 2 * 10**10  # every pair of samples is compared in every feature


class SuspectLabel(NamedTuple):
    """`sample_id` belongs to `subject_id`, and lies at `distance` from `other_subject_id`."""

    kind: Literal["mislabel", "same_person"]
    subject_id: int
    other_subject_id: int
    sample_id: int
    distance: float


def audit(recogniser: Recogniser) -> list[SuspectLabel]:
    """The findings among a bounded sample of the gallery, the likeliest first."""
    model = recogniser.model
    affordable = isqrt(_OPERATIONS // model.comparison_cost)
    rows = recogniser.index.sample(min(AUDITED_SAMPLES, affordable))
    rows = rows.take(np.lexsort((rows.sample_ids, rows.subject_ids)))
    subjects, labels = np.unique(rows.subject_ids, return_inverse=True)
    if len(subjects) < 2:
        return []
    probes = model.space.projection.as_probes(rows.features)
    distances = model.metric.distances(probes, rows.features)
    np.fill_diagonal(distances, np.inf)
    nearest = nearest_by_subject(distances, labels)
    # Every subject is searched for, so the usual rate would raise false alarms in a large gallery.
    rate = min(model.recipe.false_match_rate, 1 / len(subjects))
    threshold = model.threshold(len(subjects), rate)
    errors = find_label_errors(nearest, labels, threshold, model.calibration.tail.origin)

    def finding(kind: Literal["mislabel", "same_person"], place: int, other: int) -> SuspectLabel:
        own, sample_id = int(rows.subject_ids[place]), int(rows.sample_ids[place])
        return SuspectLabel(kind, own, int(subjects[other]), sample_id, nearest.item(place, other))

    findings = [finding("mislabel", place, other) for place, other in errors.mislabels]
    for one, other in errors.duplicates:
        closest = int(np.where(labels == one, nearest[:, other], np.inf).argmin())
        findings.append(finding("same_person", closest, other))
    return sorted(findings, key=lambda found: found.distance)
