import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from PIL import Image

from facespace_server.cli import main
from tests.people import NAMES, face


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def facespace(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["facespace", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Done(exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def run(facespace, client, monkeypatch):
    """The same, with the variables that name the server of `client`."""
    monkeypatch.setenv("FACESPACE_ADDRESS", client.address)
    monkeypatch.setenv("FACESPACE_KEY", client.key)
    return facespace


@pytest.fixture
def save(tmp_path):
    """Writes pixels to a path in the scratch folder."""

    def save(name, pixels, kind="PNG"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name, kind)
        return Path(name)

    return save


@pytest.fixture
def people(save):
    """people/NAME/0.png to 2.png, for four people."""
    for name in NAMES[:4]:
        for view in range(3):
            save(f"people/{name}/{view}.png", face(name, view))


@pytest.fixture
def enrolled(run, people):
    assert run("enroll", "people", "--framing", "cropped").code == 0
