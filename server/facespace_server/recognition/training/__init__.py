"""Training: a pure function from a gallery's samples and a recipe to a model."""

import numpy as np

from facespace import Report
from facespace.errors import NotReadyError
from facespace_server.imaging import Framing, Layout, Networks
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors.base import Pixels
from facespace_server.recognition.descriptors.faces import Embedding, Texture
from facespace_server.recognition.model import TrainedModel, subspace_errors_as_invalid_input
from facespace_server.recognition.progress import Progress
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import unfitted
from facespace_server.recognition.training.auto import fit_auto
from facespace_server.recognition.training.classic import fit_classic
from facespace_server.recognition.training.result import FitResult
from facespace_server.recognition.training.summary import network_notes, write_report
from facespace_subspace import Subspace, fit_bdpca, fit_mpca

_BASIS_SAMPLES = 500
_BASIS_ENERGY = 0.97


def train(
    corpus: Corpus,
    recipe: CheckedRecipe,
    networks: Networks,
    *,
    lenient: bool = False,
    progress: Progress = lambda stage, done: None,
) -> TrainedModel:
    """Fit `recipe` and calibrate it. The same samples give the same model, in any order.

    `lenient` lowers a rank that is too high for the gallery, instead of raising an error.
    """
    if not len(corpus.sample_ids):
        raise NotReadyError("The gallery has no samples to train on. Enrol someone first.")
    progress("loading", 0.0)
    whole = Subset.whole(corpus)
    with subspace_errors_as_invalid_input():
        if recipe.method == "auto":
            fitted = fit_auto(corpus, whole, recipe, networks, progress)
        else:
            fitted = fit_classic(corpus, whole, recipe, networks, lenient, progress)
        progress("reporting", 0.95)
        # A gallery whose every sample is poor can still reconstruct.
        for_basis = (fitted.tried if len(fitted.tried) else whole).limited(_BASIS_SAMPLES)
        basis = _pixel_basis(corpus, for_basis, fitted, networks)

    fitted_ids = np.unique(np.concatenate([fitted.subset.ids, fitted.tried.ids, for_basis.ids]))
    return TrainedModel(
        recipe=recipe,
        descriptor=fitted.descriptor,
        space=fitted.space,
        calibration=fitted.calibration,
        basis=basis,
        fitted_ids=fitted_ids,
        report=write_report(fitted, whole, len(fitted_ids), networks),
        provisional=fitted.measurement is None,
    )


def untrained_model(layout: Layout, networks: Networks) -> TrainedModel | None:
    """A model with no fit, by which a gallery's enrolments are checked before it is trained."""
    if layout.framing is Framing.TENSOR:
        return None
    # The network may be unable to read this gallery's crops, which only a training finds out.
    embedder = networks.embedder if layout.framing is Framing.PHOTO else None
    kind = Embedding if embedder and embedder.reference else Texture
    descriptor = kind.choose(layout, networks)
    space = unfitted.descriptor_space(descriptor, CheckedRecipe(), networks)
    no_ids = np.empty(0, np.int64)
    features = np.empty((0, space.projection.width), np.float32)
    return TrainedModel(
        recipe=CheckedRecipe(),
        descriptor=descriptor,
        space=space,
        calibration=unfitted.calibrate(descriptor, networks, [], features, no_ids),
        basis=fit_bdpca(np.zeros((1, *layout.shape)), clip=True),
        fitted_ids=no_ids,
        report=Report("Not trained yet.", network_notes(descriptor, networks)),
        provisional=True,
    )


def _pixel_basis(corpus: Corpus, subset: Subset, fitted: FitResult, networks: Networks) -> Subspace:
    """A pixel method's own basis. Any other model gets one, so that it can reconstruct."""
    chosen, subspace = fitted.space.chosen, fitted.space.projection.subspace
    if subspace is not None and chosen.method != "auto" and fitted.descriptor.spec.is_raw:
        return subspace
    pixels = Pixels(corpus.layout, fitted.descriptor.detector)
    faces = np.concatenate([pixels(corpus.load(batch.ids), networks) for batch in subset.batches()])
    return fit_mpca(faces, energy=_BASIS_ENERGY, clip=True, iterations=0)
