"""The first release, from this project's own history, to check that its users can upgrade."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import skips
from tests.servers import Server

COMMIT = "7277d3c"
_SOURCES = ("client", "server", "store")


@contextmanager
def unpacked():
    """A temporary folder with the release's code and docs. Skips the test if git lacks them."""
    if not shutil.which("git"):
        pytest.skip(skips.NO_HISTORY)
    command = ["git", "archive", COMMIT, *_SOURCES, "README.md", "docs", "protos"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(skips.NO_HISTORY)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        # The release's HEIC decoder is discontinued. Its successor has the same interface.
        Path(folder, "server/pi_heif.py").write_text("from pillow_heif import *\n")
        yield Path(folder)


def python_path(code):
    """The PYTHONPATH under which a process imports the `unpacked` code, and not today's."""
    return os.pathsep.join(str(code / source) for source in _SOURCES)


def server(code, data, *options, env=None):
    """A server process that runs the `unpacked` code. Today's client can talk to it."""
    env = {"PYTHONPATH": python_path(code), **(env or {})}
    return Server(data, "--no-auto-retrain", *options, env=env)
