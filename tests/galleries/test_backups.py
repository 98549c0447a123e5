import hashlib
import io
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest

from facespace import Client, errors
from facespace_server import embedded
from facespace_server.imaging.drawn import draw_photo
from facespace_store import arrays
from tests.people import enroll_staff, enroll_vectors, face, nearest, vector


def archive_of(client, **options):
    archive = io.BytesIO()
    client.backup(archive, **options)
    return archive.getvalue()


def everything(client):
    staff, vectors = client.gallery("staff"), client.gallery("vectors")
    return [
        (staff.identify(face("Ada")), vectors.identify(vector(3, 9))),
        [(list(g.subjects()), list(g.samples()), g.models()) for g in (staff, vectors)],
    ]


def test_a_backup_restores_identical_answers_from_sqlite_to_either_database_and_back(
    admin, tmp_path
):
    with embedded(tmp_path / "source") as source:
        enroll_staff(source).train()
        vectors = enroll_vectors(source, range(12))
        vectors.train(method="pca", rank=4)
        vectors.train(method="pca", rank=8)
        vectors.set_metadata("p3", {"floor": "2"})
        expected, archive = everything(source), archive_of(source)
    enroll_vectors(admin, range(2), gallery="already here")
    assert admin.restore(io.BytesIO(archive)).galleries == ("staff", "vectors")
    assert everything(admin) == expected
    with embedded(tmp_path / "target") as target:
        target.restore(io.BytesIO(archive_of(admin)))
        assert everything(target) == expected
        assert target.gallery("vectors").rollback().version == 1
        assert target.gallery("vectors").enroll("new", vector(50, 0)).samples[0].sample_id == 37


def test_a_restore_overwrites_only_when_told_to(admin):
    vectors = enroll_vectors(admin, range(5))
    archive = archive_of(admin, gallery="vectors")
    vectors.enroll("late", vector(50, 0))
    assert nearest(vectors, vector(50, 0)) == "late"
    with pytest.raises(errors.AlreadyExistsError, match="vectors"):
        admin.restore(io.BytesIO(archive))
    assert vectors.info().subjects == 6
    admin.restore(io.BytesIO(archive), replace=True)
    assert nearest(vectors, vector(50, 0)) != "late"


def test_a_backup_taken_during_writes_is_of_one_moment(admin):
    vectors = enroll_vectors(admin, range(20))
    vectors.train(method="pca", rank=8)
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(lambda: [enroll_vectors(admin, [n]) for n in range(20, 50)])
        archives = [archive_of(admin) for _ in range(5)]
    writing.result()
    for archive in archives:
        admin.restore(io.BytesIO(archive), replace=True)
        found = vectors.identify(vector(0, 0), top_k=100).candidates
        assert len(found) == vectors.info().subjects == len(list(vectors.samples())) / 3


def test_a_backup_leaves_out_a_model_that_awaits_erasure(admin, pause):
    vectors = enroll_vectors(admin, range(12))
    vectors.train(method="pca", rank=8)
    pause.after("fit")
    vectors.delete_subject("p0")
    with pause:
        archive = archive_of(admin)
    admin.restore(io.BytesIO(archive), replace=True)
    assert vectors.models() == []
    assert nearest(vectors, vector(1, 9)) == "p1"
    assert vectors.model().chosen.rank == (8,)


def test_keys_come_back_only_when_asked_for_and_never_once_revoked(admin, tmp_path):
    with embedded(tmp_path / "source") as source:
        secret = source.create_key("kiosk", ["admin"]).secret
        archive = archive_of(source)
    assert admin.restore(io.BytesIO(archive)).keys == 0
    assert admin.restore(io.BytesIO(archive), keys=True).keys == 2
    with Client(admin.address, key=secret) as kiosk:
        admin.revoke_key(kiosk.keys()[-1].id)
        assert admin.restore(io.BytesIO(archive), keys=True).keys == 0
        with pytest.raises(errors.AuthenticationError):
            kiosk.galleries()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "checksum"),
        (lambda data: data.replace(b"backup 2", b"backup 3", 1), "newer release"),
        (lambda data: b"", "not a facespace backup"),
    ],
)
def test_a_damaged_archive_is_refused_and_changes_nothing(client, spoil, cause):
    vectors = enroll_vectors(client, range(5))
    before = vectors.info()
    with pytest.raises(errors.InvalidInputError, match=cause):
        client.restore(io.BytesIO(spoil(archive_of(client))), replace=True)
    assert vectors.info() == before


