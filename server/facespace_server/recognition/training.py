"""Training: a pure function from a gallery's samples and a recipe to a model."""

from dataclasses import replace

import numpy as np

from facespace import Report
from facespace.errors import InvalidInputError, NotReadyError
from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.recognition import tiny
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.descriptors import Descriptor
from facespace_server.recognition.fitting import Fitted, Progress, by_choice, by_name
from facespace_server.recognition.model import Model
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.reporting import network_notes, write_report
from facespace_server.recognition.sampling import Part
from facespace_subspace import Subspace, SubspaceError, fit_bdpca, fit_mpca

_BASIS_SAMPLES = 500
_BASIS_ENERGY = 0.97


def train(
    corpus: Corpus,
    recipe: Recipe,
    networks: Networks,
    *,
    lenient: bool = False,
    progress: Progress = lambda stage, done: None,
) -> Model:
    """Fit `recipe` and calibrate it. The same samples give the same model, in any order.

    `lenient` lowers whatever asks too much of the gallery, where that would otherwise be an
    error. `progress` is told the stage and the share done, often; it may raise, to cancel.
    """
    if not len(corpus.sample_ids):
        raise NotReadyError("The gallery has no samples to train on. Enrol someone first.")
    progress("loading", 0.0)
    whole = Part.whole(corpus)
    try:
        if recipe.method == "auto":
            fitted = by_choice(corpus, whole, recipe, networks, progress)
        else:
            fitted = by_name(corpus, recipe, networks, lenient, progress)
        progress("reporting", 0.95)
        basis = _pixel_basis(corpus, fitted, networks)
    except SubspaceError as error:
        raise InvalidInputError(str(error)) from error

    tried, calibration = fitted.tried, fitted.calibration
    if fitted.measurement and not recipe.class_means:
        # Each sample of a subject that the trials left out is one more chance for a stranger.
        crowding = len(whole) / whole.subjects / (len(tried) / tried.subjects)
        calibration = replace(calibration, margin=calibration.margin * max(crowding, 1))
    fitted_ids = np.union1d(fitted.part.ids, tried.ids)
    return Model(
        recipe=recipe,
        descriptor=fitted.descriptor,
        fit=fitted.fit,
        calibration=calibration,
        basis=basis,
        fitted_ids=fitted_ids,
        report=write_report(fitted, whole, len(fitted_ids), networks.embedder is not None),
        provisional=fitted.measurement is None,
    )


def starter(layout: Layout, networks: Networks) -> Model | None:
    """The model that is fitted on nothing, and so can advise a gallery's first enrolments."""
    if layout.framing is Framing.TENSOR:
        return None
    descriptor, fit = tiny.unfitted(layout, Recipe(), networks)
    return Model(
        recipe=Recipe(),
        descriptor=descriptor,
        fit=fit,
        calibration=tiny.fixed_calibration(descriptor),
        basis=fit_bdpca(np.zeros((1, *layout.shape)), clip=True),
        fitted_ids=np.empty(0, np.int64),
        report=Report("Not trained yet.", network_notes(descriptor, networks.embedder is not None)),
        provisional=True,
    )


def _pixel_basis(corpus: Corpus, fitted: Fitted, networks: Networks) -> Subspace:
    """A pixel method's own basis. Any other model gets one, so that it can reconstruct."""
    chosen, subspace = fitted.fit.chosen, fitted.fit.projection.subspace
    if subspace is not None and chosen.method != "auto" and chosen.descriptor == "pixels":
        return subspace
    pixels = Descriptor("pixels", corpus.layout, fitted.descriptor.detector)
    batches = fitted.tried.limited(_BASIS_SAMPLES).batches()
    faces = np.concatenate([pixels(corpus.load(batch.ids), networks) for batch in batches])
    return fit_mpca(faces, energy=_BASIS_ENERGY, clip=True, iterations=0)
