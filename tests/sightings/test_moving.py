from dataclasses import replace

import pytest

from facespace import errors
from facespace_server.imaging.drawn import draw_face
from tests.people import blurred, face
from tests.servers import until
from tests.sightings.strangers import group_of, labels, show
from tests.sightings.test_erasure import on_disk, traces


def misnamed(gallery, person, views):
    """The ids of a stranger's sightings, which have been given to Ada."""
    show(gallery, person, views)
    ids = [each.id for each in gallery.sightings(known=False)][: len(views)]
    return gallery.move_sightings(ids, "Ada")


def test_sightings_go_to_another_subject_and_nothing_is_enrolled(staff):
    staff.identify(face("Ada"), label="0/9")
    show(staff, 20, range(3))
    group, samples = group_of(staff, 20), staff.info().samples
    assert staff.move_sightings([4, 1, 4], " Grace ") == [4, 1, 4]
    assert labels(staff.sightings("Grace")) == ["0/9", "20/2"]
    assert [(each.subject, each.sightings) for each in staff.attendance()] == [("Grace", 2)]
    assert labels(staff.unknown_group(group.id).sightings) == ["20/0", "20/1"]
    assert staff.info().samples == samples
    assert staff.delete_subject("Grace").sightings == 2


def test_a_sighting_that_is_made_unknown_keeps_its_facts_under_a_new_id(staff):
    staff.identify(face("Ada"))
    show(staff, 20, [0])
    unknown, named = staff.sightings(crops=True)
    assert staff.move_sightings([unknown.id, named.id], None) == [unknown.id, 3]
    assert list(staff.sightings()) == [unknown, replace(named, id=3, subject=None)]
    assert staff.sighting(3).crop == named.crop
    staff.identify(face("Grace"))
    assert next(staff.sightings()).id == 4


def test_it_joins_a_group_but_not_under_an_id_that_was_listed_without_it(staff):
    ids = misnamed(staff, 20, [0])
    show(staff, 20, [1, 2])
    before = group_of(staff, 20)
    staff.move_sightings(ids, None)
    assert labels(group_of(staff, 20).sightings) == ["20/0", "20/1", "20/2"]
    assert staff.unknown_group(before.id) == before


def test_a_poor_face_that_is_made_unknown_joins_no_group(local):
    local.identify(blurred(draw_face(20, 0)))
    [sighting] = local.sightings()
    assert not sighting.quality.usable
    local.move_sightings(local.move_sightings(sighting.id, "Ada"), None)
    assert local.unknown_groups(min_size=1) == []


def test_a_later_erasure_finds_it_and_leaves_no_byte_of_it(local, tmp_path):
    ids = local.move_sightings(misnamed(local, 20, range(2)), None)
    secrets = [piece for piece in traces(map(local.sighting, ids)) if len(piece) == 40]
    assert any(on_disk(tmp_path / "data", secrets))
    local.enroll("Xanthippe", [draw_face(20, 5), draw_face(20, 6)])
    assert local.delete_subject("Xanthippe").sightings == 2
    until(lambda: not local.info().erasure_pending)
    assert not any(on_disk(tmp_path / "data", secrets))


def test_a_move_is_all_or_nothing_and_makes_no_subject(local):
    local.identify(face("Ada"))
    [sighting] = local.sightings()
    for subject in "Grace", None:
        with pytest.raises(errors.NotFoundError, match="no sighting 99, so nothing was changed"):
            local.move_sightings([sighting.id, 99], subject)
    with pytest.raises(errors.NotFoundError, match="Nobody called 'Tony'"):
        local.move_sightings(sighting.id, "Tony")
    with pytest.raises(errors.InvalidInputError, match="subject"):
        local.move_sightings(sighting.id, "")
    assert list(local.sightings()) == [sighting]
