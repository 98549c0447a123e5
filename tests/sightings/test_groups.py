import asyncio
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from facespace import AsyncClient, Client, Group, Picture, errors
from facespace._messages.requests import build
from facespace.v1 import sightings_pb2
from facespace_server.galleries.sightings import naming
from facespace_server.imaging import decode
from facespace_server.recognition.grouping import linkage
from tests import datasets
from tests.people import blurred
from tests.sightings.strangers import group_of, labels, people_in, show, stranger


def test_unknown_faces_are_grouped_by_person_largest_first_and_nothing_is_enrolled(staff, admin):
    enrolled = staff.info().samples
    for person, views in (20, 2), (21, 4), (22, 1), (23, 3):
        show(staff, person, range(views))
    groups = staff.unknown_groups()
    assert [(people_in(g.sightings), g.size) for g in groups] == [({21}, 4), ({23}, 3), ({20}, 2)]
    assert staff.unknown_groups() == groups == [staff.unknown_group(each.id) for each in groups]
    assert people_in(staff.unknown_groups(min_size=1)[3].sightings) == {22}
    scores = [each.quality.score for each in groups[0].sightings]
    assert scores == sorted(scores, reverse=True)
    [brief] = staff.unknown_groups(min_size=4, sightings_per_group=1, crops=True)
    assert (brief.size, brief.sightings) == (4, groups[0].sightings[:1])
    assert brief.sightings[0].crop
    request = sightings_pb2.ListGroupsRequest(gallery="staff", page_size=1)
    assert list(admin._transport.pages("ListGroups", request, "groups", Group)) == groups
    assert staff.info().samples == enrolled


def test_naming_enrols_a_few_faces_and_labels_the_rest(staff):
    show(staff, 20, range(9))
    show(staff, 21, range(2))
    group = group_of(staff, 20)
    named = staff.name_group(group.id, " Xanthippe ")
    assert (named.subject, len(named.sample_ids), named.sightings) == ("Xanthippe", 5, 9)
    assert named.warnings == ()
    assert tuple(sample.id for sample in staff.samples("Xanthippe")) == named.sample_ids
    assert labels(staff.sightings("Xanthippe")) == labels(group.sightings)
    assert [people_in(each.sightings) for each in staff.unknown_groups()] == [{21}]
    assert staff.identify(stranger(20, 30)).subject == "Xanthippe"
    with pytest.raises(errors.NotFoundError, match="may have been named"):
        staff.name_group(group.id, "Someone else")


def test_a_known_name_gets_the_faces_with_a_warning_if_they_are_unlike_its_own(local):
    show(local, 20, range(3))
    group = group_of(local, 20)
    with pytest.raises(errors.AlreadyExistsError):
        local.name_group(group.id, "Ada", new=True)
    assert (local.subject("Ada").samples, local.unknown_groups()) == (4, [group])
    named = local.name_group(group.id, "Ada")
    assert local.subject("Ada").samples == 4 + len(named.sample_ids)
    assert {warning.kind for warning in named.warnings} == {"far_from_own"}


def test_copies_of_one_picture_are_enrolled_once(local):
    show(local, 20, [0] * 6)
    named = local.name_group(group_of(local, 20).id, "Xanthippe")
    assert (len(named.sample_ids), named.sightings) == (1, 6)


def test_an_id_stands_for_the_faces_that_it_was_listed_with(staff):
    show(staff, 20, range(2))
    first = group_of(staff, 20)
    show(staff, 21, range(5))
    assert group_of(staff, 20) == first
    show(staff, 20, range(2, 4))
    second = group_of(staff, 20)
    show(staff, 20, [4])
    third = group_of(staff, 20)
    show(staff, 20, [5])
    assert [staff.unknown_group(each.id) for each in (first, second)] == [first, second]
    assert (first.size, second.size, third.size) == (2, 4, 5)

    assert staff.name_group(first.id, "Xanthippe").sightings == 2
    assert labels(staff.sightings("Xanthippe")) == ["20/0", "20/1"]
    assert staff.dismiss_group(second.id) == 2
    assert labels(staff.unknown_group(third.id).sightings) == ["20/4"]


def test_a_face_that_is_taken_out_stays_out_and_is_never_named(staff):
    show(staff, 20, range(4))
    group = group_of(staff, 20)
    newest = max(group.sightings, key=lambda each: each.id)
    with pytest.raises(errors.NotFoundError, match="nothing was changed"):
        staff.remove_from_group([newest.id, 999])
    assert group_of(staff, 20) == group
    staff.remove_from_group(newest.id)
    assert (group_of(staff, 20).id, group_of(staff, 20).size) == (group.id, 3)
    show(staff, 20, [4])
    assert staff.name_group(group_of(staff, 20).id, "Xanthippe").sightings == 4
    assert list(staff.sightings(known=False)) == [newest]
    assert newest.label not in [sample.label for sample in staff.samples("Xanthippe")]
    assert staff.unknown_groups(min_size=1) == []


def test_a_face_that_is_taken_out_during_a_naming_is_not_enrolled(local, monkeypatch):
    show(local, 20, range(3))
    group, choose = group_of(local, 20), naming.Namer._choose

    def choose_and_lose_one(*args):
        monkeypatch.setattr(naming.Namer, "_choose", choose)
        choice = choose(*args)
        local.remove_from_group(group.sightings[0].id)
        return choice

    monkeypatch.setattr(naming.Namer, "_choose", choose_and_lose_one)
    assert local.name_group(group.id, "Xanthippe").sightings == 2
    assert labels(local.samples("Xanthippe")) == labels(group.sightings[1:])


