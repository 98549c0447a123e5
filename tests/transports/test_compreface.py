import base64
import io
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace
from uuid import UUID

import httpx
import numpy as np
import pytest
from compreface import CompreFace
from PIL import Image

from facespace import limits
from facespace_server import embedded
from facespace_server.api import admission
from facespace_server.imaging.drawn import draw_photo
from facespace_server.runs import policy
from facespace_server.transports.compreface import subjects as subject_routes
from facespace_server.transports.compreface.request import BODY_BYTES
from facespace_server.transports.http.connection import HttpConnection
from tests import datasets
from tests.people import NAMES, blurred, enroll_staff
from tests.servers import until

NOBODY = {"subject": "unknown", "similarity": 0}
STRANGER = 40
EVERY_SCOPE = ("identify", "enroll", "manage")
FACES, SUBJECTS, RECOGNIZE = "recognition/faces", "recognition/subjects", "recognition/recognize"


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92)
    return file.getvalue()


@cache
def photo(*people, view=7):
    return jpeg(draw_photo(people, view, (1280, 720) if len(people) > 1 else (320, 240)))


BLANK = jpeg(np.full((240, 320, 3), 128, np.uint8))


class Caller:
    """CompreFace's own SDK, and plain HTTP, with one new key."""

    def __init__(self, client, scopes=EVERY_SCOPE, galleries=("home",)):
        self.url = httpx.URL(client.server_info().http_url)
        self.key = client.create_key("app", scopes, galleries=galleries)
        sdk = CompreFace(f"http://{self.url.host}", str(self.url.port))
        recognition = sdk.init_face_recognition(self.key.secret)
        self.recognize = recognition.recognize
        self.faces, self.subjects = recognition.get_face_collection(), recognition.get_subjects()
        self.detect = sdk.init_face_detection(self.key.secret).detect
        self.verify = sdk.init_face_verification(self.key.secret).verify

    def http(self, verb, path, **options):
        options = {"headers": {"x-api-key": self.key.secret}, "timeout": 120} | options
        return httpx.request(verb, f"{self.url}/api/v1/{path}", trust_env=False, **options)

    def enroll(self, names, views=(1, 2)):
        return {
            name: [self.faces.add(photo(person, view=view), name)["image_id"] for view in views]
            for person, name in enumerate(names)
        }

    def who(self, image, **options):
        [face] = self.recognize(image, options)["result"]
        [subject] = face["subjects"]
        return subject


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def app(client):
    return Caller(client)


def refusal(reply):
    assert set(reply.json()) == {"message", "code"}
    return reply.status_code, reply.json()["code"]


def double_take_sees(app, image):
    """Double Take's request, and what it makes of the reply with its default settings."""
    query = {"face_plugins": "undefined", "det_prob_threshold": 0.8}
    reply = app.http("POST", RECOGNIZE, params=query, files={"file": ("a.jpg", image)}).json()
    if "result" not in reply:
        assert reply["code"] == 28
        return []
    best = [face["subjects"][0] for face in reply["result"]]
    return [
        (each["subject"].lower() if each["similarity"] >= 0.4 else None, each["similarity"] >= 0.6)
        for each in best
    ]


def double_take_trains(app, name, images):
    assert "deleted" in app.http("DELETE", FACES, params={"subject": name}).json()
    for image in images:
        added = app.http("POST", FACES, params={"subject": name}, files={"file": ("a.jpg", image)})
        assert added.status_code == 201


def viseron_sees(app, image):
    reply = app.recognize(image, {"limit": 0, "det_prob_threshold": 0.8, "prediction_count": 1})
    best = [face["subjects"][0] for face in reply.get("result", [])]
    return [each["subject"] if each["similarity"] >= 0.5 else None for each in best]


