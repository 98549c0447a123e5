"""The distribution of strangers' distances to one subject, extrapolated to rare events.

A "gap" is a distance minus the least that its metric can give, which is 0 except for mad.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from facespace_server.recognition.calibration import constants
from facespace_subspace import Metric
from facespace_subspace.arrays import Doubles

_KNOTS = 32
# The curve is followed until this many of the pairs are expected, and a power law from there on.
_RAREST = 0.01
_LEAST_RISE = 1e-4


@dataclass(frozen=True)
class Tail:
    """Of strangers, a share of exp(log_shares[i]) comes within origin + exp(log_gaps[i]).

    Both ascend. Below the first points the share falls as a power of the gap, which is the law
    that the least of many distances follows (Weibull's).
    """

    origin: float  # the least distance that the metric can give
    log_shares: tuple[float, ...]
    log_gaps: tuple[float, ...]

    @classmethod
    def through(cls, gaps: Mapping[float, float], origin: float = 0.0) -> Self:
        """The tail with these gaps at these ascending shares."""
        logs = log_gaps(list(gaps.values()), 0)
        return cls(origin, tuple(map(math.log, gaps)), tuple(logs.tolist()))

    @classmethod
    def fit(
        cls, distances: ArrayLike, origin: float, pairs: float, samples_each: float = 1
    ) -> Self:
        """From strangers' `distances`, between so many `pairs` of people."""
        return cls.fit_gaps(log_gaps(np.sort(distances), origin), origin, pairs, samples_each)

    @classmethod
    def fit_gaps(cls, gaps: Doubles, origin: float, pairs: float, samples_each: float) -> Self:
        """The same, from their ascending log `gaps`."""
        curve = Curve.fit(gaps, pairs, samples_each).with_margin(samples_each)
        ranks = np.geomspace(_RAREST, pairs, _KNOTS)
        ranks = np.unique([*ranks, curve.share * pairs, min(constants.FEWEST_COUNTED, pairs)])
        shares = ranks / pairs
        seen = quantiles(gaps, shares)
        knots = np.where(shares < curve.share, curve.log_gaps(shares), seen)
        knots = np.where(ranks < constants.FEWEST_COUNTED, knots, np.minimum(knots, seen))
        knots = _rising(knots)
        # One more knot carries the curve's last slope on into the power law.
        first = knots[0] - (curve.log_gaps(shares[0]) - curve.log_gaps(shares[0] / math.e))
        log_shares = np.log(shares).tolist()
        return cls(origin, (log_shares[0] - 1, *log_shares), (float(first), *knots.tolist()))

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        return cls(document["origin"], tuple(document["log_shares"]), tuple(document["log_gaps"]))

    @property
    def slope(self) -> float:
        """The step in the log of a gap that makes the far tail e times likelier."""
        return (self.log_gaps[1] - self.log_gaps[0]) / (self.log_shares[1] - self.log_shares[0])

    def distance(self, share: float) -> float:
        """The distance within which this `share` of strangers come."""
        return self.origin + math.exp(self._log_gap(math.log(max(share, 1e-300))))

    def per_subject(self, chances: float) -> Self:
        """From the tail of the nearest of so many subjects, that of one of them."""
        searches = np.exp(self.log_shares)
        below_half = searches <= 0.5
        shares = -np.expm1(np.log1p(-searches[below_half]) / chances)
        gaps = np.array(self.log_gaps)[below_half].tolist()
        return replace(self, log_shares=tuple(np.log(shares).tolist()), log_gaps=tuple(gaps))

    def tightened(self, other: Tail) -> Self:
        """The smaller distance of the two tails at each share, as far as `other` has data."""
        farthest = min(self.log_shares[0], other.log_shares[0])
        shares = np.unique([farthest - 1, *self.log_shares, *other.log_shares]).tolist()
        gaps = [
            min(self._log_gap(share), other._log_gap(share))
            if share <= other.log_shares[-1]
            else self._log_gap(share)
            for share in shares
        ]
        return replace(self, log_shares=tuple(shares), log_gaps=tuple(gaps))

    def _log_gap(self, log_share: float) -> float:
        beyond = min(log_share - self.log_shares[0], 0) * self.slope
        return float(np.interp(log_share, self.log_shares, self.log_gaps)) + beyond


@dataclass(frozen=True)
class Curve:
    """A Weibull-type tail: the log gap falls by `scale` for each step in (-ln share) ** `shape`."""

    share: float
    log_gap: float
    scale: float
    shape: float
    pairs: float  # the number that the scale was estimated from

    @classmethod
    def fit(
        cls, gaps: Doubles, pairs: float, samples_each: float = 1, distrusted: float = 0
    ) -> Self:
        """To ascending log `gaps`: by their mean excess below a quantile, drawn towards a prior.

        The nearest `distrusted` share of the tail counts only as being at least that near.
        """
        fitted_pairs = min(constants.TAIL_SHARE * pairs, constants.TAIL_PAIRS)
        count = min(max(round(len(gaps) * fitted_pairs / pairs), 1), len(gaps) - 1)
        places = np.maximum(np.arange(count), int(distrusted * count))
        excess = np.sum(gaps[count] - gaps[places])
        # The nearest of many samples follows a power law more closely than one sample does.
        shape = 1 - (1 - constants.SHAPE) / samples_each**0.25
        rarities = _rarity((places + 0.5) / len(gaps), shape)
        expected = np.sum(rarities - _rarity(max(count, 1) / len(gaps), shape))
        low, high = quantiles(gaps, np.array([0.16, 0.84]))
        prior = constants.PRIOR_SCALE * (high - low) / 2
        weight = fitted_pairs / (fitted_pairs + constants.PRIOR_PAIRS)
        scale = weight * excess / max(expected, 1e-9) + (1 - weight) * prior
        anchor = fitted_pairs if distrusted else min(constants.ANCHOR_PAIRS, fitted_pairs)
        share = anchor / pairs
        log_gap = float(quantiles(gaps, share))
        return cls(share, log_gap, max(float(scale), 1e-6), shape, fitted_pairs)

    def with_margin(self, samples_each: float) -> Self:
        margin = constants.MARGIN / (self.pairs * samples_each)
        return replace(self, scale=self.scale * (1 + margin))

    def log_gaps(self, shares: float | Doubles) -> Doubles:
        steps = _rarity(shares, self.shape) - _rarity(self.share, self.shape)
        return self.log_gap - self.scale * steps


def _rising(knots: Doubles) -> Doubles:
    """The knots made strictly ascending, so that a stricter rate has a stricter threshold."""
    lowered = knots.copy()
    for place in reversed(range(len(knots) - 1)):
        lowered[place] = min(lowered[place], lowered[place + 1] - _LEAST_RISE)
    return lowered


def _rarity(shares: float | Doubles, shape: float) -> Doubles:
    return np.asarray(np.abs(np.log(shares)) ** shape)


def quantiles(ascending: Doubles, shares: float | Doubles) -> Doubles:
    """For each share, the greatest value with no more than that share at or below it."""
    places = np.floor(np.multiply(shares, len(ascending)) + 1e-6).astype(int) - 1
    return np.asarray(ascending[places.clip(0, len(ascending) - 1)])


def log_gaps(distances: ArrayLike, origin: float) -> Doubles:
    """The logs of `distances` above `origin`. An exact copy gets a low but finite one."""
    gaps: Doubles = np.subtract(distances, origin, dtype=np.float64)
    # In place, since a training takes the logs of millions of distances many times.
    np.maximum(gaps, max(1e-6 * gaps.mean(), 1e-30), out=gaps)
    return np.log(gaps, out=gaps)


def least_distance(metric: Metric) -> float:
    return 0.0 if metric.weights is None else -1 / float(metric.weights.min())
