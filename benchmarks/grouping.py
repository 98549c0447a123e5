"""The grouping parts of `make accuracy` and `make constants`. Figures are BCubed precision / F."""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
from sklearn.cluster import DBSCAN

from facespace import Client
from facespace_server import embedded
from facespace_server.recognition.grouping import linkage, selection
from tests import datasets, grid, grouping
from tests.grouping import BCubed, Faces

Table = Iterator[tuple[object, ...]]

LISTINGS = 30
_PEER_DISTANCES = np.arange(0.3, 0.51, 0.01)


def accuracy() -> Table:
    yield "Faces", "Number", "Grouped at once", f"In {LISTINGS} listings"
    real = grouping.faces()
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded(folder, networks=datasets.folder("networks")) as client,
    ):
        yield (
            "LFW, through the server",
            len(real.people),
            *(_served(client, n) for n in (1, LISTINGS)),
        )
    yield _row("The half that was for tuning", real.of(grid.is_for_tuning))
    yield _row("The other half", real.of(lambda who: not grid.is_for_tuning(who)))
    tenths = grouping.tenths(real)
    results = np.array(
        [[grouping.grouped(each, listings=n) for each in tenths] for n in (1, LISTINGS)]
    )
    for title, summary in ("mean", np.mean), ("least", np.min):
        cells = (BCubed(*each) for each in summary(results, axis=1))
        yield f"Ten tenths of the people: the {title}", len(real.people) // 10, *cells
    synthetic = grouping.synthetic(real, 10 * len(real.people))
    yield _row("Synthetic people", synthetic)
    for name in "orl", "georgia_tech", "yaleb":
        yield _row(name, grouping.faces(name), name)
    for name in "lfw", "orl", "georgia_tech", "yaleb":
        yield _row(f"{name}, no networks", grouping.faces(name, False), name, with_networks=False)
    for title, result in _peers(real):
        yield f"LFW: {title}, at its best threshold", len(real.people), result, ""
    for title, faces in ("LFW", real), ("synthetic", synthetic):
        distances = "{:.3f} and {:.3f}".format(*grouping.distances(faces))
        yield f"One person's median, and strangers' 1 in 10,000: {title}", "", distances, ""


def constants() -> Table:
    """On every LFW face of the people who are for tuning: many are seen once, which is harder."""
    people = {who: files for who, files in grid.files("lfw").items() if grid.is_for_tuning(who)}
    faces = grouping.embedded(grouping.shuffled(people))
    synthetic = grouping.synthetic(faces, 10 * len(faces.people))
    yield "Constant", "Grouped at once", f"In {LISTINGS} listings", "Ten times as many, synthetic"
    for name, others in ("CHANCE", (0.006, 0.05)), ("LOOSEST_SHARE", (6e-6, 3e-5)):
        for value in sorted([*others, getattr(linkage, name)]):
            with patch.object(linkage, name, value):
                results = [grouping.grouped(faces, listings=n) for n in (1, LISTINGS)]
                yield f"{name} = {value}", *results, grouping.grouped(synthetic)


def erasure() -> Table:
    """Each person of lfw is erased in turn, with all the other faces as unknown sightings."""
    yield "People", "Samples each", "Their other faces found", "Other people's taken"
    faces = grouping.faces()
    strangers = grouping.codec().strangers(faces.vectors)
    for title, tuning in ("For tuning", True), ("The others", False):
        people = [who for who in datasets.people("lfw") if grid.is_for_tuning(who) == tuning]
        for count in 1, 5:
            shares = []
            for who in people:
                enrolled = np.flatnonzero(faces.people == who)[:count]
                seen = faces.take(np.delete(np.arange(len(faces.people)), enrolled))
                found, _ = selection.by_likeness(faces.vectors[enrolled], seen.vectors, strangers)
                erased, theirs = np.isin(np.arange(len(seen.people)), found), seen.people == who
                shares.append((erased[theirs].mean(), erased[~theirs].mean()))
            yield title, count, *(f"{share:.2%}" for share in np.mean(shares, axis=0))


def _row(
    title: str, faces: Faces, name: str = "lfw", *, with_networks: bool = True
) -> tuple[object, ...]:
    codec = grouping.codec(name, with_networks)
    return title, len(faces.people), *(grouping.grouped(faces, codec, n) for n in (1, LISTINGS))


def _served(client: Client, listings: int) -> BCubed:
    """As the sightings of a gallery with nobody enrolled."""
    gallery, pictures = client.create_gallery(f"{listings}", framing="photo"), grouping.pictures()
    gallery.keep_sightings(days=1)
    for files in np.array_split([file for _, file in pictures], listings):
        list(gallery.identify_many(list(files)))
        groups = gallery.unknown_groups()
    assert not gallery.info().dropped_sightings
    group_of = {each.label: group.id for group in groups for each in group.sightings}
    return grouping.bcubed(
        [who for who, _ in pictures], [group_of.get(str(f)) for _, f in pictures]
    )


def _peers(faces: Faces) -> Iterator[tuple[str, BCubed]]:
    """On the same embeddings. The threshold is the one that gives the best F, in hindsight."""

    def best(each_labels: Iterator[list[int]]) -> BCubed:
        found = ([None if label < 0 else label for label in labels] for labels in each_labels)
        return max((grouping.bcubed(faces.people, each) for each in found), key=lambda one: one.f)

    distances = np.maximum(1 - faces.vectors @ faces.vectors.T, 0)
    scans = (DBSCAN(eps, min_samples=3, metric="precomputed") for eps in _PEER_DISTANCES)
    yield "DBSCAN, as in immich", best(scan.fit_predict(distances).tolist() for scan in scans)
    if find_spec("dlib"):
        import dlib

        vectors = [dlib.vector(each) for each in faces.vectors.tolist()]
        whispers = (
            dlib.chinese_whispers_clustering(vectors, (2 * d) ** 0.5) for d in _PEER_DISTANCES
        )
        yield "dlib's Chinese whispers", best(whispers)
