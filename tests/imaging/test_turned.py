import cv2
import numpy as np
import pytest

from facespace_server.imaging import Box, Framing, Layout, Source, capture, capture_all, decode
from facespace_server.imaging.detection import main_faces
from facespace_server.imaging.drawn import draw_photo
from tests import datasets

PHOTO = Layout(Framing.PHOTO, (112, 112))
SCENE = draw_photo([0], 0)[20:, 100:]

each_turn = pytest.mark.parametrize("turns", [1, 2, 3])


def turned_box(box, picture, turns):
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[box.y : box.y + box.height, box.x : box.x + box.width] = 1
    return Box(*cv2.boundingRect(np.rot90(mask, turns).copy()))


def assert_same_sample(a, b):
    assert np.array_equal(a.pixels, b.pixels)
    assert a.box == b.box
    assert a.landmarks is b.landmarks or np.allclose(a.landmarks, b.landmarks, atol=0.1)


@each_turn
def test_a_turned_photo_gives_the_upright_sample_and_a_box_where_the_face_was_sent(either, turns):
    upright = capture(Source(SCENE), PHOTO, either, enrolling=True)
    turned = capture(Source(np.rot90(SCENE, turns)), PHOTO, either, enrolling=True)
    assert_same_sample(turned.sample, upright.sample)
    assert turned.box == turned_box(upright.box, SCENE, turns)


@each_turn
def test_every_face_of_a_turned_group_is_found_and_can_be_picked_by_its_box(either, turns):
    group = draw_photo([0, 1], 0)
    sent = np.rot90(group, turns)
    upright, turned = (capture_all(Source(each), PHOTO, either) for each in (group, sent))
    assert len(upright) == 2
    for expected, found in zip(upright, turned, strict=True):
        assert_same_sample(found.sample, expected.sample)
        assert found.box == turned_box(expected.box, group, turns)
        picked = capture(Source(sent, box=found.box), PHOTO, either, enrolling=True)
        wanted = capture(Source(group, box=expected.box), PHOTO, either, enrolling=True)
        a, b = (cv2.resize(each.sample.pixels, (16, 16)).ravel() for each in (picked, wanted))
        assert np.corrcoef(a, b)[0, 1] > 0.9


def test_a_large_turned_jpeg_has_its_box_at_full_size(either, encode):
    large = cv2.resize(SCENE, None, fx=5, fy=5)
    upright, turned = (
        capture(Source(encode(np.rot90(large, turns), "JPEG")), PHOTO, either, enrolling=True)
        for turns in (0, 1)
    )
    assert np.allclose(turned.box, turned_box(upright.box, large, 1), atol=upright.box.width / 20)


def test_an_upright_photo_is_not_turned_even_if_it_is_poor(either):
    for files in list(datasets.people("lfw").values())[:20]:
        photo = decode(files[0].read_bytes())
        for each in photo, photo // 8, cv2.GaussianBlur(photo, (0, 0), 3), photo[::4, ::4]:
            assert not any(face.turns for face in main_faces(each, either.face_detector()))
