"""Each page's code blocks run, top to bottom, in a folder of drawn photos beside a real server."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from facespace_server.imaging.drawn import draw_photo
from tests.people import NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```$", re.M | re.S)
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-euc"]}


def scripts():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text())
        for language in sorted({language for language, _ in blocks}):
            script = "\n".join(code for kind, code in blocks if kind == language)
            yield pytest.param(language, script, id=f"{page.name}-{language}")


def lay_out(folder):
    photos = {
        f"people/{name}/{view}.jpg": draw_photo([person], view)
        for person, name in enumerate(NAMES[:4])
        for view in (1, 2, 3)
    }
    photos["visitor.jpg"], photos["stranger.jpg"] = draw_photo([0], 7), draw_photo([20], 7)
    photos["group.jpg"] = draw_photo([0, 1, 20], 7, size=(1280, 720))
    for name, pixels in photos.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, quality=92)


@pytest.mark.parametrize(("language", "script"), list(scripts()))
def test_the_code_blocks_run(language, script, server, tmp_path):
    if "grpcurl " in script and not shutil.which("grpcurl"):
        pytest.skip("grpcurl is not installed")
    lay_out(tmp_path / "work")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FACESPACE_ADDRESS": server.address,
        "FACESPACE_KEY": server.key,
    }
    done = subprocess.run(
        [*RUNNERS[language], script],
        cwd=tmp_path / "work",
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    if "# unknown" in script and "# Ada\n" in script:
        assert {"Ada", "unknown"} <= set(done.stdout.split())
    if "grpcurl " in script:
        assert "facespace.v1.Admin" in done.stdout
        assert '"subject": "Ada"' in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
