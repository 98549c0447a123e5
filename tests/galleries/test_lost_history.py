"""PostgreSQL goes back in time under running replicas, as after a failover or a recovery."""

from contextlib import ExitStack

import pytest

from facespace import Client, errors
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.runs import tasks
from facespace_server.service import Settings, running
from tests.people import enroll_vectors, nearest, vector
from tests.servers import Postgresql, until

KEY = "a-key-that-is-long-enough-to-be-accepted"


@pytest.fixture
def cluster(postgresql):
    """One of its own, since the shared one may be large. That fixture skips without PostgreSQL."""
    with Postgresql() as own:
        yield own


@pytest.fixture
def replicas(cluster, tmp_path, monkeypatch):
    """Clients of two replicas, which learn of changes only by their calls."""
    monkeypatch.setattr(SnapshotCache, "catch_up_all", lambda self: None)
    database = cluster.new_database()
    with ExitStack() as stack:

        def replica(name):
            settings = Settings(tmp_path / name, None, database, auto_retrain=False, first_key=KEY)
            address = stack.enter_context(running(settings)).address
            return stack.enter_context(Client(address, key=KEY))

        yield replica("a"), replica("b")


@pytest.mark.parametrize("later_writes", [0, 1, 2])
def test_a_lost_face_never_takes_the_name_that_reuses_its_id(cluster, replicas, later_writes):
    stale, fresh = enroll_vectors(replicas[0], range(12)), replicas[1].gallery("vectors")
    stale.train(method="pca", rank=8)
    cluster.copy("data", "earlier")
    stale.enroll("Lost", vector(50, 0))
    assert nearest(stale, vector(50, 1)) == "Lost"
    cluster.copy("earlier", "data")
    if later_writes:
        fresh.enroll("New", vector(60, 0))
    if later_writes > 1:
        fresh.set_metadata("New", {"floor": "2"})
    for probe in (vector(50, 1), vector(60, 1)):
        assert stale.identify(probe) == fresh.identify(probe)
    assert not stale.identify(vector(50, 1)).matched


def test_a_key_that_the_database_has_lost_stops_working(cluster, replicas):
    stale, fresh = replicas
    cluster.copy("data", "earlier")
    with Client(stale.address, key=stale.create_key("lost", ["admin"]).secret) as lost:
        lost.galleries()
        cluster.copy("earlier", "data")
        fresh.create_key("new", ["admin"])
        with pytest.raises(errors.AuthenticationError):
            lost.galleries()


def test_a_run_whose_writes_were_lost_starts_again(cluster, replicas, pause, monkeypatch):
    vectors, describe = enroll_vectors(replicas[0], range(12)), tasks.Tasks.describe
    copied = []

    def copy_before_the_features(*args, **options):
        if not copied:
            copied.append(cluster.copy("data", "earlier"))
            vectors.info()  # Finds the connections broken, so that the run does not.
        return describe(*args, **options)

    monkeypatch.setattr(tasks.Tasks, "describe", copy_before_the_features)
    pause.after("features")
    run = vectors.start_training(method="pca", rank=8)
    with pause:
        cluster.copy("earlier", "data")
        vectors.info()
    until(lambda: vectors.run(run.id).done)
    assert [nearest(vectors, vector(n, 9)) for n in range(12)] == [f"p{n}" for n in range(12)]
