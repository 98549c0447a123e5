"""The threshold for any rate, gallery size and call. docs/calibration.md has the formulas."""

import math
from dataclasses import dataclass

from facespace_server.recognition.calibration import constants
from facespace_server.recognition.calibration.tail import Tail


@dataclass(frozen=True)
class Calibration:
    """Each subject is one more chance for a stranger to match, so a search adds up their odds."""

    tail: Tail
    far: float  # a face this far from a subject is probably someone else's
    samples_each: float | None = None  # the mean per subject in the trials; None with no trials
    fitted: int = 0  # the number of subjects that the fit has seen
    newcomer_weight: float = 1  # the false-match odds of a later subject, relative to a fitted one
    sequence_gain: float = 0  # log of how much farther strangers' sequences stay than their frames
    searched: int = 0  # the number of subjects whose distances the tail rests on
    outdated: bool = False  # made by the first release, and strict until it is made again

    def chances(self, subjects: int, samples: int = 0) -> float:
        """The effective number of subjects: how many chances a stranger has to match one."""
        subjects = max(subjects, 1)
        newcomers = max(subjects - self.fitted, 0)
        crowding = max(samples / subjects / self.samples_each, 1) if self.samples_each else 1
        growth = max(subjects / self.searched, 1) ** constants.GROWTH_MARGIN if self.searched else 1
        return (subjects + newcomers * (self.newcomer_weight - 1)) * crowding * growth

    def threshold(
        self, rate: float, subjects: int, samples: int = 0, frames: int | None = None
    ) -> float:
        """The distance within which `rate` of strangers, or of their sequences, find a subject."""
        single = self._distance(rate, self.chances(subjects, samples))
        if frames is None or self.samples_each is None:
            return single
        # A sequence of another length than those tried gains less: a short one is averaged less,
        # and a long one has more frames that may chance to come near.
        likeness = min(frames / self.samples_each, self.samples_each / frames)
        gain = min(self.sequence_gain, self.sequence_gain * likeness)
        return self.tail.origin + (single - self.tail.origin) * math.exp(gain)

    def verify_threshold(self, rate: float, subjects: int, samples: int = 0) -> float:
        """The distance within which `rate` of strangers come to the one subject that they claim."""
        return self._distance(rate, self.chances(subjects, samples) / max(subjects, 1))

    def _distance(self, rate: float, chances: float) -> float:
        return self.tail.distance(-math.expm1(math.log1p(-rate) / chances))
