"""What `auto` and the classic methods each hand to a training."""

from dataclasses import dataclass
from math import prod

from facespace import Trial
from facespace_server.imaging import Layout
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.calibration.measurement import Measurement
from facespace_server.recognition.corpus import Subset
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.projection import FeatureSpace
from facespace_subspace import Floats

HELD_SAMPLES = 2_000
_HELD_NUMBERS = 1 << 25


@dataclass(frozen=True)
class FitResult:
    descriptor: Descriptor
    space: FeatureSpace
    calibration: Calibration
    subset: Subset  # what the fit saw
    tried: Subset  # what the calibration saw: some or all of that
    features: Floats  # of `tried`
    measurement: Measurement | None = None  # None when there were too few subjects for trials
    candidates: tuple[Trial, ...] = ()
    title: str = ""  # of the candidate that won
    rank_reason: str = ""  # why a classic method has its rank, if the caller gave none


def held_samples(layout: Layout) -> int:
    """How many samples of this layout a training may keep in memory."""
    return min(HELD_SAMPLES, max(64, _HELD_NUMBERS // prod(layout.shape)))
