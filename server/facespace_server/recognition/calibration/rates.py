"""How far a counted share can be trusted."""

import math

from facespace import Rate

_Z_95 = 1.959964


def rate_of(hits: int, trials: int, people: int | None = None) -> Rate:
    """With Wilson's interval, which stays honest when `hits` is 0 or all of the `trials`.

    One person's trials tend to go the same way, so the interval is no narrower than that of
    one trial for each of the `people`.
    """
    share, spread = hits / trials, _Z_95**2 / min(trials, people or trials)
    middle = (share + spread / 2) / (1 + spread)
    reach = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    low, high = max(middle - reach, 0.0), min(middle + reach, 1.0)
    return Rate(share, min(low, share), max(high, share), trials)
