import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest

from facespace.errors import CorruptDataError, NotReadyError, UnavailableError
from facespace_server.imaging.networks import hub
from tests import datasets

CONTENTS = {hub.YUNET.file: b"a detector", hub.SFACE.file: b"an embedder"}
NETWORKS = [
    network._replace(sha256=hashlib.sha256(CONTENTS[network.file]).hexdigest())
    for network in (hub.YUNET, hub.SFACE)
]


class Pages(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.body = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if self.body else 404)
        self.send_header("ETag", f'"{hashlib.sha1(self.body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A request for any other host fails the test before it leaves."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **options):
        if host != "127.0.0.1":
            pytest.fail(f"pull tried to reach {host}")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.files, server.requests = dict(CONTENTS), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def pull(folder, endpoint):
    """As under HF_ENDPOINT, which the hub's library reads only on import."""
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    with (
        patch.multiple(hub.constants, ENDPOINT=endpoint, HUGGINGFACE_CO_URL_TEMPLATE=template),
        patch.multiple(hub, YUNET=NETWORKS[0], SFACE=NETWORKS[1]),
    ):
        return hub.pull(folder)


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_both_networks_are_fetched_once_and_nothing_else(mirror, tmp_path):
    folder = tmp_path / "new"
    assert [path.name for path in pull(folder, mirror.url)] == list(CONTENTS)
    assert held(folder) == CONTENTS
    assert set(mirror.requests) == {f"/{n.repository}/resolve/main/{n.file}" for n in NETWORKS}
    mirror.requests.clear()
    pull(folder, mirror.url)
    assert mirror.requests == []


def test_a_file_with_the_wrong_hash_is_discarded(mirror, tmp_path):
    mirror.files[hub.SFACE.file] = b"something else"
    with pytest.raises(CorruptDataError, match="SHA-256"):
        pull(tmp_path, mirror.url)
    assert list(held(tmp_path)) == [hub.YUNET.file]


def test_a_damaged_copy_is_replaced_and_the_users_own_embedder_is_kept(mirror, tmp_path):
    (tmp_path / hub.YUNET.file).write_bytes(b"a det")
    (tmp_path / "mine.onnx").write_bytes(b"mine")
    pull(tmp_path, mirror.url)
    assert held(tmp_path) == {hub.YUNET.file: b"a detector", "mine.onnx": b"mine"}


def test_a_missing_page_is_asked_for_once(mirror, tmp_path):
    mirror.files.clear()
    with pytest.raises(UnavailableError, match=r"404.*copy the file"):
        pull(tmp_path, mirror.url)
    assert len(mirror.requests) == 1
    assert held(tmp_path) == {}


def test_a_hub_that_never_answers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="when online"):
            pull(tmp_path, endpoint)


def test_a_folder_that_cannot_be_made_is_named(mirror, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotReadyError, match="cannot be written"):
        pull(tmp_path / "file" / "networks", mirror.url)


def test_the_hash_of_yunet_is_that_of_the_published_file():
    published = (datasets.folder("networks") / hub.YUNET.file).read_bytes()
    assert hashlib.sha256(published).hexdigest() == hub.YUNET.sha256
