"""OpenVINO reports to its makers when it is imported in the usual way. facespace must not."""

import os
import socket
import subprocess
import sys

import pytest

from facespace_server.imaging.drawn import draw_photo
from tests import datasets
from tests.servers import Server

# Every Python process runs this as it starts. It stops an attempt before anything is sent.
# gRPC's own sockets are native, so it does not see those.
WATCHER = """
import os, sys

def watch(event, arguments):
    name = arguments[0] if event == "import" else None
    sends = event in ("socket.connect", "socket.sendto", "socket.sendmsg", "urllib.Request")
    looks_up = event in ("socket.getaddrinfo", "socket.gethostbyname")
    forbidden = sends or looks_up or name == "openvino_telemetry"
    if forbidden or name == "openvino._pyopenvino":
        with open(os.environ["WATCHER_LOG"], "a") as log:
            print(os.getpid(), "forbidden" if forbidden else "openvino", name or event, file=log)
    if forbidden:
        raise ImportError(name) if name else PermissionError(event)

sys.addaudithook(watch)
"""

EMBEDDED = """
import sys
from functools import partial
from pathlib import Path
from facespace_server import embedded
from facespace_server.imaging import Networks
from facespace_server.runs.process import run_in_child
from tests.imaging.test_no_telemetry import embed_a_face, use_the_networks

with embedded(sys.argv[1], networks=sys.argv[2]) as client:
    use_the_networks(client)
run_in_child(partial(embed_a_face, Networks(Path(sys.argv[2]))), print, lambda: None)
"""


def use_the_networks(client):
    gallery = client.gallery()
    for person in range(3):
        gallery.enroll(str(person), draw_photo([person], 0))
    assert gallery.train().network
    assert gallery.identify(draw_photo([1], 0)).subject == "1"


def embed_a_face(networks, send):
    send(networks.embedder.embed([draw_photo([0], 0)]).shape)


class Watched:
    """An environment with the watcher, and with an empty home folder."""

    def __init__(self, folder):
        self.home, self.log = folder / "home", folder / "watcher.log"
        self.home.mkdir()
        self.log.touch()
        (folder / "sitecustomize.py").write_text(WATCHER)
        path = os.pathsep.join([str(folder), *sys.path])
        self.env = {"HOME": str(self.home), "PYTHONPATH": path, "WATCHER_LOG": str(self.log)}

    def run(self, program, *arguments):
        command = [sys.executable, "-c", program, *map(str, arguments)]
        return subprocess.run(command, env=os.environ | self.env).returncode

    def processes(self, kind):
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return {pid: what for pid, seen, what in lines if seen == kind}

    def assert_silent(self, processes):
        assert self.processes("forbidden") == {}
        assert len(self.processes("openvino")) == processes
        assert list(self.home.iterdir()) == []


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


def test_the_watcher_sees_and_stops_a_connection(watched):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert watched.run(f"import socket; socket.socket().connect({listener.getsockname()})")
    assert list(watched.processes("forbidden").values()) == ["socket.connect"]


def test_a_server_attempts_no_connection(watched, tmp_path):
    networks = datasets.folder("networks")
    with (
        Server(tmp_path / "data", "--networks", networks, env=watched.env) as server,
        server.client() as client,
    ):
        use_the_networks(client)
    watched.assert_silent(processes=1)


def test_embedded_mode_and_a_child_process_attempt_no_connection(watched, tmp_path):
    assert watched.run(EMBEDDED, tmp_path / "data", datasets.folder("networks")) == 0
    watched.assert_silent(processes=2)


@pytest.mark.parametrize("before", ["", "import openvino"])
def test_a_program_that_embeds_facespace_can_still_use_all_of_openvino(watched, before):
    """Its use of the converter would report, as that program's choice. The watcher stops that."""
    program = f"""
import pathlib, sys
{before}
from facespace_server.imaging import Networks
networks = Networks(pathlib.Path(sys.argv[1]))
path = networks.folder / networks.embedder.name
from openvino import Core, convert_model
assert Core().compile_model(convert_model(path), "CPU").inputs
"""
    assert watched.run(program, datasets.folder("networks")) == 0
