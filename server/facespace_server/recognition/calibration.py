"""From trial strangers' distances to the threshold for any rate and gallery size."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from facespace_server.recognition.tail import Tail
from facespace_server.recognition.trials import Trials
from facespace_subspace import Metric


@dataclass(frozen=True)
class Calibration:
    """Each subject is one more chance for a stranger to match, so a search adds up their odds."""

    single: Tail
    sequence: Tail
    frames: float = 1  # in a trial sequence
    fitted: int = 0  # subjects that the fit has seen
    newcomer_weight: float = 1  # the odds of a subject that it has not seen, beside theirs
    crowding: float = 1  # how many times more samples a subject has than it had in the trials

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        tails: dict[str, Any] = {
            name: Tail(tail["origin"], tuple(tail["log_shares"]), tuple(tail["log_gaps"]))
            for name, tail in document.items()
            if isinstance(tail, dict)
        }
        return cls(**(document | tails))

    def threshold(self, subjects: int, rate: float, frames: int = 1) -> float:
        """The distance within which `rate` of strangers find one of `subjects`."""
        newcomers = max(subjects - self.fitted, 0)
        share = self._share(max(subjects, 1) + newcomers * (self.newcomer_weight - 1), rate)
        single = self.single.distance(share)
        if frames == 1:
            return single
        # A longer sequence than those tried has more frames that may chance to come near.
        sequence = self.sequence.distance(share)
        return min(sequence, single + (sequence - single) * self.frames / frames)

    def verify_threshold(self, rate: float) -> float:
        """The distance within which `rate` of strangers come to the one subject that they claim."""
        return self.single.distance(self._share(self.newcomer_weight, rate))

    def _share(self, chances: float, rate: float) -> float:
        return -math.expm1(math.log1p(-rate) / (chances * self.crowding))


def calibrate(trials: Trials, origin: float) -> Calibration:
    made = np.isfinite(trials.strangers)
    unseen = trials.folds[trials.labels][:, None] == trials.folds
    single = Tail.fit(trials.strangers[made], origin)
    sequence = Tail.fit(trials.sequences[np.isfinite(trials.sequences)], origin)
    near = trials.strangers <= single.distance(0.1)
    weight = (near[made & unseen].sum() + 1) / (0.1 * (made & unseen).sum() + 1)
    frames = len(trials.labels) / len(trials.folds)
    return Calibration(single, sequence, frames, len(trials.folds), max(float(weight), 1.0))


def least_distance(metric: Metric) -> float:
    return 0.0 if metric.weights is None else -1 / float(metric.weights.min())
