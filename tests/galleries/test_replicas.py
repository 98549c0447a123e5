import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import Engine, event

from facespace import Client, errors
from facespace_server.galleries import cache
from facespace_server.imaging import Networks
from facespace_server.imaging.drawn import draw_photo
from facespace_server.service import Settings, running
from facespace_store import galleries, open_store
from tests.people import enroll_staff, enroll_vectors, face, nearest, vector
from tests.servers import Server, until

KEY = "a-key-that-is-long-enough-to-be-accepted"
PCA = {"method": "pca", "rank": 8}


@pytest.fixture
def pair(postgresql, tmp_path):
    """Clients of two replicas in this process."""
    database = postgresql.new_database()
    with ExitStack() as stack:

        def replica(name):
            settings = Settings(tmp_path / name, None, database, auto_retrain=False, first_key=KEY)
            address = stack.enter_context(running(settings)).address
            return stack.enter_context(Client(address, key=KEY))

        yield replica("a"), replica("b")


@pytest.fixture
def processes(postgresql, tmp_path):
    """Two replica processes, which start at the same moment on an empty database."""
    options, env = ("--database", postgresql.new_database()), {"FACESPACE_ADMIN_KEY": KEY}
    servers = [Server(tmp_path / name, *options, env=env) for name in "ab"]
    with ExitStack() as stack:
        for server in servers:
            server.launch()
            stack.callback(server.kill)
        for server in servers:
            server.wait_until_ready()
        yield servers


def test_a_write_on_one_replica_is_seen_by_the_next_call_on_another(pair):
    a, b = pair
    here, there = enroll_vectors(a, range(12)), b.gallery("vectors")
    here.train(**PCA)
    for person in range(20, 25):
        here.enroll(f"p{person}", vector(person, 0))
        assert nearest(there, vector(person, 1)) == f"p{person}"
        there.delete_subject(f"p{person}")
        assert nearest(here, vector(person, 1)) != f"p{person}"
    assert here.train(**PCA).version == there.identify(vector(0, 9)).model_version
    a.delete_gallery("vectors")
    with pytest.raises(errors.NotFoundError):
        there.identify(vector(0, 9))


def test_a_key_is_made_and_revoked_everywhere_at_once(pair):
    a, b = pair
    key = a.create_key("kiosk", ["admin"])
    with Client(b.address, key=key.secret) as kiosk:
        assert kiosk.galleries() == []
        a.revoke_key(key.id)
        with pytest.raises(errors.AuthenticationError):
            kiosk.galleries()


def test_a_replica_that_is_still_loading_a_new_model_misses_no_write(pair, monkeypatch):
    monkeypatch.setattr(cache, "_QUICK_TO_LOAD", 10)
    here, there = enroll_vectors(pair[0], range(12)), pair[1].gallery("vectors")
    here.train(**PCA)
    there.identify(vector(0, 9))
    loading, real = threading.Event(), cache.snapshots.load
    monkeypatch.setattr(cache.snapshots, "load", lambda *args: loading.wait(60) and real(*args))
    here.train(method="pca", rank=12)
    here.enroll("from here", vector(50, 0))
    there.enroll("from there", vector(51, 0))
    assert there.identify(vector(50, 1)).model_version == 1
    for gallery in (here, there):
        assert [nearest(gallery, vector(n, 1)) for n in (50, 51)] == ["from here", "from there"]
    loading.set()
    until(lambda: there.identify(vector(51, 1)).model_version == 2)
    assert there.identify(vector(51, 1)) == here.identify(vector(51, 1))


