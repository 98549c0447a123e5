import pytest

from facespace import errors
from facespace_server import embedded
from facespace_server.imaging.drawn import draw_face
from facespace_store import retention
from tests import datasets
from tests.people import enroll_staff, face
from tests.servers import until
from tests.sightings.strangers import group_of, labels, people_in, show, stranger


def on_disk(folder, secrets):
    stored = b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())
    return [secret in stored for secret in secrets]


def traces(sightings):
    """Pieces of their crops, and their labels."""
    return [
        piece
        for each in sightings
        for piece in (each.crop[700:740], each.crop[-60:-20], each.label.encode())
    ]


def seen_before_and_after_enrolment(gallery):
    """Xanthippe was seen thrice as a stranger, and once by name. Another stranger was seen too."""
    for view in range(3):
        gallery.identify(stranger(20, view), label=f"20/secret {view}")
    show(gallery, 21, range(3))
    gallery.enroll("Xanthippe", [draw_face(20, 5), draw_face(20, 6)])
    assert gallery.identify(stranger(20, 7), label="20/secret 7").subject == "Xanthippe"


def delete_each_sample(gallery):
    return [gallery.delete_sample(sample.id) for sample in list(gallery.samples("Xanthippe"))]


def test_erasing_a_person_takes_theirs_and_the_unknown_that_match_and_no_others(staff):
    seen_before_and_after_enrolment(staff)
    staff.identify(face("Ada"), label="0/9")
    erasure = staff.delete_subject("Xanthippe")
    assert (erasure.samples, erasure.sightings) == (2, 4)
    assert labels(staff.sightings()) == ["0/9", "21/0", "21/1", "21/2"]
    assert [people_in(group.sightings) for group in staff.unknown_groups()] == [{21}]


def test_only_the_last_sample_takes_the_sightings_with_it(staff):
    seen_before_and_after_enrolment(staff)
    assert [erasure.sightings for erasure in delete_each_sample(staff)] == [0, 4]
    assert people_in(staff.sightings()) == {21}


def test_faces_that_were_taken_out_or_dismissed_are_erased_too(local):
    seen_before_and_after_enrolment(local)
    group = group_of(local, 20)
    local.remove_from_group(group.sightings[0].id)
    local.dismiss_group(group.id)
    local.delete_subject("Xanthippe")
    assert people_in(local.sightings()) == {21}


ERASURES = {
    "the subject": lambda client, staff: staff.delete_subject("Xanthippe"),
    "each sample": lambda client, staff: delete_each_sample(staff),
    "all subjects": lambda client, staff: staff.delete_all_subjects(),
    "the gallery": lambda client, staff: client.delete_gallery("staff"),
    "turning it off": lambda client, staff: staff.keep_sightings(days=0),
    "fewer days": lambda client, staff: staff.keep_sightings(days=1e-9),
    "each sighting": lambda client, staff: [staff.delete_sighting(n) for n in (1, 2, 3, 7)],
}


@pytest.mark.parametrize("how", [*ERASURES, "restoring"])
def test_no_byte_of_an_erased_sighting_stays_on_disk(client, local, tmp_path, how):
    client.backup(tmp_path / "backup")
    seen_before_and_after_enrolment(local)
    local.unknown_groups()
    secrets = traces(each for each in local.sightings(crops=True) if "secret" in each.label)
    assert len(secrets) == 12
    assert all(on_disk(tmp_path / "data", secrets[2::3]))
    assert sum(on_disk(tmp_path / "data", secrets)) > 8  # A piece may lie across two pages.
    if how == "restoring":
        client.restore(tmp_path / "backup", replace=True)
    else:
        ERASURES[how](client, local)
    until(lambda: not any(gallery.erasure_pending for gallery in client.galleries()))
    assert not any(on_disk(tmp_path / "data", secrets))


