import threading
from contextlib import ExitStack, contextmanager

import pytest

from facespace import Client
from facespace_server import embedded
from facespace_server.galleries.sightings import Recorder
from facespace_server.service import Settings, running
from tests import datasets
from tests.people import enroll_staff

KEY = "a-key-that-is-long-enough-to-be-accepted"


def keeping(client):
    gallery = enroll_staff(client)
    gallery.keep_sightings(days=7)
    return gallery


@pytest.fixture
def staff(admin):
    """Six drawn people in a gallery that keeps sightings, on each kind of database in turn."""
    return keeping(admin)


@pytest.fixture
def local(client):
    """The same, on SQLite alone."""
    return keeping(client)


@pytest.fixture
def replicas(postgresql, tmp_path):
    """The same, through two replicas."""
    database = postgresql.new_database()
    with ExitStack() as stack:

        def replica(name):
            settings = Settings(tmp_path / name, None, database, first_key=KEY)
            address = stack.enter_context(running(settings)).address
            return stack.enter_context(Client(address, key=KEY))

        first, second = replica("a"), replica("b")
        yield keeping(first), second.gallery("staff")


@pytest.fixture
def equipped(tmp_path):
    """An admin's client of a server that has the networks."""
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        yield client


@pytest.fixture
def held_back(monkeypatch):
    """Within `with held_back():` no recorder stores anything, and no call waits for one."""
    gate, store_batch = threading.Event(), Recorder._store_batch
    gate.set()
    monkeypatch.setattr(Recorder, "_store_batch", lambda *args: gate.wait() and store_batch(*args))

    @contextmanager
    def held_back():
        gate.clear()
        try:
            with monkeypatch.context() as patch:
                patch.setattr(Recorder, "catch_up", lambda self: None)
                yield
        finally:
            gate.set()

    return held_back
