"""What a caller sends, and what a gallery keeps of it."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facespace import Box, Framing, Point

Array = NDArray[Any]
Floats = NDArray[np.float32]

FACE_SIDE = 112


@dataclass(frozen=True)
class Layout:
    """A gallery's framing and the shape of its faces: (height, width), or a tensor's own."""

    framing: Framing
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Source:
    """An image file's bytes, or an array. `box` says where the face is in the picture as sent."""

    data: bytes | Array
    label: str = ""
    box: Box | None = None

    @property
    def name(self) -> str:
        """What a message calls it, at the start of a sentence."""
        if self.label:
            return self.label if self.label.isprintable() else repr(self.label)
        return "The array" if isinstance(self.data, np.ndarray) else "The image"


@dataclass(frozen=True)
class FaceSample:
    """What is stored of one face.

    `pixels` is uint8 (height, width) or (height, width, 3) RGB, or a float32 tensor. From a photo
    it has a margin around `box`, and `landmarks` (5, 2) if YuNet saw the face.

    `outputs` is what the networks have made of it and, for a photo, its texture and the measures of
    its quality. Those are slow to work out, so they are stored too. An output's name must change
    whenever its value would, also by a change in the code.
    """

    pixels: Array
    box: Box | None = None
    landmarks: Floats | None = None
    outputs: MutableMapping[str, Floats] = field(default_factory=dict, repr=False, compare=False)
    _derived: dict[Hashable, Any] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def output(self, name: str, compute: Callable[[FaceSample], Floats]) -> Floats:
        """Like `derive`, but kept in `outputs`."""
        if name not in self.outputs:
            self.outputs[name] = compute(self)
        return self.outputs[name]

    def derive[T](self, key: Hashable, compute: Callable[[FaceSample], T]) -> T:
        """`compute(self)`, cached in this sample under `key`."""
        if key not in self._derived:
            self._derived[key] = compute(self)
        derived: T = self._derived[key]
        return derived

    @staticmethod
    def describe_each(
        samples: Sequence[FaceSample],
        name: str,
        compute: Callable[[Sequence[FaceSample]], Iterable[Floats]],
    ) -> list[Floats]:
        """What `compute` gives for each sample, cached in it under `name`.

        A photo keeps it in `outputs`. A crop is so small that it is not worth the room.
        """
        caches: list[MutableMapping[Any, Floats]]
        caches = [sample.outputs if sample.box else sample._derived for sample in samples]
        if missing := [place for place, cache in enumerate(caches) if name not in cache]:
            results = compute([samples[place] for place in missing])
            for place, result in zip(missing, results, strict=True):
                caches[place][name] = result
        return [cache[name] for cache in caches]


def sample_digest(source: Source, sample: FaceSample, encode: Callable[[Array], bytes]) -> bytes:
    """Equal for duplicates. A photo counts as it was sent: its crop depends on the detector."""
    if sample.box is None:
        return hashlib.sha256(encode(sample.pixels)).digest()
    data = source.data if isinstance(source.data, bytes) else encode(source.data)
    return hashlib.sha256(f"{tuple(source.box or ())}".encode() + data).digest()


@dataclass(frozen=True)
class Capture:
    """A sample and, from a photo, its box in the full-size picture as sent."""

    sample: FaceSample
    box: Box | None
    # What the detector said, unless the caller gave the box.
    landmarks: tuple[Point, ...] = ()
    confidence: float | None = None
