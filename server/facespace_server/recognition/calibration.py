"""From trial strangers' distances to the threshold for any rate and gallery size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from facespace_server.recognition.tail import Tail, log_gaps
from facespace_server.recognition.trials import Trials
from facespace_subspace import Metric

# A face is far from a subject when this share of strangers would be nearer.
_FAR_SHARE = 0.05


@dataclass(frozen=True)
class Calibration:
    """Each subject is one more chance for a stranger to match, so a search adds up their odds."""

    single: Tail
    sequence: Tail
    far: float  # a face this far from a subject is probably someone else's
    frames: float = 1  # in a trial sequence
    fitted: int = 0  # subjects that the fit has seen
    newcomer_weight: float = 1  # the odds of a subject that it has not seen, beside theirs
    margin: float = 1  # multiplies all the odds, for what the trials could not show

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        values = dict(document)
        for name in ("single", "sequence"):
            values[name] = Tail.from_dict(values[name])
        return cls(**values)

    def threshold(self, subjects: int, rate: float, frames: int | None = None) -> float:
        """The distance within which `rate` of strangers, or of their sequences, find a subject."""
        newcomers = max(subjects - self.fitted, 0)
        share = self._share(max(subjects, 1) + newcomers * (self.newcomer_weight - 1), rate)
        single = self.single.distance(share)
        if frames is None:
            return single
        # A longer sequence than those tried has more frames that may chance to come near.
        sequence = self.sequence.distance(share)
        return min(sequence, single + (sequence - single) * self.frames / frames)

    def verify_threshold(self, rate: float, subjects: int) -> float:
        """The distance within which `rate` of strangers come to the one subject that they claim."""
        weight = self.newcomer_weight if subjects > self.fitted else 1
        return self.single.distance(self._share(weight, rate))

    def _share(self, chances: float, rate: float) -> float:
        return -math.expm1(math.log1p(-rate) / (chances * self.margin))


def calibrate(trials: Trials, origin: float) -> Calibration:
    apart = trials.folds[:, None] != trials.folds
    made = np.isfinite(trials.strangers)
    seen, unseen = (trials.strangers[made & pairs[trials.labels]] for pairs in (apart, ~apart))
    each, tried = len(trials.labels) / len(trials.folds), np.isfinite(trials.sequences)
    single = Tail.fit(seen, origin, each)

    # A fit sets apart those it has seen, so two people whom it has not seen look more alike.
    gaps, pairs = log_gaps(seen, origin), max((tried & ~apart).sum() / 2, 1)
    shift = gaps.mean() - log_gaps(unseen, origin).mean() if len(unseen) else gaps.std()
    doubt = gaps.std() * (1 + 2 / pairs) / math.sqrt(pairs)
    return Calibration(
        single,
        Tail.fit(trials.sequences[tried & apart], origin),
        far=single.distance(_FAR_SHARE),
        frames=each,
        fitted=len(trials.folds),
        newcomer_weight=math.exp(np.clip((shift + doubt) / single.scale, 0, 100)),
        # A few subjects may well be less alike than people at large.
        margin=1 + 20 / math.comb(len(trials.folds), 2),
    )


def least_distance(metric: Metric) -> float:
    return 0.0 if metric.weights is None else -1 / float(metric.weights.min())
