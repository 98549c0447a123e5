"""How near a stranger comes to one subject: a distribution, with its rare end extended."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from facespace_subspace import Floats

_TOP = 0.03


@dataclass(frozen=True)
class Tail:
    """Of strangers, a share of exp(log_shares[i]) comes within origin + exp(log_gaps[i]).

    Both ascend. Below the first point the share falls as a power of the gap, which is the law
    that the smallest of many distances follows (Weibull's; Gumbel's on a log scale).
    """

    origin: float  # the least distance that the metric can give
    log_shares: tuple[float, ...]
    log_gaps: tuple[float, ...]

    @classmethod
    def through(cls, distance: float, share: float, power: float, origin: float = 0.0) -> Self:
        """The power law by which `share` of strangers come within `distance`."""
        gap, reach = math.log(max(distance - origin, 1e-30)), -math.log(share)
        return cls(origin, (-reach, 0.0), (gap, gap + reach / power))

    @classmethod
    def fit(cls, distances: Floats, origin: float) -> Self:
        gaps = np.sort(np.log(np.maximum(distances.astype(np.float64) - origin, 1e-30)))
        count = min(len(gaps) - 1, max(10, round(_TOP * len(gaps))))
        share, scale = count / len(gaps), max(gaps[count] - gaps[:count].mean(), 1e-6)
        shares = np.geomspace(share, 1, 12)
        body = np.quantile(gaps, shares)
        return cls(
            origin,
            (math.log(share) - 1, *np.log(shares).tolist()),
            (float(body[0] - scale), *body.tolist()),
        )

    def distance(self, share: float) -> float:
        """The distance within which this `share` of strangers come."""
        shares, gaps, wanted = self.log_shares, self.log_gaps, math.log(max(share, 1e-300))
        if wanted < shares[0]:
            gap = gaps[0] + (wanted - shares[0]) * (gaps[1] - gaps[0]) / (shares[1] - shares[0])
        else:
            gap = float(np.interp(wanted, shares, gaps))
        return self.origin + math.exp(gap)