def test_the_sdk_adds_lists_and_deletes_faces(client, app):
    ids = app.enroll(NAMES[:3])
    assert client.gallery("home").info().framing == "photo"
    assert {UUID(each).version for pair in ids.values() for each in pair} == {4}
    assert app.faces.list() == {
        "faces": [{"image_id": each, "subject": name} for name in ids for each in ids[name]],
        "page_number": 0,
        "page_size": 20,
        "total_pages": 1,
        "total_elements": 6,
    }
    assert app.faces.delete(ids["Ada"][0]) == {"image_id": ids["Ada"][0], "subject": "Ada"}
    assert app.faces.delete(ids["Ada"][0])["code"] == 11
    assert app.faces.delete_all("Grace") == {"deleted": 2}
    assert app.faces.delete_all("Grace") == {"deleted": 0}
    assert app.subjects.list() == {"subjects": ["Ada", "Alan"]}
    assert app.http("DELETE", FACES).json() == {"deleted": 3}


def test_the_sdk_manages_subjects_before_they_have_a_face(app):
    assert app.subjects.add("Ada") == {"subject": "Ada"}
    assert app.subjects.add("Ada ")["code"] == 43
    assert app.subjects.update("Ada", "Zoë/Q") == {"updated": True}
    assert app.subjects.list() == {"subjects": ["Zoë/Q"]}
    assert app.subjects.delete("Zoë/Q") == {"subject": "Zoë/Q"}
    assert app.subjects.delete("Zoë/Q")["code"] == app.subjects.update("Ada", "A")["code"] == 42
    app.subjects.add("Ada")
    app.enroll(["Ada"])
    app.faces.delete_all("Ada")
    assert app.subjects.list() == {"subjects": []}, "an erased name is not kept"


def test_a_subject_without_a_face_is_trimmed_as_an_enrolled_one_is(app):
    pasted = "Ada\N{ZERO WIDTH SPACE}"
    app.subjects.add(pasted)
    app.enroll([pasted], views=[1])
    assert app.subjects.list() == {"subjects": ["Ada"]}


def test_the_sdk_renames_merges_and_deletes_enrolled_subjects(app):
    ids = app.enroll(NAMES[:4], views=[1])
    assert app.subjects.add("Ada")["code"] == 43
    assert app.subjects.update("Ada", "Lady") == app.subjects.update("Grace", "Lady")
    assert app.faces.list()["faces"][1] == {"image_id": ids["Grace"][0], "subject": "Lady"}
    assert app.subjects.delete("Alan") == {"subject": "Alan"}
    app.subjects.add("Tony")
    assert app.subjects.list() == {"subjects": ["Edsger", "Lady", "Tony"]}
    assert app.subjects.delete_all() == {"deleted": 3}
    assert app.subjects.list() == {"subjects": []}


def test_subjects_without_a_face_are_bounded_and_belong_to_one_gallery(client, app, monkeypatch):
    monkeypatch.setattr(subject_routes, "MOST_RESERVED", 1)
    app.subjects.add("Ada")
    assert "the limit is 1" in app.subjects.add("Grace")["message"]
    assert Caller(client, galleries=["other"]).subjects.list() == {"subjects": []}


def test_the_sdk_recognises_and_detects_each_face_largest_first(app):
    app.enroll(NAMES[:3])
    group, options = photo(0, 1, STRANGER), {"face_plugins": "landmarks,age,gender", "status": True}
    found, named = app.detect(group, options), app.recognize(group, options)
    boxes = [face["box"] for face in found["result"]]
    assert boxes == [face["box"] for face in named["result"]]
    areas = [(box["x_max"] - box["x_min"]) * (box["y_max"] - box["y_min"]) for box in boxes]
    assert areas == sorted(areas, reverse=True)
    assert set(named) == {"result", "plugins_versions"}
    assert set(named["result"][0]) == {"box", "landmarks", "execution_time", "subjects"}
    names = [each["subject"] for face in named["result"] for each in face["subjects"]]
    assert sorted(names) == ["Ada", "Grace", "unknown"]
    assert app.detect(group, {"limit": 1}) == {"result": [{"box": boxes[0]}]}
    assert app.detect(group, {"det_prob_threshold": 1.0})["code"] == 28


