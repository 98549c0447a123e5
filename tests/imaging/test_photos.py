from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from facespace.errors import InvalidInputError, NoFaceError, NotReadyError
from facespace_server.imaging import (
    Box,
    Framing,
    Layout,
    Source,
    align,
    capture,
    capture_all,
    decode,
    to_grey,
)
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import datasets

PHOTO = Layout(Framing.PHOTO, (112, 112))
SCENE = draw_photo([0], 0)
NOSE = (320, 270)


def holds(box, x, y):
    return box.x < x < box.x + box.width and box.y < y < box.y + box.height


def aligned(image, networks, box=None):
    sample = capture(Source(image, box=box), PHOTO, networks, enrolling=True).sample
    return align(sample, PHOTO, networks, networks.detector)


def likeness(a, b):
    """Correlation of the inner faces, blurred to forgive the few pixels by which landmarks vary."""
    inner = [cv2.GaussianBlur(to_grey(face), (0, 0), 4)[24:104, 24:88].ravel() for face in (a, b)]
    return np.corrcoef(inner)[0, 1]


def collage(size, places):
    """A wall with a square portrait at each (x, y, side)."""
    wall = np.full((size[1], size[0], 3), 180, np.uint8)
    for person, (x, y, side) in enumerate(places):
        wall[y : y + side, x : x + side] = draw_photo([person], 0, (side, side))
    return wall


def test_a_sample_is_a_bounded_crop_with_a_margin(either):
    captured = capture(Source(SCENE), PHOTO, either, enrolling=True)
    sample = captured.sample
    assert holds(captured.box, *NOSE)
    assert max(sample.pixels.shape) == 192
    assert sample.pixels.shape[2] == 3
    assert min(sample.box.x, sample.box.y) > 20
    if either.detector == "yunet":
        assert all(holds(sample.box, *point) for point in sample.landmarks)
    else:
        assert sample.landmarks is None


def test_the_measure_of_likeness_notices_a_misaligned_face(offline):
    face = aligned(SCENE, offline)
    leaning = cv2.warpAffine(face, cv2.getRotationMatrix2D((56, 72), 20, 1), (112, 112))
    assert likeness(face, leaning) < 0.8
    assert likeness(face, np.roll(face, 8, axis=0)) < 0.8


@pytest.mark.parametrize(("degrees", "zoom"), [(20, 1), (-20, 1), (0, 0.4), (10, 0.6)])
def test_alignment_undoes_tilt_and_distance(either, degrees, zoom):
    moved = cv2.warpAffine(SCENE, cv2.getRotationMatrix2D(NOSE, degrees, zoom), (640, 480))
    assert likeness(aligned(moved, either), aligned(SCENE, either)) > 0.8


def test_the_box_is_in_the_upright_full_size_picture(either, encode):
    exif = Image.Exif()
    exif[0x0112] = 6
    wall = collage((4000, 3000), [(2600, 400, 400)])
    source = Source(encode(np.rot90(wall), "JPEG", exif=exif))
    captured = capture(source, PHOTO, either, enrolling=True)
    assert holds(captured.box, 2800, 620)
    assert captured.box.width < 300
    assert max(captured.sample.pixels.shape) >= 170  # cut from a finer decoding than the first


def test_the_main_face_is_large_and_central(either):
    wall = collage((900, 400), [(0, 0, 200), (300, 50, 300), (700, 200, 200)])
    assert holds(capture(Source(wall), PHOTO, either, enrolling=True).box, 450, 210)


def test_a_much_smaller_face_is_no_rival_even_at_the_centre(either):
    scan = collage((1000, 1400), [(0, 0, 400), (420, 620, 170)])
    assert holds(capture(Source(scan), PHOTO, either, enrolling=True).box, 200, 220)
    assert holds(capture_all(Source(scan), PHOTO, either)[0].box, 200, 220)


def test_the_only_face_of_a_panorama_is_its_main_face(either, encode):
    panorama = Source(encode(collage((12000, 1000), [(3000, 400, 260)]), "JPEG"))
    [only] = capture_all(panorama, PHOTO, either)
    assert holds(only.box, 3130, 540)
    for enrolling in False, True:
        assert holds(capture(panorama, PHOTO, either, enrolling=enrolling).box, 3130, 540)


def test_the_middle_of_a_team_photo_is_not_enrolled_but_can_be_identified(either):
    team = Source(collage((1200, 400), [(60, 60, 260), (470, 60, 250), (880, 60, 260)]))
    with pytest.raises(InvalidInputError, match="3 faces of similar size"):
        capture(team, PHOTO, either, enrolling=True)
    assert holds(capture(team, PHOTO, either, enrolling=False).box, 595, 195)


def test_two_equal_faces_cannot_be_enrolled_without_a_box(either):
    pair = draw_photo([0, 1], 0)
    with pytest.raises(InvalidInputError, match=r"pair.jpg shows 2 faces.*give a box"):
        capture(Source(pair, "pair.jpg"), PHOTO, either, enrolling=True)
    assert capture(Source(pair), PHOTO, either, enrolling=False).box.width > 100
    for person, half in enumerate([Box(0, 0, 320, 480), Box(320, 0, 320, 480)]):
        alone = aligned(draw_photo([person], 0), either)
        assert likeness(aligned(pair, either, half), alone) > 0.8


