import base64
import io
import json
import signal
import socket
import ssl
import subprocess
import time
from contextlib import closing, suppress
from urllib.parse import quote, urlsplit

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image

from facespace import limits
from facespace_server import embedded
from facespace_server.api import calls
from facespace_server.imaging.drawn import draw_photo
from facespace_server.transports.endpoint import Endpoint
from facespace_server.transports.http.messages import decode_base64
from tests.people import enroll_staff, enroll_vectors, face
from tests.servers import FACESPACE, Server, certificate, refusal, until

STAFF = "/v1/galleries/staff"


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def text(data):
    return base64.b64encode(data).decode()


def begun(http, path, length, key=None):
    """A socket on which a POST's headers have been sent, and none of its body."""
    url, key = http.base_url, key or http.headers["authorization"]
    connection = socket.create_connection((url.host, url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: {key}\r\ncontent-length: {length}"
    connection.sendall(head.encode() + b"\r\n\r\n")
    return closing(connection)


def test_an_image_gives_the_same_answer_however_it_is_sent(client, http):
    expected, data = enroll_staff(client).identify(face("Ada"), top_k=2), png(face("Ada"))
    pixels = {"dtype": "uint8", "shape": face("Ada").shape, "data": text(face("Ada").tobytes())}
    ways = [
        {"content": data},
        {"content": data, "headers": {"content-type": "image/png"}},
        {"content": data, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": iter([data[:100], data[100:]])},
        {"files": {"image": ("ada.png", data)}},
        {"files": {"file": ("blob", data)}},
        {"json": {"image": text(data)}},
        {"json": {"image": base64.encodebytes(data).decode()}},
        {"json": {"image": base64.urlsafe_b64encode(data).decode().rstrip("=")}},
        {"json": {"image": f"data:image/png;base64,{text(data)}"}},
        {"json": {"image": {"encoded": text(data), "label": "ada.png"}}},
        {"json": {"image": {"array": pixels}}},
        {"content": json.dumps({"image": text(data)})},
    ]
    for way in ways:
        reply = http.post(f"{STAFF}/identify?top_k=2", **way).json()
        assert (reply["outcome"], reply["subject"]) == ("match", "Ada"), way.keys()
        assert [each["distance"] for each in reply["candidates"]] == [
            each.distance for each in expected.candidates
        ]


def test_a_form_carries_fields_metadata_and_several_labelled_files(client, http):
    files = [("images", (f"Zoë {view}.png", png(face("Ada", view)))) for view in (0, 1)]
    form = {"subject": "Zoë", "metadata.floor": "2", "framing": "cropped", "new": "true"}
    assert http.post(f"{STAFF}/enroll", data=form, files=files).json()["framing"] == "cropped"
    staff = client.gallery("staff")
    assert [sample.label for sample in staff.samples()] == ["Zoë 0.png", "Zoë 1.png"]
    assert staff.subject("Zoë").metadata == {"floor": "2"}


@pytest.mark.parametrize(
    "name", ["a/b", "C++ 1", "Zoë 李", "100%25", "?#&=", "../keys", "{gallery}"]
)
def test_any_name_works_in_a_path_and_in_a_query(client, http, name):
    gallery = f"/v1/galleries/{quote(name, safe='')}"
    subject, picture = f"{gallery}/subjects/{quote(name, safe='')}", png(face("Ada"))
    http.post(f"{gallery}/enroll", params={"subject": name}, content=picture).raise_for_status()
    assert client.gallery(name).subject(name).samples == 1
    assert http.get(gallery).json()["name"] == http.get(subject).json()["name"] == name
    verified = http.post(f"{gallery}/verify", params={"subject": name}, content=picture)
    assert verified.json()["outcome"] == "match"
    changed = http.patch(subject, json={"metadata": {"entries": {name: name}}})
    assert changed.json()["metadata"] == {name: name}
    assert http.delete(subject).json()["samples"] == 1


def test_a_name_that_is_left_out_of_a_path_deletes_nothing(client, http):
    staff = enroll_staff(client, 2)
    for path in (f"{STAFF}/subjects/", f"{STAFF}/", f"{STAFF}/samples/0?sample_id=1"):
        assert http.delete(path).status_code == 404
    assert staff.info().samples == 8


def test_samples_reconstructions_and_eigenfaces_are_pictures_unless_json_is_asked_for(client, http):
    staff = enroll_staff(client)
    replies = [
        http.get(f"{STAFF}/samples/1"),
        http.post(f"{STAFF}/reconstruct", content=png(face("Ada"))),
        http.post(f"{STAFF}/draw-eigenfaces?count=3"),
    ]
    assert {reply.headers["content-type"] for reply in replies} == {"image/png"}
    sample, rebuilt, _ = (np.asarray(Image.open(io.BytesIO(reply.content))) for reply in replies)
    assert np.array_equal(sample, staff.sample(1).pixels)
    assert np.array_equal(rebuilt, staff.reconstruct(face("Ada")).image)
    as_json = http.get(f"{STAFF}/samples/1", headers={"accept": "application/json"}).json()
    assert (as_json["subject"], as_json["pixels"]["data"]) == ("Ada", text(sample.tobytes()))
    enroll_vectors(client, range(2))
    assert http.get("/v1/galleries/vectors/samples/1").json()["pixels"]["shape"] == [16]


def test_a_training_takes_its_recipe_from_the_query(client, http):
    staff = enroll_staff(client)
    run = http.post(f"{STAFF}/train?recipe.method=bdpca&recipe.rank=6&recipe.rank=4").json()
    until(lambda: http.get(f"{STAFF}/runs/{run['id']}?wait_seconds=5").json()["end_time"])
    assert staff.model().chosen.rank == (6, 4)
    assert http.get(f"{STAFF}/models/1").json()["chosen"]["rank"] == [6, 4]


def test_a_backup_streams_out_and_back_in(client, http):
    staff = enroll_staff(client)
    before = staff.identify(face("Ada"))
    with http.stream("POST", "/v1/backup") as download:
        assert "content-length" not in download.headers
        chunks = list(download.iter_bytes(1000))
    client.delete_gallery("staff")
    assert http.post("/v1/restore", content=iter(chunks)).json()["galleries"] == ["staff"]
    assert staff.identify(face("Ada")) == before
    assert http.post("/v1/galleries/nowhere/backup").status_code == 404


def test_a_backup_that_nobody_reads_is_cut_off_visibly(client, http, monkeypatch):
    monkeypatch.setattr(calls, "_STALLED_READER_SECONDS", 0.5)
    large, tensors = client.gallery("large"), np.ones((20, 500_000), np.float32)
    list(large.enroll_many(((f"p{n}", each) for n, each in enumerate(tensors)), framing="tensor"))
    with http.stream("POST", "/v1/backup") as download:
        large.delete_subject("p0")
        until(lambda: not large.info().erasure_pending)
        with pytest.raises(httpx.RemoteProtocolError):
            download.read()


def test_a_write_with_an_idempotency_key_is_made_once(client, http):
    options = {"content": png(face("Ada")), "headers": {"idempotency-key": "once"}}
    first, again = (http.post(f"{STAFF}/enroll?subject=Ada&new=true", **options) for _ in range(2))
    assert first.json()["samples"] == again.json()["samples"]
    assert http.post(f"{STAFF}/enroll?subject=Ada&new=1", content=options["content"]).is_error


def test_a_restore_with_an_idempotency_key_is_made_once_however_its_body_arrives(client, http):
    def restore(archive, split):
        def body():
            yield archive[:split]
            time.sleep(0.2)
            yield archive[split:]

        headers = {"idempotency-key": "once"}
        assert http.post("/v1/restore?replace=true", content=body(), headers=headers).is_success

    staff = enroll_staff(client, 1)
    earlier = http.post("/v1/backup").content
    restore(earlier, 10)
    staff.enroll("Tony", face("Tony"))
    restore(earlier, 15)
    assert staff.info().subjects == 2
    later = http.post("/v1/backup").content
    staff.delete_subject("Tony")
    restore(later, 10)
    assert staff.info().subjects == 2, "another archive is another request"


@pytest.mark.parametrize(
    ("key", "length", "status"),
    [("Bearer wrong", 1000, 401), (None, limits.MESSAGE_BYTES + 1, 413)],
)
def test_a_wrong_key_or_size_is_refused_before_the_body_is_sent(http, key, length, status):
    with begun(http, f"{STAFF}/identify", length, key) as connection:
        assert connection.recv(12) == f"HTTP/1.1 {status}".encode()


def test_a_body_that_hides_its_size_is_refused_once_it_is_past_the_limit(http, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 10_000)
    reply = http.post(f"{STAFF}/identify", content=iter([bytes(6_000)] * 2))
    assert (reply.status_code, reply.json()["reason"]) == (413, "TOO_LARGE")


def test_slow_uploads_hold_up_nobody_and_end_when_their_key_is_revoked(client, http):
    enroll_staff(client).train()
    key = client.create_key("slow", ["identify"])
    slow = [begun(http, f"{STAFF}/identify", 1000, f"Bearer {key.secret}") for _ in range(12)]
    assert http.post(f"{STAFF}/identify", content=png(face("Ada"))).json()["subject"] == "Ada"
    client.revoke_key(key.id)
    for upload in slow:
        with upload as connection:
            assert connection.recv(10) == b"HTTP/1.1 4"


def test_a_report_whose_caller_hangs_up_is_stopped(client, http):
    enroll_staff(client).train()
    others = set(psutil.Process().children())
    with begun(http, f"{STAFF}/render-report", 0):
        [child] = until(lambda: set(psutil.Process().children()) - others)
        child.suspend()  # So that it can only end by being killed.
    until(lambda: not child.is_running())


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("identify?topk=5", {}, "no field 'topk' here. There are: gallery, image, top_k"),
        ("identify?top_k=many", {}, "top_k holds 'many'. It must be a whole number"),
        ("identify?top_k=-1", {}, "whole number from 0"),
        ("identify?top_k=1&top_k=2", {}, "given twice"),
        ("identify", {}, "holds no image"),
        ("identify", {"json": {"image": "https://example.org/a.jpg"}}, "opens no path or URL"),
        ("identify", {"json": [1]}, "must be a JSON object"),
        ("identify", {"content": b'{"image": '}, "not JSON"),
        ("train", {"content": b"[" * 100_000}, "not JSON"),
        ("enroll?framing=round", {}, "one of photo, cropped, tensor"),
        ("enroll?subject=%FF", {}, "not UTF-8"),
        ("enroll", {"content": b'{"subject": "\\ud800"}'}, "must be text"),
        ("enroll", {"json": {"metadata": {"floor": 2}}}, "must be text"),
        ("enroll", {"content": b"x", "headers": {"content-type": "multipart/form-data"}}, "form"),
    ],
)
def test_a_malformed_request_is_told_why(http, path, options, cause):
    reply = http.post(f"{STAFF}/{path}", **options)
    assert (reply.status_code, reply.json()["reason"]) == (400, "INVALID_INPUT")
    assert cause in reply.json()["message"]


def test_errors_have_their_statuses_and_headers(client, http):
    blank = png(np.full_like(draw_photo([0], 0), 128))
    assert http.post(f"{STAFF}/enroll?subject=Ada&framing=photo", content=blank).status_code == 422
    assert [http.post(STAFF).status_code for _ in range(2)] == [200, 409]
    assert http.get("/v1/nothing").status_code == 404
    wrong_verb = http.get(f"{STAFF}/identify")
    assert (wrong_verb.status_code, wrong_verb.headers["allow"]) == (405, "POST")
    keyless = http.get(STAFF, headers={"authorization": "", "cookie": f"key={client.key}"})
    assert (keyless.status_code, keyless.headers["www-authenticate"]) == (401, "Bearer")
    assert keyless.headers["cache-control"] == "no-store"
    assert http.get("/health", headers={"authorization": ""}).json() == {"serving": True}


@pytest.mark.parametrize("options", [[], ["--cors-origin", "https://app.example.org"]])
def test_only_a_named_origin_may_call_from_a_browser(tmp_path, options):
    with Server(tmp_path / "data", "--http-port", 0, *options) as server:

        def allowed(origin):
            asked = {"origin": origin, "access-control-request-method": "DELETE"}
            asked["access-control-request-headers"] = "authorization"
            reply = httpx.options(f"{server.http_url}{STAFF}", headers=asked, trust_env=False)
            assert "access-control-allow-credentials" not in reply.headers
            return reply.headers.get("access-control-allow-origin") == origin

        assert allowed("https://app.example.org") == bool(options)
        assert not allowed("https://other.example.org")


def test_http_is_on_unasked_only_on_loopback_and_never_when_embedded(tmp_path):
    assert Endpoint("0.0.0.0", behind_proxy=True, local_http=True).listen_for_http() is None
    with embedded(tmp_path / "embedded") as client:
        assert client.server_info().http_url is None
    with Server(tmp_path / "off", "--no-http") as server:
        assert server.http_url is None
    assert "--tls-cert" in refusal("--data", tmp_path, "--host", "0.0.0.0", "--http-port", 0)
    assert "no path" in refusal("--data", tmp_path, "--cors-origin", "https://app.example.org/")


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(tmp_path):
    with Server(tmp_path / "first") as first, Server(tmp_path / "second") as second:
        assert first.http_url != second.http_url
        assert until(lambda: second.http_url in second.log.read_text())
        status = subprocess.run([*FACESPACE, "status", "--data", second.data], capture_output=True)
        assert second.http_url in status.stdout.decode()
        taken = urlsplit(first.http_url).port
        options = "--data", tmp_path / "third", "--port", 0, "--http-port", taken
        assert "choose another --http-port" in refusal(*options)


def test_mutual_tls_lets_in_only_a_trusted_certificate(tmp_path):
    (cert, key), app, rogue = (certificate(tmp_path, name) for name in ("server", "app", "rogue"))
    options = "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", app[0], "--http-port", 0
    with Server(tmp_path / "data", *options) as server:
        line = until(lambda: server.log.read_text().partition("\n")[0])
        url = json.loads(line)["http"].replace("127.0.0.1", "localhost")

        def answers(identity):
            context = ssl.create_default_context(cafile=cert)
            if identity:
                context.load_cert_chain(*identity)
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/health", verify=context, trust_env=False).is_success
            return False

        assert [answers(each) for each in (app, rogue, None)] == [True, False, False]


def test_sigterm_lets_a_call_finish_and_the_log_holds_no_name(server):
    headers, picture = {"authorization": f"Bearer {server.key}"}, png(face("Ada"))
    with httpx.Client(base_url=server.http_url, headers=headers, trust_env=False) as http:
        assert http.get(f"{STAFF}/subjects/Grace").status_code == 404
        with begun(http, f"{STAFF}/enroll?subject=Grace", len(picture)) as connection:
            http.get("/health")
            server.process.send_signal(signal.SIGTERM)
            until(lambda: "draining" in server.log.read_text())
            connection.sendall(picture)
            assert connection.recv(12) == b"HTTP/1.1 200"
    assert server.process.wait() == 0
    assert "Grace" not in server.log.read_text()
    assert all(json.loads(line)["event"] for line in server.log.read_text().splitlines())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["+/8=", "-_8"])
def test_both_alphabets_of_base64_are_read_without_a_deprecation(text):
    assert decode_base64(text) == b"\xfb\xff"
