"""100,000 cropped faces: enrolling them, and the memory of training on them."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, seconds
from benchmarks.serving import drawn_files, fill, serving
from facespace_server.galleries.stored import load_model
from facespace_server.imaging import Networks, Source, capture
from facespace_store import galleries, open_store
from facespace_store.store import chunks
from tests.servers import peak_megabytes

FACES = 100_000


def run() -> Iterator[Row]:
    first, *rest = chunks(list(drawn_files(FACES // 5)), 1_000)
    with serving() as (server, client):
        gallery = client.gallery("faces")
        fill(gallery, first, "cropped")
        gallery.train()
        ours = seconds(lambda: fill(gallery, (item for some in rest for item in some), "cropped"))

        server.stop()
        with closing(open_store(server.data)) as store, store.read() as db:
            model, networks = load_model(db, galleries.get(db, "faces"), 1), Networks(None)

        def describe() -> None:
            for batch in (batch for some in rest for batch in chunks(some, 250)):
                found = [
                    capture(Source(f), model.layout, networks, enrolling=True) for _, f in batch
                ]
                model.features([each.sample for each in found], networks)

        with threadpool_limits(1):
            alone = seconds(describe)
        yield Row(
            f"Bulk enrolment, 1,000 to {FACES:,} faces", ours, "decode and describe", alone, 0.5
        )

        server.start()
        started, peak = gallery.start_training(method="bdpca", rank=(18, 4)), 0.0
        while not gallery.run(started.id).done:
            for child in psutil.Process(server.process.pid).children():
                with suppress(OSError, IndexError):  # It has just ended.
                    peak = max(peak, peak_megabytes(child.pid))
            time.sleep(0.05)
        assert gallery.wait(started.id).report.fitted_samples == FACES
        yield Row(f"Training process, BDPCA on {FACES:,} faces", peak, "the budget", 500, 1, "MB")
