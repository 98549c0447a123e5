import os
import pty
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from facespace_server.cli import app
from facespace_server.cli.connection import Connection
from tests.servers import FACESPACE, until

SERVER_LIBRARIES = {"sqlalchemy", "alembic", "cv2", "scipy", "faiss", "matplotlib"}


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *FACESPACE[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +(\w+)", done.stderr))


def on_terminal(*arguments, typed=b""):
    """The exit code and all that a user would see."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [*FACESPACE, *arguments], env=os.environ | {"TERM": "xterm"}, **streams
    )
    os.close(theirs)
    os.write(ours, typed)
    seen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            seen += chunk
    os.close(ours)
    return process.wait(), seen.decode()


def test_help_imports_nothing_heavy():
    assert "typer" in (modules := imported("--help"))
    assert not modules & {"numpy", "grpc", "PIL", *SERVER_LIBRARIES}


@pytest.mark.parametrize("command", ["enroll people", "identify people", "train", "status"])
def test_client_commands_import_none_of_the_servers_libraries(enrolled, command):
    assert "grpc" in (modules := imported(*command.split()))
    assert not modules & {"numpy", "PIL", *SERVER_LIBRARIES}


def commands():
    """The words of every command, such as "models show"."""
    for name, command in typer.main.get_command(app).commands.items():
        yield from [f"{name} {sub}" for sub in getattr(command, "commands", ())] or [name]


def test_every_command_is_in_the_docs():
    docs = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    assert [words for words in commands() if f"`{words}" not in docs] == []


def test_every_command_has_help_that_shows_no_python_type(facespace):
    groups = {words.split()[0] for words in commands()}
    for words in {"", *groups, *commands()}:
        done = facespace(*words.split(), "--help")
        assert (done.code, "Usage: facespace" in done.out) == (0, True)
        assert not re.findall(r"<\w|\b(?:list\[|(?:bool|str|int|float|Path|None)\b)", done.out), (
            words
        )
    assert re.search(r"--scope +identify\|enroll", facespace("keys", "create", "--help").out)


def test_the_shell_completes_commands_and_options():
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        env = os.environ | words | {"_FACESPACE_COMPLETE": "complete_bash"}
        return subprocess.check_output(FACESPACE, env=env, text=True).split()

    assert complete("facespace mod") == ["models"]
    assert complete("facespace subjects list --gal") == ["--gallery"]
    assert complete("facespace train --method b") == ["bdpca"]


def test_a_local_server_needs_no_key_or_port(facespace, server):
    assert facespace("status", "--data", server.data, "--json").json["address"] == server.address
    assert facespace("status", "--data", server.data, "--address", server.address).code == 0
    assert "No key" in facespace("status", "--address", server.address).err
    assert facespace("health", "--address", server.address).code == 0


def test_the_wrong_folder_says_how_to_find_the_server(facespace):
    done = facespace("status")
    assert (done.code, "FACESPACE_DATA" in done.err) == (1, True)


def test_the_local_key_is_not_given_to_another_host(tmp_path):
    (tmp_path / "admin.key").write_text("secret\n")
    # An address reserved for documentation. No call is made, so nothing connects to it.
    with Connection(tmp_path, "192.0.2.1:50051", tls=True).client() as client:
        assert client.key is None


def test_a_name_survives_a_terminal_that_cannot_show_it(enrolled, client):
    client.gallery().rename_subject("Ada", "Zoë")
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"Zo\xeb" in subprocess.check_output([*FACESPACE, "subjects", "list"], env=env)


def test_no_server_is_one_line_and_no_traceback(facespace):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        command = [*FACESPACE, "subjects", "list", "--address", address]
        done = subprocess.run(command, capture_output=True, text=True)
        assert facespace("health", "--address", address).code == 1
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "facespace serve" in done.stderr


def test_a_terminal_gets_a_bar_and_is_asked(run, people, client):
    code, seen = on_terminal("enroll", "people")
    assert (code, "100%" in seen, "Enrolled 12 faces" in seen) == (0, True, True)
    assert on_terminal("subjects", "delete", "Ada", typed=b"n\n")[0] == 1
    assert on_terminal("subjects", "delete", "Alan", typed=b"y\n")[0] == 0
    assert [subject.name for subject in client.gallery().subjects()] == ["Ada", "Edsger", "Grace"]


def test_ctrl_c_cancels_the_run_and_the_old_model_serves(run, client):
    gallery, rows = client.gallery(), np.random.default_rng(0).random((3000, 2000), np.float32)
    assert all(
        r.sample for r in gallery.enroll_many((f"p{i % 500}", x) for i, x in enumerate(rows))
    )
    gallery.train(method="pca", rank=2, class_means=True)
    command = [*FACESPACE, "train", "--method", "pca", "--rank", "900", "--lda"]
    # A test run that was started in the background would pass on that it ignores Ctrl-C. Undoing
    # that in the child would take a fork, which a process with gRPC's threads does not survive.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: gallery.info().run_id or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        until(lambda: gallery.run(gallery.runs()[0].id).progress)  # By now the command is waiting.
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert (gallery.model().version, gallery.runs()[0].state) == (1, "cancelled")


def test_the_demo_says_that_its_faces_are_drawn(facespace):
    done = facespace("demo")
    assert (done.code, "drawn, not real" in done.out) == (0, True)
    right, known = map(int, re.search(r"Known faces: (\d+) of (\d+)", done.out).groups())
    assert right > known / 2
    assert Image.open("facespace-demo.png").size == (3 * 92, 112)
    assert [path.name for path in Path().iterdir()] == ["facespace-demo.png"]


def test_the_demo_holds_back_part_of_a_folder(facespace, people):
    out = facespace("demo", "people").out
    assert "Enrolled 6 faces of 3 people" in out
    assert re.search(r"Known faces: \d of 3 .*\nStrangers: \d of 3 images", out)
