"""Fitting a method that the caller named: PCA, 2DPCA, BDPCA or MPCA, with its options."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.imaging import Layout, Networks
from facespace_server.imaging.quality import is_usable
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.measurement import measure
from facespace_server.recognition.calibration.tail import least_distance
from facespace_server.recognition.calibration.trials import fold_count, run_trials
from facespace_server.recognition.corpus import BATCH, Corpus, Reader, Subset, in_memory
from facespace_server.recognition.descriptors import DEFAULT_DESCRIPTOR, DESCRIPTORS
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.model import searches_poor_samples
from facespace_server.recognition.progress import Heartbeat, Progress
from facespace_server.recognition.projection import FeatureSpace, Projection
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training.result import (
    HELD_SAMPLES,
    FitResult,
    held_samples,
)
from facespace_subspace import (
    Floats,
    Ints,
    Metric,
    MetricName,
    Subspace,
    SubspaceError,
    class_means,
    fit_2dpca,
    fit_bdpca,
    fit_lda,
    fit_mpca,
    fit_pca,
    mad_weights,
    rank_features,
)

STREAMED_SAMPLES = 100_000
_TRIAL_SAMPLES = 1_000
# Ranking and LDA hold their samples' features in memory: at most this many numbers.
_TABLE = 1 << 24
# With fewer features than this, an angle says too little to be the default after LDA.
_ANGLE_WIDTH = 8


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
    space = fit_method(recipe, subset, read, clip=lenient)
    return calibrate(corpus, descriptor, space, subset, read, networks, progress)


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
    """Calibrate a `fit` to `subset`, by fitting the same to folds of a sample of it."""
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


def fit_method(
    recipe: CheckedRecipe, subset: Subset, read: Reader, *, clip: bool = False
) -> FeatureSpace:
    """Stream over `subset` and fit `recipe`. `clip` lowers what is too much for the samples."""
    scale = deviations(subset, read) if recipe.standardize else None

    def batches() -> Iterator[Array]:
        for batch in (
            subset.limited(len(subset), BATCH) if recipe.class_means else subset
        ).batches():
            rows = read(batch.ids) if scale is None else read(batch.ids) / scale
            yield class_means(rows, batch.labels) if recipe.class_means else rows

    iterations = 1 if recipe.iterations is None else recipe.iterations
    if recipe.method == "mpca":
        recipe = replace(recipe, iterations=iterations)
        subspace = fit_mpca(
            batches, recipe.rank, energy=recipe.energy, clip=clip, iterations=iterations
        )
    else:
        fit = {"pca": fit_pca, "2dpca": fit_2dpca, "bdpca": fit_bdpca}[recipe.method]
        subspace = fit(batches, recipe.rank, energy=recipe.energy, clip=clip)
    return _finish(recipe, subspace, scale, subset, read, clip)


def truncate(
    space: FeatureSpace, rank: tuple[int, ...], subset: Subset, read: Reader
) -> FeatureSpace:
    """A named fit at a lower rank. Only `keep` and `lda` are fitted again, and read samples."""
    subspace, scale = space.projection.subspace, space.projection.scale
    assert subspace is not None
    return _finish(space.chosen, subspace.truncate(rank), scale, subset, read, clip=True)


def _finish(
    recipe: CheckedRecipe,
    subspace: Subspace,
    scale: Floats | None,
    subset: Subset,
    read: Reader,
    clip: bool,
) -> FeatureSpace:
    projection = Projection(subspace.mean.shape, scale, subspace)
    if recipe.keep is not None and recipe.keep > projection.width and not clip:
        raise InvalidInputError(
            f"keep is {recipe.keep:,}, but {recipe.method} gives only {projection.width:,} "
            "features here. Keep fewer, or raise the rank or the energy."
        )
    if recipe.keep is not None or recipe.lda:
        subset = subset.limited(max(BATCH, _TABLE // projection.width))
        features = np.concatenate([projection(read(batch.ids)) for batch in subset.batches()])
        if recipe.keep is not None:
            kept = rank_features(features, subset.labels)[: recipe.keep]
            projection, features = replace(projection, kept=kept), features[:, kept]
            recipe = replace(recipe, keep=len(kept))
        if recipe.lda:
            try:
                projection = replace(projection, discriminant=fit_lda(features, subset.labels))
            except SubspaceError:
                if not clip:
                    raise
    metric = _metric(recipe, projection, clip)
    chosen = replace(
        recipe,
        descriptor=recipe.descriptor or DEFAULT_DESCRIPTOR,
        rank=subspace.rank,
        energy=None,
        lda=projection.discriminant is not None,
        metric=metric.name,
        p=metric.p if metric.name == "amd" else None,
    )
    return FeatureSpace(chosen, projection, metric)


def _metric(recipe: CheckedRecipe, projection: Projection, clip: bool) -> Metric:
    name, shape = recipe.metric_name, projection.feature_shape
    if name == "cosine" and recipe.metric is None and projection.width < _ANGLE_WIDTH:
        return Metric("euclidean")
    if name in ("cosine", "mad") and projection.width < 2:
        if clip:
            return Metric("euclidean")
        raise InvalidInputError(
            f"{name} measures an angle, and this recipe leaves 1 feature, which has none. "
            "Use euclidean, or keep more features."
        )
    if name == "amd":
        if len(shape) < 2:
            raise InvalidInputError(
                "amd compares feature matrices, and these samples give vectors. "
                "Use euclidean or cosine."
            )
        return Metric("amd", recipe.p or (0.25 if recipe.method == "bdpca" else 1.0), shape[-1])
    if name == "mad":
        assert projection.subspace is not None
        weights = mad_weights(projection.subspace)
        return Metric(
            "mad", weights=weights if projection.kept is None else weights[projection.kept]
        )
    return Metric(cast(MetricName, name))


def deviations(subset: Subset, read: Reader) -> Floats:
    """Each input's standard deviation, or 1 where it never varies."""
    # Offsets from one sample keep the variance from being a difference of large sums.
    origin = read(subset.ids[:1])[0].astype(np.float64)
    sums, squares = np.zeros_like(origin), np.zeros_like(origin)
    for batch in subset.batches():
        offsets = read(batch.ids) - origin
        sums += offsets.sum(axis=0)
        squares += np.square(offsets).sum(axis=0)
    variances = squares / len(subset) - (sums / len(subset)) ** 2
    return np.sqrt(np.where(variances > 1e-24, variances, 1)).astype(np.float32)
