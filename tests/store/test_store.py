import io
import resource
import sqlite3
from contextlib import closing

import numpy as np
import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from facespace import errors
from facespace_server import embedded
from facespace_store import arrays, galleries, models, open_store, schema
from tests.people import enroll_staff, enroll_vectors, face, nearest, vector
from tests.servers import until


def tamper(directory, sql):
    with closing(sqlite3.connect(directory / "facespace.db")) as db, db:
        db.execute(sql)


def test_the_migrations_give_the_schema(tmp_path, database):
    with closing(open_store(tmp_path, database)) as store, store.read() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


def test_a_read_sees_one_moment(tmp_path, database):
    with closing(open_store(tmp_path, database)) as store, store.read() as earlier:
        assert galleries.page(earlier) == []
        with store.write("staff") as db:
            galleries.create(db, "staff", None, ())
        assert galleries.page(earlier) == []


@pytest.mark.parametrize("dtype", ["u1", ">f4", "<i8"])
def test_arrays_keep_their_values_whatever_their_layout(dtype):
    array = np.arange(24).astype(dtype).reshape(2, 3, 4).T
    assert np.array_equal(arrays.decode(arrays.encode(array)), array)


def test_a_store_from_a_newer_release_is_refused(tmp_path):
    open_store(tmp_path).close()
    tamper(tmp_path, "UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(errors.NotReadyError, match="newer release"):
        open_store(tmp_path)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "facespace.db").write_text("not a database " * 100)
    with pytest.raises(errors.CorruptDataError, match="damaged"):
        open_store(tmp_path)
    assert (tmp_path / "facespace.db").read_text() == "not a database " * 100


@pytest.mark.parametrize("url", ["mysql://me:hunter2@127.0.0.1/x", "me:hunter2"])
def test_a_bad_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(errors.InvalidInputError, match="postgresql://") as caught:
        open_store(tmp_path, url)
    assert "hunter2" not in str(caught.value)


def test_a_model_that_fails_its_checksum_is_refused_until_the_gallery_is_retrained(tmp_path):
    with embedded(tmp_path) as client:
        enroll_vectors(client, range(12)).train(method="pca", rank=8)
    tamper(tmp_path, "UPDATE matrices SET array = zeroblob(length(array)) WHERE rowid = 1")
    with embedded(tmp_path) as client:
        vectors = client.gallery("vectors")
        with pytest.raises(errors.CorruptDataError, match="checksum"):
            vectors.identify(vector(0, 9))
        vectors.train(method="pca", rank=8)
        assert nearest(vectors, vector(0, 9)) == "p0"


def test_a_gallery_that_cannot_be_loaded_keeps_no_other_from_starting(start, monkeypatch):
    with start() as client:
        for name in ("broken", "sound"):
            enroll_vectors(client, range(12), gallery=name).train(method="pca", rank=8)
    load = models.load

    def fail(db, gallery, version):
        if gallery.name == "broken":
            raise MemoryError
        return load(db, gallery, version)

    monkeypatch.setattr(models, "load", fail)
    with start() as client:
        assert nearest(client.gallery("sound"), vector(0, 9)) == "p0"
        assert client.delete_gallery("broken").samples == 36


def test_a_matrix_too_large_for_a_row_fails_only_its_training(admin, monkeypatch):
    monkeypatch.setattr(models, "LARGEST_MATRIX_BYTES", 600)
    vectors = enroll_vectors(admin, range(12))
    vectors.train(method="pca", rank=8)
    with pytest.raises(errors.TooLargeError, match="Lower the rank"):
        vectors.train(method="pca", rank=16)
    assert vectors.identify(vector(0, 9)).model_version == 1


def test_no_statement_needs_the_returning_clause_that_sqlite_3_34_lacks(tmp_path, monkeypatch):
    statements, connect = [], sqlite3.dbapi2.connect

    def tracing(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3.dbapi2, "connect", tracing)
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    with embedded(tmp_path) as client:
        enroll_vectors(client, range(4)).train()
        client.create_key("app", ["identify"])
    assert any("INSERT INTO galleries" in each for each in statements)
    assert not any("RETURNING" in each for each in statements)


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(server):
    with server.client() as client:
        staff = enroll_staff(client)
        staff.train()
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
        with pytest.raises(errors.StorageFullError, match="Free some space"):
            staff.enroll("Tony", face("Tony"))
        assert staff.identify(face("Ada")).subject == "Ada"
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        staff.enroll("Frances", face("Frances"))
        server.kill()
        server.start()
        assert [subject.name for subject in staff.subjects()][-2:] == ["Donald", "Frances"]


def test_a_backup_that_the_disk_cannot_hold_is_not_called_damaged(server):
    with server.client() as client:
        enroll_staff(client, 2)
        backup = io.BytesIO()
        size = client.backup(backup)
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (size - 100, resource.RLIM_INFINITY))
        with pytest.raises(errors.StorageFullError, match="cannot hold the archive"):
            client.restore(io.BytesIO(backup.getvalue()), replace=True)


def test_a_server_killed_during_a_run_starts_again_on_a_full_disk(server):
    with server.client() as client:
        vectors = enroll_vectors(client, range(400))
        vectors.train(method="pca", rank=8)
        run = vectors.start_training(method="pca", rank=8)
        server.kill()
        server.launch()
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
        server.wait_until_ready()
        assert nearest(vectors, vector(7, 9)) == "p7"
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        until(lambda: vectors.run(run.id).state == "failed")


def test_a_write_does_the_same_work_however_large_the_gallery(tmp_path, monkeypatch):
    """Counted in steps of SQLite's virtual machine, which a scan would multiply."""
    steps, connect = [], sqlite3.dbapi2.connect

    def counting(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 10)
        return connection

    def cost(people):
        vectors = enroll_vectors(client, range(people), gallery=str(people))
        vectors.train(method="pca", rank=8)
        until(lambda: not vectors.info().run_id)
        steps.clear()
        enroll_vectors(client, range(10_000, 10_100), gallery=str(people))
        vectors.merge_subjects("p10000", "p10001")
        vectors.delete_subject("p10001")
        vectors.delete_sample(next(vectors.samples("p10002")).id)
        return len(steps)

    monkeypatch.setattr(sqlite3.dbapi2, "connect", counting)
    with embedded(tmp_path, auto_retrain=False) as client:
        assert cost(5_000) < 1.1 * cost(50)
