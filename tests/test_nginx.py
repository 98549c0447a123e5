"""The settings of deploy/nginx.conf, in a real nginx between the SDK and the server."""

import io
import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

from facespace import AuthenticationError, Client
from facespace_server.imaging.drawn import draw_photo
from tests import skips
from tests.people import enroll_staff, enroll_vectors, face, vector
from tests.servers import Server, free_port, until

SETTINGS = Path(__file__).parents[1] / "deploy" / "nginx.conf"
MEGABYTE = 1 << 20  # The largest request that nginx takes by default.
DEFAULT_TIMEOUT = 60

MAIN_SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
error_log error.log info;
events {}
http {
    log_format connection $connection;
    access_log connections.log connection;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    include facespace.conf;
}
"""


class Nginx:
    """An nginx process on a free loopback port, with all its files in `folder`."""

    def __init__(self, folder, server):
        self.program = skips.need_program("nginx", "apt install nginx")
        self.folder, self.server, self.port = folder, server, free_port()
        settings = SETTINGS.read_text().replace("/etc/nginx/", f"{folder}/")
        settings = settings.replace("127.0.0.1:50051", server.address)
        settings = settings.replace("127.0.0.1:8000", server.http_url.removeprefix("http://"))
        settings = settings.replace("listen 443", f"listen 127.0.0.1:{self.port}")
        (folder / "facespace.conf").write_text(settings)
        (folder / "nginx.conf").write_text(MAIN_SETTINGS)
        make_certificate = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost "
            "-addext subjectAltName=IP:127.0.0.1 -out facespace.pem -keyout facespace.key"
        )
        subprocess.run(make_certificate.split(), cwd=folder, check=True, capture_output=True)

    def client(self, key=None):
        certificate = self.folder / "facespace.pem"
        return Client(f"127.0.0.1:{self.port}", key=key or self.server.key, ca_cert=certificate)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _is_listening(self):
        assert self.process.poll() is None, self.log("error")
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def __enter__(self):
        command = [self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]
        self.process = subprocess.Popen(command)
        until(self._is_listening)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    skips.need_program("nginx", "apt install nginx")
    with Server(tmp_path_factory.mktemp("proxied") / "data", "--behind-proxy") as server:
        yield server


@pytest.fixture
def nginx(server, tmp_path):
    with Nginx(tmp_path, server) as nginx:
        yield nginx


@pytest.fixture
def client(nginx):
    with nginx.client() as client:
        yield client


@pytest.fixture(scope="module")
def large_photo():
    file = io.BytesIO()
    Image.fromarray(draw_photo([0], 0, size=(1600, 1200))).save(file, "BMP")
    assert file.tell() > 5 * MEGABYTE
    return file.getvalue()


def test_a_large_photo_is_enrolled_and_identified(client, large_photo):
    photos = client.gallery("photos")
    photos.enroll("Ada", large_photo)
    assert photos.identify(large_photo).subject == "Ada"


def test_the_console_and_http_calls_share_the_port(nginx, large_photo):
    trusted = ssl.create_default_context(cafile=nginx.folder / "facespace.pem")
    address, key = f"https://127.0.0.1:{nginx.port}", f"Bearer {nginx.server.key}"
    with httpx.Client(base_url=address, verify=trusted, trust_env=False, timeout=None) as http:
        assert "script-src 'self'" in http.get("/").headers["content-security-policy"]
        http.headers["authorization"] = key
        enrolled = http.post("/v1/galleries/web/enroll?subject=R%2FD", content=large_photo)
        assert enrolled.json()["subject"] == "R/D"
        assert http.get("/v1/galleries/web/subjects/R%2FD").json()["name"] == "R/D"
    assert "temporary file" not in nginx.log("error")


def test_a_refusal_arrives_though_the_photo_was_not_read(nginx, large_photo):
    with nginx.client(key="wrong") as client, pytest.raises(AuthenticationError):
        client.gallery("photos").identify(large_photo)


def test_bulk_streams_a_backup_and_a_restore_may_be_large(client, tmp_path):
    rows = np.random.default_rng(0).random((600, 2048), np.float32)
    names, gallery = [f"p{number}" for number in range(len(rows))], client.gallery("rows")
    assert all(item.sample for item in gallery.enroll_many(zip(names, rows, strict=True)))
    gallery.train(method="pca", rank=16)
    client.backup(tmp_path / "rows.backup", gallery="rows")
    assert min(rows.nbytes, (tmp_path / "rows.backup").stat().st_size) > 4 * MEGABYTE
    client.delete_gallery("rows")
    client.restore(tmp_path / "rows.backup")
    assert [item.faces[0].candidates[0].subject for item in gallery.identify_many(rows)] == names


@pytest.mark.long
def test_calls_and_connections_outlast_a_long_silence(nginx, client, server):
    untrained = enroll_staff(client)
    stream = enroll_vectors(client, range(5)).identify_many([vector(0, 9)] * 2000)
    next(stream)
    with nginx.client() as idle, ThreadPoolExecutor(1) as thread:
        idle.server_info()
        # To nginx, a stopped server looks the same as one that is busy with a long training.
        server.process.send_signal(signal.SIGSTOP)
        try:
            search = thread.submit(untrained.identify, face("Ada"))
            time.sleep(DEFAULT_TIMEOUT + 5)
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert search.result().subject == "Ada"
        assert [item.faces[0].subject for item in stream] == ["p0"] * 1999
        idle.server_info()
    # The SDK would hide a call that was cut off, by sending it again.
    assert "timed out" not in nginx.log("error")
    # Both clients kept their connections: the one that sent keepalive pings, and the idle one.
    assert len(set(nginx.log("connections").split())) == 2