def test_the_sdk_verifies_against_an_enrolled_face_and_against_a_photo(app):
    ada = app.enroll(NAMES[:3])["Ada"][0]
    faces = app.faces.verify(photo(0, STRANGER), ada)["result"]
    same, other = sorted(faces, key=lambda face: face["box"]["x_min"])
    assert (same["subject"], other["subject"], other["similarity"]) == ("Ada", "unknown", 0)
    assert 0.6 <= same["similarity"] <= 1

    [pair] = app.verify(photo(0), photo(0, STRANGER))["result"]
    same, other = sorted(pair["face_matches"], key=lambda face: face["box"]["x_min"])
    assert pair["source_image_face"] == app.detect(photo(0))["result"][0]
    assert same["similarity"] >= 0.6 > 0.4 > other["similarity"]
    assert app.verify(photo(0, 1), photo(0))["code"] == 31
    assert app.verify(photo(0), BLANK)["code"] == 28


@pytest.mark.parametrize("scope", ["identify", "admin"])
def test_only_a_match_carries_a_name(client, app, scope):
    app.enroll(["Ada", "unknown", "Alan", "Edsger"])
    for view in (1, 2):
        app.faces.add(photo(3, view=view), "Twin")
    asker = Caller(client, [scope])
    poor, ambiguous = jpeg(blurred(draw_photo([0], 7))), photo(3)
    assert client.gallery("home").identify(ambiguous).outcome == "ambiguous"
    for image in photo(STRANGER), poor, ambiguous:
        assert asker.who(image, prediction_count=5) == NOBODY
    for person, name in enumerate(["Ada", "unknown"]):
        match = asker.who(photo(person), prediction_count=5)
        assert (match["subject"], match["similarity"] >= 0.6) == (name, True)


@pytest.mark.parametrize("state", ["missing", "new", "emptied"])
def test_a_gallery_without_people_is_an_empty_collection(client, app, state):
    if state == "new":
        client.create_gallery("home")
    if state == "emptied":
        app.enroll(["Ada"])
        app.subjects.delete_all()
    assert app.subjects.list() == {"subjects": []}
    assert (app.faces.list()["faces"], app.faces.list()["total_elements"]) == ([], 0)
    assert app.subjects.delete_all() == app.faces.delete_all("Ada") == {"deleted": 0}
    assert app.who(photo(0)) == app.who(photo(0), detect_faces=False) == NOBODY
    assert app.recognize(BLANK)["code"] == 28


def test_a_cropped_gallery_is_refused_with_the_way_to_convert_it(client, app):
    enroll_staff(client, 2, "home")
    assert "galleries convert" in app.faces.add(photo(0), "Ada")["message"]
    assert "result" not in app.recognize(photo(0))


def test_a_crop_is_recognised_without_detection(app):
    app.enroll(NAMES[:3])
    box = app.detect(photo(1))["result"][0]["box"]
    pixels = np.array(Image.open(io.BytesIO(photo(1))))
    crop = pixels[box["y_min"] - 20 : box["y_max"] + 20, box["x_min"] - 20 : box["x_max"] + 20]
    [face] = app.recognize(jpeg(crop), {"detect_faces": False})["result"]
    assert (face["box"]["y_max"], face["box"]["x_max"]) == crop.shape[:2]
    assert face["subjects"][0]["subject"] == "Grace"


