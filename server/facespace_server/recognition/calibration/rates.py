"""How far a counted share can be trusted."""

import math

from scipy.special import betaincinv

from facespace import Rate

_Z_95 = 1.959964


def rate_of(hits: int, trials: int) -> Rate:
    """With Wilson's interval, which is also valid when `hits` is 0 or all of the `trials`."""
    share = hits / trials
    return Rate(share, *_wilson(share, trials), trials)


def stranger_rate(named: int, searches: int, people: int) -> Rate:
    """Of `searches` by the gallery's own `people`, each as a stranger to the others.

    One person's searches tend to go the same way, so they count as one. And two look-alikes name
    each other, so the lower end is the exact one for half as many trials (Clopper and Pearson).
    """
    share, pairs = named / searches, people / 2
    low = betaincinv(share * pairs, (1 - share) * pairs + 1, 0.025) if named else 0
    return Rate(share, min(float(low), share), _wilson(share, people)[1], searches)


def _wilson(share: float, trials: int) -> tuple[float, float]:
    spread = _Z_95**2 / trials
    middle = (share + spread / 2) / (1 + spread)
    reach = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return min(max(middle - reach, 0.0), share), max(min(middle + reach, 1.0), share)
