import os
from contextlib import contextmanager

import pytest

from facespace import Client
from facespace_server import embedded
from facespace_server.directory import read_key
from facespace_server.service import Settings, running
from tests.pausing import Pause
from tests.servers import Postgresql, Server

pytest_plugins = ["pytester", "tests.skips"]


def pytest_configure():
    """Keep the developer's own server, key and networks out of the tests."""
    for name in list(os.environ):
        if name.startswith("FACESPACE_") and name not in ("FACESPACE_TEST_DATA", "FACESPACE_SOAK"):
            del os.environ[name]


@pytest.fixture
def client(tmp_path):
    """An admin's client of the real service, in this process, on SQLite."""
    with embedded(tmp_path / "data") as client:
        yield client


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as server:
        yield server


@pytest.fixture(scope="session")
def postgresql():
    if not Postgresql.programs():
        pytest.skip("PostgreSQL (apt install postgresql)")
    with Postgresql() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """What to give as --database, for each kind in turn."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql").new_database()
    return None


@pytest.fixture
def start(tmp_path, database):
    """Starts the service on this test's store, as often as the test likes."""

    @contextmanager
    def start(**options):
        data = tmp_path / "data"
        with (
            running(Settings(data, database=database, **options)) as service,
            Client(service.address, key=read_key(data)) as client,
        ):
            yield client

    return start


@pytest.fixture
def admin(start):
    """Like `client`, but on each kind of database in turn."""
    with start() as client:
        yield client


@pytest.fixture
def pause(monkeypatch):
    return Pause(monkeypatch)
