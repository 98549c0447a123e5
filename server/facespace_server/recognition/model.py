"""The result of a training: a descriptor, the feature space fitted to it, and a calibration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from facespace import Quality, Report
from facespace.errors import InvalidInputError
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.imaging.parallel import CORES, on_every_core
from facespace_server.imaging.quality import is_usable, measure
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.corpus import BATCH
from facespace_server.recognition.descriptors.base import Descriptor, Pixels
from facespace_server.recognition.eigenfaces import draw_sheet
from facespace_server.recognition.index import Rows
from facespace_server.recognition.projection import FeatureSpace
from facespace_server.recognition.recipe import CheckedRecipe, check_rate
from facespace_subspace import Floats, Ints, Metric, Subspace, SubspaceError


@contextmanager
def subspace_errors_as_invalid_input() -> Iterator[None]:
    """The library's errors, such as a rank that is too high, are written for the caller too."""
    try:
        yield
    except SubspaceError as error:
        raise InvalidInputError(str(error)) from error


class ReconstructedFace(NamedTuple):
    array: Floats  # in the shape and the units of a normalised face, and not clipped
    residual: Floats  # the face minus `array`
    error: float  # the residual's norm: the distance from face space
    rank: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """Safe to share between threads, and to pickle."""

    recipe: CheckedRecipe  # as asked
    descriptor: Descriptor
    space: FeatureSpace
    calibration: Calibration
    basis: Subspace  # over pixels, for `reconstruct`
    fitted_ids: Ints  # every sample that any part of the model was computed from, ascending
    report: Report
    provisional: bool  # the gallery was too small to calibrate on
    # The kinds of network that the model before it used, but that were missing at this fit.
    awaited_networks: tuple[str, ...] = ()

    @property
    def chosen(self) -> CheckedRecipe:
        """The recipe with every choice resolved."""
        return self.space.chosen

    @property
    def layout(self) -> Layout:
        return self.descriptor.layout

    @property
    def detector(self) -> str | None:
        return self.descriptor.detector

    @property
    def network(self) -> str | None:
        """The SHA-256 of the embedder that the model needs."""
        return self.descriptor.network

    @property
    def metric(self) -> Metric:
        return self.space.metric

    @property
    def feature_shape(self) -> tuple[int, ...]:
        return self.space.projection.feature_shape

    @property
    def width(self) -> int:
        return self.space.projection.width

    @property
    def comparison_cost(self) -> int:
        """Roughly the operations in one distance. amd has no matrix product, and so is slower."""
        return self.width * (10 if self.metric.name == "amd" else 1)

    def features(
        self,
        samples: Sequence[FaceSample],
        networks: Networks,
        *,
        enrolled: bool = False,
        quick: bool = False,
    ) -> Floats:
        """The (n, width) features of any number of samples: of probes, or `enrolled`.

        `quick` ones are from one view of each face, where the descriptor would take two.
        """
        rows = np.empty((len(samples), self.width), np.float32)
        for start in range(0, len(samples), BATCH):
            descriptors = self.descriptor(samples[start : start + BATCH], networks, quick=quick)
            rows[start : start + BATCH] = self.space.projection(descriptors, enrolled=enrolled)
        return rows

    def precompute(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> None:
        """Do the slow steps of `features` and `quality` on every core, and cache them.

        A lone photo's embedder gains most from two cores, so its other steps run beside it only if
        there is a third.
        """
        if self.layout.framing is not Framing.PHOTO:
            return  # A crop's steps are too short to share out.
        steps: list[Callable[[], object]] = []
        for sample in samples:
            steps += [
                partial(part, [sample], networks, quick=quick) for part in self.descriptor.parts()
            ]
            steps.append(partial(measure, sample, self.layout, networks))
        if len(samples) > 1 or CORES > 2:
            on_every_core(lambda step: step(), steps)
        else:
            for step in steps:
                step()

    def quality(self, samples: Sequence[FaceSample], networks: Networks) -> list[Quality | None]:
        return self.descriptor.quality(samples, networks)

    def searched(self, samples: Sequence[FaceSample], networks: Networks) -> Ints:
        """The positions of those enrolled `samples` that a search covers."""
        if searches_poor_samples(self.chosen, self.layout):
            return np.arange(len(samples))
        return np.flatnonzero([is_usable(each) for each in self.quality(samples, networks)])

    def rows(
        self, sample_ids: Ints, subject_ids: Ints, samples: Sequence[FaceSample], networks: Networks
    ) -> Rows:
        """The features of those enrolled `samples` that a search covers, with their ids."""
        kept = self.searched(samples, networks)
        features = self.features([samples[place] for place in kept], networks, enrolled=True)
        return Rows(sample_ids[kept], subject_ids[kept], features)

    def threshold(
        self, subjects: int, rate: float | None = None, frames: int | None = None, samples: int = 0
    ) -> float:
        """For a search among `subjects`, by one sample or by a sequence of so many `frames`."""
        return self.calibration.threshold(self._rate(rate), subjects, samples, frames)

    def verify_threshold(
        self, rate: float | None = None, subjects: int = 0, samples: int = 0
    ) -> float:
        """For one claimed subject. It tightens once the gallery's `subjects` include newcomers."""
        return self.calibration.verify_threshold(self._rate(rate), subjects, samples)

    def basis_at(self, rank: tuple[int, ...] | None) -> Subspace:
        """The pixel basis, cut to a lower `rank` if one is given."""
        with subspace_errors_as_invalid_input():
            return self.basis if rank is None else self.basis.truncate(rank)

    def reconstruct(
        self, sample: FaceSample, networks: Networks, rank: tuple[int, ...] | None = None
    ) -> ReconstructedFace:
        """The sample projected on the pixel basis and back, at that basis's rank or a lower one."""
        face = Pixels(self.layout, self.detector, colour=self.descriptor.colour)([sample], networks)
        scale = self.space.projection.scale if self.descriptor.spec.is_raw else None
        units = np.float32(1) if scale is None else scale
        basis = self.basis_at(rank)
        with subspace_errors_as_invalid_input():
            [array] = basis.reconstruct(basis.project(face / units)) * units
        residual = face[0] - array
        return ReconstructedFace(array, residual, float(np.linalg.norm(residual)), basis.rank)

    def eigenfaces(self, count: int) -> Array:
        """One uint8 picture of the mean face and up to `count` leading basis images."""
        if self.layout.framing is Framing.TENSOR and self.basis.mean.ndim < 2:
            raise InvalidInputError(
                "This gallery holds vectors, which make no picture. Fetch the basis as arrays."
            )
        return draw_sheet(self.basis, count, colour=self.descriptor.colour)

    def _rate(self, rate: float | None) -> float:
        if rate is None:
            return self.recipe.false_match_rate
        check_rate(rate)
        return rate


def searches_poor_samples(recipe: CheckedRecipe, layout: Layout) -> bool:
    """The classic methods are compared on every sample of a set, however poor."""
    return recipe.method != "auto" and layout.framing is not Framing.PHOTO
