"""Runs a page's code blocks, top to bottom, in a folder of drawn photos beside a real server."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from PIL import Image

from facespace_server.imaging.drawn import draw_photo
from tests import skips, videos
from tests.people import NAMES

_BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh|js)\n(.*?)^```$", re.M | re.S)
_RUNNERS = {
    "python": [sys.executable, "-c"],
    "sh": ["bash", "-euc"],
    "js": ["node", "--input-type=module", "-e"],
}


def scripts(page):
    """For each language on the page, its code blocks joined into one script."""
    blocks = _BLOCK.findall(page.read_text())
    return {
        language: "\n".join(code for kind, code in blocks if kind == language)
        for language in sorted({language for language, _ in blocks})
    }


def run(language, script, server, folder, **variables):
    """Fails unless the script succeeds, and prints the answers that its comments promise."""
    if "grpcurl " in script:
        skips.need_program("grpcurl", "conda install -c conda-forge grpcurl")
    if "curl -" in script.replace("grpcurl", ""):
        skips.need_program("curl", "apt install curl")
    if language == "js":
        skips.need_program("node", "install Node.js 26")
    for name, pixels in _photos().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, quality=92)
    if "door.mp4" in script:
        people = _photos()["visitor.jpg"], _photos()["stranger.jpg"]
        videos.write(folder / "door.mp4", [each for each in people for _ in range(videos.FPS)])
    variables |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FACESPACE_ADDRESS": server.address,
        "FACESPACE_KEY": server.key,
        "FACESPACE_URL": server.http_url,
    }
    done = subprocess.run(
        [*_RUNNERS[language], script],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    if re.search("(#|//) unknown", script) and re.search("(#|//) Ada\n", script):
        assert {"Ada", "unknown"} <= set(done.stdout.split())
    assert all(promise in done.stdout for promise in re.findall(r'# ("\w+": ".*")', script))
    if "grpcurl " in script:
        assert "facespace.v1.Admin" in done.stdout
        assert '"subject": "Ada"' in done.stdout


@cache
def _photos():
    photos = {
        f"people/{name}/{view}.jpg": draw_photo([person], view)
        for person, name in enumerate(NAMES[:4])
        for view in (1, 2, 3)
    }
    photos["visitor.jpg"], photos["stranger.jpg"] = draw_photo([0], 7), draw_photo([20], 7)
    photos["group.jpg"] = draw_photo([0, 1, 20], 7, size=(1280, 720))
    return photos
