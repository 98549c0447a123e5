"""Between the store's rows and the pipeline's layouts, samples and models."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np

from facespace import Quality
from facespace.errors import CancelledError, NobodyEnrolledError
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.index import Rows
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.serialisation import unpack
from facespace_store import StoreReader, Transaction, arrays, models, samples
from facespace_store.galleries import GalleryRow
from facespace_store.samples import Content, StoredSample
from facespace_store.store import chunks
from facespace_subspace import Ints

Decoder = Callable[[StoredSample], FaceSample]

_JUDGED_AT_ONCE = 128


class SampleDeletedError(CancelledError):
    """A sample was deleted while a model was being made of it."""

    def __str__(self) -> str:
        return "A sample was deleted, so the model will be refitted."


def layout_of(gallery: GalleryRow) -> Layout | None:
    if gallery.framing and gallery.shape:
        return Layout(Framing(gallery.framing), tuple(gallery.shape))
    return None


def nobody_enrolled(gallery: GalleryRow) -> NobodyEnrolledError:
    return NobodyEnrolledError(f"Nobody is enrolled in {gallery.name!r}. Enrol someone first.")


def content_of(sample: FaceSample) -> Content:
    return Content(
        arrays.encode(sample.pixels),
        samples.encode_box(sample.box),
        None if sample.landmarks is None else arrays.encode(sample.landmarks),
    )


def sample_of(stored: StoredSample) -> FaceSample:
    pixels, box, landmarks = stored.content
    return FaceSample(
        arrays.decode(pixels),
        samples.box_of(box),
        None if landmarks is None else arrays.decode(landmarks),
        arrays.decode_named(stored.outputs) if stored.outputs else {},
    )


def load_model(db: Transaction, gallery: GalleryRow, version: int) -> TrainedModel:
    return unpack(*models.load(db, gallery, version))


def describe(
    model: TrainedModel,
    networks: Networks,
    stored: Sequence[StoredSample],
    decode: Decoder = sample_of,
) -> Rows:
    """Features computed afresh from stored samples, less those too poor to be searched."""
    return model.rows(
        np.array([sample.id for sample in stored], np.int64),
        np.array([sample.subject_id for sample in stored], np.int64),
        [decode(sample) for sample in stored],
        networks,
    )


def poor_among(
    store: StoreReader,
    gallery: GalleryRow,
    ids: Sequence[int],
    judge: Callable[[Sequence[FaceSample]], list[Quality | None]],
) -> dict[int, Quality]:
    """The quality of each of these stored samples that is not usable."""
    poor = {}
    for some in chunks(ids, _JUDGED_AT_ONCE):
        with store.read() as db:
            found = samples.load(db, gallery, some)
        faces = [sample_of(sample) for sample in found]
        for sample, quality in zip(found, judge(faces), strict=True):
            if quality and not quality.usable:
                poor[sample.id] = quality
    return poor


def corpus_of(
    gallery: GalleryRow,
    read: Callable[[], AbstractContextManager[Transaction]],
    decode: Decoder = sample_of,
) -> Corpus:
    """The gallery as it is now, with its pixels read on demand."""

    def load(ids: Ints) -> list[FaceSample]:
        with read() as db:
            found = samples.load(db, gallery, ids.tolist())
        if len(found) < len(ids):
            raise SampleDeletedError
        return [decode(sample) for sample in found]

    with read() as db:
        sample_ids, subject_ids = samples.ids_and_subjects(db, gallery)
    layout = layout_of(gallery)
    if layout is None or not len(sample_ids):
        raise nobody_enrolled(gallery)
    return Corpus(layout, sample_ids, subject_ids, load)
