import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from facespace import Client, errors
from facespace_server import embedded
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
