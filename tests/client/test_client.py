import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import facespace
from facespace import Client, errors
from facespace.v1.admin_pb2 import GetServerRequest
from tests.people import enroll_vectors, nearest, vector


def test_galleries_are_made_listed_and_deleted(client):
    lab = client.create_gallery("lab", framing="tensor", shape=4)
    assert client.galleries() == [lab.info()]
    assert (lab.info().framing, lab.info().shape, lab.info().model_version) == (
        "tensor",
        (4,),
        None,
    )
    with pytest.raises(errors.AlreadyExistsError):
        client.create_gallery("lab")
    assert client.delete_gallery("lab").samples == 0
    assert client.galleries() == []


def test_a_key_works_until_it_is_revoked_and_is_in_no_repr(client):
    enroll_vectors(client, range(4))
    key = client.create_key("kiosk", "identify", galleries="vectors")
    assert (key.scopes, key.galleries) == (("identify",), ("vectors",))
    assert client.keys()[-1] == key
    with Client(client.address, key=f"{key.secret}\n") as kiosk:
        assert key.secret not in repr((key, kiosk, kiosk.gallery(), vars(kiosk)))
        assert kiosk.gallery("vectors").identify(vector(1, 0)).subject == "p1"
        with pytest.raises(errors.PermissionDeniedError):
            kiosk.keys()
        assert client.revoke_key(key.id).revoke_time
        with pytest.raises(errors.AuthenticationError):
            kiosk.gallery("vectors").identify(vector(1, 0))
    event = next(client.audit_log())
    assert (event.action, event.target_ids) == ("revoke_key", (key.id,))


def test_a_backup_goes_to_a_private_path_or_a_file_and_comes_back(client, tmp_path):
    vectors, path, file = enroll_vectors(client, range(4)), tmp_path / "backup", io.BytesIO()
    before = vectors.identify(vector(2, 9))
    assert client.backup(path) == path.stat().st_size
    assert path.stat().st_mode & 0o777 == 0o600
    client.backup(file, gallery="vectors")
    with pytest.raises(errors.AlreadyExistsError):
        client.restore(path)
    file.seek(0)
    for source in (str(path), file):
        assert client.restore(source, replace=True).galleries == ("vectors",)
        assert vectors.identify(vector(2, 9)) == before


def test_a_backup_goes_through_a_pipe_and_leaves_it_a_pipe(client, tmp_path):
    enroll_vectors(client, range(4))
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(client.backup, pipe)
        assert client.restore(pipe, replace=True).galleries == ("vectors",)
    assert pipe.is_fifo()


def test_a_failed_backup_leaves_the_old_one(client, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    (old := folder / "old").write_bytes(b"precious")
    with pytest.raises(errors.NotFoundError):
        client.backup(old, gallery="absent")
    assert [path.read_bytes() for path in folder.iterdir()] == [b"precious"]


def test_an_archive_that_cannot_be_used_is_invalid_input(client, tmp_path):
    class Failing(io.BytesIO):
        def read(self, size):
            raise OSError(5, "Input/output error")

    for call, archive, why in [
        (client.backup, tmp_path / "no" / "folder", "cannot be written: No such file"),
        (client.backup, tmp_path, "Is a directory"),
        (client.backup, io.StringIO(), "binary file"),
        (client.restore, tmp_path / "absent", "cannot be read: No such file"),
        (client.restore, b"bytes", "binary file"),
        (client.restore, Failing(), "Input/output error"),
        (client.restore, io.BytesIO(b"junk" * 2_000_000), "not a facespace backup"),
    ]:
        with pytest.raises(errors.InvalidInputError, match=why):
            call(archive)


def test_threads_share_a_client(client):
    vectors = enroll_vectors(client, range(8))
    with ThreadPoolExecutor(4) as pool:
        names = pool.map(lambda person: nearest(vectors, vector(person, 9)), range(8))
    assert list(names) == [f"p{person}" for person in range(8)]


def test_the_raw_stubs_are_within_reach(client):
    reply = client.admin.GetServer(GetServerRequest(), metadata=client.metadata, timeout=60)
    assert reply.database == client.server_info().database == "sqlite"


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(errors.CancelledError, match="closed"):
        client.galleries()


def test_every_exported_name_exists():
    assert all(getattr(facespace, name) for name in facespace.__all__)


def test_the_plain_classes_load_neither_grpc_nor_numpy():
    script = "import sys, facespace; print({'grpc', 'google.protobuf', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"


def test_files_are_identified_without_numpy_pillow_or_the_server(client):
    enroll_vectors(client, range(4))
    script = """
import sys, facespace
gallery = facespace.Client().gallery("vectors")
assert [item.label for item in gallery.identify_many([sys.executable + "?", b"x"])][1] == ""
assert len(list(gallery.subjects())) == 4
print({"numpy", "PIL", "facespace_server"} & set(sys.modules))
"""
    env = os.environ | {"FACESPACE_ADDRESS": client.address, "FACESPACE_KEY": client.key}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"set()\n"
