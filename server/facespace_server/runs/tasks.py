"""The long computations on a gallery. They read the store, and emit events for a job to write."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from facespace_server.galleries import stored
from facespace_server.imaging import FaceSample, Networks
from facespace_server.recognition.index import Rows
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.training import train
from facespace_server.recognition.training.recalibration import recalibrate
from facespace_server.runs.plan import Training
from facespace_server.runs.process import run_in_child
from facespace_store import StoreReader, samples, subjects
from facespace_store.galleries import GalleryRow
from facespace_store.samples import StoredSample
from facespace_subspace import Floats
lazy from facespace_server.report import render  # Only a child process pays for matplotlib.

Outputs = dict[str, Floats]

_BATCH = 256


class FitProgress(NamedTuple):
    stage: str
    share: float


class FeatureBatch(NamedTuple):
    rows: Rows
    outputs: dict[int, Outputs]  # Of the samples that the networks have made more of, by id.
    last_id: int  # Every sample up to this one has been seen.


class PoorBatch(NamedTuple):
    poor_ids: list[int]
    last_id: int


Event = FitProgress | TrainedModel | FeatureBatch | PoorBatch
Emit = Callable[[Event], None]


@dataclass(frozen=True)
class Tasks:
    store: StoreReader
    networks: Networks
    gallery: GalleryRow
    # What has been worked out but is not stored, by sample id, until its features are emitted.
    _new_outputs: dict[int, Outputs] = field(default_factory=dict)

    def fit(self, emit: Emit, plan: Training, *, lenient: bool, one_moment: bool) -> None:
        """Emit a new model and then, if it is to go live, every sample's features.

        A fit of `one_moment` reads in one transaction, so that no deletion can interrupt it.
        """
        with self.store.read() if one_moment else nullcontext() as held:
            read = (lambda: nullcontext(held)) if held else self.store.read
            corpus = stored.corpus_of(self.gallery, read, self._decode)
            model = train(
                corpus, plan.recipe, self.networks, lenient=lenient, progress=_progress(emit)
            )
        emit(replace(model, awaited_networks=plan.awaited_networks))
        if plan.activate:
            self.describe(emit, model)

    def describe(self, emit: Emit, model: TrainedModel, after: int = 0) -> None:
        """Emit the features of the samples whose ids follow `after`."""
        for batch in self._batches(after):
            rows = stored.describe(model, self.networks, batch, self._decode)
            emit(FeatureBatch(rows, self._take_new_outputs(batch), batch[-1].id))

    def recalibrate(self, emit: Emit, model: TrainedModel) -> None:
        """Emit the model with a new calibration, and then the samples too poor for its search."""
        corpus = stored.corpus_of(self.gallery, self.store.read)
        model = recalibrate(model, corpus, self.networks, _progress(emit))
        emit(model)
        for batch in self._batches(0):
            faces = [stored.sample_of(sample) for sample in batch]
            ids = [sample.id for sample in batch]
            emit(PoorBatch(np.delete(ids, model.searched(faces, self.networks)).tolist(), ids[-1]))

    def report(self, model: TrainedModel, title: str, check: Callable[[], None]) -> str:
        """The HTML report, made in a child process. `check` may raise to stop it."""
        pages: list[str] = []
        run_in_child(partial(self._render, model=model, title=title), pages.append, check)
        return pages[0]

    def _render(self, emit: Callable[[str], None], model: TrainedModel, title: str) -> None:
        with self.store.read() as db:
            corpus = stored.corpus_of(self.gallery, lambda: nullcontext(db))
            emit(render(corpus, model, subjects.names(db, self.gallery), self.networks, title))

    def _decode(self, row: StoredSample) -> FaceSample:
        """With all that the networks have made of it so far, so that they see it only once."""
        sample = stored.sample_of(row)
        new = self._new_outputs.setdefault(row.id, {})
        return replace(sample, outputs=ChainMap(new, sample.outputs))

    def _take_new_outputs(self, batch: list[StoredSample]) -> dict[int, Outputs]:
        return {
            row.id: {**stored.sample_of(row).outputs, **new}
            for row in batch
            if (new := self._new_outputs.pop(row.id))
        }

    def _batches(self, after: int) -> Iterator[list[StoredSample]]:
        """Until one is short, so that steady enrolment cannot keep a run going."""
        while True:
            with self.store.read() as db:
                batch = samples.load_after(db, self.gallery, after, _BATCH)
            if batch:
                yield batch
            if len(batch) < _BATCH:
                return
            after = batch[-1].id


def _progress(emit: Emit) -> Callable[[str, float], None]:
    return lambda stage, share: emit(FitProgress(stage, share))
