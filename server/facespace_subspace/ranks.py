"""How many components to keep: a count, or a share of the variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from facespace_subspace.arrays import Doubles, Floats, SubspaceError

Rank = int | Sequence[int]
"""A count for each projected mode. A bare number stands for all of them."""

DEFAULT_ENERGY = 0.95


@dataclass(frozen=True)
class Goal:
    """What to keep of one mode: `rank` components or, when that is None, a share of `energy`."""

    rank: int | None
    energy: float
    limit: int

    def count(self, values: Doubles, total: float) -> int:
        """How many of the eigenvalues to keep. More than there are, if all are too few."""
        if self.rank is not None:
            return self.rank
        return min(count_for_energy(values, self.energy, total), self.limit)


def count_for_energy(values: Doubles | Floats, energy: float, total: float) -> int:
    """The fewest of the falling eigenvalues whose sum reaches this share of the `total`."""
    # The slack stops rounding from asking for components that hold nothing.
    wanted = energy * total * (1 - 1e-6)
    return int(np.searchsorted(np.cumsum(values, dtype=np.float64), wanted)) + 1


def goals(
    rank: Rank | None, energy: float | None, limits: Sequence[int], cause: str, clip: bool
) -> list[Goal]:
    """One goal for each of `limits`, the highest ranks that `cause` allows."""
    if rank is not None and energy is not None:
        raise SubspaceError(f"Both rank {rank} and energy {energy} were given. Give one of them.")
    energy = DEFAULT_ENERGY if energy is None else energy
    if not (isinstance(energy, Real) and 0 < energy <= 1):
        raise SubspaceError(
            f"Energy {energy!r} is not a share of the variance. Give a number above 0 and up to 1."
        )
    ranks = [None] * len(limits) if rank is None else check_rank(rank, limits, cause, clip)
    return [Goal(count, energy, limit) for count, limit in zip(ranks, limits, strict=True)]


def check_rank(rank: Rank, limits: Sequence[int], cause: str, clip: bool = False) -> list[int]:
    """`rank` as a count for each of `limits`. One too high is refused, or lowered by `clip`."""
    counts = list(rank) if isinstance(rank, Sequence | np.ndarray) else [rank] * len(limits)
    if not all(isinstance(n, Integral) and not isinstance(n, bool) and n > 0 for n in counts):
        raise SubspaceError(f"Rank {rank!r} is not a count. Give whole numbers from 1 up.")
    if len(counts) != len(limits):
        raise SubspaceError(
            f"Rank {_spell(counts)} does not have one number for each projected mode. "
            f"Give {len(limits)}, up to {_spell(limits)}."
        )
    allowed = [min(int(count), limit) for count, limit in zip(counts, limits, strict=True)]
    if allowed != counts and not clip:
        raise SubspaceError(
            f"Rank {_spell(counts)} is too high for {cause}. Give at most {_spell(limits)}."
        )
    return allowed


def check_variance(total: float, count: int, clip: bool) -> None:
    """Refuse samples with no variance. Under `clip` they get an arbitrary orthonormal basis."""
    if total <= 0 and not clip:
        cause = "There is only one sample" if count == 1 else f"All {count:,} samples are identical"
        raise SubspaceError(f"{cause}, so there is no variance to fit. Add samples that differ.")


def _spell(counts: Sequence[int]) -> str:
    return "x".join(map(str, counts)) or "()"
