import numpy as np
import pytest

from facespace import Picture, errors
from facespace_server import embedded
from facespace_server.imaging.drawn import draw_photo
from tests import datasets


def test_detect_gives_the_faces_that_identify_faces_judges(client):
    photo = draw_photo([0, 1, 2], 1, size=(1280, 720))
    found = client.detect(photo)
    assert client.galleries() == []
    client.gallery().enroll("Ada", draw_photo([0], 2), framing="photo")
    identified = client.gallery().identify_faces(photo)
    assert len(found) == 3
    assert [(f.box, f.quality) for f in found] == [(f.box, f.quality) for f in identified]
    assert all(0 < face.confidence <= 1 and not face.landmarks for face in found)


def test_landmarks_are_in_the_pixels_of_the_picture_as_it_was_sent(tmp_path):
    photo = draw_photo([0], 1)
    with embedded(tmp_path, networks=datasets.folder("networks")) as client:
        [upright], [on_its_side] = client.detect(photo), client.detect(np.rot90(photo))
    left_eye, right_eye, nose, left_corner, right_corner = upright.landmarks
    x, y, width, height = upright.box
    assert x < left_eye.x < nose.x < right_eye.x < x + width
    assert y < left_eye.y < nose.y < min(left_corner.y, right_corner.y) < y + height
    turned = [(point.y, photo.shape[1] - point.x) for point in upright.landmarks]
    assert np.allclose(on_its_side.landmarks, turned, atol=0.05 * width)


def test_no_face_is_an_empty_list_and_bad_input_an_error(client):
    assert client.detect(np.zeros((300, 300), np.uint8)) == []
    with pytest.raises(errors.InvalidInputError, match="has a box"):
        client.detect(Picture(draw_photo([0], 1), (0, 0, 50, 50)))
    with pytest.raises(errors.InvalidInputError):
        client.detect(b"not a picture")
