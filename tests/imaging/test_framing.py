import cv2
import numpy as np
import pytest

from facespace.errors import InvalidInputError, NoFaceError
from facespace_server.imaging import (
    Box,
    Framing,
    Layout,
    Source,
    align,
    capture,
    check_layout,
    infer_layout,
    to_grey,
)
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import datasets
from tests.imaging.pictures import badge

PHOTO = Layout(Framing.PHOTO, (112, 112))
CROPPED = Layout(Framing.CROPPED, (112, 92))
FACE = draw_face(0, 0)
SCENE = draw_photo([0], 0)
ROOM = cv2.circle(draw_photo([], 0), (200, 300), 90, (40, 60, 90), -1)
NOISE = np.random.default_rng(0).integers(256, size=(112, 92), dtype=np.uint8)


def inferred(networks, *images, framing=None, shape=None):
    return infer_layout([Source(image) for image in images], framing, shape, networks)


def test_one_image_decides_the_framing(either):
    for person in range(10):
        assert inferred(either, draw_face(person, 1)) == CROPPED
        assert inferred(either, draw_photo([person], 1)) == PHOTO


@pytest.mark.parametrize("name", ["orl", "yaleb", "lfw"])
def test_the_public_sets_are_taken_as_their_protocols_say(either, name):
    for files in list(datasets.people(name).values())[:8]:
        for some in files[:1], files[-5:]:
            layout = inferred(either, *(file.read_bytes() for file in some))
            assert layout.framing == datasets.FRAMING[name]


def test_colour_crops_are_taken_as_photos_so_that_they_are_aligned(either):
    firsts = [files[0].read_bytes() for files in datasets.people("georgia_tech").values()]
    assert inferred(either, *firsts) == PHOTO


@pytest.mark.parametrize("size", [(300, 400), (413, 531), (600, 600), (150, 200)], ids=str)
@pytest.mark.parametrize("rows", [220, 180], ids=["head and shoulders", "passport"])
@pytest.mark.parametrize("colour", [np.asarray, to_grey], ids=["colour", "grey"])
def test_badges_are_taken_as_photos(either, size, rows, colour):
    files = [files[0] for files in datasets.people("lfw").values()][:9]
    assert inferred(either, *(colour(badge(file, size, rows)) for file in files)) == PHOTO


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_turned_photos_are_taken_as_photos(either, turns):
    for scene in SCENE, cv2.resize(SCENE, (256, 192)):
        assert inferred(either, np.rot90(scene, turns)) == PHOTO


def test_a_camera_frame_is_a_photo_even_when_the_face_fills_it(either):
    assert inferred(either, cv2.resize(FACE, (920, 1120))) == PHOTO


def test_a_cropped_shape_is_the_commonest_and_at_most_256_a_side(offline):
    large = cv2.resize(FACE, (368, 448))
    assert inferred(offline, large).shape == (256, 210)
    assert inferred(offline, large, FACE, FACE) == CROPPED
    assert inferred(offline, FACE, shape=(56, 46)) == Layout(Framing.CROPPED, (56, 46))


def test_an_unclear_framing_is_asked_for(either):
    for images in [ROOM], [FACE, SCENE]:
        with pytest.raises(InvalidInputError, match=r"unclear.*framing="):
            inferred(either, *images)


def test_the_first_person_of_a_batch_does_not_decide_for_everyone(offline):
    assert inferred(offline, *[FACE] * 10, *[SCENE] * 80) == PHOTO


def test_a_bad_file_does_not_stop_the_rest_from_settling(offline):
    assert inferred(offline, b"junk", FACE * 0, SCENE) == PHOTO
    with pytest.raises(InvalidInputError, match="not an image"):
        inferred(offline, b"junk")


@pytest.mark.parametrize("shape", [(7,), (32, 22, 10), (2, 3, 4, 5)])
def test_an_array_that_cannot_be_an_image_is_a_tensor(offline, shape):
    assert inferred(offline, np.ones(shape)) == Layout(Framing.TENSOR, shape)


def test_a_framing_that_was_given_is_kept(offline):
    assert inferred(offline, FACE, framing=Framing.PHOTO) == PHOTO
    assert inferred(offline, FACE, framing=Framing.TENSOR) == Layout(Framing.TENSOR, (112, 92))
    assert check_layout(Framing.CROPPED, None) is None


@pytest.mark.parametrize(
    ("framing", "shape"),
    [
        (Framing.PHOTO, (64, 64)),
        (Framing.CROPPED, (64,)),
        (Framing.CROPPED, (5000, 9)),
        (Framing.TENSOR, (4, 0)),
        (None, (10**6, 10**6)),
    ],
)
def test_an_impossible_shape_is_refused_by_value(framing, shape):
    with pytest.raises(InvalidInputError, match=str(shape[0])):
        check_layout(framing, shape)


def test_a_cropped_face_is_stored_pixel_for_pixel(offline, encode):
    captured = capture(Source(encode(FACE, "PPM")), CROPPED, offline, enrolling=True)
    assert captured.box is None
    assert np.array_equal(align(captured.sample, CROPPED, offline, None), FACE)


def test_a_cropped_face_of_another_size_is_resized(either):
    sample = capture(Source(cv2.resize(FACE, (184, 224))), CROPPED, either, enrolling=True).sample
    assert np.abs(sample.pixels.astype(int) - FACE).mean() < 3


@pytest.mark.parametrize("scene", [SCENE, SCENE[:, 120:520], ROOM], ids=["wide", "tall", "empty"])
def test_a_scene_is_refused_by_a_cropped_gallery(either, scene):
    with pytest.raises(InvalidInputError, match="is a scene"):
        capture(Source(scene), CROPPED, either, enrolling=False)


def test_a_refused_scene_says_how_to_make_the_gallery_take_photos(offline):
    with pytest.raises(InvalidInputError, match="facespace galleries convert NAME"):
        capture(Source(SCENE), CROPPED, offline, enrolling=False)


def test_a_box_crops_a_scene_for_a_cropped_gallery(offline):
    source = Source(SCENE, box=Box(280, 200, 92, 112))
    sample = capture(source, CROPPED, offline, enrolling=True).sample
    assert np.array_equal(sample.pixels, SCENE[200:312, 280:372])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (FACE * 0, "blank"),
        (FACE * 0 + 200, "blank"),
        (np.indices((112, 92))[0], "blank"),
        (NOISE, "noise"),
        (NOISE // 32, "noise"),
        (cv2.resize(NOISE, (184, 224)), "noise"),
    ],
)
def test_a_blank_frame_or_noise_is_no_face(offline, image, cause):
    with pytest.raises(NoFaceError, match=cause):
        capture(Source(image), CROPPED, offline, enrolling=False)


def test_a_nearly_black_face_is_still_a_face(offline):
    dark = FACE // 32
    assert np.array_equal(
        capture(Source(dark), CROPPED, offline, enrolling=True).sample.pixels, dark
    )


def test_every_lighting_of_yale_b_is_a_face(offline):
    layout = Layout(Framing.CROPPED, (192, 168))
    for files in datasets.people("yaleb").values():
        for file in files:
            captured = capture(
                Source(file.read_bytes(), file.name), layout, offline, enrolling=True
            )
            assert captured.sample.pixels.shape == layout.shape
