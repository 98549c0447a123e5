"""Classic methods fitted with no threshold, for many fits of which only the ranking is needed.

Calibration refits a method several times over, so it is most of what a training costs.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from facespace import Report
from facespace_server.evaluation.dataset import Dataset, LabelledFace, samples_of
from facespace_server.evaluation.splits import Split
from facespace_server.imaging import Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.model import TrainedModel, subspace_errors_as_invalid_input
from facespace_server.recognition.projection import FeatureSpace
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import classic, methods
from facespace_server.recognition.training.rank_choice import choose_rank
from facespace_subspace import Ints, reconstruction_error

_RECONSTRUCTED = 1_000


class ReconstructionErrors(NamedTuple):
    """A pixel method's normalised reconstruction error, on the enrolled faces and on the probes."""

    training: float | None = None
    test: float | None = None

    @classmethod
    def mean(cls, each: Sequence[Self]) -> Self:
        training = [one.training for one in each if one.training is not None]
        test = [one.test for one in each if one.test is not None]
        return cls(fmean(training) if training else None, fmean(test) if test else None)


@dataclass(frozen=True)
class MethodFitter:
    """Fits a classic method to any subset of a dataset's faces."""

    descriptor: Descriptor
    networks: Networks
    faces: dict[int, LabelledFace]

    @classmethod
    def of(cls, faces: Dataset, recipe: CheckedRecipe, networks: Networks) -> Self:
        descriptor = classic.choose_descriptor(recipe, faces.layout, networks)
        return cls(descriptor, networks, {face.id: face for face in faces})

    def modes(self, method: str) -> int:
        """How many numbers a rank of this method has."""
        first = next(face for face in self.faces.values() if face.sample)
        return {"bdpca": 2, "mpca": self.read(_ids([first])).ndim - 1}.get(method, 1)

    def read(self, ids: Ints) -> Array:
        """The (n, *shape) descriptors of the faces with these ids."""
        return self.descriptor(samples_of(self.faces[each] for each in ids.tolist()), self.networks)

    def fit(self, recipe: CheckedRecipe, corpus: Corpus, *, lenient: bool) -> FeatureSpace:
        subset = Subset.whole(corpus)
        with subspace_errors_as_invalid_input():
            choice = choose_rank(recipe, corpus.layout, subset, self.read)
            return methods.fit_method(choice.recipe, subset, self.read, clip=lenient)

    def truncate(self, space: FeatureSpace, rank: tuple[int, ...], corpus: Corpus) -> FeatureSpace:
        return methods.truncate(space, rank, Subset.whole(corpus), self.read)

    def recogniser(self, space: FeatureSpace, corpus: Corpus) -> Recogniser:
        """Its threshold is zero, so only its ranking means anything."""
        subspace = space.projection.subspace
        assert subspace is not None
        model = TrainedModel(
            recipe=space.chosen,
            descriptor=self.descriptor,
            space=space,
            calibration=Calibration(Tail.through({0.5: 0, 1: 0}), far=0),
            basis=subspace,
            fitted_ids=corpus.sample_ids,
            report=Report("Not calibrated."),
            provisional=True,
        )
        return Recogniser.of(model, corpus, self.networks)

    def losses(self, space: FeatureSpace, split: Split, splits: int) -> ReconstructionErrors:
        """Measured on a sample of the faces, which is smaller when there are many `splits`."""
        subspace, scale = space.projection.subspace, space.projection.scale
        generator = random.Random(split.probes[0].frames[0].id)
        most = max(_RECONSTRUCTED // splits, 10)

        def loss(faces: list[LabelledFace]) -> float | None:
            if not faces or subspace is None or not self.descriptor.spec.is_raw:
                return None
            rows = self.read(_ids(generator.sample(faces, min(len(faces), most))))
            return reconstruction_error(subspace, rows if scale is None else rows / scale)

        probed = [face for probe in split.probes for face in probe.frames if face.sample]
        enrolled = [face for face in split.enrolled if not face.refusal]
        return ReconstructionErrors(loss(enrolled), loss(probed))


def _ids(faces: Sequence[LabelledFace]) -> Ints:
    return np.array([face.id for face in faces], np.int64)