def test_faces_are_paged_downloaded_and_deleted_in_bulk(app, monkeypatch):
    ids = app.enroll(NAMES[:3])
    monkeypatch.setattr(limits, "PAGE_SIZE", 3)
    page = app.http("GET", FACES, params={"page": 1, "size": 4}).json()
    assert ([face["image_id"] for face in page["faces"]], page["total_pages"]) == (ids["Alan"], 2)
    assert app.http("GET", f"{FACES}/", params={"subject": "Grace"}).json()["total_elements"] == 2
    first = ids["Ada"][0]
    assert Image.open(io.BytesIO(app.http("GET", f"{FACES}/{first}/img").content)).format == "PNG"
    deleted = app.http("POST", f"{FACES}/delete", json=[first, first, "junk"]).json()
    assert deleted == [{"image_id": first, "subject": "Ada"}]
    assert app.http("GET", f"{FACES}/{first}/img").content == b""


def test_an_image_id_means_nothing_in_another_gallery(client, app):
    other = Caller(client, galleries=["other"])
    [ours], [theirs] = (each.enroll(["Ada"], [1])["Ada"] for each in (app, other))
    assert ours != theirs
    assert other.faces.delete(ours)["code"] == other.faces.verify(photo(0), ours)["code"] == 11
    assert other.http("GET", f"{FACES}/{ours}/img").content == b""
    assert Caller(client).faces.list()["faces"][0]["image_id"] == ours


def test_the_javascript_sdks_base64_and_joined_options_are_understood(app):
    body = {"file": base64.b64encode(photo(0)).decode()}
    added = app.http("POST", f"{FACES}?subject=Ada?det_prob_threshold=0.8", json=body)
    assert (added.status_code, added.json()["subject"]) == (201, "Ada")
    reply = app.http("POST", f"{RECOGNIZE}?prediction_count=1?status=true", json=body).json()
    assert reply["result"][0]["subjects"][0]["subject"] == "Ada"
    assert "plugins_versions" in reply


def test_a_bad_request_gets_comprefaces_code_and_deletes_nobody(app):
    app.enroll(["Ada"], [1])
    one, two = ({"files": {"file": ("a.jpg", image)}} for image in (photo(0), photo(0, 1)))
    for verb, path, options, expected in [
        ("DELETE", f"{FACES}?subject=", {}, (400, 5)),
        ("DELETE", f"{FACES}?subject=%20", {}, (400, 5)),
        ("DELETE", f"{FACES}?subjct=Ada", {}, (400, 33)),
        ("DELETE", f"{FACES}/", {}, (404, 11)),
        ("DELETE", f"{SUBJECTS}/", {}, (400, 5)),
        ("DELETE", f"{SUBJECTS}?subject=", {}, (400, 36)),
        ("DELETE", f"{SUBJECTS}/%FF", {}, (400, 26)),
        ("PUT", f"{SUBJECTS}/Ada", {"json": {"subject": ""}}, (400, 5)),
        ("POST", SUBJECTS, {"json": [1]}, (400, 5)),
        ("POST", SUBJECTS, {"content": b'{"subject": "\\ud800"}'}, (400, 26)),
        ("POST", SUBJECTS, {"content": b"{"}, (400, 26)),
        ("POST", FACES, one, (400, 33)),
        ("POST", f"{FACES}?subject=", one, (400, 5)),
        ("POST", f"{FACES}?subject=Ada", two, (400, 31)),
        ("POST", f"{FACES}?subject=Ada", {"files": {"file": ("a.jpg", BLANK)}}, (400, 28)),
        ("POST", f"{FACES}/delete", {"json": {"a": 1}}, (400, 26)),
        ("GET", f"{FACES}?size=0", {}, (400, 36)),
        ("POST", RECOGNIZE, {}, (400, 34)),
        ("POST", RECOGNIZE, {"json": {"file": "*"}}, (400, 21)),
        ("POST", RECOGNIZE, {"files": {"file": ("a.jpg", b"junk")}}, (400, 26)),
        ("POST", f"{RECOGNIZE}?det_prob_threshold=nan", one, (400, 36)),
        ("POST", f"{RECOGNIZE}?status=maybe", one, (400, 36)),
        ("POST", RECOGNIZE, {"headers": {}}, (400, 20)),
        ("POST", RECOGNIZE, {"headers": {"x-api-key": "wrong"}}, (404, 10)),
        ("GET", RECOGNIZE, {}, (404, 0)),
        ("GET", "", {}, (404, 0)),
    ]:
        assert refusal(app.http(verb, path, **options)) == expected, (verb, path)
    assert app.faces.list()["total_elements"] == 1


