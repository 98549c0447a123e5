import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import videos

EXAMPLES = Path(__file__).parents[1] / "examples"
STRANGER = 30


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, quality=95)


def run(example, *arguments, **variables):
    command = [sys.executable, EXAMPLES / example, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines(), done.stderr


def test_the_kiosk_decides_once_for_each_visit(client):
    for view in range(3):
        for person in range(8):
            save(f"staff/{1040 + person}/{view}.jpg", draw_photo([person], view))
    videos.write("door.mp4", [draw_photo([2], 5)] * 15 + [draw_photo([STRANGER], 0)] * 15)
    server = {"FACESPACE_ADDRESS": client.address, "FACESPACE_KEY": client.key}
    lines, _ = run("attendance_kiosk.py", "staff", "door.mp4", **server)
    assert lines == [
        "Welcome, number 1042.",
        "Number 1042 is signed in.",
        "A visitor needs to sign in at reception.",
    ]


def test_photos_are_labelled_and_a_broken_one_is_named():
    for person, name in enumerate(["Ada", "Grace", "Alan"]):
        for view in range(3):
            save(f"people/{name}/{view}.jpg", draw_photo([person], view))
    save("photos/trip/three.jpg", draw_photo([1, STRANGER, 0], 5, size=(1280, 720)))
    Path("photos/torn.jpg").write_bytes(b"\xff\xd8\xff")
    [line], errors = run("label_photos.py", "people", "photos")
    photo = json.loads(line)
    assert photo["photo"].endswith("three.jpg")
    from_left = sorted(photo["faces"], key=lambda face: face["box"])
    assert [face["name"] for face in from_left] == ["Grace", None, "Ada"]
    assert "torn.jpg" in errors


def test_the_methods_are_compared():
    for person in range(6):
        for view in range(6):
            save(f"faces/{person}/{view}.png", draw_face(person, view))
    lines, _ = run("compare_methods.py", "faces")
    rows = {method: cells for method, *cells in map(str.split, lines[1:])}
    assert list(rows) == ["PCA", "2DPCA", "BDPCA", "MPCA"]
    assert rows["BDPCA"][0] == "72"
    assert all(float(right.rstrip("%")) > 80 for _, right, _, _ in rows.values())
    gaps = {method: float(cells[3]) - float(cells[2]) for method, cells in rows.items()}
    assert max(gaps, key=gaps.get) == "PCA"
