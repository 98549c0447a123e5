"""The commands that open the console, and the wheel that holds it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.servers import FACESPACE, Server

ROOT = Path(__file__).parents[2]


@pytest.mark.long
def test_the_demo_opens_a_filled_gallery_and_leaves_nothing(new_tab, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [*FACESPACE, "demo", "--console", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            link = next(line for line in demo.stdout if "#code=" in line).strip()
            _, *again = shlex.split(next(demo.stdout).partition(": ")[2])
            second = subprocess.check_output([*FACESPACE, *again, "--no-browser"], text=True)
            assert second.partition("#code=")[0] == link.partition("#code=")[0]
            user = new_tab(link.partition("/#")[0])
            user.page.goto(link)
            expect(user.page.locator(".tile img")).to_have_count(18)
            user.follow("Review")
            user.sees("Mei Lin")
            user.follow("Unknown faces")
            user.sees("Seen 8 times")
            user.follow("Mistakes")
            user.sees("Under the wrong name?")
            user.follow("Identify")
            user.choose("Choose a photo", next(scratch.glob("*/group.jpg")))
            user.sees("3 faces, 2 recognised")
            user.page.goto("about:blank")
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0
    assert list(scratch.iterdir()) == []


@pytest.mark.long
def test_the_console_works_from_a_wheel_outside_the_checkout(new_tab, tmp_path, monkeypatch):
    uv = shutil.which("uv", path=ROOT / ".tools" / "bin") or shutil.which("uv")
    if not uv:
        pytest.skip("uv (make lint installs it)")
    site = tmp_path / "site"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", sys.executable, "--no-deps"]
    subprocess.run([*install, "--target", site, *tmp_path.glob("*.whl")], check=True)
    with (site / "facespace_server" / "console" / "main.js").open("a") as script:
        script.write("window.fromWheel = true;")

    monkeypatch.chdir(tmp_path)
    with Server(tmp_path / "installed", env={"PYTHONPATH": str(site)}) as server:
        with server.client() as client:
            user = new_tab(server.http_url).sign_in(client)
        user.sees("Enrol your first person")
        assert user.page.evaluate("window.fromWheel")
        user.page.goto("about:blank")