def test_a_route_that_is_not_offered_says_what_to_use(app):
    for path in "recognition/embeddings/recognize", "verification/embeddings/verify":
        assert "Send the image" in app.http("POST", path, json={}).json()["message"]
    assert "x-api-key" in app.http("GET", "static/key/images/1").json()["message"]


def test_the_key_must_be_limited_to_one_gallery(client):
    for galleries in [], ["home", "other"]:
        reply = Caller(client, ["admin"], galleries).http("GET", SUBJECTS)
        assert refusal(reply) == (403, 32)
        assert "keys create NAME --gallery" in reply.json()["message"]


def test_each_route_needs_its_scopes(client, app):
    [image_id] = app.enroll(["Ada"], [1])["Ada"]
    app.subjects.add("Tony")
    needs = {
        ("POST", f"{FACES}?subject=Ada"): ["enroll"],
        ("POST", RECOGNIZE): ["identify"],
        ("POST", "detection/detect"): ["identify"],
        ("POST", "verification/verify"): ["identify"],
        ("POST", f"{FACES}/{image_id}/verify"): ["identify", "manage"],
        ("POST", f"{FACES}/delete"): ["manage"],
        ("GET", f"{FACES}/{image_id}/img"): ["manage"],
        ("DELETE", f"{FACES}/{image_id}"): ["manage"],
        ("POST", SUBJECTS): ["manage"],
        **{(verb, path): ["manage"] for verb in ("GET", "DELETE") for path in (FACES, SUBJECTS)},
        **{(verb, f"{SUBJECTS}/Tony"): ["manage"] for verb in ("PUT", "DELETE")},
    }
    without = {scope: Caller(client, sorted({*EVERY_SCOPE} - {scope})) for scope in EVERY_SCOPE}
    for (verb, path), scopes in needs.items():
        for scope in scopes:
            assert refusal(without[scope].http(verb, path)) == (403, 32), (verb, path)
    assert app.subjects.list() == {"subjects": ["Ada", "Tony"]}
    client.revoke_key(app.key.id)
    assert app.subjects.list()["code"] == 10


def test_a_wrong_key_scope_or_size_is_refused_before_the_body_is_sent(client, app):
    for key, length, status in [
        ("wrong", 1000, 404),
        (Caller(client, ["enroll"]).key.secret, 1000, 403),
        (app.key.secret, BODY_BYTES + 1, 413),
    ]:
        head = f"POST /api/v1/{RECOGNIZE} HTTP/1.1\r\nhost: x\r\nx-api-key: {key}\r\n"
        with socket.create_connection((app.url.host, app.url.port), timeout=60) as connection:
            connection.sendall(f"{head}content-length: {length}\r\n\r\n".encode())
            assert connection.recv(12) == f"HTTP/1.1 {status}".encode()


def test_a_body_is_read_only_while_its_call_holds_an_upload_place(app, monkeypatch):
    uploads, held = [], []
    make, read = admission.Quota.acquire, HttpConnection.body

    def acquire(quota, *arguments):
        if "uploads" in quota._refusal:
            uploads.append(quota)
        make(quota, *arguments)

    def body(connection, limit):
        held.append(uploads[-1]._held[app.key.id])
        return read(connection, limit)

    monkeypatch.setattr(admission.Quota, "acquire", acquire)
    monkeypatch.setattr(HttpConnection, "body", body)
    app.subjects.add("Ada")
    [image_id] = app.enroll(["Ada"], [1])["Ada"]
    app.subjects.update("Ada", "Lady")
    app.recognize(photo(0))
    app.faces.verify(photo(0), image_id)
    app.verify(photo(0), photo(0))
    app.http("POST", f"{FACES}/delete", json=[image_id])
    assert held == [1] * 7


