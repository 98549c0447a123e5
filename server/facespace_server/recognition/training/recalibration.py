"""Calibrating a model again without fitting it: on a large gallery, or after an upgrade."""

from dataclasses import replace
from functools import partial

import numpy as np

from facespace_server.imaging import Networks, degradation
from facespace_server.recognition.calibration import small_gallery, whole_gallery
from facespace_server.recognition.calibration.rates import rate_of
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors.faces import Embedding, Fused, Texture, stacked
from facespace_server.recognition.index import Index
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.progress import Heartbeat, Progress
from facespace_server.recognition.projection import FeatureSpace, Projection, fit_discriminant
from facespace_server.recognition.training import auto, classic, unfitted
from facespace_server.recognition.training.auto import AutoCandidate, LoadedSubset
from facespace_server.recognition.training.result import FitResult
from facespace_server.recognition.training.summary import even_steps, write_report
from facespace_subspace import Ints

# Searching all of a gallery is worth it once that has this many times the subjects of the trials.
_GROWTH = 1.5
_MOST_OPERATIONS = 10**12
# The ridges of the first release's LDA, as shares of the total within-subject variance.
_FIRST_RIDGES = {Texture.name: 0.0007, Fused.name: 0.002, Embedding.name: 0.03}


def calibrate_on_index(
    model: TrainedModel, index: Index, subjects: int, heartbeat: Heartbeat
) -> TrainedModel:
    """The model, checked against a gallery that has far more `subjects` than its trials had."""
    calibration = model.calibration
    if subjects < max(_GROWTH * calibration.searched, whole_gallery.FEWEST_SEARCHES):
        return model
    # amd measures every row, where the other metrics exclude nearly all by lower bounds.
    cost = len(index) * model.width * (1000 if model.metric.name == "amd" else 1)
    affordable = max(_MOST_OPERATIONS // max(cost, 1), whole_gallery.FEWEST_SEARCHES)
    probes = index.one_each(min(affordable, whole_gallery.SEARCHES), avoid=model.fitted_ids)
    if len(probes.sample_ids) < whole_gallery.FEWEST_SEARCHES:
        return model
    probes = probes._replace(features=model.space.projection.as_probes(probes.features))
    strangers = whole_gallery.search_strangers(index, probes, calibration.tail.origin, heartbeat)
    rate = model.recipe.false_match_rate
    calibration, named = whole_gallery.tighten(calibration, strangers, subjects, len(index), rate)
    report = replace(
        model.report,
        false_match=rate_of(named, len(strangers)),
        stranger_distances=even_steps(strangers),
    )
    return replace(model, calibration=calibration, report=report)


def recalibrate(
    model: TrainedModel, corpus: Corpus, networks: Networks, progress: Progress
) -> TrainedModel:
    """A model of the first release, with the calibration and the report of today's."""
    whole = Subset.whole(corpus)
    subset = whole.take(np.flatnonzero(np.isin(whole.ids, model.fitted_ids)))
    if model.chosen.method == "auto":
        loaded = LoadedSubset.of(corpus, subset, networks, progress)
        fitted = _calibrate_auto(model, loaded, progress)
    else:
        descriptor, space = model.descriptor, model.space
        read = classic.reader(corpus, descriptor, networks, partial(progress, "describing", 0.1))
        fitted = classic.calibrate(corpus, descriptor, space, subset, read, networks, progress)
    then = model.report
    report = replace(
        write_report(fitted, whole, then.fitted_samples, networks),
        summary=then.summary,
        subjects=then.subjects,
        samples=then.samples,
        candidates=then.candidates,
    )
    return replace(model, calibration=fitted.calibration, report=report)


def _calibrate_auto(model: TrainedModel, loaded: LoadedSubset, progress: Progress) -> FitResult:
    descriptor, space, networks = model.descriptor, model.space, loaded.networks
    usable = loaded.usable(descriptor)
    has_fit = space.projection.discriminant is not None
    # Poor samples are left out, unless too few others would remain.
    if usable.samples and (usable.allows_trials or not has_fit):
        loaded = usable
    subset, samples = loaded.subset, loaded.samples
    features, result = model.features(samples, networks), None
    if not has_fit:
        calibration = unfitted.calibrate(descriptor, networks, samples, features, subset.labels)
    elif not loaded.allows_trials:
        calibration = small_gallery.from_neighbours(model.layout, space, features, subset.labels)
    else:
        candidate = _first_release_candidate(model, loaded)
        heartbeat = partial(progress, "calibrating", 0.5)
        result = candidate.measure(model.recipe.false_match_rate, heartbeat)
        calibration = result.calibration
    title = descriptor.name if has_fit else ""
    return FitResult(descriptor, space, calibration, subset, subset, features, result, title=title)


def _first_release_candidate(model: TrainedModel, loaded: LoadedSubset) -> AutoCandidate:
    """Trials must fit as the model was fitted: for faces, by one LDA of the whole descriptor."""
    descriptor, samples, networks = model.descriptor, loaded.samples, loaded.networks
    if descriptor.spec.is_raw:
        candidates = auto.value_candidates(descriptor, loaded, model.recipe)
        chosen = (each for each in candidates if f"Chose {each.title}," in model.report.summary)
        return next(chosen, candidates[0])

    table = descriptor(samples, networks)
    views = [table]
    if not isinstance(descriptor, Embedding):
        texture = Texture(descriptor.layout, descriptor.detector)
        views = texture.views(samples, networks, loaded.heartbeat, [degradation.jittered] * 3)
    if isinstance(descriptor, Fused):
        views = [np.concatenate([table[:, : -view.shape[1]], view], axis=1) for view in views]
    ridge = _FIRST_RIDGES[descriptor.name] * table.shape[1]

    def fit(positions: Ints, labels: Ints) -> FeatureSpace:
        subspace = fit_discriminant(*stacked(views, positions, labels), ridge)
        projection = Projection(table.shape[1:], discriminant=subspace, lifted=True)
        return FeatureSpace(model.chosen, projection, model.metric)

    return AutoCandidate(descriptor.name, descriptor, loaded.subset, table, fit)
