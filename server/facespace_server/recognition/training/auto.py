"""The default recipe: try the candidates that suit a gallery, and keep the best."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from facespace import Trial
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.imaging.alignment import coverage
from facespace_server.imaging.quality import is_usable
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.measurement import Measurement, measure
from facespace_server.recognition.calibration.trials import fold_count, run_trials
from facespace_server.recognition.corpus import Corpus, Part
from facespace_server.recognition.descriptors import DESCRIPTORS, Descriptor, FaceDescriptor, Pixels
from facespace_server.recognition.descriptors.faces import Fused, Network, Texture, Tick, in_steps
from facespace_server.recognition.projection import Fit, Projection, fit_discriminant
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import unfitted
from facespace_server.recognition.training.fitted import Fitted, Progress, held_samples
from facespace_subspace import Floats, Ints, Metric, fit_mpca

# In choosing a candidate, ranking the wrong subject first counts as this many refusals.
_ERROR_COST = 3
# The network is preferred to texture only if it can read this share of the samples.
_READABLE = 0.75
# Nor if crops show less than this of what it expects to see, which makes everyone alike to it.
# Crops from the brows to the chin show about 0.3, and those of a whole face 0.6 or more.
_LEAST_COVERAGE = 0.55
_UNFITTED_SAMPLES = 40
# The discriminant sees at most this many numbers of a tensor: those that vary most.
_WIDEST = 1536


@dataclass(frozen=True)
class Candidate:
    """`fit` takes positions in `part`, and their labels."""

    title: str
    descriptor: Descriptor
    part: Part
    table: Array  # (n, *shape): the samples' descriptors
    fit: Callable[[Ints, Ints], Fit]

    def measure(self, rate: float, tick: Tick) -> Measurement:
        def refit(positions: Ints) -> tuple[Floats, Floats, Metric]:
            tick()
            fit = self.fit(positions, self.part.labels[positions])
            enrolled = fit.projection(self.table, enrolled=True)
            return fit.projection.as_probes(enrolled), enrolled, fit.metric

        return measure(run_trials(self.part.labels, refit, 0), rate)


@dataclass(frozen=True)
class Loaded:
    """A part of a gallery, with its samples in memory."""

    part: Part
    samples: Sequence[FaceSample]

    @classmethod
    def of(cls, corpus: Corpus, part: Part) -> "Loaded":
        return cls(part, [sample for batch in part.batches() for sample in corpus.load(batch.ids)])

    def take(self, positions: Ints) -> "Loaded":
        return Loaded(self.part.take(positions), [self.samples[place] for place in positions])

    def usable(self, descriptor: Descriptor, networks: Networks, tick: Tick) -> "Loaded":
        def judge(some: Sequence[FaceSample]) -> Array:
            return np.array([is_usable(each) for each in descriptor.quality(some, networks)])

        return self.take(np.flatnonzero(in_steps(judge, self.samples, tick)))

    @property
    def people(self) -> int:
        """One image under many names is still one face."""
        distinct = {zlib.crc32(sample.pixels.tobytes()) for sample in self.samples}
        return min(self.part.subjects, len(distinct))


def fit_auto(
    corpus: Corpus, whole: Part, recipe: CheckedRecipe, networks: Networks, progress: Progress
) -> Fitted:
    tick = partial(progress, "describing", 0.1)
    loaded = Loaded.of(corpus, whole.limited(held_samples(corpus.layout)))
    if corpus.layout.framing is Framing.TENSOR or recipe.descriptor == "pixels":
        descriptor = DESCRIPTORS[recipe.descriptor or "pixels"].choose(corpus.layout, networks)
        loaded = loaded.usable(descriptor, networks, tick)
        if corpus.layout.framing is not Framing.TENSOR and is_few(loaded):
            return _without_fit(Texture.choose(corpus.layout, networks), loaded, recipe, networks)
        candidates = value_candidates(descriptor, loaded, recipe, networks)
        if is_few(loaded):
            return _without_trials(candidates)
        return _best(candidates, recipe, progress)

    options = _face_options(corpus.layout, loaded, recipe, networks, tick)
    first, usable = options[0]
    if usable.people < _fewest_to_beat_reference(first, networks):
        kind = Network if first.needs_embedder else Texture
        return _without_fit(kind.choose(corpus.layout, networks), usable, recipe, networks)
    if is_few(usable):
        texture = Texture.choose(corpus.layout, networks)
        return _without_fit(texture, loaded.usable(texture, networks, tick), recipe, networks)
    candidates = [
        _face_candidate(descriptor, usable, recipe, networks, tick)
        for descriptor, usable in options
        if not is_few(usable)
    ]
    return _best(candidates, recipe, progress)


def is_few(loaded: Loaded) -> bool:
    return loaded.people < constants.FEWEST_FOR_TRIALS


def _fewest_to_beat_reference(descriptor: Descriptor, networks: Networks) -> int:
    if not descriptor.needs_embedder:
        return constants.FEWEST_TO_BEAT_TEXTURE
    has_reference = networks.embedder and networks.embedder.reference
    return constants.FEWEST_TO_BEAT_NETWORK if has_reference else 0


def _best(candidates: Sequence[Candidate], recipe: CheckedRecipe, progress: Progress) -> Fitted:
    """The first candidate, unless another does better by more than chance."""
    folds = sum(fold_count(candidate.part.labels) for candidate in candidates)
    steps = iter(np.linspace(0.4, 0.9, folds))
    results = [
        candidate.measure(recipe.false_match_rate, lambda: progress("calibrating", next(steps)))
        for candidate in candidates
    ]
    # A sample that only some candidates can use is an error of the others.
    tried = max(len(result.own) for result in results)
    errors = [result.errors + tried - len(result.own) for result in results]
    losses = [
        _ERROR_COST * wrong + tried - result.recognised
        for wrong, result in zip(errors, results, strict=True)
    ]
    least = min(losses)
    winner = next(n for n, loss in enumerate(losses) if loss - least <= math.sqrt(loss + least) + 1)
    best, result = candidates[winner], results[winner]

    progress("fitting", 0.9)
    fit = best.fit(result.trusted, best.part.labels[result.trusted])
    scores = tuple(
        Trial(candidate.title, wrong, tried)
        for candidate, wrong in zip(candidates, errors, strict=True)
    )
    features, part = fit.projection(best.table), best.part
    return Fitted(
        best.descriptor, fit, result.calibration, part, part, features, result, scores, best.title
    )


def _without_fit(
    descriptor: Descriptor, loaded: Loaded, recipe: CheckedRecipe, networks: Networks
) -> Fitted:
    fit = unfitted.as_it_is(descriptor, recipe, networks)
    features = np.empty((0, fit.projection.width), np.float32)
    if loaded.samples:
        few = loaded.part.limited(_UNFITTED_SAMPLES)
        loaded = loaded.take(np.flatnonzero(np.isin(loaded.part.ids, few.ids)))
        features = fit.projection(descriptor(loaded.samples, networks))
    part = loaded.part
    calibration = unfitted.calibrate(descriptor, networks, loaded.samples, features, part.labels)
    return Fitted(descriptor, fit, calibration, part, part, features)


def _without_trials(candidates: Sequence[Candidate]) -> Fitted:
    part = candidates[0].part
    # The last standardises, which takes enough samples to know each number's spread.
    best = candidates[-1 if len(part) >= 10 * part.subjects else 0]
    fit = best.fit(np.arange(len(part)), part.labels)
    features = fit.projection(best.table)
    calibration = small_gallery.from_neighbours(best.descriptor.layout, fit, features, part.labels)
    return Fitted(best.descriptor, fit, calibration, part, part, features, title=best.title)


def _face_options(
    layout: Layout, loaded: Loaded, recipe: CheckedRecipe, networks: Networks, tick: Tick
) -> list[tuple[Descriptor, Loaded]]:
    """The descriptors to try, in order of preference, each with the samples that it can use."""
    kinds: list[type[Descriptor]] = [Fused, Network, Texture] if networks.embedder else [Texture]
    if recipe.descriptor:
        kinds = [DESCRIPTORS[recipe.descriptor]]
    descriptors = dict.fromkeys(
        kind.choose(layout, networks, aligned=aligned)
        for kind in kinds
        for aligned in (False, True)
    )
    options = [(each, loaded.usable(each, networks, tick)) for each in descriptors]
    most = max(len(usable.part) for _, usable in options)

    def is_suited(descriptor: Descriptor, usable: Loaded) -> bool:
        if not descriptor.needs_embedder:
            return True
        if len(usable.part) < _READABLE * most:
            return False
        if layout.framing is Framing.PHOTO:
            return True
        shown = [coverage(sample, networks, descriptor.detector) for sample in usable.samples]
        return bool(shown) and float(np.median(shown)) >= _LEAST_COVERAGE

    return sorted(options, key=lambda option: not is_suited(*option))


def _face_candidate(
    descriptor: Descriptor, loaded: Loaded, recipe: CheckedRecipe, networks: Networks, tick: Tick
) -> Candidate:
    assert isinstance(descriptor, FaceDescriptor)
    fit_projection = descriptor.fitter(loaded.samples, loaded.part.subjects, networks, tick)
    chosen = replace(recipe, descriptor=descriptor.name)

    def fit(positions: Ints, labels: Ints) -> Fit:
        return Fit(chosen, fit_projection(positions, labels), Metric("cosine"))

    realigned = descriptor.detector and descriptor.layout.framing is Framing.CROPPED
    return Candidate(
        descriptor.name + (", aligned" if realigned else ""),
        descriptor,
        loaded.part,
        descriptor(loaded.samples, networks),
        fit,
    )


def value_candidates(
    descriptor: Descriptor, loaded: Loaded, recipe: CheckedRecipe, networks: Networks
) -> list[Candidate]:
    """For table rows, embeddings and silhouettes, of which nothing is known beforehand."""
    chosen, table = replace(recipe, descriptor=Pixels.name), descriptor(loaded.samples, networks)

    def candidate(title: str, *, standardised: bool, lifted: bool) -> Candidate:
        def fit(positions: Ints, labels: Ints) -> Fit:
            front = _reduction(table[positions])
            rows = front(table[positions])
            spread = rows.std(axis=0, dtype=np.float64)
            # Features fill up with the leading coordinates, so those that vary most come first.
            kept = np.argsort(-spread, kind="stable")[:_WIDEST]
            units = np.where(standardised & (spread > 1e-12), spread, 1)[kept].astype(np.float32)
            # Regularise more with few samples or few subjects, whose scatter is mostly chance.
            subjects = len(np.unique(labels))
            ridge = 0.3 + len(kept) * (1 + 20 / subjects) / max(len(rows) - subjects, 1)
            subspace = fit_discriminant(rows[:, kept] / units, labels, ridge)
            [basis] = subspace.bases
            assert basis is not None
            subspace = replace(
                subspace, mean=subspace.mean * units, bases=(basis / units[:, None],)
            )
            projection = replace(front, kept=kept, discriminant=subspace, lifted=lifted)
            return Fit(chosen, projection, Metric("cosine" if lifted else "euclidean"))

        return Candidate(title, descriptor, loaded.part, table, fit)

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