def test_double_take_and_viseron_tell_a_known_face_from_a_stranger(app):
    assert double_take_sees(app, photo(0)) == [(None, False)]
    assert viseron_sees(app, photo(0)) == [None]
    for person, name in enumerate(NAMES[:3]):
        double_take_trains(app, name, [photo(person, view=view) for view in (1, 2, 3)])
    double_take_trains(app, "Ada", [photo(0, view=view) for view in (1, 2)])
    images = photo(0), photo(STRANGER), BLANK
    assert [double_take_sees(app, each) for each in images] == [
        [("ada", True)],
        [(None, False)],
        [],
    ]
    assert [viseron_sees(app, each) for each in images] == [["Ada"], [None], []]


def test_recognitions_go_on_while_everyone_is_deleted_and_added(app):
    def restart():
        for _ in range(4):
            app.subjects.delete_all()
            app.enroll(NAMES[:3], [1])

    with ThreadPoolExecutor(1) as pool:
        restarting = pool.submit(restart)
        while not restarting.done():
            assert app.who(photo(STRANGER)) == NOBODY
        restarting.result()


@pytest.mark.parametrize(("deleted", "most_runs"), [("all at once", 10), ("one by one", 1)])
@pytest.mark.long
def test_adding_everyone_again_causes_few_trainings(client, app, monkeypatch, deleted, most_runs):
    people, home = range(30), client.gallery("home")
    items = [(f"p{person}", photo(person, view=view)) for person in people for view in (1, 2, 3)]
    assert all(item.sample for item in home.enroll_many(items, framing="photo"))
    old, runs_before = home.train(), len(home.runs())

    # The policy's clock is the test's, so that a slow machine is no pause between the writes.
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(policy, "time", SimpleNamespace(monotonic=lambda: clock.now))
    if deleted == "all at once":
        for name in app.subjects.list()["subjects"]:
            app.faces.delete_all(name)
    for place, (name, image) in enumerate(items):
        if deleted == "one by one" and place % 3 == 0:
            assert app.faces.delete_all(name) == {"deleted": 3}
        assert "message" not in app.faces.add(image, name)
        assert app.who(photo(STRANGER), detect_faces=False) == NOBODY  # The quickest way to ask.
        clock.now += 0.25

    def is_settled():
        clock.now += 0.05
        info = home.info()
        return not (info.erasure_pending or info.run_id) and home.model().report.subjects == 30

    until(is_settled)
    runs = home.runs()[:-runs_before]
    assert len(runs) <= most_runs
    assert old.version not in [model.version for model in home.models()]
    assert viseron_sees(app, photo(29)) == ["p29"]


def test_real_photos_with_networks(tmp_path):
    people = list(datasets.people("lfw").items())
    known, strangers = people[:5], people[5:10]
    with embedded(tmp_path, networks=datasets.folder("networks"), http_port=0) as client:
        app = Caller(client)
        for name, files in known:
            double_take_trains(app, name, [file.read_bytes() for file in files[:2]])
        for name, files in known:
            assert (name.lower(), True) in double_take_sees(app, files[2].read_bytes())
            assert name in viseron_sees(app, files[2].read_bytes())
        for _, files in strangers:
            assert set(double_take_sees(app, files[0].read_bytes())) == {(None, False)}

        first, second = (file.read_bytes() for file in known[0][1][:2])
        options = {"face_plugins": "landmarks", "limit": 1}
        [face] = app.detect(first, options)["result"]
        assert len(face["landmarks"]) == 5
        assert all(face["box"]["x_min"] < x < face["box"]["x_max"] for x, _ in face["landmarks"])
        for target, is_same in (second, True), (strangers[0][1][0].read_bytes(), False):
            [match] = app.verify(first, target, options)["result"][0]["face_matches"]
            assert (match["similarity"] >= 0.6) == is_same
