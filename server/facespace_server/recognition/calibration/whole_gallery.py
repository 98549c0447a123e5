"""Calibrating on the whole of a gallery that is much larger than the sample of its trials.

Each subject is searched for among all the others, as a stranger would be. That measures rarer
distances than the trials can.
"""

from dataclasses import replace

import numpy as np

from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.calibration.measurement import beyond_chance
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.progress import Heartbeat
from facespace_subspace import Floats

SEARCHES = 4_000
FEWEST_SEARCHES = 400
_FOLDS = 5
_STEP = 100


def search_strangers(index: Index, probes: Rows, origin: float, heartbeat: Heartbeat) -> Floats:
    """The distance from each of `probes`, all of different subjects, to the nearest other one."""
    nearest, second = [], []
    for start in range(0, len(probes.sample_ids), _STEP):
        heartbeat()
        some = probes.take(slice(start, start + _STEP))
        for subject_id, hits in zip(some.subject_ids, index.search(some.features, 3), strict=True):
            others = [hit.distance for hit in hits if hit.subject_id != subject_id]
            nearest.append(others[0])
            second.append(others[1])
    distances = np.array(nearest, np.float32)
    duplicate = distances <= beyond_chance(distances, origin, distances[:0], len(distances))
    return np.where(duplicate, np.array(second, np.float32), distances)


def tighten(
    calibration: Calibration, strangers: Floats, subjects: int, samples: int, rate: float
) -> tuple[Calibration, int]:
    """The calibration, made stricter wherever these `strangers` came nearer than it expected.

    Also counts those who are within a threshold that was chosen without them.
    """

    def allowing_for(distances: Floats) -> Calibration:
        seen = Tail.fit(distances, calibration.tail.origin, len(distances))
        whole = replace(calibration, searched=subjects)
        each = seen.per_subject(whole.chances(subjects, samples))
        return replace(whole, tail=calibration.tail.tightened(each))

    folds, named = np.arange(len(strangers)) % _FOLDS, 0
    for fold in range(_FOLDS):
        limit = allowing_for(strangers[folds != fold]).threshold(rate, subjects, samples)
        named += int((strangers[folds == fold] <= limit).sum())
    return allowing_for(strangers), named
