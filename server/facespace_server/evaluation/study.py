"""A whole evaluation: several recipes on the same splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from time import perf_counter

from facespace import Rate, limits
from facespace_server.evaluation.dataset import Dataset, corpus_of
from facespace_server.evaluation.scores import ProbeResult, Score, rate, search_probes
from facespace_server.evaluation.splits import Split, SplitPlan
from facespace_server.evaluation.sweeps import Rank, Sweep, sweep
from facespace_server.evaluation.uncalibrated import MethodFitter, ReconstructionErrors
from facespace_server.imaging import Layout, Networks
from facespace_server.recognition.progress import Progress
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import train, untrained_model
from facespace_server.threads import blas_threads_for

MOST_SWEPT = 500_000_000


@dataclass(frozen=True)
class RecipeResult:
    """`chosen` and `feature_shape` are those of the first split."""

    recipe: CheckedRecipe
    chosen: CheckedRecipe
    feature_shape: tuple[int, ...]
    score: Score  # of the closed splits
    open_answers: list[ProbeResult]
    losses: ReconstructionErrors
    training_seconds: float  # per split
    probe_seconds: float  # per probe

    @property
    def strangers_accepted(self) -> Rate | None:
        strangers = [answer for answer in self.open_answers if not answer.known]
        return rate(strangers, lambda answer: answer.accepted) if strangers else None

    @property
    def known_accepted(self) -> Rate | None:
        """Under the right name, at the threshold of `strangers_accepted`."""
        known = [answer for answer in self.open_answers if answer.known]
        return rate(known, lambda answer: answer.accepted and answer.within(1)) if known else None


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
    fitter = None if recipe.method == "auto" else MethodFitter.of(faces, recipe, networks)
    splits = [*plan.closed, *plan.open]

    def evaluate_split(number: int, split: Split) -> RecipeResult:
        def step(done: float) -> None:
            advance((number + done) / len(splits))

        # A later split may enrol too few samples for a rank that the first one allowed.
        clip, closed = lenient or number > 0, number < len(plan.closed)
        corpus, started = corpus_of(faces.layout, split.enrolled), perf_counter()
        calibrated = fitter is None or plan.calibrated or not closed
        if fitter and not calibrated:
            recogniser = fitter.recogniser(fitter.fit(recipe, corpus, lenient=clip), corpus)
        else:
            model = train(corpus, recipe, networks, lenient=clip, progress=lambda _, x: step(x / 2))
            recogniser = Recogniser.of(model, corpus, networks)
        model, trained = recogniser.model, perf_counter()
        found = search_probes(recogniser, split, lambda x: step((1 + x) / 2), calibrated=calibrated)
        score = Score(list(found))
        seconds = trained - started, (perf_counter() - trained) / len(score.answers)
        losses = ReconstructionErrors()
        if fitter and closed:
            losses = fitter.losses(model.space, split, len(plan.closed))
        return RecipeResult(recipe, model.chosen, model.feature_shape, score, [], losses, *seconds)

    results = [evaluate_split(number, split) for number, split in enumerate(splits)]
    closed, opened = results[: len(plan.closed)], results[len(plan.closed) :]
    return replace(
        closed[0],
        recipe=replace(recipe, rank=closed[0].chosen.rank) if recipe.rank else recipe,
        score=Score([answer for each in closed for answer in each.score.answers]),
        open_answers=[answer for each in opened for answer in each.score.answers],
        losses=ReconstructionErrors.mean([each.losses for each in closed]),
        training_seconds=fmean(each.training_seconds for each in closed),
        probe_seconds=fmean(each.probe_seconds for each in closed),
    )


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
    recipes = [recipe.as_requested() for recipe in named] or [
        replace(recipe, false_match_rate=false_match_rate) for recipe in usual_recipes(faces.layout)
    ]
    unranked = [replace(each, rank=None, energy=None) for each in recipes if each.method != "auto"]
    swept = list(dict.fromkeys(unranked)) if ranks else []
    pairs = len(ranks) * sum(len(split.enrolled) * len(split.probes) for split in plan.closed)
    remedy = "It could take hours. Ask for fewer ranks, or fewer probes."
    limits.check(f"A sweep of {len(ranks):,} ranks", pairs, MOST_SWEPT, "comparisons", remedy)

    def stage(number: int, name: str) -> Callable[[float], None]:
        return lambda done: progress(name, (number + done) / (len(recipes) + len(swept)))

    results, sweeps = [], []
    for number, each in enumerate(recipes):
        advance = stage(number, str(each))
        with blas_threads_for(faces.values):
            results.append(
                evaluate(faces, plan, each, networks, lenient=not named, advance=advance)
            )
    for number, each in enumerate(swept, len(recipes)):
        with blas_threads_for(faces.values):
            fitter = MethodFitter.of(faces, each, networks)
            sweeps.append(sweep(fitter, plan, each, ranks, stage(number, f"Sweeping {each}")))
    # The note that no network is installed concerns only auto.
    untrained = untrained_model(faces.layout, networks) if len(unranked) < len(recipes) else None
    advice = untrained.report.notes if untrained else ()
    return Study(faces, plan, results, sweeps, (*plan.notes, *advice))
