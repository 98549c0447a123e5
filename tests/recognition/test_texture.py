import numpy as np

from facespace_server.imaging.drawn import draw_face
from facespace_server.recognition.descriptors import gabor


def test_a_face_and_its_mirror_image_have_one_texture():
    face = draw_face(0, 3)
    plain, mirrored = gabor.describe([face, face[:, ::-1]])
    np.testing.assert_allclose(plain, mirrored, atol=1e-5)


def test_only_a_lopsided_face_has_asymmetry():
    face = draw_face(0, 3)
    symmetric = np.hstack([face[:, :46], face[:, 45::-1]])
    lopsided, even = gabor.asymmetry([face, symmetric])
    assert even < 1e-8 < 1e-3 < lopsided


def test_light_from_one_side_changes_a_texture_far_less_than_another_person_does():
    face = draw_face(0, 0)
    shaded = (face * np.linspace(0.1, 1, 92)).astype(np.uint8)
    own, relit, *others = gabor.describe([face, shaded, *(draw_face(p, 0) for p in range(1, 9))])
    assert 2 * np.linalg.norm(relit - own) < np.linalg.norm(others - own, axis=1).min()


def test_a_texture_does_not_depend_on_its_batch():
    faces = [draw_face(person, 0) for person in range(11)]
    singles = [gabor.describe([face])[0] for face in faces]
    np.testing.assert_allclose(gabor.describe(faces), singles, atol=1e-5)


def test_a_blank_has_a_finite_texture():
    blanks = [np.full((9, 9), level, np.uint8) for level in (0, 255)]
    assert np.isfinite(gabor.describe(blanks)).all()