def test_a_box_is_honoured_where_no_face_is_found(either):
    picture = cv2.circle(np.zeros((200, 200), np.uint8), (150, 100), 30, 255, -1)
    captured = capture(Source(picture, box=Box(100, 50, 150, 99)), PHOTO, either, enrolling=True)
    assert captured.box == Box(100, 50, 100, 99)
    assert align(captured.sample, PHOTO, either, either.detector).shape == (112, 112)


def in_glare(photo):
    """Out of focus, and washed out from one side."""
    glare = np.clip((np.arange(250) - 95) / 60, 0, 1)[:, None]
    return (0.3 * cv2.GaussianBlur(photo, (0, 0), 3) + 175 * glare).astype(np.uint8)


@pytest.mark.parametrize(
    "change",
    [in_glare, lambda photo: cv2.resize(photo, (70, 70)), lambda photo: photo // 4],
    ids=["in glare", "small", "dark"],
)
def test_a_box_that_was_returned_is_accepted_back(either, change):
    photos = [change(decode(files[0].read_bytes())) for files in datasets.people("lfw").values()]
    found = [(p, face.box) for p in photos[:24] for face in capture_all(Source(p), PHOTO, either)]
    assert len(found) >= 6
    for photo, box in found:
        assert capture(Source(photo, box=box), PHOTO, either, enrolling=False).box == box


def test_a_box_around_a_blank_or_noise_is_no_face(either):
    noise = np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)
    for image, cause in (noise * 0, "blank"), (noise, "noise"):
        with pytest.raises(NoFaceError, match=cause):
            capture(Source(image, box=Box(50, 50, 99, 99)), PHOTO, either, enrolling=False)


@pytest.mark.parametrize("box", [Box(640, 0, 50, 50), Box(-50, 0, 50, 50), Box(9, 9, 0, 50)])
def test_a_box_outside_the_picture_is_refused(offline, box):
    with pytest.raises(InvalidInputError, match="640 x 480"):
        capture(Source(SCENE, box=box), PHOTO, offline, enrolling=False)


def test_a_tiny_face_may_be_a_probe_but_is_not_enrolled(either):
    distant = Source(collage((200, 150), [(70, 45, 54)]))
    assert holds(capture(distant, PHOTO, either, enrolling=False).box, 97, 75)
    with pytest.raises(NoFaceError, match="too small"):
        capture(distant, PHOTO, either, enrolling=True)


def test_an_empty_room_has_no_face(either):
    room = Source(draw_photo([], 0))
    assert capture_all(room, PHOTO, either) == []
    with pytest.raises(NoFaceError):
        capture(room, PHOTO, either, enrolling=False)


def test_every_face_of_a_large_group_photo_is_found_once(either, encode):
    sides = [100, 140, 240, 480]
    places = [(i % 8 * 495, i // 8 * 530, sides[i % 4]) for i in range(24)] + [(900, 1700, 1300)]
    found = capture_all(Source(encode(collage((4000, 3000), places), "JPEG")), PHOTO, either)
    assert len(found) == len(places)
    for x, y, side in places:
        assert any(holds(face.box, x + side / 2, y + side * 0.55) for face in found)


def test_a_sample_can_be_aligned_by_the_other_detector(offline, online):
    for person in range(5):
        photo = Source(draw_photo([person], 0))
        samples = [capture(photo, PHOTO, n, enrolling=True).sample for n in (offline, online)]
        for detector in "yunet", "cascade":
            assert likeness(*(align(s, PHOTO, online, detector) for s in samples)) > 0.8


def test_a_cropped_face_can_be_aligned(either):
    layout = Layout(Framing.CROPPED, (112, 92))
    sample = capture(Source(draw_face(0, 0)), layout, either, enrolling=True).sample
    face = align(sample, layout, either, either.detector)
    assert likeness(face, aligned(SCENE.mean(axis=2), either)) > 0.8


def test_aligning_by_a_missing_detector_says_so(offline):
    sample = capture(Source(SCENE), PHOTO, offline, enrolling=True).sample
    with pytest.raises(NotReadyError, match="YuNet"):
        align(sample, PHOTO, offline, "yunet")


def test_threads_get_the_faces_that_one_thread_gets(either):
    photos = [draw_photo([person], 0, (320, 240)) for person in range(24)]
    with ThreadPoolExecutor(12) as threads:
        faces = list(threads.map(lambda photo: aligned(photo, either), photos))
    assert np.array_equal(faces, [aligned(photo, either) for photo in photos])


def test_yunet_enrols_the_central_face_of_news_photos(online):
    for files in datasets.people("lfw").values():
        for file in files[:3]:
            source = Source(file.read_bytes(), file.name)
            assert holds(capture(source, PHOTO, online, enrolling=True).box, 125, 125)