def edited(archive, table, column, change):
    """With `change` made to the first such value, under a checksum that matches."""
    header, _, body = archive[:-32].partition(b"\n")
    records = list(msgpack.Unpacker(io.BytesIO(body)))
    columns, [row, *_] = next(record[1:] for record in records if record[0] == table)
    row[columns.index(column)] = change(row[columns.index(column)])
    data = header + b"\n" + b"".join(map(msgpack.packb, records))
    return data + hashlib.sha256(data).digest()


def array(change):
    return lambda data: arrays.encode(np.asarray(change(arrays.decode(data))))


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("source")) as source:
        enroll_vectors(source, range(5)).train(method="pca", rank=4)
        enroll_staff(source, 2)
        source.gallery("photos").enroll("Ada", draw_photo([0], 0), framing="photo")
        by_gallery = {
            each.name: archive_of(source, gallery=each.name) for each in source.galleries()
        }
        return by_gallery | {"all": archive_of(source)}


@pytest.mark.parametrize(
    ("source", "table", "column", "change", "cause"),
    [
        ("vectors", "samples", "pixels", lambda _: b"junk", "array is damaged"),
        ("vectors", "samples", "pixels", array(lambda x: x[:5]), "Sample 1"),
        ("vectors", "samples", "pixels", array(lambda x: x * np.nan), "Sample 1"),
        ("vectors", "samples", "pixels", array(lambda x: x * 1e30), "Sample 1"),
        ("staff", "samples", "pixels", array(lambda x: x[1:]), "Sample 1"),
        ("staff", "samples", "pixels", array(lambda x: x.astype("f4")), "Sample 1"),
        ("photos", "samples", "pixels", array(lambda x: x[..., :2]), "Sample 1"),
        ("photos", "samples", "box", array(lambda x: x + 500), "Sample 1"),
        ("photos", "samples", "landmarks", lambda _: arrays.encode(np.ones(3, "f4")), "Sample 1"),
        ("vectors", "samples", "subject_id", lambda _: 2, "do not belong"),
        ("staff", "samples", "id", lambda _: 2, "do not add up"),
        ("vectors", "features", "vector", lambda data: data[4:], "do not belong"),
        ("vectors", "features", "vector", lambda data: b"\xff" * len(data), "not finite"),
        ("vectors", "features", "sample_id", lambda _: 2, "repeated"),
        ("vectors", "subjects", "metadata", lambda _: '{"floor": 2}', "text to text"),
        ("vectors", "subjects", "name", lambda _: "", "empty"),
        ("vectors", "subjects", "create_time", lambda _: float("nan"), "malformed"),
        ("vectors", "matrices", "array", lambda data: data + b"0", "checksum"),
        ("vectors", "models", "fitted_ids", array(lambda x: x[1:]), "does not fit"),
        ("vectors", "galleries", "model_version", lambda _: 7, "no model"),
        ("vectors", "galleries", "last_sample_id", lambda _: 3, "counter"),
        ("vectors", "galleries", "framing", lambda _: "round", "no framing"),
        ("vectors", "galleries", "recipe", lambda _: {"method": 3}, "recipe"),
        ("all", "keys", "scopes", lambda _: ["root"], "unknown scope"),
    ],
)
def test_an_archive_that_breaks_a_rule_is_refused_even_with_a_matching_checksum(
    client, archives, source, table, column, change, cause
):
    with pytest.raises(errors.InvalidInputError, match=f"backup is damaged.*{cause}"):
        client.restore(io.BytesIO(edited(archives[source], table, column, change)))
    assert client.galleries() == []
    assert client.restore(io.BytesIO(edited(archives[source], table, column, lambda x: x)))
