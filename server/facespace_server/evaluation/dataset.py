"""Labelled faces, captured once and held for every split and recipe."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, overload

import numpy as np

from facespace import limits
from facespace.errors import InvalidInputError, NoFaceError
from facespace_server.cores import usable_cores
from facespace_server.imaging import Framing, Layout, Networks, Source, capture, infer_layout
from facespace_server.imaging.samples import Array, FaceSample, sample_digest
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.progress import Progress

HELD_BYTES = 4 << 30
_CHUNK = 64


class DatasetItem(NamedTuple):
    """An image or array that is yet to be read. A person's items of one `clip` are a sequence."""

    subject: str
    label: str
    read: Callable[[], bytes | Array]
    clip: str = ""


@dataclass(frozen=True)
class _Sources(Sequence[Source]):
    """Items as sources, each read only when it is asked for."""

    items: Sequence[DatasetItem]

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, index: int) -> Source: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Source]: ...
    def __getitem__(self, index: int | slice) -> Source | Sequence[Source]:
        if isinstance(index, slice):
            return _Sources(self.items[index])
        return Source(self.items[index].read(), self.items[index].label)


@dataclass(frozen=True, eq=False)
class LabelledFace:
    """`sample` is None when even Identify refuses it; `refusal` is set when Enroll does."""

    id: int
    subject_id: int
    label: str
    sample: FaceSample | None
    refusal: str = ""
    clip: str = ""
    digest: bytes = b""


class Duplicate(NamedTuple):
    """A file that was left out, because it repeats an earlier one."""

    label: str
    original: str
    same_subject: bool


@dataclass(frozen=True)
class Dataset:
    """The faces to split, and any sets of faces that are only ever probes. No two are identical."""

    layout: Layout
    names: Mapping[int, str]
    gallery: list[LabelledFace]
    probe_sets: Mapping[str, list[LabelledFace]]
    copies: Sequence[Duplicate] = ()

    def __iter__(self) -> Iterator[LabelledFace]:
        return chain(self.gallery, *self.probe_sets.values())

    @property
    def values(self) -> int:
        """The most numbers that a fit can see."""
        return len(self.gallery) * math.prod(self.layout.shape)


def samples_of(faces: Iterable[LabelledFace]) -> list[FaceSample]:
    return [face.sample for face in faces if face.sample]


def corpus_of(layout: Layout, faces: Sequence[LabelledFace]) -> Corpus:
    """The gallery that enrolling `faces` would leave, in ascending order of sample id."""
    kept = sorted((face for face in faces if not face.refusal), key=lambda face: face.id)
    if not kept:
        raise InvalidInputError(f"Nothing could be enrolled. {faces[0].refusal}")
    samples = {face.id: face.sample for face in kept if face.sample}
    return Corpus(
        layout,
        np.array([face.id for face in kept], np.int64),
        np.array([face.subject_id for face in kept], np.int64),
        lambda ids: [samples[sample_id] for sample_id in ids.tolist()],
    )


def load_dataset(
    gallery: Sequence[DatasetItem],
    probe_sets: Mapping[str, Sequence[DatasetItem]],
    framing: Framing | None,
    networks: Networks,
    progress: Progress = lambda stage, done: None,
) -> Dataset:
    """Capture every item, in the layout that a gallery would take from them."""
    layout = infer_layout(_Sources(gallery), framing, None, networks)
    items = [item for each in (gallery, *probe_sets.values()) for item in each]
    names = dict.fromkeys(item.subject for item in items)
    subject_ids = {name: number for number, name in enumerate(names)}

    def face_of(number: int) -> LabelledFace:
        item = items[number]
        blank = LabelledFace(number, subject_ids[item.subject], item.label, None, clip=item.clip)
        return _captured(blank, item, layout, networks, enrolling=number < len(gallery))

    faces: list[LabelledFace] = []
    # Threads help only with photos, whose capture releases the GIL for long enough.
    with ThreadPoolExecutor(usable_cores() if layout.framing is Framing.PHOTO else 1) as threads:
        for start in range(0, len(items), _CHUNK):
            progress("Reading", start / len(items))
            chunk = list(threads.map(face_of, range(len(items))[start : start + _CHUNK]))
            _check_memory(chunk, len(items))
            faces += chunk

    copies: list[Duplicate] = []
    enrolled: dict[bytes, LabelledFace] = {}
    originals = _distinct(faces[: len(gallery)], enrolled, copies)
    sets, start = {}, len(gallery)
    for name, each in probe_sets.items():
        sets[name] = _distinct(faces[start : start + len(each)], dict(enrolled), copies)
        start += len(each)
    return Dataset(layout, dict(enumerate(names)), originals, sets, copies)


def _captured(
    face: LabelledFace, item: DatasetItem, layout: Layout, networks: Networks, *, enrolling: bool
) -> LabelledFace:
    try:
        source = Source(item.read(), item.label)
        sample = capture(source, layout, networks, enrolling=enrolling).sample
    except InvalidInputError as error:
        # A photo with several prominent faces cannot be enrolled, but can be a probe.
        if enrolling and layout.framing is Framing.PHOTO and not isinstance(error, NoFaceError):
            face = _captured(face, item, layout, networks, enrolling=False)
        return replace(face, refusal=str(error))
    return replace(face, sample=sample, digest=sample_digest(source, sample, np.ndarray.tobytes))


def _check_memory(some: Sequence[LabelledFace], count: int) -> None:
    held = sum(sample.pixels.nbytes for sample in samples_of(some)) * count // len(some)
    remedy = "Evaluate a part of them."
    limits.check(f"The set of {count:,} decoded samples", held, HELD_BYTES, "bytes", remedy)


def _distinct(
    faces: Sequence[LabelledFace], seen: dict[bytes, LabelledFace], copies: list[Duplicate]
) -> list[LabelledFace]:
    """The faces that are not yet in `seen`. The others are added to `copies`."""
    kept = []
    for face in faces:
        first = seen.setdefault(face.digest, face) if face.sample else face
        if first is face:
            kept.append(face)
        else:
            copies.append(Duplicate(face.label, first.label, first.subject_id == face.subject_id))
    return kept
