"""Poor pictures of different people look alike, so none of them may give a stranger a name."""

from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image

from facespace import Picture, errors
from facespace_server import embedded
from facespace_server.imaging.drawn import draw_face
from tests import datasets, spoiling
from tests.people import NAMES, blurred, enroll_staff, face

FACE = (78, 70, 94, 115)  # Where the face is in each of LFW's photos.
OUT_OF_FOCUS = spoiling.blurred(0.075)
STRANGERS = 50


@cache
def lfw():
    return list(datasets.people("lfw").values())


def strangers():
    return datasets.natural(datasets.folder("lfw_strangers").iterdir())[:STRANGERS]


def spoilt(path, spoil):
    return spoil(np.array(Image.open(path).convert("RGB")), FACE)


def shrunk(pixels, box):
    small = cv2.resize(pixels, None, fx=0.12, fy=0.12, interpolation=cv2.INTER_AREA)
    return Picture(small, box=tuple(round(0.12 * side) for side in box))


def collar(pixels, box):
    """The clothes below the face, with a box that calls them a face."""
    clothes = cv2.resize(pixels[190:, 95:155], (160, 160), interpolation=cv2.INTER_CUBIC)
    return Picture(clothes, box=(20, 20, 120, 120))


def named(gallery, probes):
    items = list(gallery.identify_many(probes))
    assert [item.error for item in items if item.error] == []
    return sum(face.matched for item in items for face in item.faces)


def offer(gallery, items):
    """Enrol those of the photos that are good enough, and count them."""
    return sum(not item.error for item in gallery.enroll_many(items, framing="photo"))


def enroll_twelve(client):
    staff = client.gallery("staff")
    assert offer(staff, ((f"p{n}", file) for n in range(12) for file in lfw()[n][:3])) == 36
    staff.train()
    return staff


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    """Twelve people's photos, on a server with networks."""
    with embedded(tmp_path_factory.mktemp("data"), networks=datasets.folder("networks")) as client:
        yield enroll_twelve(client)


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("data")) as client:
        yield enroll_twelve(client)


@pytest.fixture(params=["offline", "online"])
def staff(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["offline", "online"])
def either(request, tmp_path):
    """A client of an empty server, without networks and then with them."""
    networks = datasets.folder("networks") if request.param == "online" else None
    with embedded(tmp_path / "data", networks=networks) as client:
        yield client


@pytest.fixture
def with_networks(tmp_path):
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        yield client


def assert_refused_as(reason, gallery, picture):
    result = gallery.identify(picture)
    assert (result.outcome, result.quality.problems) == ("unknown", (reason,))
    with pytest.raises(errors.PoorQualityError) as refusal:
        gallery.enroll("p0", picture)
    assert result.quality.advice
    assert f"({reason}). {result.quality.advice}" in str(refusal.value)


def boxed(spoil):
    """With the box given, since the cascade finds few poor faces."""
    return lambda pixels, box: Picture(spoil(pixels, box), box=box)


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("blurred", boxed(OUT_OF_FOCUS)),
        ("covered", boxed(spoiling.SPOILERS["masked"])),
        ("not a face", collar),
    ],
    ids=["blurred", "covered", "collar"],
)
def test_a_poor_face_is_refused_with_its_reason_and_what_to_do(staff, reason, spoil):
    assert_refused_as(reason, staff, spoilt(lfw()[0][0], spoil))


def test_a_face_in_profile_is_refused_as_turned(online):
    path = datasets.people("lfw")["Winona_Ryder"][9]
    assert_refused_as("turned", online, Picture(path, box=(172, 78, 78, 157)))


def test_a_face_in_too_little_light_is_refused_as_dark(online):
    assert_refused_as("dark", online, spoilt(lfw()[0][0], boxed(spoiling.exposed(0.06, noise=3))))


def test_a_face_of_a_dozen_pixels_is_refused_as_small(staff):
    picture = spoilt(lfw()[0][0], shrunk)
    result = staff.identify(picture)
    assert (result.outcome, result.quality.problems) == ("unknown", ("small",))
    with pytest.raises(errors.NoFaceError, match=r"too small.*closer or larger photo"):
        staff.enroll("p0", picture)


