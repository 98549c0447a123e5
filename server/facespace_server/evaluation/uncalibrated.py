"""Named methods fitted with no threshold, where there are many fits and only ranks are wanted.

Calibration refits a method several times over, so it is most of what a training costs.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from facespace import Report
from facespace.errors import InvalidInputError
from facespace_server.evaluation.dataset import Dataset, LabelledFace, samples_of
from facespace_server.evaluation.scores import Search, search_by
from facespace_server.evaluation.splits import Split
from facespace_server.imaging import Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.projection import FeatureSpace
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import classic
from facespace_subspace import Ints, SubspaceError, reconstruction_error

_RECONSTRUCTED = 1_000


class ReconstructionErrors(NamedTuple):
    """A pixel method's normalised reconstruction error, on the enrolled faces and on the probes."""

    training: float | None = None
    test: float | None = None

    @classmethod
    def mean(cls, each: Sequence[Self]) -> Self:
        columns = ([x for x in column if x is not None] for column in zip(*each, strict=True))
        return cls(*(fmean(column) if column else None for column in columns))


@dataclass(frozen=True)
class MethodFitter:
    """Fits a named method to any of some faces."""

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
        try:
            return classic.fit_method(recipe, Subset.whole(corpus), self.read, clip=lenient)
        except SubspaceError as error:
            raise InvalidInputError(str(error)) from error

    def truncate(self, space: FeatureSpace, rank: tuple[int, ...], corpus: Corpus) -> FeatureSpace:
        return classic.truncate(space, rank, Subset.whole(corpus), self.read)

    def search(self, space: FeatureSpace, corpus: Corpus, sequences: bool) -> Search:
        subspace, nowhere = space.projection.subspace, Tail.through({0.5: 0, 1: 0})
        assert subspace is not None
        model = TrainedModel(
            recipe=space.chosen,
            descriptor=self.descriptor,
            space=space,
            calibration=Calibration(nowhere, far=0),
            basis=subspace,
            fitted_ids=corpus.sample_ids,
            report=Report("Not calibrated."),
            provisional=True,
        )
        return search_by(Recogniser.of(model, corpus, self.networks), sequences, decides=False)

    def losses(self, space: FeatureSpace, split: Split, splits: int) -> ReconstructionErrors:
        """Measured on a sample of the faces, which is smaller when there are many `splits`."""
        subspace, scale = space.projection.subspace, space.projection.scale
        chance, most = (
            random.Random(split.probes[0].frames[0].id),
            max(_RECONSTRUCTED // splits, 10),
        )

        def loss(faces: list[LabelledFace]) -> float | None:
            if not faces or subspace is None or not self.descriptor.spec.is_raw:
                return None
            rows = self.read(_ids(chance.sample(faces, min(len(faces), most))))
            return reconstruction_error(subspace, rows if scale is None else rows / scale)

        probed = [face for probe in split.probes for face in probe.frames if face.sample]
        return ReconstructionErrors(
            loss([face for face in split.enrolled if not face.refusal]), loss(probed)
        )


def _ids(faces: Sequence[LabelledFace]) -> Ints:
    return np.array([face.id for face in faces], np.int64)
