"""From trials to a calibration and the rates that it achieves."""

from dataclasses import dataclass, replace

import numpy as np

from facespace_server.recognition.calibration import Calibration, calibrate
from facespace_server.recognition.doubts import Doubts, find_doubts
from facespace_server.recognition.tail import log_gaps
from facespace_server.recognition.trials import Trials
from facespace_subspace import Floats, Ints

_MOST_CONFUSED = 0.3  # of the pairs of subjects


@dataclass(frozen=True)
class Measurement:
    calibration: Calibration
    threshold: float  # at the size of the trials' gallery
    own: Floats  # from each known face to its subject
    rival: Floats  # from each known face to the nearest other subject
    strangers: Floats  # from each stranger to the nearest subject
    doubts: Doubts
    trusted: Ints  # the positions of the samples that no doubt touches

    @property
    def errors(self) -> int:
        return int((self.rival <= self.own).sum())

    @property
    def recognised(self) -> int:
        return int(((self.own < self.rival) & (self.own <= self.threshold)).sum())


def measure(trials: Trials, origin: float, rate: float) -> Measurement:
    """Doubtful labels are set aside: one person under two names would pass for a look-alike."""
    labels, rows = trials.labels, np.arange(len(trials.labels))
    nearest = trials.strangers.copy()
    nearest[rows, labels] = trials.known[rows, labels]
    doubts = find_doubts(nearest, labels, _beyond_chance(trials, origin), origin)

    confused = np.zeros(trials.sequences.shape, bool)
    confused[tuple(doubts.twins.T)] = True
    confused[labels[doubts.strays[:, 0]], doubts.strays[:, 1]] = True
    confused |= confused.T
    if confused.mean() > _MOST_CONFUSED:
        # With little else to go by, the doubts are no more believable than the labels.
        doubts, confused = Doubts(doubts.strays[:0], doubts.twins[:0]), np.zeros_like(confused)
    trusted = ~np.isin(rows, doubts.strays[:, 0]) & ~np.isin(labels, doubts.twins[:, 1])
    trials = replace(
        trials,
        strangers=np.where(confused[labels], np.float32(np.inf), trials.strangers),
        sequences=np.where(confused, np.float32(np.inf), trials.sequences),
    )
    calibration = calibrate(trials, origin)
    threshold = calibration.threshold(len(confused) - 1, rate)
    # A stranger's search covers the subjects of the fit, as it will in service.
    apart = trials.folds[labels][:, None] != trials.folds
    strangers = trials.strangers.min(axis=1, where=apart, initial=np.inf)
    return Measurement(calibration, threshold, *trials.outcomes(), strangers, doubts, rows[trusted])


def _beyond_chance(trials: Trials, origin: float) -> float:
    """A distance that is usual within a person and all but unheard of between two.

    It rests on quartiles, which the wrong labels that it is meant to find cannot move.
    """
    gaps = log_gaps(trials.strangers[np.isfinite(trials.strangers)], origin)
    low, middle, high = np.quantile(gaps, [0.25, 0.5, 0.75])
    limit = origin + float(np.exp(middle - max(3 * (high - low), 0.5)))
    own = trials.outcomes()[0]
    return min(limit, float(np.quantile(own, 0.9))) if len(own) else limit