@pytest.mark.parametrize("spoil", [OUT_OF_FOCUS, collar], ids=["blurred", "collar"])
def test_one_poor_photo_in_a_folder_names_no_stranger_who_is_as_poor(staff, spoil):
    assert offer(staff, [("p3", spoilt(lfw()[3][6], spoil))]) == 0
    assert named(staff, (spoilt(path, spoil) for path in strangers())) == 0


@pytest.mark.parametrize(
    "spoil", [spoiling.blurred(0.053), spoiling.SPOILERS["masked"]], ids=["soft", "masked"]
)
def test_a_household_with_poor_photos_names_few_strangers_who_look_so_too(with_networks, spoil):
    probes = [spoilt(path, spoil) for path in strangers()]
    for first in (10, 20, 30):
        gallery = with_networks.create_gallery(f"from{first}", framing="photo")
        people = range(first, first + 4)
        offer(gallery, ((f"p{n}", spoilt(file, spoil)) for n in people for file in lfw()[n][:5]))
        assert named(gallery, probes) <= 0.05 * STRANGERS


def frames(clip):
    video, found = cv2.VideoCapture(str(clip)), []
    while (read := video.read())[0]:
        found.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
    return found


def test_one_camera_in_one_room_does_not_make_a_visitor_one_of_the_household(with_networks):
    clips = {
        person: [frames(clip)[::16] for clip in files]
        for person, files in datasets.people("video/clips").items()
    }
    visitors, known = 0, []
    for visitor, visits in clips.items():
        gallery, household = with_networks.gallery(visitor), sorted(clips.keys() - {visitor})
        offer(gallery, ((name, frame) for name in household for frame in clips[name][0][:3]))
        visitors += named(gallery, (frame for visit in visits for frame in visit))
        known += [gallery.identify(f).subject == n for n in household for f in clips[n][1]]
    assert visitors <= 1
    assert np.mean(known) >= 0.85


def test_two_blurred_people_do_not_verify_as_each_other(either):
    gallery = either.gallery()
    orl = list(datasets.people("orl").values())
    crops = [cv2.GaussianBlur(np.array(Image.open(files[0])), (0, 0), 5) for files in orl]
    gallery.enroll("Blur", crops[0], framing="cropped")
    gallery.enroll("Sharp", orl[1][:3])
    assert not any(gallery.verify("Blur", crop) for crop in crops[1:])
    assert gallery.verify("Sharp", orl[1][0])


def test_a_blurred_stranger_does_not_verify_as_someone_whose_photo_was_blurred(staff):
    assert offer(staff, [("p0", spoilt(lfw()[0][5], boxed(OUT_OF_FOCUS)))]) == 0
    probes = (spoilt(path, boxed(OUT_OF_FOCUS)) for path in strangers()[:20])
    assert not any(staff.verify("p0", probe) for probe in probes)


@pytest.mark.parametrize("trained_first", [False, True])
def test_a_cropped_gallery_s_poor_sample_attracts_nobody_under_auto(either, trained_first):
    staff = enroll_staff(either, 4)
    if trained_first:
        staff.train()
    [sample] = staff.enroll("Ada", blurred(face("Ada"))).samples

    def nearest_samples():
        results = [staff.identify(blurred(draw_face(person, 0))) for person in range(20, 30)]
        return {candidate.sample_id for result in results for candidate in result.candidates}

    assert sample.sample_id not in nearest_samples()
    staff.train(method="pca", rank=12)
    assert sample.sample_id in nearest_samples()


@pytest.mark.parametrize("people", [1, 8])
def test_a_gallery_whose_every_sample_is_poor_trains_and_answers(either, people):
    staff = either.gallery("staff")
    for name in NAMES[:people]:
        staff.enroll(name, [blurred(face(name, view)) for view in range(2)], framing="cropped")
    staff.train()
    for probe in (face("Ada"), blurred(face("Ada"))):
        results = (
            staff.identify(probe),
            staff.identify_sequence([probe]),
            staff.verify("Ada", probe),
        )
        assert [result.outcome for result in results] == ["unknown"] * 3
    assert [finding.usable_samples for finding in staff.audit()] == [0] * 2 * people

    staff.enroll("Ada", face("Ada", 0))
    assert staff.identify(face("Ada", 0)).subject == "Ada"
