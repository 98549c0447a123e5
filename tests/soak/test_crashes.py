import itertools
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from facespace import errors
from tests.people import enroll_vectors, nearest, vector

GONE = errors.UnavailableError, errors.CancelledError, errors.DeadlineError


def test_a_kill_at_any_moment_loses_no_acknowledged_write_and_leaves_no_half_write(server, rounds):
    chance, people = random.Random(0), itertools.count(100)
    present, absent = set(), set()  # Someone whose call was cut short is in neither.

    def enrol_and_delete(vectors):
        for person in people:
            vectors.enroll(f"p{person}", [vector(person, view) for view in range(3)])
            present.add(person)
            if len(present) > 40 and chance.random() < 0.9:
                leaving = chance.choice(sorted(present))
                present.remove(leaving)
                vectors.delete_subject(f"p{leaving}")
                absent.add(leaving)

    def train(vectors):
        while True:
            with suppress(errors.NotReadyError, errors.NotFoundError):
                vectors.train(method="pca", rank=chance.randrange(12, 17))

    with server.client() as client:
        enroll_vectors(client, range(10)).train(method="pca", rank=16)
    for _ in range(rounds(8, 200)):
        with ThreadPoolExecutor(2) as threads, server.client() as client:
            vectors = client.gallery("vectors")
            work = [threads.submit(each, vectors) for each in (enrol_and_delete, train)]
            time.sleep(chance.uniform(0.02, 0.6))
            server.kill()
        for each in work:
            assert isinstance(each.exception(), (*GONE, errors.NotReadyError)), each.exception()

        server.start()
        with server.client() as client:
            vectors = client.gallery("vectors")
            found = {int(subject.name[1:]): subject.samples for subject in vectors.subjects()}
            assert present <= found.keys()
            assert not absent & found.keys()
            assert set(found.values()) == {3}
            assert (vectors.info().subjects, vectors.info().samples) == (len(found), 3 * len(found))
            assert all(nearest(vectors, vector(person, 0)) == f"p{person}" for person in found)
    server.stop()
    with closing(sqlite3.connect(server.data / "facespace.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
