"""One recipe, tried on every split of a plan."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

from facespace import Rate
from facespace_server.evaluation.answers import Answer, Score, ask, rate, search_by
from facespace_server.evaluation.faces import Faces, corpus_of
from facespace_server.evaluation.splits import Plan, Split
from facespace_server.evaluation.uncalibrated import Losses, Workbench
from facespace_server.imaging import Layout, Networks
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import train


@dataclass(frozen=True)
class Result:
    """`chosen` and `feature_shape` are those of the first split."""

    recipe: CheckedRecipe
    chosen: CheckedRecipe
    feature_shape: tuple[int, ...]
    score: Score  # of the closed splits
    open_answers: list[Answer]
    losses: Losses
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
    answers: list[Answer]
    losses: Losses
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
    faces: Faces,
    plan: Plan,
    recipe: CheckedRecipe,
    networks: Networks,
    *,
    lenient: bool = False,
    advance: Callable[[float], None] = lambda done: None,
) -> Result:
    """`lenient` lowers a rank that is too high for the samples, where that would be an error."""
    bench = None if recipe.method == "auto" else Workbench.of(faces, recipe, networks)

    def attempt(number: int, split: Split) -> _Attempt:
        def step(done: float) -> None:
            advance((number + done) / (len(plan.closed) + len(plan.open)))

        # A later split may enrol too few samples for a rank that the first one allowed.
        clip, closed = lenient or number > 0, number < len(plan.closed)
        corpus, started = corpus_of(faces.layout, split.enrolled), perf_counter()
        if bench and closed and not plan.calibrated:
            fit = bench.fit(recipe, corpus, lenient=clip)
            search = bench.search(fit, corpus, split.sequences)
        else:
            model = train(corpus, recipe, networks, lenient=clip, progress=lambda _, x: step(x / 2))
            fit, search = (
                model.fit,
                search_by(Recogniser.of(model, corpus, networks), split.sequences),
            )
        trained = perf_counter()
        answers = list(ask(search, split, lambda done: step((1 + done) / 2)))
        seconds = trained - started, (perf_counter() - trained) / len(answers)
        losses = bench.losses(fit, split, len(plan.closed)) if bench and closed else Losses()
        return _Attempt(fit.chosen, fit.projection.feature_shape, answers, losses, *seconds)

    closed = [attempt(number, split) for number, split in enumerate(plan.closed)]
    opened = [attempt(number, split) for number, split in enumerate(plan.open, len(closed))]
    first = closed[0]
    return Result(
        recipe=replace(recipe, rank=first.chosen.rank) if recipe.rank else recipe,
        chosen=first.chosen,
        feature_shape=first.feature_shape,
        score=Score([answer for each in closed for answer in each.answers]),
        open_answers=[answer for each in opened for answer in each.answers],
        losses=Losses.mean([each.losses for each in closed]),
        training_seconds=fmean(each.training_seconds for each in closed),
        probe_seconds=fmean(each.probe_seconds for each in closed),
    )
