"""The default recipe: try the candidates that suit a gallery, and keep the best."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from facespace import Trial
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.imaging.alignment import coverage
from facespace_server.imaging.quality import is_usable
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.measurement import Measurement, measure
from facespace_server.recognition.calibration.trials import (
    TrialsAbandonedError,
    fold_count,
    known_searches,
    run_trials,
)
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors import (
    AUTO_DESCRIPTORS,
    DEFAULT_DESCRIPTOR,
    DESCRIPTORS,
)
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.descriptors.faces import Embedding, Texture
from facespace_server.recognition.progress import Heartbeat, Progress, in_batches, rising
from facespace_server.recognition.projection import FeatureSpace, Projection, fit_discriminant
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import unfitted
from facespace_server.recognition.training.result import FitResult, held_samples
from facespace_subspace import Floats, Ints, Metric, Subspace, fit_mpca

# In choosing a candidate, ranking the wrong subject first counts as this many refusals.
_ERROR_COST = 3
# An embedder is preferred to texture only if it can read this share of the samples, and if crops
# show this share of an aligned face. Crops from the brows to the chin show about 0.3, which makes
# everyone alike to it. Those of a whole face show 0.6 or more.
_READABLE, _LEAST_COVERAGE = 0.75, 0.55
_UNFITTED_SAMPLES = 40
# The discriminant sees at most this many numbers of a tensor: those that vary most.
_WIDEST = 1536


@dataclass(frozen=True)
class AutoCandidate:
    """A descriptor with a way to fit it. `fit` takes positions in `subset`, and their labels."""

    title: str
    descriptor: Descriptor
    subset: Subset
    table: Array  # (n, *shape): the samples' descriptors
    fit: Callable[[Ints, Ints], FeatureSpace]

    def measure(
        self, rate: float, heartbeat: Heartbeat, error_limit: float = math.inf
    ) -> Measurement:
        def refit(positions: Ints) -> tuple[Floats, Floats, Metric]:
            heartbeat()
            space = self.fit(positions, self.subset.labels[positions])
            enrolled = space.projection(self.table, enrolled=True)
            return space.projection.as_probes(enrolled), enrolled, space.metric

        return measure(run_trials(self.subset.labels, refit, 0, error_limit=error_limit), rate)


@dataclass(frozen=True)
class LoadedSubset:
    """A subset with its samples in memory, and what is needed to describe them."""

    subset: Subset
    samples: Sequence[FaceSample]
    networks: Networks
    heartbeat: Heartbeat

    @classmethod
    def of(cls, corpus: Corpus, subset: Subset, networks: Networks, progress: Progress) -> Self:
        samples = [sample for batch in subset.batches() for sample in corpus.load(batch.ids)]
        return cls(subset, samples, networks, partial(progress, "describing", 0.1))

    def where(self, mask: Array) -> Self:
        positions = np.flatnonzero(mask)
        samples = [self.samples[place] for place in positions.tolist()]
        return replace(self, subset=self.subset.take(positions), samples=samples)

    def usable(self, descriptor: Descriptor) -> Self:
        def are_usable(some: Sequence[FaceSample]) -> Array:
            return np.array([is_usable(each) for each in descriptor.quality(some, self.networks)])

        return self.where(in_batches(are_usable, self.samples, self.heartbeat))

    @property
    def people(self) -> int:
        """The number of subjects, counting one image under many names as one."""
        distinct = {sample.derive("checksum", _checksum) for sample in self.samples}
        return min(self.subset.subjects, len(distinct))

    @property
    def allows_trials(self) -> bool:
        return self.people >= constants.FEWEST_FOR_TRIALS


def _checksum(sample: FaceSample) -> int:
    return zlib.crc32(sample.pixels.tobytes())


def fit_auto(
    corpus: Corpus, whole: Subset, recipe: CheckedRecipe, networks: Networks, progress: Progress
) -> FitResult:
    layout, progress = corpus.layout, rising(progress)
    loaded = LoadedSubset.of(corpus, whole.limited(held_samples(layout)), networks, progress)
    spec = DESCRIPTORS[recipe.descriptor or DEFAULT_DESCRIPTOR]
    if layout.framing is Framing.TENSOR or (recipe.descriptor and spec.is_raw):
        descriptor = spec.load().choose(layout, networks)
        loaded = loaded.usable(descriptor)
        if layout.framing is not Framing.TENSOR and not loaded.allows_trials:
            return _without_fit(Texture.choose(layout, networks), loaded, recipe)
        candidates = value_candidates(descriptor, loaded, recipe)
        if not loaded.allows_trials:
            return _without_trials(candidates)
        return _best(candidates, recipe, progress)

    options = _face_options(layout, loaded, recipe)
    first, usable = options[0]
    if usable.people < _fewest_to_beat_reference(first, networks):
        kind = Embedding if first.spec.needs_embedder else Texture
        return _without_fit(kind.choose(layout, networks), usable, recipe)
    if not usable.allows_trials:
        texture = Texture.choose(layout, networks)
        return _without_fit(texture, loaded.usable(texture), recipe)
    candidates = [_face_candidate(each, own, recipe) for each, own in options if own.allows_trials]
    return _best(candidates, recipe, progress)


def _fewest_to_beat_reference(descriptor: Descriptor, networks: Networks) -> int:
    """With fewer people than this, the descriptor is compared unfitted."""
    if not descriptor.spec.needs_embedder:
        return constants.FEWEST_TO_BEAT_TEXTURE
    has_reference = descriptor.embedder(networks).reference is not None
    return constants.FEWEST_TO_BEAT_NETWORK if has_reference else 0


def _best(
    candidates: Sequence[AutoCandidate], recipe: CheckedRecipe, progress: Progress
) -> FitResult:
    """The first candidate, unless another does better by more than chance."""
    folds = sum(fold_count(candidate.subset.labels) for candidate in candidates)
    steps = iter(np.linspace(0.4, 0.9, folds))

    def heartbeat() -> None:
        progress("calibrating", next(steps))

    tried = max(known_searches(candidate.subset.labels) for candidate in candidates)
    scores: list[Trial] = []
    finishers: list[tuple[AutoCandidate, Measurement, int]] = []
    least = math.inf
    for candidate in candidates:
        # Each error is also a face not recognised. A loss as high as an earlier one cannot win.
        error_limit = least / (_ERROR_COST + 1)
        try:
            result = candidate.measure(recipe.false_match_rate, heartbeat, error_limit)
        except TrialsAbandonedError as abandoned:
            scores.append(Trial(candidate.title, abandoned.errors, abandoned.searches))
            continue
        # A sample that only some candidates can use is an error of the others.
        errors = result.errors + tried - len(result.own)
        loss = _ERROR_COST * errors + tried - result.recognised
        scores.append(Trial(candidate.title, errors, tried))
        finishers.append((candidate, result, loss))
        least = min(least, loss)
    best, result = next(
        (candidate, result)
        for candidate, result, loss in finishers
        if loss - least <= math.sqrt(loss + least) + 1
    )

    progress("fitting", 0.9)
    space = best.fit(result.trusted, best.subset.labels[result.trusted])
    features, subset = space.projection(best.table), best.subset
    fitted = FitResult(best.descriptor, space, result.calibration, subset, subset, features, result)
    return replace(fitted, candidates=tuple(scores), title=best.title)


def _without_fit(descriptor: Descriptor, loaded: LoadedSubset, recipe: CheckedRecipe) -> FitResult:
    space = unfitted.descriptor_space(descriptor, recipe, loaded.networks)
    features = np.empty((0, space.projection.width), np.float32)
    if loaded.samples:
        few = loaded.subset.limited(_UNFITTED_SAMPLES)
        loaded = loaded.where(np.isin(loaded.subset.ids, few.ids))
        features = space.projection(descriptor(loaded.samples, loaded.networks))
    subset, samples = loaded.subset, loaded.samples
    calibration = unfitted.calibrate(descriptor, loaded.networks, samples, features, subset.labels)
    return FitResult(descriptor, space, calibration, subset, subset, features)


def _without_trials(candidates: Sequence[AutoCandidate]) -> FitResult:
    descriptor, subset = candidates[0].descriptor, candidates[0].subset
    # The last candidate standardises, which needs enough samples to estimate each variance.
    best = candidates[-1] if len(subset) >= 10 * subset.subjects else candidates[0]
    space = best.fit(np.arange(len(subset)), subset.labels)
    features = space.projection(best.table)
    calibration = small_gallery.from_neighbours(descriptor.layout, space, features, subset.labels)
    return FitResult(descriptor, space, calibration, subset, subset, features, title=best.title)


def _face_options(
    layout: Layout, loaded: LoadedSubset, recipe: CheckedRecipe
) -> list[tuple[Descriptor, LoadedSubset]]:
    """The descriptors to try, in order of preference, each with the samples that it can use."""
    networks = loaded.networks
    specs = [DESCRIPTORS[name] for name in AUTO_DESCRIPTORS]
    specs = [spec for spec in specs if networks.embedder or not spec.needs_embedder]
    if recipe.descriptor:
        specs = [DESCRIPTORS[recipe.descriptor]]
    descriptors = dict.fromkeys(
        spec.load().choose(layout, networks, aligned=aligned)
        for spec in specs
        for aligned in (False, True)
    )
    options = [(each, loaded.usable(each)) for each in descriptors]
    most = max(len(usable.subset) for _, usable in options)

    def is_suited(descriptor: Descriptor, usable: LoadedSubset) -> bool:
        if not descriptor.spec.needs_embedder:
            return True
        if len(usable.subset) < _READABLE * most:
            return False
        if layout.framing is Framing.PHOTO:
            return True
        shown = [coverage(sample, networks, descriptor.detector) for sample in usable.samples]
        return bool(shown) and float(np.median(shown)) >= _LEAST_COVERAGE

    return sorted(options, key=lambda option: not is_suited(*option))


def _face_candidate(
    descriptor: Descriptor, loaded: LoadedSubset, recipe: CheckedRecipe
) -> AutoCandidate:
    subset, samples, networks = loaded.subset, loaded.samples, loaded.networks
    # Made at the first fit, which a candidate that cannot win never gets.
    fitter = cache(partial(descriptor.fitter, samples, subset.subjects, networks, loaded.heartbeat))
    chosen = replace(recipe, descriptor=descriptor.name)

    def fit(positions: Ints, labels: Ints) -> FeatureSpace:
        return FeatureSpace(chosen, fitter()(positions, labels), Metric("cosine"))

    table = in_batches(partial(descriptor, networks=networks), samples, loaded.heartbeat)
    realigned = descriptor.detector and descriptor.layout.framing is Framing.CROPPED
    title = f"{descriptor.name}, aligned" if realigned else descriptor.name
    return AutoCandidate(title, descriptor, subset, table, fit)


def value_candidates(
    descriptor: Descriptor, loaded: LoadedSubset, recipe: CheckedRecipe
) -> list[AutoCandidate]:
    """For raw values, such as table rows or silhouettes, of which nothing is known beforehand."""
    chosen = replace(recipe, descriptor=descriptor.name)
    table = descriptor(loaded.samples, loaded.networks)

    def candidate(title: str, *, standardised: bool, lifted: bool) -> AutoCandidate:
        def fit(positions: Ints, labels: Ints) -> FeatureSpace:
            front = _reduction(table[positions])
            rows = front(table[positions])
            spread = rows.std(axis=0, dtype=np.float64)
            # LDA fills its spare rank with the first inputs, so those that vary most go first.
            kept = np.argsort(-spread, kind="stable")[:_WIDEST]
            units = np.where(standardised & (spread > 1e-12), spread, 1)[kept].astype(np.float32)
            # Regularise more with few samples or few subjects, whose scatter is mostly chance.
            subjects = len(np.unique(labels))
            ridge = 0.3 + len(kept) * (1 + 20 / subjects) / max(len(rows) - subjects, 1)
            subspace = fit_discriminant(rows[:, kept] / units, labels, ridge)
            [basis] = subspace.bases
            assert basis is not None
            subspace = Subspace(subspace.mean * units, (basis / units[:, None],), subspace.spectra)
            projection = replace(front, kept=kept, discriminant=subspace, lifted=lifted)
            return FeatureSpace(chosen, projection, Metric("cosine" if lifted else "euclidean"))

        return AutoCandidate(title, descriptor, loaded.subset, table, fit)

    return [
        candidate("values, by distance", standardised=False, lifted=False),
        candidate("values, by angle", standardised=False, lifted=True),
        candidate("standardised values, by distance", standardised=True, lifted=False),
    ]


def _reduction(tensors: Array) -> Projection:
    """MPCA for a large tensor. A long vector gets none: its basis would span only the samples."""
    shape = tensors.shape[1:]
    if tensors[0].size <= _WIDEST or max(shape) > _WIDEST:
        return Projection(shape)
    return Projection(shape, subspace=fit_mpca(tensors, energy=0.97, clip=True, iterations=0))
