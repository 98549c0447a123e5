"""The search is frugal, and still finds the small faces that the first release found."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from facespace.errors import NoFaceError
from facespace_server.imaging import Source, capture, capture_all, decode
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks.runtime import CompiledNetwork
from tests import datasets, released
from tests.imaging.composites import as_jpeg, crowd, scenery

RELEASED_BOXES = """
import json, pathlib, sys
from facespace_server.imaging import Framing, Layout, Networks, Source, capture_all
networks, *files = map(pathlib.Path, sys.argv[1:])
layout, networks = Layout(Framing.PHOTO, (112, 112)), Networks(networks)
found = [capture_all(Source(file.read_bytes()), layout, networks) for file in files]
print(json.dumps([[list(face.box) for face in faces] for faces in found]))
"""


def photos():
    """One of each of the people on whom the search's constants were not chosen."""
    return [files[0] for files in datasets.people("lfw_wide").values()][1::2]


def shows(boxes, point):
    return any(x < point[0] < x + w and y < point[1] < y + h for x, y, w, h in boxes)


def test_groups_and_panoramas_keep_99_percent_of_the_releases_faces_of_25_pixels(online, tmp_path):
    sizes = [(640, 480), (1280, 720), (720, 1280), (1920, 1080), (2560, 1920), (4000, 700)]
    random, remaining, files = np.random.default_rng(0), iter(photos()), []
    for view, size in enumerate(sizes):
        widths = random.uniform(20, 32, 24 if view == 0 else 80)
        frame, _ = crowd(size, [next(remaining) for _ in widths], widths, view)
        files.append(tmp_path / f"{view}.jpg")
        files[-1].write_bytes(as_jpeg(frame))
    with released.unpacked() as code:
        command = [sys.executable, "-c", RELEASED_BOXES, datasets.folder("networks"), *files]
        env = os.environ | {"PYTHONPATH": released.python_path(code)}
        before = json.loads(subprocess.check_output(command, env=env, cwd=code))
    kept = []
    for file, boxes in zip(files, before, strict=True):
        now = [face.box for face in capture_all(Source(file.read_bytes()), PHOTO, online)]
        assert len(now) <= 1.05 * len(boxes) + 1
        kept += [shows(now, (x + w / 2, y + h / 2)) for x, y, w, h in boxes if w * h >= 25**2]
    assert len(kept) > 300
    assert np.mean(kept) >= 0.99


def test_the_only_face_of_a_frame_is_found_if_it_is_large_enough_to_enrol(either):
    for view, file in enumerate(photos()[:4]):
        frame, [centre] = crowd((1280, 720), [file], [36], view)
        assert shows([capture(Source(frame), PHOTO, either, enrolling=False).box], centre)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_frame_gives_its_face_upright(online, turns):
    for view, file in enumerate(photos()[:8]):
        frame, _ = crowd((640, 480), [file], [50], view)
        sample = capture(Source(np.rot90(frame, turns)), PHOTO, online, enrolling=False).sample
        upright = capture(Source(frame), PHOTO, online, enrolling=False).sample
        assert np.array_equal(sample.pixels, upright.pixels)


@pytest.mark.parametrize("side", [500, 700, 1500])
def test_a_face_that_fills_a_large_picture_is_found(online, side):
    for file in photos()[:8]:
        face = Source(cv2.resize(decode(file.read_bytes())[65:190, 62:187], (side, side)))
        assert capture(face, PHOTO, online, enrolling=False).box.width > side / 2
        assert capture_all(face, PHOTO, online)[0].box.width > side / 2


@pytest.fixture
def pixels_run(monkeypatch):
    """The size of each picture that a network is run on."""
    sizes, run = [], CompiledNetwork.run

    def counted(network, pixels):
        sizes.append(pixels.shape[0] * pixels.shape[1])
        return run(network, pixels)

    monkeypatch.setattr(CompiledNetwork, "run", counted)
    return sizes


@pytest.mark.parametrize(("faces", "share"), [(0, 0.3), (1, 0.15)])
def test_yunet_runs_on_a_small_share_of_a_frames_pixels(online, pixels_run, faces, share):
    online.refresh()
    pixels_run.clear()
    for view in range(8):
        if faces:
            frame, _ = crowd((1280, 720), [photos()[view]], [100], view)
            capture(Source(frame), PHOTO, online, enrolling=False)
        else:
            with pytest.raises(NoFaceError):
                capture(Source(scenery((1280, 720), view)), PHOTO, online, enrolling=False)
    assert sum(pixels_run) / 8 < share * 1280 * 720
