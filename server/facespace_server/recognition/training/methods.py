"""One fit of PCA, 2DPCA, BDPCA or MPCA, with the options of a recipe."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.imaging.samples import Array
from facespace_server.recognition.corpus import BATCH, Reader, Subset
from facespace_server.recognition.descriptors import DEFAULT_DESCRIPTOR
from facespace_server.recognition.projection import FeatureSpace, Projection
from facespace_server.recognition.recipe import CheckedRecipe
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


def fit_method(
    recipe: CheckedRecipe, subset: Subset, read: Reader, *, clip: bool = False
) -> FeatureSpace:
    """Stream over `subset` and fit `recipe`. `clip` lowers what is too much for the samples."""
    projection = fit_projection(recipe, subset, read, clip=clip)
    return complete(recipe, projection, subset, read, clip=clip)


def fit_projection(
    recipe: CheckedRecipe, subset: Subset, read: Reader, *, clip: bool
) -> Projection:
    """The first half of a fit: the scale and the basis."""
    scale = deviations(subset, read) if recipe.standardize else None
    # A subject's mean is taken within one batch, so its samples must fit in one.
    used = subset.limited(len(subset), each=BATCH) if recipe.class_means else subset

    def batches() -> Iterator[Array]:
        for batch in used.batches():
            rows = read(batch.ids) if scale is None else read(batch.ids) / scale
            yield class_means(rows, batch.labels) if recipe.class_means else rows

    if recipe.method == "mpca":
        subspace = fit_mpca(
            batches, recipe.rank, energy=recipe.energy, clip=clip, iterations=_iterations(recipe)
        )
    else:
        fit = {"pca": fit_pca, "2dpca": fit_2dpca, "bdpca": fit_bdpca}[recipe.method]
        subspace = fit(batches, recipe.rank, energy=recipe.energy, clip=clip)
    return Projection(subspace.mean.shape, scale, subspace)


def truncate(
    space: FeatureSpace, rank: tuple[int, ...], subset: Subset, read: Reader
) -> FeatureSpace:
    """A fit at a lower rank. Only `keep` and `lda` are fitted again, and read samples."""
    return complete(space.chosen, at_rank(space.projection, rank), subset, read, clip=True)


def at_rank(projection: Projection, rank: tuple[int, ...]) -> Projection:
    """Only the scale and the basis of `projection`, with at most `rank` components."""
    subspace = subspace_of(projection)
    allowed = np.minimum(rank, subspace.rank).tolist()
    return Projection(projection.shape, projection.scale, subspace.truncate(allowed))


def subspace_of(projection: Projection) -> Subspace:
    assert projection.subspace is not None, "Every classic method has a basis."
    return projection.subspace


def complete(
    recipe: CheckedRecipe, projection: Projection, subset: Subset, read: Reader, *, clip: bool
) -> FeatureSpace:
    """The second half of a fit: `keep`, `lda` and the metric."""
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
        rank=subspace_of(projection).rank,
        iterations=_iterations(recipe) if recipe.method == "mpca" else None,
        energy=None,
        lda=projection.discriminant is not None,
        metric=metric.name,
        p=metric.p if metric.name == "amd" else None,
    )
    return FeatureSpace(chosen, projection, metric)


def _iterations(recipe: CheckedRecipe) -> int:
    return 1 if recipe.iterations is None else recipe.iterations


def amd_exponent(recipe: CheckedRecipe) -> float:
    """The recipe's `p`, or else the one that the method's authors use."""
    return recipe.p or (0.25 if recipe.method == "bdpca" else 1.0)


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
        return Metric("amd", amd_exponent(recipe), shape[-1])
    if name == "mad":
        weights = mad_weights(subspace_of(projection))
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
