"""What a training measured, in plain values."""

import math
from dataclasses import dataclass
from typing import Any, Self

_Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    """A measured share, with its 95% interval."""

    value: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, hits: int, trials: int) -> Self:
        """Wilson's interval, which stays honest when `hits` is 0 or all of the `trials`."""
        share, spread = hits / trials, _Z_95**2 / trials
        middle = (share + spread / 2) / (1 + spread)
        reach = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
        low, high = max(middle - reach, 0.0), min(middle + reach, 1.0)
        return cls(share, min(low, share), max(high, share), trials)


@dataclass(frozen=True)
class Trial:
    """One candidate of `auto`, and its errors in cross-validation."""

    recipe: str
    errors: int
    trials: int


@dataclass(frozen=True)
class Report:
    """A rate is None when the gallery was too thin to measure it; `notes` then says so."""

    summary: str
    notes: tuple[str, ...] = ()
    subjects: int = 0
    samples: int = 0
    fitted_samples: int = 0
    rank1: Rate | None = None
    false_match: Rate | None = None
    recognition: Rate | None = None
    candidates: tuple[Trial, ...] = ()
    textbook_threshold: float | None = None
    known_distances: tuple[float, ...] = ()
    stranger_distances: tuple[float, ...] = ()

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        values = dict(document)
        for name in ("rank1", "false_match", "recognition"):
            values[name] = values[name] and Rate(**values[name])
        for name in ("notes", "known_distances", "stranger_distances"):
            values[name] = tuple(values[name])
        values["candidates"] = tuple(Trial(**trial) for trial in values["candidates"])
        return cls(**values)
