"""How near strangers come to one subject: a distribution, with its rare end extended."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The power law is fitted to this share of the distances, but to no fewer and no more than these.
_NEAREST_SHARE, _FEWEST, _MOST = 0.08, 20, 300
# Look-alikes are rare, so a few subjects' tail is often thinner than the population's by luck.
# It is taken to be this long at least, in standard deviations: a little longer than a Gaussian's,
# and like that one, shorter farther out.
_LEAST_SCALE = 0.6
_KNOTS = 12


@dataclass(frozen=True)
class Tail:
    """Of strangers, a share of exp(log_shares[i]) comes within origin + exp(log_gaps[i]).

    Both ascend. Below the first points the share falls as a power of the gap, which is the law
    that the least of many distances follows (Weibull's, or Gumbel's on a log scale).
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
    def fit(cls, distances: ArrayLike, origin: float, each: float = 1) -> Self:
        """`each` is the samples to a subject, whose distances largely repeat one another."""
        gaps = np.sort(log_gaps(distances, origin))
        wanted = np.clip(_NEAREST_SHARE * len(gaps), _FEWEST, _MOST * max(each / 3, 1))
        count = min(len(gaps) // 2, round(wanted))
        shares = np.geomspace(count / len(gaps), 1, _KNOTS)
        least = _LEAST_SCALE * gaps.std() * min(shares[0] / _NEAREST_SHARE, 1) ** 0.2
        scale = max(gaps[count] - gaps[:count].mean(), least, 1e-6)
        body = np.quantile(gaps, shares)
        return cls(
            origin,
            (math.log(shares[0]) - 1, *np.log(shares).tolist()),
            (float(body[0] - scale), *body.tolist()),
        )

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        return cls(document["origin"], tuple(document["log_shares"]), tuple(document["log_gaps"]))

    @property
    def scale(self) -> float:
        """The step in the log of a gap that makes the far tail e times likelier."""
        return (self.log_gaps[1] - self.log_gaps[0]) / (self.log_shares[1] - self.log_shares[0])

    def distance(self, share: float) -> float:
        """The distance within which this `share` of strangers come."""
        wanted = math.log(max(share, 1e-300))
        beyond = min(wanted - self.log_shares[0], 0) * self.scale
        return self.origin + math.exp(np.interp(wanted, self.log_shares, self.log_gaps) + beyond)


def log_gaps(distances: ArrayLike, origin: float) -> NDArray[np.float64]:
    """The logs of `distances` above `origin`. An exact copy gets a low but finite one."""
    gaps = np.asarray(distances, np.float64) - origin
    logs: NDArray[np.float64] = np.log(np.maximum(gaps, max(1e-6 * np.median(gaps), 1e-30)))
    return logs
