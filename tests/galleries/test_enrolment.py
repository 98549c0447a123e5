import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from facespace import errors
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import datasets
from tests.people import NAMES, enroll_staff, enroll_vectors, face, faces, nearest, vector


def test_the_first_identify_trains_and_later_enrolments_are_searchable_at_once(admin):
    staff = enroll_staff(admin)
    assert staff.info().model_version is None
    assert staff.identify(face("Ada")).subject == "Ada"
    staff.enroll("Tony", faces("Tony"))
    assert nearest(staff, face("Tony")) == "Tony"
    assert [run.cause for run in staff.runs()][-1] == "first use"


def test_each_new_person_of_a_tiny_gallery_is_recognised_by_the_very_next_call(admin):
    staff = admin.gallery("staff")
    for name in NAMES:
        staff.enroll(name, faces(name))
        assert staff.identify(face(name, 0)).subject == name
    assert staff.model().report.subjects > 3


def test_a_failed_enrolment_changes_nothing(admin):
    with pytest.raises(errors.InvalidInputError):
        admin.gallery("staff").enroll("Ada", [face("Ada"), b"not an image"])
    assert admin.galleries() == []
    staff = enroll_staff(admin, 1)
    with pytest.raises(errors.NoFaceError):
        staff.enroll("Grace", [face("Grace"), np.zeros((112, 92), np.uint8)])
    assert [(s.name, s.samples) for s in staff.subjects()] == [("Ada", 4)]


def test_a_bad_item_of_a_batch_fails_alone(admin):
    items = [("Ada", b"junk"), ("Ada", face("Ada")), (" ", face("Alan")), ("Grace", face("Grace"))]
    results = list(admin.gallery("staff").enroll_many(items))
    assert [result.error is None for result in results] == [False, True, False, True]
    assert results[1].framing == "cropped"


def test_a_batch_of_nothing_but_bad_items_makes_no_gallery(admin):
    [result] = admin.gallery("staff").enroll_many([("Ada", b"junk")])
    assert isinstance(result.error, errors.InvalidInputError)
    assert admin.galleries() == []


def test_an_exact_duplicate_is_reported_and_not_stored(admin):
    staff = enroll_staff(admin, 1)
    old, new, again = staff.enroll("Ada", [face("Ada", 0), face("Ada"), face("Ada")]).samples
    assert (old.sample_id, old.duplicate) == (1, True)
    assert (new.duplicate, again.duplicate, again.sample_id) == (False, True, new.sample_id)
    assert staff.info().samples == 5


def test_a_photo_is_still_a_duplicate_once_the_detector_has_changed(client, tmp_path):
    staff, photo = client.gallery("staff"), draw_photo([0], 0)
    staff.enroll("Ada", photo)
    shutil.copytree(datasets.folder("networks"), tmp_path / "data/networks", dirs_exist_ok=True)
    assert client.server_info().detector == "yunet"
    assert staff.enroll("Ada", photo).samples[0].duplicate


def test_new_refuses_a_name_that_exists_in_either_unicode_form(admin):
    staff = admin.gallery("staff")
    assert staff.enroll(unicodedata.normalize("NFD", "Zoë"), face("Ada")).subject == "Zoë"
    with pytest.raises(errors.AlreadyExistsError, match="Zoë"):
        staff.enroll("Zoë", face("Grace"), new=True)


@pytest.mark.parametrize("trained", [False, True])
def test_an_enrolment_warns_of_likely_mistakes(admin, trained):
    staff = enroll_staff(admin)
    if trained:
        staff.train()
    assert staff.enroll("Alan", face("Alan")).warnings == ()
    [warning] = staff.enroll("Someone", face("Ada", 0)).warnings
    assert (warning.kind, warning.subject) == ("matches_other", "Ada")
    assert "far_from_own" in [w.kind for w in staff.enroll("Grace", draw_face(77, 0)).warnings]


def test_the_first_photo_says_what_having_no_network_costs(client):
    first = client.gallery("staff").enroll("Ada", draw_photo([0], 0))
    assert first.framing == "photo"
    assert "facespace networks pull" in first.warnings[0].message
    second = client.gallery("staff").enroll("Ada", draw_photo([0], 1))
    assert "no_network" not in [warning.kind for warning in second.warnings]


def test_a_framing_cannot_be_contradicted(admin):
    with pytest.raises(errors.InvalidInputError, match="cropped, not photo"):
        enroll_staff(admin, 1).enroll("Ada", face("Ada"), framing="photo")


@pytest.mark.parametrize(
    ("name", "metadata", "cause"),
    [
        ("", {}, "empty"),
        ("x" * 257, {}, "257.*256"),
        ("a\0b", {}, "NUL"),
        ("Ada", {"notes": "x" * 17_000}, "16,384"),
    ],
)
def test_bad_text_is_refused_with_its_cause(client, name, metadata, cause):
    with pytest.raises(errors.InvalidInputError, match=cause):
        client.gallery("staff").enroll(name, face("Ada"), metadata=metadata)


def test_an_overlong_name_is_refused_before_the_slow_work_of_normalising_it(client):
    marks = "\u0301\u0316" * 5_000  # Normalised, the first would join its letter.
    with pytest.raises(errors.TooLargeError, match="10,001 characters"):
        client.gallery("a" + marks).info()
    longest = unicodedata.normalize("NFD", "\u1f82" * 256)
    assert client.create_gallery(longest).info().name == "\u1f82" * 256


def test_names_and_metadata_stay_text(admin):
    name, metadata = "Robert'); DROP TABLE subjects;--\n%s 李", {'a\0"': "\\u0000 é"}
    gallery = admin.gallery(name)
    gallery.enroll(name, faces("Ada"), metadata=metadata)
    best = gallery.identify(face("Ada")).candidates[0]
    assert (best.subject, best.metadata) == (name, metadata)


def test_metadata_accumulates_up_to_its_limit(admin):
    staff = admin.gallery("staff")
    items = [("Ada", face("Ada", view), {str(view): "x" * 7_000}) for view in range(3)]
    assert [type(item.error) for item in staff.enroll_many(items)][1:] == [
        type(None),
        errors.TooLargeError,
    ]
    assert sorted(staff.subject("Ada").metadata) == ["0", "1"]


def test_first_enrolments_that_race_all_land_in_one_gallery(admin):
    def enroll(person):
        image = draw_face(person, 0)[: 112 - person]  # Each would settle a different shape.
        return admin.gallery("staff").enroll(f"p{person}", image, framing="cropped")

    with ThreadPoolExecutor(6) as threads:
        ids = {result.samples[0].sample_id for result in threads.map(enroll, range(6))}
    staff = admin.gallery("staff")
    assert {staff.sample(sample_id).pixels.shape for sample_id in ids} == {staff.info().shape}
    assert len(ids) == 6


def test_listing_is_paged(admin):
    vectors = enroll_vectors(admin, range(1_001), views=1)
    assert [subject.name for subject in vectors.subjects()] == [f"p{n}" for n in range(1_001)]
    assert [sample.id for sample in vectors.samples()] == list(range(1, 1_002))
    assert np.array_equal(vectors.sample(8).pixels, vector(7, 0))
