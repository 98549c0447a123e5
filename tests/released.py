"""The first release, from this project's own history, to write stores as its users have them."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import Server

COMMIT = "7277d3c"
_SOURCES = ("client", "server", "store")


@contextmanager
def unpacked():
    """A temporary folder with the release's code. Skips the calling test if git cannot give it."""
    if not shutil.which("git"):
        pytest.skip("git is not installed, so the first release cannot be unpacked")
    command = ["git", "archive", COMMIT, *_SOURCES]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"the history lacks the first release ({COMMIT}): use a full clone")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


def server(code, data, *options, env=None):
    """A server process that runs the `unpacked` code. Today's client can talk to it."""
    path = os.pathsep.join(str(code / source) for source in _SOURCES)
    return Server(data, "--no-auto-retrain", *options, env={"PYTHONPATH": path, **(env or {})})
