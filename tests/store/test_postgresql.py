"""PostgreSQL as ordinary hosts run it."""

import io
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import psycopg
import pytest

from facespace import Client, errors
from facespace_server.service import Settings, running
from facespace_server.transports.grpc_probe import is_serving
from facespace_store import archive, galleries, models, open_store
from tests import skips
from tests.people import enroll_vectors, nearest, vector
from tests.servers import free_port, until

KEY = "a-key-that-is-long-enough-to-be-accepted"


@contextmanager
def serving(directory, database):
    with (
        running(Settings(directory, None, database, first_key=KEY)) as service,
        Client(service.address, key=KEY) as client,
    ):
        yield client


def use_everything(client, name):
    vectors = enroll_vectors(client, range(12))
    vectors.enroll(name, vector(50, 0), metadata={"town": name})
    vectors.train(method="pca", rank=8)
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: nearest(vectors, vector(50, 1)), range(80))) == {name}
    backup = io.BytesIO()
    client.backup(backup)
    client.restore(io.BytesIO(backup.getvalue()), replace=True)
    assert vectors.subject(name).metadata == {"town": name}
    assert vectors.delete_subject(name).samples == 1


@pytest.mark.parametrize(("encoding", "name"), [("SQL_ASCII", "Zoë 李"), ("LATIN1", "Zoë")])
def test_a_database_that_is_not_utf8_works(postgresql, tmp_path, encoding, name):
    database = postgresql.new_database("-E", encoding, "--locale=C", "-T", "template0")
    with serving(tmp_path, database) as client:
        use_everything(client, name)
        if encoding == "LATIN1":
            with pytest.raises(errors.InvalidInputError, match="encoding"):
                client.gallery("vectors").enroll("李", vector(51, 0))


def test_it_works_behind_pgbouncer_in_transaction_mode(postgresql, tmp_path):
    program, port = skips.need_program("pgbouncer", "apt install pgbouncer"), free_port()
    database = postgresql.new_database().rpartition("/")[2]
    settings = postgresql.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgresql.port} user=facespace\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    as_user = ["-u", postgresql.user] if postgresql.user else []
    with subprocess.Popen([program, *as_user, settings], stderr=subprocess.PIPE) as pooler:
        try:
            until(lambda: b"process up" in pooler.stderr.readline())
            url = f"postgresql://facespace@127.0.0.1:{port}/{database}"
            with serving(tmp_path, url) as client:
                use_everything(client, "Ada")
        finally:
            pooler.kill()


def test_a_replica_keeps_few_connections_open(postgresql, tmp_path):
    database = postgresql.new_database()
    count = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    with serving(tmp_path, database) as client, psycopg.connect(database, autocommit=True) as db:
        use_everything(client, "Ada")
        vectors = client.gallery("vectors")
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(lambda n: vectors.enroll(f"p{n}", vector(n, 0)), range(100, 200)))
        assert until(lambda: db.execute(count).fetchone()[0] <= 6, seconds=30)


def test_health_follows_the_database(postgresql, tmp_path):
    with serving(tmp_path, postgresql.new_database()) as client:
        assert is_serving(client.channel, 60)
        postgresql.stop()
        try:
            until(lambda: is_serving(client.channel, 60) is False)
        finally:
            postgresql.start()
        until(lambda: is_serving(client.channel, 60))


@pytest.mark.long
def test_a_matrix_of_over_512_mib_is_read_back_and_backed_up(postgresql, tmp_path):
    basis = np.ones(130 << 20, np.float32)
    with closing(open_store(tmp_path, postgresql.new_database())) as store:
        with store.write("large") as db:
            gallery = galleries.create(db, "large", None, ())
            models.add(db, gallery, 1, ({}, {"basis": basis}), np.arange(1), tainted=False)
            models.mark(db, gallery, 1, listed=True)
        with store.read() as db:
            assert np.array_equal(models.load(db, gallery, 1)[1]["basis"], basis)
            assert sum(map(len, archive.write(db, [gallery], with_keys=False))) > basis.nbytes
