"""Faces as short strings of bytes, which can be compared without a gallery's model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.imaging import FaceSample, Layout, Networks
from facespace_server.imaging.networks.embedder import unit
from facespace_server.imaging.networks.record import Reference
from facespace_server.recognition import pairs
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.projection import Projection
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import unfitted
from facespace_subspace import Floats

_NUMBER = np.dtype("<f2")
_PREFIX_BYTES = 8
# How far apart some faces lie is measured on this many of them.
_SPREAD_SAMPLE = 500


class EmbeddedFaces(NamedTuple):
    vectors: Floats  # (n, width), of length 1
    scores: Floats  # (n,), of their quality


@dataclass(frozen=True)
class EmbeddingCodec:
    """An embedding is a prefix that names the networks, the quality's score, and the vector.

    It takes one view of the face, which a search by the network has worked out already.
    """

    descriptor: Descriptor
    networks: Networks

    @classmethod
    def choose(cls, layout: Layout, networks: Networks) -> Self:
        return cls(pairs.plain_descriptor(layout, networks), networks)

    @cached_property
    def prefix(self) -> bytes:
        name = f"{self.descriptor.name} {self.descriptor.detector} {self.descriptor.network}"
        return hashlib.sha256(name.encode()).digest()[:_PREFIX_BYTES]

    @property
    def warning(self) -> str:
        """What the server lacks to group faces well; empty for nothing."""
        consequence = "only faces in much the same pose and light are grouped"
        return "" if self.descriptor.network else pairs.lack_of_network(self.networks, consequence)

    def vectors(self, samples: Sequence[FaceSample]) -> Floats:
        return unit(self._projection(self.descriptor(samples, self.networks, quick=True)))

    def encode(
        self, samples: Sequence[FaceSample], scores: Sequence[float] | None = None
    ) -> list[bytes]:
        """`scores` are those of the samples' quality, if they are known."""
        if not samples:
            return []
        if scores is None:
            scores = [
                each.score for each in self.descriptor.quality(samples, self.networks) if each
            ]
        return self.pack(EmbeddedFaces(self.vectors(samples), np.array(scores, np.float32)))

    def pack(self, faces: EmbeddedFaces) -> list[bytes]:
        rows = np.column_stack([faces.scores, faces.vectors]).astype(_NUMBER)
        return [self.prefix + row.tobytes() for row in rows]

    def can_decode(self, embedding: bytes | None) -> bool:
        return bool(
            embedding and len(embedding) == self._size and embedding.startswith(self.prefix)
        )

    def decode(self, embeddings: Sequence[bytes]) -> EmbeddedFaces:
        if all(map(self.can_decode, embeddings)):
            table = np.frombuffer(b"".join(embeddings), np.uint8).reshape(-1, self._size)
            rows = table[:, _PREFIX_BYTES:].view(_NUMBER).astype(np.float32)
            if np.isfinite(rows).all():
                return EmbeddedFaces(unit(rows[:, 1:]), rows[:, 0].copy())
        raise InvalidInputError(
            "An embedding is damaged, or was made with other networks than this server has now. "
            "Embed the photos again."
        )

    def strangers(self, among: Floats | None = None) -> Tail:
        """How near different people come: at large, or in pictures like those of some vectors."""
        if self.descriptor.network:
            reference, scale = self.descriptor.embedder(self.networks).reference, 1.0
            assert reference is not None
        else:
            reference = constants.TEXTURE_REFERENCES[self.descriptor.layout.framing]
            scale = constants.HOUSEHOLD_SCALE
        if among is not None:
            scale *= _spread(reference, among)
        return small_gallery.from_reference(reference, scale, constants.FAR_SHARE).tail

    @cached_property
    def _projection(self) -> Projection:
        return unfitted.descriptor_space(self.descriptor, CheckedRecipe(), self.networks).projection

    @cached_property
    def _size(self) -> int:
        return _PREFIX_BYTES + _NUMBER.itemsize * (1 + self._projection.width)


def _spread(reference: Reference, vectors: Floats) -> float:
    """At most 1. One camera, one room or one family brings everyone nearer to each other."""
    some = vectors[:: len(vectors) // _SPREAD_SAMPLE + 1]
    distances = 1 - (some @ some.T)[np.triu_indices(len(some), 1)]
    # A pair that is probably one person says nothing of strangers, so it counts as usual.
    distances[distances < reference.one_in_10000] = reference.median
    return min(float(np.median(distances)) / reference.median, 1) if len(distances) else 1
