"""One cosine search of a million rows on one thread, beside two of FAISS's indexes."""

from collections.abc import Callable, Iterator
from itertools import cycle

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, race
from benchmarks.vectors import CLUSTERED, RANDOM, Vectors
from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition.index import Index
from facespace_subspace import Floats, Metric

TOP_K = 5
PROBES = 15
RERANKED = 256


def run() -> Iterator[Row]:
    with threadpool_limits(1):
        for vectors in (RANDOM, CLUSTERED):
            yield from measure(vectors)


def measure(vectors: Vectors) -> Iterator[Row]:
    batches = list(vectors.batches())
    index = Index.build(Metric("cosine"), vectors.width, batches)
    units = unit(np.concatenate([batch.features for batch in batches]))
    flat = faiss.IndexFlatIP(vectors.width)
    flat.add(units)
    coded = faiss.index_factory(vectors.width, "SQ8", faiss.METRIC_INNER_PRODUCT)
    coded.train(units)
    coded.add(units)
    reranked = faiss.IndexRefine(coded, flat)
    reranked.k_factor = RERANKED / TOP_K

    kinds = {"known": vectors.known(PROBES)[0], "stranger": vectors.strangers(PROBES)}
    for kind, probes in kinds.items():
        _check_answers(index, flat, vectors, probes)
        searches = [_next_search(each.search, unit(probes)) for each in (index, flat, reranked)]
        ours, exact, quantised = race(*searches, rounds=PROBES)
        what = f"Search {vectors.count:,} x {vectors.width}, {vectors.name}, {kind}"
        yield Row(what, ours, "FAISS IndexFlat", exact, target=3.5)
        yield Row("The same", ours, "FAISS's 8-bit quantiser with a rerank", quantised, None)


def _next_search(search: Callable[[Floats, int], object], probes: Floats) -> Callable[[], object]:
    remaining = cycle(probes[:, None])
    return lambda: search(next(remaining), TOP_K)


def _check_answers(index: Index, flat: faiss.Index, vectors: Vectors, probes: Floats) -> None:
    for probe in probes[:, None]:
        nearest: dict[int, int] = {}
        for place in flat.search(probe, TOP_K * vectors.per_subject)[1][0].tolist():
            nearest.setdefault(place // vectors.per_subject, place + 1)
        if [hit.sample_id for hit in index.search(probe, TOP_K)[0]] != [*nearest.values()][:TOP_K]:
            raise AssertionError(f"The index and IndexFlat disagree on {vectors.name} features.")
