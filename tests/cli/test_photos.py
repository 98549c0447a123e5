from pathlib import Path

import numpy as np
import pytest

from facespace_server.imaging.drawn import draw_photo


@pytest.fixture
def photos(save):
    save("ada.png", draw_photo([0], 1))
    save("grace.png", draw_photo([1], 1))
    save("both.png", draw_photo([0, 1], 1))
    save("wall.png", np.zeros((200, 200), np.uint8))
    Path("broken.jpg").write_bytes(b"not a picture")


def test_compare_succeeds_only_for_a_match_and_says_why(run, photos):
    same = run("compare", "ada.png", "ada.png")
    assert (same.code, "ada.png matches ada.png. At most about 1 pair" in same.out) == (0, True)
    assert "networks pull" in same.err
    different = run("compare", "ada.png", "grace.png", "--json")
    assert (different.code, different.lines[0]["matched"]) == (4, False)
    faceless = run("compare", "ada.png", "wall.png")
    assert (faceless.code, "second picture shows no face" in faceless.out) == (4, True)
    broken = run("compare", "ada.png", "broken.jpg")
    assert (broken.code, "broken.jpg" in broken.err) == (1, True)


def test_compare_takes_the_boxes_that_detect_prints(run, photos):
    boxes = [face["box"] for face in run("detect", "both.png", "--json").lines]
    first, second = (",".join(map(str, box.values())) for box in boxes)
    options = "--first-box", first, "--second-box", second, "--json"
    [answer] = run("compare", "both.png", "both.png", *options).lines
    assert [answer["first"]["box"], answer["second"]["box"], answer["matched"]] == [*boxes, False]


def test_detect_lists_each_face_and_goes_on_past_a_bad_file(run, photos):
    done = run("detect", "broken.jpg", "both.png", "wall.png")
    assert (done.code, done.out.count("both.png")) == (3, 2)
    assert "wall.png shows no face" in done.err
    assert "Error: broken.jpg" in done.err
    assert (run("detect", "wall.png").code, run("detect", "broken.jpg").code) == (0, 1)
