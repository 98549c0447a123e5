"""From stored samples to the numbers that a projection is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from facespace.errors import InvalidInputError, NotReadyError
from facespace_server.imaging import Framing, Layout, Networks, Sample, align, to_grey
from facespace_server.imaging.pixels import resize
from facespace_server.imaging.samples import FACE_SIDE, Array
from facespace_server.recognition import texture
from facespace_subspace import Floats

PULL = "`facespace networks pull`"

# Leaves the embedding about twice the say of the texture, whose distances are much shorter.
_EMBEDDING_WEIGHT = np.float32(0.4)
_INNER = np.s_[14:-8, 12:-12]


@dataclass(frozen=True)
class Descriptor:
    """`detector` aligns the faces, unless it is None; `network` is the embedder's SHA-256."""

    name: str
    layout: Layout
    detector: str | None = None
    network: str | None = None
    colour: bool = False

    @classmethod
    def choose(
        cls,
        name: str,
        layout: Layout,
        networks: Networks,
        *,
        colour: bool = False,
        aligned: bool = False,
    ) -> Self:
        """The descriptor of this name, with the best of the `networks` at hand.

        Photos are always aligned. Cropped faces are aligned when YuNet is there and either an
        embedder needs it or `aligned` asks for it.
        """
        if layout.framing is Framing.TENSOR:
            if name != "pixels" or colour:
                option = "colour" if colour else f"The {name} descriptor"
                raise InvalidInputError(
                    f"{option} applies to faces, and this gallery holds tensors. Leave it out."
                )
            return cls(name, layout)
        network = None
        if name in ("network", "fused"):
            if networks.embedder is None:
                raise NotReadyError(
                    f"The {name} descriptor needs an embedder in the networks folder. "
                    f"Run {PULL}, or use the texture descriptor."
                )
            network, aligned = networks.embedder.sha256, True
        if layout.framing is Framing.PHOTO or (aligned and networks.detector == "yunet"):
            return cls(name, layout, networks.detector, network, colour)
        return cls(name, layout, None, network, colour)

    def __call__(self, samples: Sequence[Sample], networks: Networks) -> Array:
        """One or more samples' descriptors: (n, *shape) pixels, or (n, d) for the others."""
        return self.describe(self.faces(samples, networks), networks)

    def faces(self, samples: Sequence[Sample], networks: Networks) -> list[Array]:
        if self.detector or self.network:
            networks.require(self.detector, self.network)
        return [align(sample, self.layout, networks, self.detector) for sample in samples]

    def describe(self, faces: Sequence[Array], networks: Networks) -> Array:
        if self.name == "pixels":
            return self.pixels(faces)
        if self.name == "texture":
            return textures(faces, self.detector)
        if self.name == "network":
            return embeddings(faces, networks)
        return fuse(embeddings(faces, networks), textures(faces, self.detector))

    def pixels(self, faces: Sequence[Array]) -> Array:
        """The faces as one array: grey, unless `colour` is set. Tensors stay as they are."""
        if self.layout.framing is not Framing.TENSOR:
            faces = [_to_colour(face) if self.colour else to_grey(face) for face in faces]
        return faces[0][None] if len(faces) == 1 else np.stack(faces)


def textures(faces: Sequence[Array], detector: str | None) -> Floats:
    return texture.describe(inner(faces, detector))


def inner(faces: Sequence[Array], detector: str | None) -> list[Array]:
    """The faces in grey, without the background that an aligned face has around it."""
    return [to_grey(face)[_INNER] if detector else to_grey(face) for face in faces]


def embeddings(faces: Sequence[Array], networks: Networks) -> Floats:
    assert networks.embedder is not None
    squares = [_to_colour(resize(face, FACE_SIDE, FACE_SIDE)) for face in faces]
    return networks.embedder.embed(np.stack(squares))


def fuse(embedded: Floats, textured: Floats) -> Floats:
    return np.concatenate([embedded * _EMBEDDING_WEIGHT, textured], axis=1)


def _to_colour(face: Array) -> Array:
    return face if face.ndim == 3 else cv2.cvtColor(face, cv2.COLOR_GRAY2RGB)
