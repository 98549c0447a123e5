"""Every transport shows a key the same answers and the same errors."""

import base64

import numpy as np
import pytest

from facespace import errors
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests.calls import BY_NAME
from tests.people import blurred, enroll_staff, face


def image(pixels):
    data = base64.b64encode(pixels.tobytes()).decode()
    return {"array": {"dtype": pixels.dtype.name, "shape": list(pixels.shape), "data": data}}


ADA, STRANGER = image(face("Ada")), image(draw_face(500, 0))
PHOTO = {"gallery": "photos", "subject": "Ada", "framing": "photo"}


@pytest.mark.parametrize(
    ("method", "fields", "kind", "cause"),
    [
        ("Identify", {"image": "anVuaw=="}, errors.InvalidInputError, "image"),
        ("Identify", {"image": ADA, "top_k": 0}, errors.InvalidInputError, "at least 1"),
        ("Identify", {"image": ADA, "top_k": 5000}, errors.TooLargeError, "1,000"),
        ("Identify", {"image": ADA, "gallery": "other"}, errors.NotFoundError, "no gallery"),
        ("Identify", {"image": ADA, "gallery": "x" * 300}, errors.TooLargeError, "256"),
        ("Verify", {"image": ADA, "subject": "Nobody"}, errors.NotFoundError, "Nobody called"),
        (
            "Enroll",
            {"images": [ADA], "subject": "Ada", "new": True},
            errors.AlreadyExistsError,
            "Ada",
        ),
        (
            "Enroll",
            {"images": [image(np.zeros((99, 99), "u1"))], **PHOTO},
            errors.NoFaceError,
            "face",
        ),
        (
            "Enroll",
            {"images": [image(blurred(draw_photo([0], 0)))], **PHOTO},
            errors.PoorQualityError,
            "poor",
        ),
        ("GetModel", {"version": 0}, errors.NotReadyError, "no model"),
        ("GetSample", {"sample_id": 99}, errors.NotFoundError, "no sample 99"),
    ],
)
def test_an_error_has_its_reason_and_its_sentence(client, call, method, fields, kind, cause):
    enroll_staff(client, 2)
    with pytest.raises(kind, match=cause) as caught:
        call(BY_NAME[method], client.key, **{"gallery": "staff"} | fields)
    assert type(caught.value) is kind


def test_a_fault_in_the_server_shows_the_caller_none_of_its_text(client, call, monkeypatch):
    monkeypatch.setattr("facespace_store.galleries.page", lambda *_, **__: {}["a secret"])
    with pytest.raises(errors.FacespaceError, match="fault of its own") as caught:
        call(BY_NAME["ListGalleries"], client.key)
    assert "secret" not in str(caught.value)


def test_a_kiosk_s_key_sees_no_name_but_a_matched_one(client, call):
    enroll_staff(client).train()
    secret = client.create_key("kiosk", ["identify", "enroll"]).secret

    def ask(method, **fields):
        return call(BY_NAME[method], secret, gallery="staff", **fields)

    assert [each["subject"] for each in ask("Identify", image=ADA)["candidates"]] == ["Ada"]
    replies = [
        ask("Identify", image=STRANGER),
        ask("IdentifyFaces", image=STRANGER),
        ask("IdentifySequence", images=[STRANGER]),
        ask("BulkIdentify", images=[STRANGER]),
        ask("Enroll", subject="Someone", images=[image(face("Ada", 0))]),
    ]
    assert replies[-1]["warnings"][0]["kind"] == "matches_other"
    assert not any(
        subject.name in repr(replies[:-1]) for subject in client.gallery("staff").subjects()
    )
    assert "Ada" not in repr(replies[-1])
    assert ask("Verify", subject="Grace", image=STRANGER) == ask(
        "Verify", subject="x", image=STRANGER
    )
    with pytest.raises(errors.PermissionDeniedError, match="loosen"):
        ask("Identify", image=STRANGER, false_match_rate=0.5)


def test_a_repeated_write_is_replayed(client, call):
    fields = {"gallery": "staff", "subject": "Ada", "images": [ADA], "new": True, "request_id": "1"}
    first, again = (call(BY_NAME["Enroll"], client.key, **fields) for _ in range(2))
    assert first["samples"] == again["samples"]
