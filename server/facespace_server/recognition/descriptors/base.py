"""What every descriptor offers, and the plainest one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import cv2
import numpy as np

from facespace import Quality
from facespace.errors import InvalidInputError, NotReadyError
from facespace_server.imaging import Embedder, FaceSample, Framing, Layout, Networks, align, to_grey
from facespace_server.imaging.networks.folder import PULL
from facespace_server.imaging.quality import assess_with
from facespace_server.imaging.samples import Array
from facespace_server.recognition.descriptors import DESCRIPTORS, DescriptorSpec
from facespace_server.recognition.progress import Heartbeat, in_batches
from facespace_server.recognition.projection import Projection, fit_discriminant
from facespace_subspace import Ints

Fitter = Callable[[Ints, Ints], Projection]
"""Fits a projection to the samples at these positions, which have these labels."""

# The ridge of the default LDA, in units of the mean within-subject variance.
_DEFAULT_RIDGE = 1.0


@dataclass(frozen=True)
class Descriptor(ABC):
    """A subclass gives its `name` in the registry and `__call__`, and may replace `fitter`."""

    name: ClassVar[str]

    layout: Layout
    detector: str | None = None  # aligns the faces, unless it is None
    network: str | None = None  # the embedder's SHA-256
    colour: bool = False
    two_views: bool = False  # an embedding is the mean of those of two views of the face

    @classmethod
    def choose(
        cls, layout: Layout, networks: Networks, *, colour: bool = False, aligned: bool = False
    ) -> Self:
        """This descriptor, with the best of the `networks` at hand.

        Photos are always aligned. Cropped faces are aligned when YuNet is there and either an
        embedder needs it or `aligned` asks for it.
        """
        spec = DESCRIPTORS[cls.name]
        if layout.framing is Framing.TENSOR:
            if not spec.is_raw or colour:
                option = "colour" if colour else f"The {cls.name} descriptor"
                raise InvalidInputError(
                    f"{option} applies to faces, and this gallery holds tensors. Leave it out."
                )
            return cls(layout)
        if not spec.needs_embedder:
            aligned = aligned or layout.framing is Framing.PHOTO
            return cls(layout, networks.aligner(layout) if aligned else None, colour=colour)
        if networks.embedder is None:
            message = (
                f"The {cls.name} descriptor needs an embedder in the networks folder. "
                f"Run {PULL}, or use the texture descriptor."
            )
            raise NotReadyError(" ".join([message, *networks.problems]))
        return cls(layout, networks.aligner(layout), networks.embedder.sha256, two_views=True)

    @property
    def spec(self) -> DescriptorSpec:
        return DESCRIPTORS[self.name]

    @abstractmethod
    def __call__(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> Array:
        """The (n, *shape) descriptors of one or more samples. `quick` leaves out a second view.

        It may be called again with the same samples, so slow work belongs in their caches.
        """

    def parts(self) -> tuple[Descriptor, ...]:
        """The descriptors that this one is made of, which may be worked out side by side."""
        return (self,)

    def fitter(
        self, samples: Sequence[FaceSample], subjects: int, networks: Networks, heartbeat: Heartbeat
    ) -> Fitter:
        """How `auto` fits a projection to any subset of these `samples`, of so many `subjects`.

        The samples are described here, once, and the result is called for each fold.
        """
        table = in_batches(partial(self, networks=networks), samples, heartbeat)

        def fit(positions: Ints, labels: Ints) -> Projection:
            subspace = fit_discriminant(table[positions], labels, _DEFAULT_RIDGE)
            return Projection(table.shape[1:], discriminant=subspace, lifted=True)

        return fit

    def faces(self, samples: Sequence[FaceSample], networks: Networks) -> list[Array]:
        """The samples' faces, aligned if this descriptor has a detector."""
        networks.require(self.detector, self.network)
        return [align(sample, self.layout, networks, self.detector) for sample in samples]

    def quality(self, samples: Sequence[FaceSample], networks: Networks) -> list[Quality | None]:
        """How well this descriptor can tell the samples' people apart."""
        networks.require(self.detector, self.network)
        embedder = self.embedder(networks) if self.network else None
        return assess_with(embedder, samples, self.layout, networks)

    def embedder(self, networks: Networks) -> Embedder:
        """The embedder that this descriptor was made with, whichever new models would get."""
        assert self.network is not None
        return networks.embedder_with(self.network)


class Pixels(Descriptor):
    """Grey values, or RGB with `colour`. Tensors stay as they are."""

    name = "pixels"

    def __call__(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> Array:
        faces = self.faces(samples, networks)
        if self.layout.framing is not Framing.TENSOR:
            faces = [_to_colour(face) if self.colour else to_grey(face) for face in faces]
        return np.stack(faces)


def _to_colour(face: Array) -> Array:
    return face if face.ndim == 3 else cv2.cvtColor(face, cv2.COLOR_GRAY2RGB)
