"""A classic method at many ranks, from one fit per split."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.evaluation.dataset import corpus_of
from facespace_server.evaluation.scores import ProbeResult, Score, search_probes
from facespace_server.evaluation.splits import SplitPlan
from facespace_server.evaluation.uncalibrated import MethodFitter, ReconstructionErrors
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_subspace import Ints

Rank = tuple[int, ...]


@dataclass(frozen=True)
class SweepPoint:
    rank: Rank
    features: int
    score: Score
    losses: ReconstructionErrors


@dataclass(frozen=True)
class Sweep:
    recipe: CheckedRecipe  # with no rank or energy
    points: list[SweepPoint]

    @cached_property
    def best(self) -> SweepPoint:
        """Optimistic, since it is chosen on the very probes that measure it."""
        return max(self.points, key=lambda point: (point.score.rank(1).value, -point.features))


def sweep(
    fitter: MethodFitter,
    plan: SplitPlan,
    recipe: CheckedRecipe,
    ranks: Sequence[Rank],
    advance: Callable[[float], None] = lambda done: None,
) -> Sweep:
    """A lone number in `ranks` stands for every mode. A rank too high for the data is lowered."""
    recipe, modes = replace(recipe, rank=None, energy=None), fitter.modes(recipe.method)
    for rank in ranks:
        if len(rank) not in (1, modes):
            raise InvalidInputError(
                f"{recipe.method} projects {modes} mode{'s' * (modes > 1)} here, so it cannot "
                f"sweep the rank {'x'.join(map(str, rank))}. Give plain numbers, such as 1-10."
            )
    wanted = np.array([np.broadcast_to(rank, modes) for rank in ranks])
    highest = replace(recipe, rank=_as_rank(wanted.max(axis=0)))
    widths: dict[Rank, int] = {}
    answers: defaultdict[Rank, list[ProbeResult]] = defaultdict(list)
    losses: defaultdict[Rank, list[ReconstructionErrors]] = defaultdict(list)
    for done, split in enumerate(plan.closed):
        corpus = corpus_of(fitter.descriptor.layout, split.enrolled)
        whole = fitter.fit(highest, corpus, lenient=True)
        limit = np.array(whole.chosen.rank)
        # The first split decides which ranks are reported.
        possible = list(widths or dict.fromkeys(map(_as_rank, np.minimum(wanted, limit))))
        for step, rank in enumerate(possible):
            advance((done + step / len(possible)) / len(plan.closed))
            space = fitter.truncate(whole, _as_rank(np.minimum(rank, limit)), corpus)
            widths.setdefault(rank, space.projection.width)
            answers[rank] += search_probes(
                fitter.recogniser(space, corpus), split, calibrated=False
            )
            losses[rank].append(fitter.losses(space, split, len(plan.closed)))
    points = [
        SweepPoint(r, widths[r], Score(answers[r]), ReconstructionErrors.mean(losses[r]))
        for r in widths
    ]
    return Sweep(recipe, points)


def _as_rank(counts: Ints) -> Rank:
    return tuple(counts.tolist())
