"""A whole evaluation: several recipes on the same splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

from facespace import Rate, limits
from facespace_server.evaluation.dataset import Dataset, corpus_of
from facespace_server.evaluation.scores import ProbeResult, Score, ask, rate, search_by
from facespace_server.evaluation.splits import Split, SplitPlan
from facespace_server.evaluation.sweeps import Rank, Sweep, sweep
from facespace_server.evaluation.uncalibrated import MethodFitter, ReconstructionErrors
from facespace_server.imaging import Layout, Networks
from facespace_server.recognition.progress import Progress
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import train, untrained_model


@dataclass(frozen=True)
class RecipeResult:
    """`chosen` and `feature_shape` are those of the first split."""

    recipe: CheckedRecipe
    chosen: CheckedRecipe
    feature_shape: tuple[int, ...]
    score: Score  # of the closed splits
    open_answers: list[ProbeResult]
    losses: ReconstructionErrors
    training_seconds: float  # a split
    probe_seconds: float  # a probe

    @property
    def strangers_accepted(self) -> Rate | None:
        strangers = [answer for answer in self.open_answers if not answer.known]
        return rate(strangers, lambda answer: answer.accepted) if strangers else None

    @property
    def known_accepted(self) -> Rate | None:
        """Under the right name, at the threshold of `strangers_accepted`."""
        known = [answer for answer in self.open_answers if answer.known]
        return rate(known, lambda answer: answer.accepted and answer.within(1)) if known else None


class _Attempt(NamedTuple):
    chosen: CheckedRecipe
    feature_shape: tuple[int, ...]
    answers: list[ProbeResult]
    losses: ReconstructionErrors
    training_seconds: float
    probe_seconds: float


def usual_recipes(layout: Layout) -> list[CheckedRecipe]:
    """The default recipe, and each classic method that suits the samples, at a customary size."""
    recipes = [
        CheckedRecipe(),
        CheckedRecipe("pca", rank=(50,)),
        CheckedRecipe("pca", rank=(100,), lda=True),
    ]
    if len(layout.shape) == 2:
        recipes += [CheckedRecipe("2dpca", rank=(8,)), CheckedRecipe("bdpca", rank=(16, 8))]
    if len(layout.shape) >= 2:
        recipes.append(CheckedRecipe("mpca", energy=0.97, keep=300, lda=True))
    return recipes


def evaluate(
    faces: Dataset,
    plan: SplitPlan,
    recipe: CheckedRecipe,
    networks: Networks,
    *,
    lenient: bool = False,
    advance: Callable[[float], None] = lambda done: None,
) -> RecipeResult:
    """`lenient` lowers a rank that is too high for the samples, where that would be an error."""
    bench = None if recipe.method == "auto" else MethodFitter.of(faces, recipe, networks)

    def attempt(number: int, split: Split) -> _Attempt:
        def step(done: float) -> None:
            advance((number + done) / (len(plan.closed) + len(plan.open)))

        # A later split may enrol too few samples for a rank that the first one allowed.
        clip, closed = lenient or number > 0, number < len(plan.closed)
        corpus, started = corpus_of(faces.layout, split.enrolled), perf_counter()
        if bench and closed and not plan.calibrated:
            space = bench.fit(recipe, corpus, lenient=clip)
            search = bench.search(space, corpus, split.sequences)
        else:
            model = train(corpus, recipe, networks, lenient=clip, progress=lambda _, x: step(x / 2))
            space, search = (
                model.space,
                search_by(Recogniser.of(model, corpus, networks), split.sequences),
            )
        trained = perf_counter()
        answers = list(ask(search, split, lambda done: step((1 + done) / 2)))
        seconds = trained - started, (perf_counter() - trained) / len(answers)
        losses = (
            bench.losses(space, split, len(plan.closed))
            if bench and closed
            else ReconstructionErrors()
        )
        return _Attempt(space.chosen, space.projection.feature_shape, answers, losses, *seconds)

    closed = [attempt(number, split) for number, split in enumerate(plan.closed)]
    opened = [attempt(number, split) for number, split in enumerate(plan.open, len(closed))]
    first = closed[0]
    return RecipeResult(
        recipe=replace(recipe, rank=first.chosen.rank) if recipe.rank else recipe,
        chosen=first.chosen,
        feature_shape=first.feature_shape,
        score=Score([answer for each in closed for answer in each.answers]),
        open_answers=[answer for each in opened for answer in each.answers],
        losses=ReconstructionErrors.mean([each.losses for each in closed]),
        training_seconds=fmean(each.training_seconds for each in closed),
        probe_seconds=fmean(each.probe_seconds for each in closed),
    )


MOST_SWEPT = 500_000_000


@dataclass(frozen=True)
class Study:
    faces: Dataset
    plan: SplitPlan
    results: list[RecipeResult]
    sweeps: list[Sweep]
    notes: tuple[str, ...]


def run_study(
    faces: Dataset,
    plan: SplitPlan,
    named: Sequence[CheckedRecipe],
    ranks: Sequence[Rank],
    false_match_rate: float,
    networks: Networks,
    progress: Progress = lambda stage, done: None,
) -> Study:
    """Try the `named` recipes, or else the usual ones at this rate, and sweep them over `ranks`."""
    recipes = named or [
        replace(recipe, false_match_rate=false_match_rate) for recipe in usual_recipes(faces.layout)
    ]
    unranked = [replace(each, rank=None, energy=None) for each in recipes if each.method != "auto"]
    swept = list(dict.fromkeys(unranked)) if ranks else []
    pairs = len(ranks) * sum(len(split.enrolled) * len(split.probes) for split in plan.closed)
    remedy = "It could take hours. Ask for fewer ranks, or fewer probes."
    limits.check(f"A sweep of {len(ranks):,} ranks", pairs, MOST_SWEPT, "comparisons", remedy)

    def stage(number: int, name: str) -> Callable[[float], None]:
        return lambda done: progress(name, (number + done) / (len(recipes) + len(swept)))

    results = [
        evaluate(faces, plan, each, networks, lenient=not named, advance=stage(number, str(each)))
        for number, each in enumerate(recipes)
    ]
    sweeps = [
        sweep(
            MethodFitter.of(faces, each, networks), plan, each, ranks, stage(n, f"Sweeping {each}")
        )
        for n, each in enumerate(swept, len(recipes))
    ]
    # Only auto would use a network unasked, so only it is told that there is none.
    untrained = untrained_model(faces.layout, networks) if len(unranked) < len(recipes) else None
    advice = untrained.report.notes if untrained else ()
    return Study(faces, plan, results, sweeps, (*plan.notes, *advice))
