import base64
import io

import numpy as np
import pytest
from PIL import Image

from facespace import errors
from tests.calls import BY_NAME, OverGrpc
from tests.people import blurred, enroll_staff, enroll_vectors, face


def thumbnails(client, gallery, ids, **options):
    call, method = OverGrpc(client), BY_NAME["ListThumbnails"]
    return call(method, client.key, gallery=gallery, sample_ids=ids, **options)["thumbnails"]


def test_each_subject_names_a_sample_whose_thumbnail_shows_it(admin):
    staff = enroll_staff(admin, 2)
    staff.delete_sample(1)
    people = OverGrpc(admin)(BY_NAME["ListSubjects"], admin.key, gallery="staff")["subjects"]
    assert [person["first_sample_id"] for person in people] == [2, 5]
    found = thumbnails(admin, "staff", [5, 1, 2])
    assert [(each["sample_id"], each["quality"]) for each in found] == [(5, None), (2, None)]
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(found[0]["jpeg"]))), float)
    assert np.abs(picture - face("Grace", 0)).mean() < 3


def test_thumbnails_can_say_which_samples_are_poor(client):
    client.gallery("staff").enroll("Ada", [face("Ada"), blurred(face("Ada"))], framing="cropped")
    found = thumbnails(client, "staff", [1, 2], quality=True)
    assert [each["quality"]["usable"] for each in found] == [True, False]


def test_tensors_have_none_and_a_call_is_bounded(client):
    enroll_vectors(client, [1])
    assert thumbnails(client, "vectors", [1]) == []
    with pytest.raises(errors.TooLargeError, match="100"):
        thumbnails(client, "vectors", list(range(101)))
