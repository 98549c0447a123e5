"""Fitting a method that the caller named: PCA, 2DPCA, BDPCA or MPCA, with its options."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.imaging.samples import Array
from facespace_server.recognition.projection import Fit, Projection
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.sampling import BATCH, Part, Reader
from facespace_subspace import (
    Floats,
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

# Ranking and LDA hold their samples' features in memory: at most this many numbers.
_TABLE = 1 << 24
# With fewer features than this, an angle says too little to be the default after LDA.
_ANGLE_WIDTH = 8


def fit_named(recipe: Recipe, part: Part, read: Reader, *, clip: bool = False) -> Fit:
    """Stream over `part` and fit `recipe`. `clip` lowers what is too much for the samples."""
    scale = deviations(part, read) if recipe.standardize else None

    def batches() -> Iterator[Array]:
        for batch in (part.limited(len(part), BATCH) if recipe.class_means else part).batches():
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
    return _finish(recipe, subspace, scale, part, read, clip)


def truncate(fit: Fit, rank: tuple[int, ...], part: Part, read: Reader) -> Fit:
    """A named fit at a lower rank. Only `keep` and `lda` are fitted again, and read samples."""
    subspace, scale = fit.projection.subspace, fit.projection.scale
    assert subspace is not None
    return _finish(fit.chosen, subspace.truncate(rank), scale, part, read, clip=True)


def _finish(
    recipe: Recipe, subspace: Subspace, scale: Floats | None, part: Part, read: Reader, clip: bool
) -> Fit:
    projection = Projection(subspace.mean.shape, scale, subspace)
    if recipe.keep is not None and recipe.keep > projection.width and not clip:
        raise InvalidInputError(
            f"keep is {recipe.keep:,}, but {recipe.method} gives only {projection.width:,} "
            "features here. Keep fewer, or raise the rank or the energy."
        )
    if recipe.keep is not None or recipe.lda:
        part = part.limited(max(BATCH, _TABLE // projection.width))
        features = np.concatenate([projection(read(batch.ids)) for batch in part.batches()])
        if recipe.keep is not None:
            kept = rank_features(features, part.labels)[: recipe.keep]
            projection, features = replace(projection, kept=kept), features[:, kept]
            recipe = replace(recipe, keep=len(kept))
        if recipe.lda:
            try:
                projection = replace(projection, discriminant=fit_lda(features, part.labels))
            except SubspaceError:
                if not clip:
                    raise
    metric = _metric(recipe, projection, clip)
    chosen = replace(
        recipe,
        descriptor=recipe.descriptor or "pixels",
        rank=subspace.rank,
        energy=None,
        lda=projection.discriminant is not None,
        metric=metric.name,
        p=metric.p if metric.name == "amd" else None,
    )
    return Fit(chosen, projection, metric)


def _metric(recipe: Recipe, projection: Projection, clip: bool) -> Metric:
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


def deviations(part: Part, read: Reader) -> Floats:
    """Each input's standard deviation, or 1 where it never varies."""
    # Offsets from one sample keep the variance from being a difference of large sums.
    origin = read(part.ids[:1])[0].astype(np.float64)
    sums, squares = np.zeros_like(origin), np.zeros_like(origin)
    for batch in part.batches():
        offsets = read(batch.ids) - origin
        sums += offsets.sum(axis=0)
        squares += np.square(offsets).sum(axis=0)
    variances = squares / len(part) - (sums / len(part)) ** 2
    return np.sqrt(np.where(variances > 1e-24, variances, 1)).astype(np.float32)
