"""Seeded synthetic galleries of any size, made a batch at a time, and probes for them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facespace_server.recognition.index import Rows
from facespace_subspace import Floats, Ints

BATCH = 8192
CENTRES, GALLERY, KNOWN, STRANGERS = range(4)  # independent streams of random numbers


@dataclass(frozen=True)
class Vectors:
    """Subjects are normal around zero, and their samples are normal around them.

    Sample ids and subject ids count from 1, and a subject's samples are consecutive.
    """

    name: str
    per_subject: int  # divides BATCH
    decay: float  # the variance of feature i is i ** -decay
    scatter: float  # of a subject's samples, beside that of the subjects
    count: int = 1_000_000
    width: int = 256  # as under the default recipe

    def batches(self) -> Iterator[Rows]:
        for number, start in enumerate(range(0, self.count, BATCH)):
            places = np.arange(start, min(start + BATCH, self.count))
            features = self._centres(number).repeat(self.per_subject, axis=0)[: len(places)]
            if self.scatter:
                features += self.scatter * self._normal(len(places), GALLERY, number)
            yield Rows(places + 1, places // self.per_subject + 1, features)

    def known(self, count: int) -> tuple[Floats, Ints]:
        """New views of `count` subjects from all over the gallery, and those subjects' ids."""
        places = np.random.default_rng(KNOWN).integers(self.count, size=count)
        centres = [self._centres(at // BATCH)[at % BATCH // self.per_subject] for at in places]
        return centres + 0.5 * self._normal(count, KNOWN), places // self.per_subject + 1

    def strangers(self, count: int) -> Floats:
        """Views of `count` people who are not in the gallery."""
        return (1 + self.scatter**2) ** 0.5 * self._normal(count, STRANGERS)

    def _centres(self, batch: int) -> Floats:
        return self._normal(BATCH // self.per_subject, CENTRES, batch)

    def _normal(self, count: int, stream: int, batch: int = 0) -> Floats:
        deviations = np.arange(1, self.width + 1, dtype=np.float32) ** (-self.decay / 2)
        generator = np.random.default_rng([stream, batch, self.per_subject])
        return generator.standard_normal((count, self.width), np.float32) * deviations


RANDOM = Vectors("random", per_subject=1, decay=0, scatter=0)
CLUSTERED = Vectors("clustered", per_subject=8, decay=1, scatter=0.5)