def test_an_erased_group_and_expired_sightings_leave_the_disk(local, tmp_path, monkeypatch):
    seen_before_and_after_enrolment(local)
    group = local.unknown_group(group_of(local, 20).id, crops=True)
    assert local.dismiss_group(group.id, erase=True) == 3
    until(lambda: not local.info().erasure_pending)
    assert not any(on_disk(tmp_path / "data", traces(group.sightings)))
    secrets = traces(local.sightings("Xanthippe", crops=True))
    monkeypatch.setattr(retention, "_DAY", 1e-6)
    until(lambda: not any(on_disk(tmp_path / "data", secrets)))


def test_a_backup_holds_no_sighting_and_restores_a_gallery_that_keeps_none(admin, staff, tmp_path):
    seen_before_and_after_enrolment(staff)
    secrets = traces(each for each in staff.sightings(crops=True) if "secret" in each.label)
    (tmp_path / "backups").mkdir()
    admin.backup(tmp_path / "backups/all")
    assert not any(on_disk(tmp_path / "backups", secrets))
    admin.restore(tmp_path / "backups/all", replace=True)
    staff.identify(face("Ada"))
    assert (staff.info().sighting_days, list(staff.sightings())) == (0, [])


def test_an_erasure_reaches_what_another_replica_has_queued(replicas, held_back):
    a, b = replicas
    with held_back():
        show(b, 20, range(2))
        a.enroll("Xanthippe", [draw_face(20, 5), draw_face(20, 6)])
        assert b.identify(stranger(20, 7)).subject == "Xanthippe"
        b.identify(face("Ada"), label="0/9")
        a.delete_subject("Xanthippe")
        show(b, 21, [0])
    assert labels(b.sightings()) == ["0/9", "21/0"]
    assert b.info().dropped_sightings == 2


@pytest.mark.parametrize("how", ["off and on", "all subjects", "a new gallery", "a restore"])
def test_nothing_that_was_queued_outlives_the_erasure_of_all(
    admin, staff, held_back, how, tmp_path
):
    admin.backup(tmp_path / "backup")
    with held_back():
        staff.identify(face("Ada"))
        show(staff, 20, [0])
        if how == "off and on":
            staff.keep_sightings(days=0)
        elif how == "all subjects":
            staff.delete_all_subjects()
        elif how == "a new gallery":
            admin.delete_gallery("staff")
            enroll_staff(admin)
        else:
            admin.restore(tmp_path / "backup", replace=True)
        staff.keep_sightings(days=7)
    assert list(staff.sightings()) == []


def test_a_converted_gallery_keeps_its_sightings_and_can_still_erase_them(equipped):
    people = list(datasets.people("orl").values())
    staff = equipped.gallery("staff")
    staff.enroll("Ada", people[0][:3], framing="cropped")
    staff.keep_sightings(days=1)
    list(staff.identify_many(people[1][:4] + people[2][:4]))
    staff.convert()
    first, second = staff.unknown_groups()
    assert staff.name_group(first.id, "Grace").sample_ids
    staff.enroll("Alan", second.sightings[0].label)
    assert staff.delete_subject("Alan").sightings == 4
    assert {each.subject for each in staff.sightings()} == {"Grace"}


def test_real_faces_are_found_by_one_badge_even_after_the_networks_change(tmp_path):
    people = list(datasets.people("lfw").values())[:6]
    with embedded(tmp_path / "data") as client:
        staff = client.gallery("staff")
        staff.enroll("Ada", people[0][:2], framing="photo")
        staff.keep_sightings(days=1)
        list(staff.identify_many(people[1][1:6], label="before"))
        staff.unknown_groups()
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        staff = client.gallery("staff")
        staff.train()
        list(staff.identify_many(people[1][6:], label="after"))
        list(staff.identify_many([file for files in people[2:] for file in files], label="others"))
        staff.enroll("Xanthippe", people[1][0])
        staff.delete_subject("Xanthippe")
        assert labels(staff.sightings(known=False)) == ["others"] * 40
        with pytest.raises(errors.NotFoundError):
            staff.sighting(1)
