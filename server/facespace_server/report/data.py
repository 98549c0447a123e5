"""What the figures are drawn from: a bounded sample of the gallery, and fits to it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.evaluation.dataset import Dataset, LabelledFace
from facespace_server.evaluation.splits import SplitPlan, first_k
from facespace_server.evaluation.study import RecipeResult, Study, evaluate
from facespace_server.evaluation.sweeps import Sweep, sweep
from facespace_server.evaluation.uncalibrated import MethodFitter
from facespace_server.imaging import Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.report.figure import NoFigureError
from facespace_subspace import Subspace, fit_pca

_SAMPLES, _NUMBERS = 500, 1 << 24
_LADDER = (1, 2, 4, 8, 16, 32, 64, 128, 192)
_HIGHEST = {"pca": 192, "2dpca": 16, "bdpca": 32, "mpca": 32}


@dataclass(frozen=True)
class ReportData:
    """Where there is a `study`, its measurements take the place of those on the sample."""

    corpus: Corpus
    model: TrainedModel
    names: Mapping[int, str]
    networks: Networks
    study: Study | None = None

    @cached_property
    def subjects(self) -> int:
        return len(np.unique(self.corpus.subject_ids))

    @cached_property
    def faces(self) -> Dataset:
        """The sample, in the order of enrolment."""
        corpus = self.corpus
        if not len(corpus.sample_ids):
            raise NoFigureError("Nobody is enrolled.")
        limit = min(_SAMPLES, max(8, _NUMBERS // prod(corpus.layout.shape)))
        places = np.flatnonzero(np.isin(corpus.sample_ids, Subset.whole(corpus).limited(limit).ids))
        places = places[np.argsort(corpus.sample_ids[places])]
        ids, subject_ids = corpus.sample_ids[places], corpus.subject_ids[places]
        rows = zip(ids.tolist(), subject_ids.tolist(), corpus.load(ids), strict=True)
        gallery = [LabelledFace(number, owner, "", sample) for number, owner, sample in rows]
        return Dataset(corpus.layout, self.names, gallery, {})

    @property
    def is_own_basis(self) -> bool:
        """Whether the model searches by a basis over pixels, which is then the one to show."""
        chosen, is_raw = self.model.chosen, self.model.descriptor.spec.is_raw
        return chosen.method != "auto" and is_raw and not chosen.standardize

    @cached_property
    def pixels(self) -> Array:
        """The (n, *shape) sample, as `basis` takes it."""
        fitter = self._fitter
        if self.is_own_basis and self.model.descriptor != fitter.descriptor:
            fitter = MethodFitter(self.model.descriptor, self.networks, fitter.faces)
        return fitter.read(np.array(list(fitter.faces)))

    @cached_property
    def basis(self) -> Subspace:
        """The model's own, or else the sample's eigenfaces."""
        if not np.ptp(self.pixels, axis=0).any():
            raise NoFigureError("It takes two samples that differ. Enrol another.")
        return self.model.basis if self.is_own_basis else fit_pca(self.pixels, 200, clip=True)

    @property
    def results(self) -> list[RecipeResult]:
        return self.study.results if self.study else [self.own_result]

    @cached_property
    def own_result(self) -> RecipeResult:
        """The model's recipe, measured on the same probes as `sweeps`."""
        if self.study and self.study.sweeps:
            return self.study.results[0]
        return evaluate(self.faces, self._plan, self.model.recipe, self.networks, lenient=True)

    @cached_property
    def sweeps(self) -> list[Sweep]:
        if self.study and self.study.sweeps:
            return self.study.sweeps
        modes = len(self.corpus.layout.shape)
        sweeps = []
        for method in {1: ["pca"], 2: list(_HIGHEST)}.get(modes, ["pca", "mpca"]):
            ranks = [(rank,) for rank in _LADDER if rank <= _HIGHEST[method]]
            with suppress(InvalidInputError):  # A mode may be too large for one of the methods.
                sweeps.append(sweep(self._fitter, self._plan, CheckedRecipe(method), ranks))
        return sweeps

    def how_measured(self, *, swept: bool) -> str:
        """How `sweeps`, or else `results`, were measured."""
        if self.study and (self.study.sweeps or not swept):
            return f"Measured with {self.study.plan.description}."
        [split] = self._plan.closed
        return (
            f"Measured by enrolling {len(split.enrolled):,} samples, the first half of each "
            f"person's, and searching for the other {len(split.probes):,}."
        )

    @cached_property
    def _fitter(self) -> MethodFitter:
        return MethodFitter.of(self.faces, CheckedRecipe("pca"), self.networks)

    @cached_property
    def _plan(self) -> SplitPlan:
        try:
            return replace(first_k(self.faces, None), open=())
        except InvalidInputError:
            raise NoFigureError(
                "It takes two people, and a second sample of someone to search for. Enrol more."
            ) from None