def test_a_dismissed_group_keeps_its_sightings_and_is_not_listed_again(start):
    with start() as admin:
        lobby = admin.create_gallery("lobby", framing="cropped", shape=(112, 92))
        lobby.keep_sightings(days=1)
        show(lobby, 20, range(3))
        show(lobby, 21, range(2))
        assert lobby.dismiss_group(group_of(lobby, 20).id) == 3
        groups = lobby.unknown_groups()
    with start() as admin:
        lobby = admin.gallery("lobby")
        assert (lobby.unknown_groups(), lobby.info().sightings) == (groups, 5)
        show(lobby, 20, range(3, 5))
        assert labels(group_of(lobby, 20).sightings) == ["20/3", "20/4"]


def test_a_repeated_request_gets_its_first_reply(admin, staff):
    show(staff, 20, range(3))
    group_id = group_of(staff, 20).id
    request = build(sightings_pb2.NameGroupRequest, gallery="staff", group_id=group_id, subject="X")
    first = admin._transport.call("NameGroup", request)
    assert admin._transport.call("NameGroup", request) == first
    assert staff.subject("X").samples == len(first.sample_ids)
    assert [event.action for event in admin.audit_log("staff")].count("name_group") == 1


def test_naming_needs_both_manage_and_enroll(client, local):
    show(local, 20, range(2))
    group_id = group_of(local, 20).id

    def name_with(*scopes):
        with Client(client.address, key=client.create_key("app", scopes).secret) as app:
            return app.gallery("staff").name_group(group_id, "Xanthippe")

    for held, lacking in ("manage", "enroll"), ("enroll", "manage"):
        with pytest.raises(errors.PermissionDeniedError, match=f"needs the {lacking} scope"):
            name_with(held)
    assert name_with("manage", "enroll").sightings == 2


def test_replicas_that_group_at_the_same_time_agree(replicas, monkeypatch):
    a, b = replicas
    show(a, 20, range(2))
    earlier, group = group_of(a, 20), linkage.group
    show(a, 20, [2])

    def overtaken(*args):
        monkeypatch.setattr(linkage, "group", group)
        show(b, 20, [3])
        b.unknown_groups()
        return group(*args)

    monkeypatch.setattr(linkage, "group", overtaken)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: a.unknown_groups(), range(2))
    assert first == second == b.unknown_groups()
    assert (first[0].size, b.unknown_group(earlier.id)) == (4, earlier)


def test_the_asyncio_client_reviews_groups_too(client, local):
    async def review():
        async with AsyncClient(client.address, key=client.key) as other:
            staff = other.gallery("staff")
            [group] = await staff.unknown_groups()
            await staff.name_group(group.id, "Xanthippe")
            return [each.subject async for each in staff.sightings()]

    show(local, 20, range(2))
    assert asyncio.run(review()) == ["Xanthippe"] * 2


@pytest.fixture
def lobby(equipped):
    gallery = equipped.create_gallery("lobby", framing="photo")
    gallery.keep_sightings(days=1)
    return gallery


def real_people(count):
    return list(datasets.people("lfw").items())[:count]


def test_real_people_are_grouped_named_and_then_recognised(lobby):
    people = real_people(6)
    list(lobby.identify_many(Picture(f, label=name) for name, files in people for f in files[:8]))
    groups = lobby.unknown_groups()
    assert all(len(set(labels(group.sightings))) == 1 for group in groups)
    assert sum(group.size for group in groups[:6]) >= 42
    for group in groups:
        named = lobby.name_group(group.id, group.sightings[0].label)
        assert 2 <= len(named.sample_ids) <= 5
    right = [lobby.identify(f).subject == name for name, files in people for f in files[8:]]
    assert sum(right) >= 11


def test_two_faces_in_one_picture_are_two_people(lobby):
    [(_, files)] = real_people(1)
    twins = np.hstack([decode(files[0].read_bytes())] * 2)
    list(lobby.identify_many([Picture(twins, label="twins"), *files[1:4]], all_faces=True))
    sides = [
        {each.box.x > 250 for each in group.sightings if each.label == "twins"}
        for group in lobby.unknown_groups(min_size=1)
    ]
    assert {False} in sides
    assert {True} in sides
    assert {False, True} not in sides


def test_poor_faces_join_no_group(lobby):
    photos = [blurred(decode(files[0].read_bytes())) for _, files in real_people(6)]
    list(lobby.identify_many(photos * 2))
    seen = list(lobby.sightings())
    assert len(seen) >= 6
    assert not any(each.quality.usable for each in seen)
    assert lobby.unknown_groups(min_size=1) == []


def test_a_group_too_small_to_enrol_takes_only_a_known_name(lobby):
    [(_, files)] = real_people(1)
    small = cv2.resize(decode(files[0].read_bytes()), (72, 72), interpolation=cv2.INTER_AREA)
    list(lobby.identify_many([small, small]))
    [group] = lobby.unknown_groups()
    with pytest.raises(errors.PoorQualityError, match="Enrol a photo of 'Ada' first"):
        lobby.name_group(group.id, "Ada")
    lobby.enroll("Ada", files[1])
    named = lobby.name_group(group.id, "Ada")
    assert (named.sample_ids, named.sightings) == ((), 2)
