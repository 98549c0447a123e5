import base64
from datetime import UTC, datetime, timedelta

from facespace import limits
from tests.people import enroll_staff, face
from tests.sightings.strangers import show

STAFF = "/v1/galleries/staff"


def test_sightings_are_kept_filtered_by_time_and_given_as_pictures(client, http):
    staff = enroll_staff(client)
    assert http.post(f"{STAFF}/keep-sightings").status_code == 400
    assert http.post(f"{STAFF}/keep-sightings?days=0.5").json()["sighting_days"] == 0.5
    staff.identify(face("Ada"), label="door")
    earlier = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    # Its plus sign is not escaped, as when it is typed after curl.
    [seen] = http.get(f"{STAFF}/sightings?since={earlier}&crops=true").json()["sightings"]
    assert http.get(f"{STAFF}/attendance", params={"until": earlier}).json()["subjects"] == []
    picture = http.get(f"{STAFF}/sightings/{seen['id']}")
    assert (seen["subject"], picture.headers["content-type"]) == ("Ada", "image/jpeg")
    assert picture.content == base64.b64decode(seen["crop"])
    for query in "since=2030-01-31", "since=soon", "page_token=7":
        assert http.get(f"{STAFF}/sightings?{query}").status_code == 400


def test_groups_come_with_a_bounded_number_of_crops_and_can_be_named(client, http, monkeypatch):
    staff = enroll_staff(client)
    staff.keep_sightings(days=1)
    show(staff, 20, range(3))
    monkeypatch.setattr(limits, "CROPS", 2)
    assert http.get(f"{STAFF}/groups?crops=true").status_code == 413
    page = http.get(f"{STAFF}/groups?crops=true&sightings_per_group=2").json()
    [group] = page["groups"]
    assert (page["total_size"], group["size"], len(group["sightings"])) == (1, 3, 2)
    assert "networks pull" in page["warning"]
    named = http.post(f"{STAFF}/name-group", json={"group_id": group["id"], "subject": "Tony"})
    assert named.json()["sightings"] == 3
    assert http.get(f"{STAFF}/groups/{group['id']}").status_code == 404


def test_a_sighting_is_moved_and_a_repeat_gets_the_first_reply(client, http):
    staff = enroll_staff(client)
    staff.keep_sightings(days=1)
    staff.identify(face("Ada"))
    [sighting] = staff.sightings()
    move = {"sighting_ids": [sighting.id]}
    assert http.post(f"{STAFF}/move-sightings", json=move | {"subject": "Grace"}).json() == move
    assert staff.sighting(sighting.id).subject == "Grace"
    for _ in range(2):
        reply = http.post(f"{STAFF}/move-sightings", json=move | {"request_id": "once"})
        assert reply.json() == {"sighting_ids": [2]}
    assert [(each.id, each.subject) for each in staff.sightings()] == [(2, None)]
