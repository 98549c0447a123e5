"""Choosing a classic method's rank by cross-validation on the enrolled samples.

docs/methods.md describes the rule, and how its constants were chosen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facespace import Trial
from facespace_server.imaging import Layout
from facespace_server.recognition.calibration import constants
from facespace_server.recognition.calibration.trials import fold_count
from facespace_server.recognition.corpus import Reader, Subset, in_memory
from facespace_server.recognition.projection import Projection
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import methods
from facespace_server.recognition.training.result import held_samples
from facespace_subspace import Floats, Ints, Metric, Subspace, class_means
from facespace_subspace.ranks import DEFAULT_ENERGY, count_for_energy

# The candidates are the ranks that keep these shares of the variance.
_ENERGIES = (0.6, 0.7, 0.8, 0.9, DEFAULT_ENERGY, 0.99)
# amd gives a weak column nearly the weight of a strong one, so it does better with few.
_AMD_ENERGY = 0.7
_FOLDS = 3
_MOST_SAMPLES = 500
# How near a search is to a tie for it to count as partly wrong, in deviations of its distances.
_TIE_WIDTH = 0.1

Rank = tuple[int, ...]


@dataclass(frozen=True)
class RankChoice:
    recipe: CheckedRecipe  # ready to fit
    reason: str = ""  # for the report; empty if there was nothing to choose
    candidates: tuple[Trial, ...] = ()


def choose_rank(recipe: CheckedRecipe, layout: Layout, subset: Subset, read: Reader) -> RankChoice:
    """Settle the rank of a recipe that leaves it to the training. Any other recipe stays as it is.

    The default rank wins unless another is clearly better at naming held-out samples.
    """
    if not recipe.chooses_rank:
        return RankChoice(recipe)
    sample = subset.limited(min(_MOST_SAMPLES, held_samples(layout)))
    can_validate = constants.FEWEST_FOR_TRIALS <= sample.subjects < len(sample)
    too_few = "The rank is the default, because there are too few samples to cross-validate it."
    if not can_validate and recipe.metric_name != "amd":
        return RankChoice(replace(recipe, rank=None, energy=DEFAULT_ENERGY), too_few)

    read = in_memory(sample, read)
    ranks, default = _candidate_ranks(recipe, sample, read)
    if not ranks:
        reason = "The rank is the default, because no candidate gave enough features."
        return RankChoice(replace(recipe, rank=None, energy=DEFAULT_ENERGY), reason)
    if not can_validate:
        return RankChoice(replace(recipe, rank=ranks[default]), too_few)

    margins = _cross_validate(recipe, ranks, sample, read)
    best, searches = _best(margins, default), margins.shape[1]
    candidates = tuple(
        Trial(str(replace(recipe, rank=rank)), _errors(row), searches)
        for rank, row in zip(ranks, margins, strict=True)
    )
    verdict = "no other was clearly better" if best == default else "it separated people best"
    reason = f"The rank was chosen by cross-validation on {searches:,} samples: {verdict}."
    return RankChoice(replace(recipe, rank=ranks[best]), reason, candidates)


def _candidate_ranks(recipe: CheckedRecipe, sample: Subset, read: Reader) -> tuple[list[Rank], int]:
    """The ranks to try, ascending, and the position of the default among them."""
    highest = _fit(replace(recipe, rank=None, energy=_ENERGIES[-1]), sample, read)
    subspace = methods.subspace_of(highest)
    spectra = [spectrum for spectrum in subspace.spectra if spectrum is not None]
    is_amd = recipe.metric_name == "amd"
    # `keep` needs features to pick from, and an angle needs two.
    fewest_features = max(recipe.keep or 1, 2 if recipe.metric_name in ("cosine", "mad") else 1)

    ranks: dict[float, Rank] = {}
    for energy in _ENERGIES:
        rank = tuple(
            min(count_for_energy(spectrum, energy, float(spectrum.sum(dtype=float))), most)
            for spectrum, most in zip(spectra, subspace.rank, strict=True)
        )
        if is_amd:  # Weak rows do it no harm, so only the number of columns varies.
            rank = (*subspace.rank[:-1], rank[-1])
        if methods.at_rank(highest, rank).width >= fewest_features:
            ranks[energy] = rank
    if not ranks:
        return [], 0
    default_energy = max(_AMD_ENERGY if is_amd else DEFAULT_ENERGY, min(ranks))
    distinct = sorted(set(ranks.values()))
    return distinct, distinct.index(ranks[default_energy])


def _fit(recipe: CheckedRecipe, subset: Subset, read: Reader) -> Projection:
    # MPCA's iterations adapt its bases to one rank, and this fit has to serve all of them.
    if recipe.method == "mpca":
        recipe = replace(recipe, iterations=0)
    return methods.fit_projection(recipe, subset, read, clip=True)


def _cross_validate(
    recipe: CheckedRecipe, ranks: Sequence[Rank], sample: Subset, read: Reader
) -> NDArray[np.float64]:
    """The (ranks, searches) margins of searching for held-out samples among the others."""
    # Samples are grouped by subject, so each fold leaves every subject a sample to be found by.
    folds = np.arange(len(sample)) % _FOLDS
    has_another = np.bincount(sample.labels)[sample.labels] > 1
    # With few subjects the calibration makes few fits, and the choice must not cost more than it.
    affordable = max(1, fold_count(sample.labels) // 3)
    margins = []
    for fold in np.unique(folds[has_another])[:affordable]:
        held_out = has_another & (folds == fold)
        tables = _distances(recipe, ranks, sample, held_out, read)
        owners = np.arange(sample.subjects) if recipe.class_means else sample.labels[~held_out]
        margins.append([_margins(table, owners, sample.labels[held_out]) for table in tables])
    return np.concatenate(margins, axis=1)


def _distances(
    recipe: CheckedRecipe,
    ranks: Sequence[Rank],
    sample: Subset,
    held_out: NDArray[np.bool_],
    read: Reader,
) -> Iterator[Floats]:
    """For each rank, the distances from the held-out samples to the others, all from one fit."""
    enrolled = sample.take(np.flatnonzero(~held_out))
    highest = _fit(replace(recipe, rank=ranks[-1]), enrolled, read)
    # Project once. From here on the features stand for the samples, and a rank only cuts them.
    shape = highest.feature_shape
    read_features = in_memory(sample, lambda ids: highest(read(ids)).reshape(-1, *shape))
    identity = _identity(methods.subspace_of(highest))

    def probes_and_gallery(projection: Projection) -> tuple[Floats, Floats]:
        features = projection(read_features(sample.ids))
        gallery = features[~held_out]
        if recipe.class_means:
            gallery = class_means(gallery, enrolled.labels)
        return features[held_out], gallery

    if recipe.metric_name == "amd":
        counts = [min(rank[-1], shape[-1]) for rank in ranks]
        yield from _amd(*probes_and_gallery(identity), counts, methods.amd_exponent(recipe))
        return
    for rank in ranks:
        cut = methods.at_rank(identity, rank)
        space = methods.complete(recipe, cut, enrolled, read_features, clip=True)
        yield space.metric.distances(*probes_and_gallery(space.projection))


def _identity(subspace: Subspace) -> Projection:
    """Takes the features of `subspace` and leaves them as they are, until it is truncated."""
    shape = subspace.feature_shape
    bases = tuple(
        None if basis is None else np.eye(size, dtype=np.float32)
        for basis, size in zip(subspace.bases, shape, strict=True)
    )
    origin = np.zeros(shape, np.float32)
    return Projection(shape, subspace=Subspace(origin, bases, subspace.spectra))


def _amd(probes: Floats, gallery: Floats, counts: Sequence[int], p: float) -> Iterator[Floats]:
    """amd over the leading columns, for each of the ascending `counts`, up to a constant factor.

    `Metric` would measure the leading columns again for each count, which costs more than the
    rest of a training. The factor keeps an extreme `p` from overflowing.
    """
    columns = counts[-1]
    largest = max(np.linalg.norm(probes, axis=1).max(), np.linalg.norm(gallery, axis=1).max())
    unit = 2 * float(largest) or 1.0
    total = np.zeros((len(probes), len(gallery)))
    for column in range(columns):
        pair = (np.ascontiguousarray(side[:, column::columns]) for side in (probes, gallery))
        total += (Metric("euclidean").distances(*pair).astype(float) / unit) ** p
        for _ in range(counts.count(column + 1)):
            yield ((total / (column + 1)) ** (1 / p)).astype(np.float32)


def _margins(distances: Floats, owners: Ints, labels: Ints) -> NDArray[np.float64]:
    """How much nearer each probe is to its own subject than to any other. Below 0 is an error.

    The unit is the deviation of the probe's distances to the subjects, so that ranks compare.
    """
    starts = np.unique(owners, return_index=True)[1]
    to_subjects = np.minimum.reduceat(distances, starts, axis=1).astype(float)
    deviations = to_subjects.std(axis=1)
    own = (np.arange(len(labels)), labels)
    to_own = to_subjects[own]
    to_subjects[own] = np.inf
    return np.asarray((to_subjects.min(axis=1) - to_own) / np.where(deviations, deviations, 1))


def _errors(margins: NDArray[np.float64]) -> int:
    return int((margins <= 0).sum())


def _best(margins: NDArray[np.float64], default: int) -> int:
    """The position of the rank with the least loss if it clearly beats the default's."""
    # Errors alone are too few to tell ranks apart, so a near tie counts as part of one.
    losses = (1 - np.tanh(margins / (2 * _TIE_WIDTH))) / 2
    best = int(losses.mean(axis=1).argmin())
    gains = losses[default] - losses[best]
    beyond_chance = gains.mean() > gains.std() / np.sqrt(len(gains))
    fewer_errors = _errors(margins[best]) < _errors(margins[default])
    return best if beyond_chance and fewer_errors else default
