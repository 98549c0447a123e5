"""A million 256-number samples, by cosine: Identify, memory, restart and the cost of a write."""

import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import faiss
import numpy as np

from benchmarks.measure import Row, race, seconds
from benchmarks.serving import fill, serving
from benchmarks.vectors import RANDOM, Vectors
from facespace import Gallery
from facespace_server.imaging.networks.embedder import unit
from tests.servers import peak_megabytes

PROBES = 15


def load(gallery: Gallery, vectors: Vectors) -> None:
    """Train on the first batch at full rank, which only centres and turns, and enrol the rest."""
    for number, rows in enumerate(vectors.batches()):
        fill(gallery, zip(map(str, rows.subject_ids), rows.features, strict=True), "tensor")
        if not number:
            gallery.train(method="pca", rank=vectors.width, metric="cosine")


def read_feature_rows(path: object) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.execute("SELECT sample_id, subject_id, vector FROM features").fetchall()


def measure(vectors: Vectors) -> Iterator[Row]:
    with serving() as (server, client):
        gallery, small = client.gallery("million"), client.gallery("thousand")
        load(gallery, vectors)
        load(small, replace(vectors, count=1_000))
        mean, flat = gallery.basis().mean, faiss.IndexFlatIP(vectors.width)
        for rows in vectors.batches():
            flat.add(unit(rows.features - mean))

        server.stop()
        reading = seconds(lambda: read_feature_rows(server.data / "facespace.db"))
        ready = seconds(server.start)
        yield Row(f"Restart, a million {vectors.name}", ready, "reading its rows", reading, 0.2)

        kinds = {"known": vectors.known(PROBES)[0], "strangers": vectors.strangers(PROBES)}
        for kind, probes in kinds.items():
            probes = probes.astype(np.float32)
            for probe in probes:
                best = gallery.identify(probe).candidates[0].sample_id
                assert best == flat.search(probe[None] - mean, 1)[1][0, 0] + 1
            ours, theirs = race(
                lambda probes=probes: [gallery.identify(probe) for probe in probes],
                lambda probes=probes: [flat.search(probe[None], 5) for probe in probes],
                rounds=5,
            )
            what = f"Identify, a million {vectors.name}, {kind}"
            yield Row(what, ours / PROBES, "FAISS IndexFlat", theirs / PROBES, 2.5)

        names = (f"new {number}" for number in itertools.count())

        def come_and_go(where: Gallery) -> None:
            name = next(names)
            fill(where, [(name, probes[0])], "tensor")
            where.delete_subject(name)

        large, little = race(lambda: come_and_go(gallery), lambda: come_and_go(small), rounds=51)
        what = f"Enrol and delete, a million {vectors.name}"
        yield Row(what, large, "the same at a thousand", little, 0.67)
        peak = peak_megabytes(server.process.pid)
        yield Row(f"Peak memory, a million {vectors.name}", peak, "the budget", 1900, 1, "MB")


def run() -> Iterator[Row]:
    faiss.omp_set_num_threads(1)  # As many as the server gives one call.
    # Enrolling a million takes minutes, so only the harder kind is served: it has most subjects.
    yield from measure(RANDOM)
