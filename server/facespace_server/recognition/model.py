"""The immutable result of a training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facespace import Report
from facespace.errors import InvalidInputError
from facespace_server.imaging import Framing, Layout, Networks, Sample
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.descriptors import Descriptor
from facespace_server.recognition.eigenfaces import draw_sheet
from facespace_server.recognition.projection import Fit
from facespace_server.recognition.recipe import Recipe, check_rate
from facespace_server.recognition.sampling import BATCH
from facespace_subspace import Floats, Ints, Metric, Subspace, SubspaceError


class Reconstruction(NamedTuple):
    array: Floats  # in the shape and the units of a normalised face, and not clipped
    residual: Floats  # the face less `array`
    error: float  # the residual's norm: the distance from face space
    rank: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """Safe to share between threads, and to pickle."""

    recipe: Recipe  # as asked
    descriptor: Descriptor
    fit: Fit
    calibration: Calibration
    basis: Subspace  # over pixels, for `reconstruct`
    fitted_ids: Ints  # every sample that left a trace, ascending
    report: Report
    provisional: bool  # the gallery was too small to calibrate on

    @property
    def chosen(self) -> Recipe:
        """The recipe with every choice resolved."""
        return self.fit.chosen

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
        return self.fit.metric

    @property
    def feature_shape(self) -> tuple[int, ...]:
        return self.fit.projection.feature_shape

    @property
    def width(self) -> int:
        return self.fit.projection.width

    def features(self, samples: Sequence[Sample], networks: Networks) -> Floats:
        """The (n, width) features of any number of samples."""
        if 0 < len(samples) <= BATCH:
            return self.fit.projection(self.descriptor(samples, networks))
        rows = np.empty((len(samples), self.width), np.float32)
        for start in range(0, len(samples), BATCH):
            rows[start : start + BATCH] = self.features(samples[start : start + BATCH], networks)
        return rows

    def threshold(
        self, subjects: int, rate: float | None = None, frames: int | None = None
    ) -> float:
        """For a search among `subjects`, by one sample or by a sequence of so many `frames`."""
        return self.calibration.threshold(subjects, self._rate(rate), frames)

    def verify_threshold(self, rate: float | None = None, subjects: int = 0) -> float:
        """For one claimed subject. It tightens once the gallery's `subjects` include newcomers."""
        return self.calibration.verify_threshold(self._rate(rate), subjects)

    def outgrown(self, subjects: int, samples: int) -> bool:
        """Whether a gallery of this size deserves a new fit. Each one puts the next further off."""
        then = self.report
        # A model that saw only a sample of its gallery has little to learn from a larger one.
        growth = 1 if self.provisional else 1.25 if then.fitted_samples == then.samples else 2
        return subjects > growth * then.subjects or samples >= max(2 * then.samples, 1)

    def reconstruct(
        self, sample: Sample, networks: Networks, rank: tuple[int, ...] | None = None
    ) -> Reconstruction:
        """The sample as the pixel basis sees it, at that basis's rank or a lower one."""
        face = replace(self.descriptor, name="pixels", network=None)([sample], networks)
        scale = self.fit.projection.scale if self.descriptor.name == "pixels" else None
        units = np.float32(1) if scale is None else scale
        try:
            basis = self.basis if rank is None else self.basis.truncate(rank)
            [array] = basis.reconstruct(basis.project(face / units)) * units
        except SubspaceError as error:
            raise InvalidInputError(str(error)) from error
        residual = face[0] - array
        return Reconstruction(array, residual, float(np.linalg.norm(residual)), basis.rank)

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
