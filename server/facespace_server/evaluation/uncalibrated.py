"""Named methods fitted with no threshold, where there are many fits and only ranks are wanted.

Calibration refits a method several times over, so it is most of what a training costs.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.evaluation.answers import DEEPEST_RANK, Search, Verdict
from facespace_server.evaluation.faces import Face, Faces, samples_of
from facespace_server.evaluation.splits import Split
from facespace_server.imaging import Networks
from facespace_server.imaging.samples import Array
from facespace_server.recognition import named
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.descriptors import Descriptor
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.projection import Fit
from facespace_server.recognition.recipe import Recipe
from facespace_server.recognition.recogniser import subject_means
from facespace_server.recognition.sampling import BATCH, Part
from facespace_subspace import Floats, Ints, SubspaceError, reconstruction_error

_RECONSTRUCTED = 1_000


class Losses(NamedTuple):
    """A pixel method's normalised reconstruction error, on the enrolled faces and on the probes."""

    training: float | None = None
    test: float | None = None

    @classmethod
    def mean(cls, each: Sequence[Self]) -> Self:
        columns = ([x for x in column if x is not None] for column in zip(*each, strict=True))
        return cls(*(fmean(column) if column else None for column in columns))


@dataclass(frozen=True)
class Workbench:
    """Works out each face's descriptor once, however many fits read it."""

    descriptor: Descriptor
    networks: Networks
    faces: dict[int, Face]
    _rows: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, faces: Faces, recipe: Recipe, networks: Networks) -> Self:
        name = recipe.descriptor or "pixels"
        descriptor = Descriptor.choose(name, faces.layout, networks, colour=recipe.colour)
        return cls(descriptor, networks, {face.id: face for face in faces})

    def modes(self, method: str) -> int:
        """How many numbers a rank of this method has."""
        first = next(face for face in self.faces.values() if face.sample)
        return {"bdpca": 2, "mpca": self.read(_ids([first])).ndim - 1}.get(method, 1)

    def read(self, ids: Ints) -> Array:
        """The (n, *shape) descriptors of the faces with these ids."""
        new = [self.faces[number] for number in ids.tolist() if number not in self._rows]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            rows = self.descriptor(samples_of(batch), self.networks)
            self._rows.update(zip((face.id for face in batch), rows, strict=True))
        return np.stack([self._rows[number] for number in ids.tolist()])

    def fit(self, recipe: Recipe, corpus: Corpus, *, lenient: bool) -> Fit:
        try:
            return named.fit_named(recipe, Part.whole(corpus), self.read, clip=lenient)
        except SubspaceError as error:
            raise InvalidInputError(str(error)) from error

    def truncate(self, fit: Fit, rank: tuple[int, ...], corpus: Corpus) -> Fit:
        return named.truncate(fit, rank, Part.whole(corpus), self.read)

    def search(self, fit: Fit, corpus: Corpus, sequences: bool) -> Search:
        rows = Rows(corpus.sample_ids, corpus.subject_ids, self._features(fit, corpus.sample_ids))
        if fit.chosen.class_means:
            rows = subject_means(rows)
        index = Index.build(fit.metric, fit.projection.width, [rows])

        def search(probes: list[list[Face]]) -> list[Verdict]:
            if sequences:
                clips = (self._features(fit, _ids(frames)) for frames in probes)
                found = [index.search_sequence(frames, DEEPEST_RANK) for frames in clips]
            else:
                features = self._features(fit, _ids([face for [face] in probes]))
                found = index.search(features, DEEPEST_RANK)
            return [(None, hits, None) for hits in found]

        return search

    def losses(self, fit: Fit, split: Split, splits: int) -> Losses:
        """Measured on a sample of the faces, which is smaller when there are many `splits`."""
        subspace, scale = fit.projection.subspace, fit.projection.scale
        chance, most = (
            random.Random(split.probes[0].frames[0].id),
            max(_RECONSTRUCTED // splits, 10),
        )

        def loss(faces: list[Face]) -> float | None:
            if not faces or subspace is None or self.descriptor.name != "pixels":
                return None
            rows = self.read(_ids(chance.sample(faces, min(len(faces), most))))
            return reconstruction_error(subspace, rows if scale is None else rows / scale)

        probed = [face for probe in split.probes for face in probe.frames if face.sample]
        return Losses(loss([face for face in split.enrolled if not face.refusal]), loss(probed))

    def _features(self, fit: Fit, ids: Ints) -> Floats:
        batches = np.split(ids, range(BATCH, len(ids), BATCH))
        return np.concatenate([fit.projection(self.read(batch)) for batch in batches])


def _ids(faces: Sequence[Face]) -> Ints:
    return np.array([face.id for face in faces], np.int64)
