"""Training a classic method: choose its rank if need be, fit it, and calibrate it."""

from dataclasses import replace
from functools import partial

import numpy as np

from facespace_server.imaging import Layout, Networks
from facespace_server.imaging.quality import is_usable
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.measurement import measure
from facespace_server.recognition.calibration.tail import least_distance
from facespace_server.recognition.calibration.trials import fold_count, run_trials
from facespace_server.recognition.corpus import Corpus, Reader, Subset, in_memory
from facespace_server.recognition.descriptors import DEFAULT_DESCRIPTOR, DESCRIPTORS
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.model import searches_poor_samples
from facespace_server.recognition.progress import Heartbeat, Progress
from facespace_server.recognition.projection import FeatureSpace
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training.methods import fit_method
from facespace_server.recognition.training.rank_choice import choose_rank
from facespace_server.recognition.training.result import (
    HELD_SAMPLES,
    FitResult,
    held_samples,
)
from facespace_subspace import (
    Floats,
    Ints,
    Metric,
)

STREAMED_SAMPLES = 100_000
_TRIAL_SAMPLES = 1_000


def fit_classic(
    corpus: Corpus,
    whole: Subset,
    recipe: CheckedRecipe,
    networks: Networks,
    lenient: bool,
    progress: Progress,
) -> FitResult:
    descriptor = choose_descriptor(recipe, corpus.layout, networks)
    read = reader(corpus, descriptor, networks, partial(progress, "fitting", 0.1))
    # Other descriptors cost too much to work out again on every pass.
    streamed = descriptor.spec.is_raw
    subset = whole.limited(STREAMED_SAMPLES if streamed else HELD_SAMPLES)
    if not streamed or len(subset) <= held_samples(corpus.layout):
        read = in_memory(subset, read)
    choice = choose_rank(recipe, corpus.layout, subset, read)
    space = fit_method(choice.recipe, subset, read, clip=lenient)
    result = calibrate(corpus, descriptor, space, subset, read, networks, progress)
    return replace(result, candidates=choice.candidates, rank_reason=choice.reason)


def choose_descriptor(recipe: CheckedRecipe, layout: Layout, networks: Networks) -> Descriptor:
    """A classic method describes a probe and an enrolled face in the same way."""
    kind = DESCRIPTORS[recipe.descriptor or DEFAULT_DESCRIPTOR].load()
    return replace(kind.choose(layout, networks, colour=recipe.colour), two_views=False)


def reader(
    corpus: Corpus, descriptor: Descriptor, networks: Networks, heartbeat: Heartbeat
) -> Reader:
    def read(ids: Ints) -> Floats:
        heartbeat()
        return descriptor(corpus.load(ids), networks)

    return read


def calibrate(
    corpus: Corpus,
    descriptor: Descriptor,
    space: FeatureSpace,
    subset: Subset,
    read: Reader,
    networks: Networks,
    progress: Progress,
) -> FitResult:
    """Calibrate `space`, which was fitted to `subset`, by fitting its recipe to folds of that."""
    tried = subset.limited(min(_TRIAL_SAMPLES, held_samples(corpus.layout)))
    if not searches_poor_samples(space.chosen, corpus.layout):
        usable = [
            is_usable(quality)
            for batch in tried.batches()
            for quality in descriptor.quality(corpus.load(batch.ids), networks)
        ]
        tried = tried.take(np.flatnonzero(usable)) if any(usable) else tried
    read = in_memory(tried, read)
    table = read(tried.ids)
    features = space.projection(table)
    if tried.subjects < constants.FEWEST_FOR_TRIALS:
        calibration = small_gallery.from_neighbours(corpus.layout, space, features, tried.labels)
        return FitResult(descriptor, space, calibration, subset, tried, features)

    steps = iter(np.linspace(0.5, 0.9, fold_count(tried.labels)))

    def refit(positions: Ints) -> tuple[Floats, Floats, Metric]:
        progress("calibrating", next(steps))
        fold = fit_method(space.chosen, tried.take(positions), read, clip=True)
        rows = fold.projection(table)
        return rows, rows, fold.metric

    origin, chosen = least_distance(space.metric), space.chosen
    trials = run_trials(tried.labels, refit, origin, means=chosen.class_means)
    result = measure(trials, chosen.false_match_rate)
    return FitResult(descriptor, space, result.calibration, subset, tried, features, result)