def test_a_replica_that_is_still_loading_a_new_gallery_misses_no_write(
    postgresql, tmp_path, monkeypatch
):
    database = postgresql.new_database()
    loaded, release, real = threading.Event(), threading.Event(), cache.snapshots.load

    def held(*args):
        snapshot = real(*args)
        if threading.current_thread().name.startswith("replica"):
            loaded.set()
            release.wait(60)
        return snapshot

    monkeypatch.setattr(cache.snapshots, "load", held)
    with (
        running(Settings(tmp_path, None, database, first_key=KEY)) as service,
        Client(service.address, key=KEY) as client,
        closing(open_store(tmp_path, database)) as store,
        ThreadPoolExecutor(2, "replica") as threads,
    ):
        vectors, replica = (
            enroll_vectors(client, range(12)),
            cache.SnapshotCache(store, Networks(None), 100),
        )
        following = threads.submit(replica.catch_up_all)
        assert loaded.wait(60)
        vectors.delete_subject("p3")
        with store.autocommit_read() as db:
            seen = galleries.revision_id(db, galleries.get(db, "vectors"))
        noticing = threads.submit(replica.catch_up_to, "vectors", seen)
        wait([noticing], timeout=0.2)
        release.set()
        wait([following, noticing])
        assert replica.current("vectors").gallery.subjects == 11


def test_an_identify_costs_one_query(pair):
    vectors = enroll_vectors(pair[0], range(12))
    vectors.train(**PCA)
    threads = []

    def note(*_):
        threads.append(threading.current_thread().name)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        vectors.identify(vector(0, 9))
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert sum(name.startswith("call") for name in threads) == 1


def test_a_database_restart_gives_retryable_errors_and_then_recovery(pair, postgresql):
    vectors = enroll_vectors(pair[0], range(12))
    vectors.train(**PCA)
    postgresql.stop()
    try:
        with (
            Client(pair[0].address, key=KEY, timeout=1) as hasty,
            pytest.raises(errors.UnavailableError, match="database"),
        ):
            hasty.gallery("vectors").identify(vector(0, 9))
    finally:
        postgresql.start()
    pair[1].gallery("vectors").enroll("late", vector(50, 0))
    assert nearest(vectors, vector(50, 1)) == "late"


def test_another_replica_takes_over_the_run_of_one_that_dies(processes):
    with processes[0].client() as a, processes[1].client() as b:
        run = enroll_vectors(a, range(400)).start_training(**PCA)
        processes[0].kill()
        with pytest.raises(errors.NotReadyError, match="under way"):
            b.gallery("vectors").train()
        assert b.gallery("vectors").wait(run.id).active


def test_no_call_fails_and_no_write_is_lost_when_a_replica_is_killed_under_load(processes):
    with Client([server.address for server in processes], key=KEY) as client:
        vectors = enroll_vectors(client, range(12))
        vectors.train(method="pca", rank=16)

        def visit(person):
            [sample] = vectors.enroll(f"p{person}", vector(person, 0), new=True).samples
            if person == 60:
                processes[0].kill()
            return nearest(vectors, vector(person, 1)), sample.duplicate

        with ThreadPoolExecutor(4) as threads:
            seen = list(threads.map(visit, range(20, 120)))
        assert seen == [(f"p{person}", False) for person in range(20, 120)]
        assert vectors.info().samples == 36 + 100
        assert len(client.keys()) == 1


def test_a_replica_never_keeps_a_cropped_model_for_a_converted_gallery(pair, monkeypatch):
    a, b = pair
    here, there = enroll_staff(a), b.gallery("staff")
    monkeypatch.setattr(cache, "_QUICK_TO_LOAD", 0)
    here.train(**PCA)
    assert there.identify(face("Ada")).model_version == 1
    here.convert()
    assert here.train().version == there.identify(draw_photo([0], 7)).model_version


def test_a_move_and_the_deletion_of_everyone_are_seen_on_another_replica(pair):
    a, b = pair
    here, there = enroll_vectors(a, range(12), views=1), b.gallery("vectors")
    here.train(**PCA)
    assert nearest(there, vector(0, 9)) == "p0"
    here.move_sample(1, "Grace")
    assert nearest(there, vector(0, 9)) == "Grace"
    here.delete_all_subjects()
    assert there.identify(vector(0, 9)).candidates == ()
