"""What recording costs a search, and a gallery that holds 100,000 unknown sightings."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.faces import orl_faces
from benchmarks.measure import Row, race, seconds
from benchmarks.serving import fill, serving
from facespace import Gallery
from facespace_server.galleries.sightings.faces import crop_of
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces
from facespace_store import galleries, open_store, retention, sightings
from facespace_store.sightings import NewSighting
from facespace_store.store import chunks
from tests import datasets, grid, grouping, protocols
from tests.servers import Server

STORED = 100_000
MINUTE = "a minute", 60


def run() -> Iterator[Row]:
    yield from recording()
    yield from stored_faces(grouping.synthetic(grouping.faces(), STORED))
    yield widest()


def recording() -> Iterator[Row]:
    """Two equal galleries, of which one keeps sightings. The time includes storing them."""
    with serving("--networks", datasets.folder("networks")) as (_, client):
        enrolled, probes = datasets.split("lfw")
        strangers = sorted(datasets.folder("lfw_strangers").iterdir())[:40]
        pair = [protocols.enrolled(client, "lfw", dict(islice(enrolled.items(), 40))) for _ in "ab"]
        known = [files[0] for files in islice(probes.values(), 40)]
        yield _with_and_without(*pair, known + strangers, "an LFW photo", 0.9)

        enrolled, probes = orl_faces()
        pair = [client.gallery(name) for name in "ab"]
        for gallery in pair:
            fill(gallery, enrolled, "cropped")
            gallery.train(method="bdpca", rank=(18, 4))
        yield _with_and_without(*pair, [file for _, file in probes], "an ORL face by BDPCA", None)


def _with_and_without(
    keeping: Gallery, plain: Gallery, files: list[object], what: str, target: float | None
) -> Row:
    def identify_all(gallery: Gallery) -> None:
        for file in files:
            gallery.identify(file)
        assert not gallery.info().dropped_sightings

    keeping.keep_sightings(days=1)
    ours, theirs = race(lambda: identify_all(keeping), lambda: identify_all(plain), rounds=11)
    count = len(files)
    return Row(f"Identify {what}, recorded", ours / count, "not recorded", theirs / count, target)


def stored_faces(faces: grouping.Faces) -> Iterator[Row]:
    people = list(datasets.people("lfw").values())
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder) / "data", "--networks", datasets.folder("networks"))
        with server, server.client() as client:
            client.gallery("door").enroll("Ada", people[0][:5])
            client.gallery("door").keep_sightings(days=1, limit=2 * STORED)
        _store(server.data, faces, people[1][0])
        with server, server.client() as client:
            door, groups = client.gallery("door"), []
            took = seconds(lambda: groups.extend(door.unknown_groups()))
            group_of = {each.id: group.id for group in groups for each in group.sightings}
            score = grouping.bcubed(faces.people, [group_of.get(n + 1) for n in range(STORED)])
            yield Row(f"Group and list {STORED:,} stored faces (BCubed {score})", took, *MINUTE, 1)

            list(door.identify_many([file for files in people[1:11] for file in files]))
            steps = {
                "Take in 100 more, and list the largest groups": lambda: door.unknown_groups(
                    min_size=10, sightings_per_group=1
                ),
                "List the latest 1,000, with their crops": lambda: list(
                    islice(door.sightings(crops=True), 1000)
                ),
                "Name a group": lambda: door.name_group(groups[0].id, "Grace"),
                "Erase a person": lambda: door.delete_subject("Ada"),
            }
            for what, step in steps.items():
                yield Row(what, seconds(step), "the first grouping", took, None)


def _store(data: Path, faces: grouping.Faces, photo: Path) -> None:
    """Straight into the store, all with the crop of one photo."""
    crop, now = crop_of(grid.sample_of("lfw", True, photo)), time.time()
    embeddings = grouping.codec().pack(EmbeddedFaces(faces.vectors, faces.scores))
    new = [
        (NewSighting(now, None, True, score, (), scene, None, None, None, "door", embedding), crop)
        for scene, (score, embedding) in enumerate(
            zip(faces.scores.tolist(), embeddings, strict=True)
        )
    ]
    with closing(open_store(data)) as store:
        for some in chunks(new):
            with store.write("door") as db:
                kept = retention.get(db, galleries.get(db, "door"))
                sightings.add(db, kept, some)
                retention.put(db, kept._replace(last_id=kept.last_id + len(some)))


def widest() -> Row:
    """The test network's embeddings span only 64 dimensions. These fill all of SFace's 128."""
    chance = np.random.default_rng(0)
    people = chance.integers(STORED // 2, size=STORED)
    vectors = chance.normal(size=(STORED, 128))[people] + 0.6 * chance.normal(size=(STORED, 128))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    faces = grouping.Faces(people, vectors.astype(np.float32), np.ones(STORED, np.float32))
    what = f"Group {STORED:,} random vectors of 128 dimensions, in memory"
    return Row(what, seconds(lambda: grouping.grouped(faces)), *MINUTE, 1)
