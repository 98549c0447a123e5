"""The ways to a fit and its calibration: a named method, `auto`, and `auto` on a few faces."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from facespace import Trial
from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.recognition import tiny
from facespace_server.recognition.calibration import Calibration, least_distance
from facespace_server.recognition.candidates import Candidate, candidates
from facespace_server.recognition.cautious import cautious_calibration
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.descriptors import Descriptor
from facespace_server.recognition.measuring import Measurement, measure
from facespace_server.recognition.named import fit_named
from facespace_server.recognition.projection import Fit
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.sampling import Part, Reader, in_memory
from facespace_server.recognition.trials import run_trials
from facespace_subspace import Floats, Ints, Metric

Progress = Callable[[str, float], None]

STREAMED_SAMPLES = 100_000
HELD_SAMPLES = 2_000
_NAMED_TRIAL_SAMPLES = 1_000
_HELD_NUMBERS = 1 << 25
_UNFITTED_SAMPLES = 40
# In choosing a candidate, ranking the wrong subject first counts as this many refusals.
_ERROR_COST = 3


@dataclass(frozen=True)
class Fitted:
    descriptor: Descriptor
    fit: Fit
    calibration: Calibration
    part: Part  # what the fit saw
    tried: Part  # what the calibration saw: some or all of that
    features: Floats  # of `tried`
    measurement: Measurement | None = None  # None when there were too few subjects for trials
    candidates: tuple[Trial, ...] = ()
    title: str = ""  # of the candidate that won


def named_source(
    corpus: Corpus, recipe: Recipe, networks: Networks, tick: Callable[[], None] = lambda: None
) -> tuple[Descriptor, Part, Reader]:
    """What `fit_named` and `truncate` need, to fit a named method with no calibration."""
    name = recipe.descriptor or "pixels"
    descriptor = Descriptor.choose(name, corpus.layout, networks, colour=recipe.colour)

    def read(ids: Ints) -> Floats:
        tick()
        return descriptor(corpus.load(ids), networks)

    # Other descriptors cost too much to work out again on every pass.
    part = Part.whole(corpus).limited(STREAMED_SAMPLES if name == "pixels" else HELD_SAMPLES)
    small = name != "pixels" or len(part) <= _held(corpus.layout)
    return descriptor, part, in_memory(part, read) if small else read


def by_name(
    corpus: Corpus, recipe: Recipe, networks: Networks, lenient: bool, progress: Progress
) -> Fitted:
    descriptor, part, read = named_source(
        corpus, recipe, networks, lambda: progress("fitting", 0.1)
    )
    fit = fit_named(recipe, part, read, clip=lenient)
    tried = part.limited(min(_NAMED_TRIAL_SAMPLES, _held(corpus.layout)))
    read = in_memory(tried, read)
    table = read(tried.ids)
    features = fit.projection(table)
    if tried.subjects < tiny.FEWEST_FOR_TRIALS:
        calibration = cautious_calibration(corpus.layout, fit, features, tried.labels)
        return Fitted(descriptor, fit, calibration, part, tried, features)

    folds = _folds(tried)
    steps = iter(np.linspace(0.5, 0.9, folds))

    def refit(positions: Ints) -> tuple[Floats, Metric]:
        progress("calibrating", next(steps))
        fold = fit_named(fit.chosen, tried.take(positions), read, clip=True)
        return fold.projection(table), fold.metric

    trials = run_trials(tried.labels, refit, folds, means=recipe.class_means)
    result = measure(trials, least_distance(fit.metric), recipe.false_match_rate)
    return Fitted(descriptor, fit, result.calibration, part, tried, features, result)


def by_choice(
    corpus: Corpus, whole: Part, recipe: Recipe, networks: Networks, progress: Progress
) -> Fitted:
    layout = corpus.layout
    part = whole.limited(_held(layout))
    samples = [sample for batch in part.batches() for sample in corpus.load(batch.ids)]
    # One image under many names is still one face.
    distinct = len({zlib.crc32(sample.pixels.tobytes()) for sample in samples})
    few = min(part.subjects, distinct) < tiny.fewest_subjects(layout, recipe, networks)
    if few and layout.framing is not Framing.TENSOR:
        return _without_fit(corpus, part.limited(_UNFITTED_SAMPLES), recipe, networks)
    options = candidates(samples, layout, recipe, networks, lambda: progress("describing", 0.1))
    if few:
        # The last standardises, which takes enough samples to know each number's spread.
        best = options[-1 if len(part) >= 10 * part.subjects else 0]
        fit = best.fit(np.arange(len(part)), part.labels)
        features = fit.projection(best.table)
        calibration = cautious_calibration(layout, fit, features, part.labels)
        return Fitted(best.descriptor, fit, calibration, part, part, features, title=best.title)

    folds = _folds(part)
    steps = iter(np.linspace(0.4, 0.9, folds * len(options)))

    def attempt(option: Candidate) -> Measurement:
        def refit(positions: Ints) -> tuple[Floats, Metric]:
            progress("calibrating", next(steps))
            fold = option.fit(positions, part.labels[positions])
            return fold.projection(option.table), fold.metric

        return measure(run_trials(part.labels, refit, folds), 0, recipe.false_match_rate)

    results = [(option, attempt(option)) for option in options]
    best, result = min(results, key=lambda pair: _ERROR_COST * pair[1].errors - pair[1].recognised)
    progress("fitting", 0.9)
    fit = best.fit(result.trusted, part.labels[result.trusted])
    scores = tuple(Trial(option.title, each.errors, len(each.own)) for option, each in results)
    features = fit.projection(best.table)
    return Fitted(
        best.descriptor, fit, result.calibration, part, part, features, result, scores, best.title
    )


def _without_fit(corpus: Corpus, part: Part, recipe: Recipe, networks: Networks) -> Fitted:
    descriptor, fit = tiny.unfitted(corpus.layout, recipe, networks)
    faces = descriptor.faces(corpus.load(part.ids), networks)
    features = fit.projection(descriptor.describe(faces, networks))
    scale = tiny.fixed_scale(descriptor, faces, features, part.labels)
    return Fitted(descriptor, fit, tiny.fixed_calibration(descriptor, scale), part, part, features)


def _folds(part: Part) -> int:
    """A small gallery can spare few samples for each fold, and a large one little time."""
    return 10 if len(part) <= 400 else 5


def _held(layout: Layout) -> int:
    """How many samples of this layout a training may keep in memory."""
    return min(HELD_SAMPLES, max(64, _HELD_NUMBERS // prod(layout.shape)))
