"""100,000 cropped faces: enrolling them, and the memory of training on them."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from statistics import fmean

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.faces import Faces, drawn_faces
from benchmarks.measure import Row, seconds
from benchmarks.serving import fill, serving
from facespace_server.galleries.stored import load_model
from facespace_server.imaging import Networks, Source, capture
from facespace_store import galleries, open_store
from facespace_store.store import chunks
from tests.servers import peak_megabytes

FACES = 100_000


def run() -> Iterator[Row]:
    first, *rest = chunks(list(drawn_faces(FACES)), 1_000)
    with serving() as (server, client):
        gallery = client.gallery("faces")
        fill(gallery, first, "cropped")
        gallery.train()
        server.stop()
        with closing(open_store(server.data)) as store, store.read() as db:
            model, networks = load_model(db, galleries.get(db, "faces"), 1), Networks(None)
        server.start()

        def describe(faces: Faces) -> None:
            for batch in chunks(faces, 250):
                found = [
                    capture(Source(f), model.layout, networks, enrolling=True) for _, f in batch
                ]
                model.features([each.sample for each in found], networks)

        # They take turns. The peer's time for a face is constant, so it does only some of them.
        ours, alone = [], []
        for turn in chunks(rest, 11):
            faces = [face for some in turn for face in some]
            ours.append(seconds(partial(fill, gallery, faces, "cropped")) / len(faces))
            with threadpool_limits(1):
                alone.append(seconds(partial(describe, turn[0])) / len(turn[0]))
        what = f"Bulk enrolment, per JPEG, 1,000 to {FACES:,} faces"
        yield Row(what, fmean(ours), "decode and describe", fmean(alone), 0.5)

        started, peak = gallery.start_training(method="bdpca", rank=(18, 4)), 0.0
        while not gallery.run(started.id).done:
            for child in psutil.Process(server.process.pid).children():
                with suppress(OSError, IndexError):  # It has just ended.
                    peak = max(peak, peak_megabytes(child.pid))
            time.sleep(0.05)
        assert gallery.wait(started.id).report.fitted_samples == FACES
        yield Row(f"Training process, BDPCA on {FACES:,} faces", peak, "the budget", 500, 1, "MB")
