import numpy as np

from facespace_server.imaging import Framing, Layout, Source, capture_all
from facespace_server.imaging.drawn import draw_face, draw_photo


def test_a_drawing_repeats_and_its_views_differ():
    assert draw_face(3, 1).shape == (112, 92)
    assert np.array_equal(draw_face(3, 1), draw_face(3, 1))
    assert not np.array_equal(draw_face(3, 1), draw_face(3, 2))
    assert draw_photo([3, 4], 1, (300, 200)).shape == (200, 300, 3)
    assert np.array_equal(draw_photo([3, 4], 1), draw_photo([3, 4], 1))


def test_even_raw_pixels_tell_forty_people_apart():
    faces = np.array([[draw_face(p, v).ravel() for v in range(4)] for p in range(40)], float)
    likeness = np.corrcoef(faces[:, 0], faces[:, 1:].mean(axis=1))[:40, 40:]
    assert (likeness.argmax(axis=1) == np.arange(40)).mean() >= 0.95


def test_both_detectors_find_everyone_in_a_scene(either):
    layout = Layout(Framing.PHOTO, (112, 112))
    for count in range(1, 10):
        scene = Source(draw_photo(range(10 * count, 11 * count), count))
        assert len(capture_all(scene, layout, either)) == count
