"""One search of a million rows on one thread, beside FAISS's IndexFlat."""

from collections.abc import Iterator
from itertools import cycle

import faiss
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, race
from benchmarks.vectors import CLUSTERED, RANDOM, Vectors
from facespace_server.recognition.index import Index
from facespace_subspace import Floats, Metric

TOP_K = 5
PROBES = 21


def run() -> Iterator[Row]:
    with threadpool_limits(1):
        for vectors in (RANDOM, CLUSTERED):
            index = Index.build(Metric("euclidean"), vectors.width, vectors.batches())
            flat = faiss.IndexFlatL2(vectors.width)
            for batch in vectors.batches():
                flat.add(batch.features)
            kinds = {"known": vectors.known(PROBES)[0], "stranger": vectors.strangers(PROBES)}
            for kind, probes in kinds.items():
                _check_answers(index, flat, vectors, probes)
                ours, peer = _race(index, flat, probes)
                what = f"Search {vectors.count:,} x {vectors.width}, {vectors.name}, {kind}"
                yield Row(what, ours, "FAISS IndexFlat", peer, target=3.5)


def _race(index: Index, flat: faiss.Index, probes: Floats) -> list[float]:
    ours, theirs = cycle(probes[:, None]), cycle(probes[:, None])
    return race(
        lambda: index.search(next(ours), TOP_K),
        lambda: flat.search(next(theirs), TOP_K),
        rounds=len(probes),
    )


def _check_answers(index: Index, flat: faiss.Index, vectors: Vectors, probes: Floats) -> None:
    for probe in probes[:, None]:
        nearest: dict[int, int] = {}
        for place in flat.search(probe, TOP_K * vectors.per_subject)[1][0].tolist():
            nearest.setdefault(place // vectors.per_subject, place + 1)
        if [hit.sample_id for hit in index.search(probe, TOP_K)[0]] != [*nearest.values()][:TOP_K]:
            raise AssertionError(f"The index and IndexFlat disagree on {vectors.name} features.")
