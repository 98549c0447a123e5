import asyncio
import json
import shutil

import grpc
import numpy as np
import pytest

from facespace import AsyncClient, Picture, errors
from facespace.v1.recognition_pb2 import CompareRequest
from facespace_server import embedded
from facespace_server.imaging import decode
from facespace_server.imaging.drawn import draw_photo
from tests import datasets, onnx_files, pairs, spoiling
from tests.people import blurred

BLANK = np.full((200, 200), 128, np.uint8)
DISTANCES = {"median": 0.995, "one_in_100": 0.655, "one_in_10000": 0.469}


@pytest.fixture(scope="module")
def equipped(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("data"), networks=datasets.folder("networks")) as client:
        yield client


@pytest.fixture(scope="module")
def photos():
    """Two of one person, and one of another."""
    one, other, *_ = datasets.people("lfw").values()
    return [decode(file.read_bytes()) for file in (*one[:2], other[0])]


@pytest.fixture
def with_reference(tmp_path):
    """Serves an embedder that facespace does not know, with this reference or none."""

    def serve(reference):
        shutil.copy(next(datasets.folder("networks").glob("*yunet*.onnx")), tmp_path)
        (tmp_path / "own.onnx").write_bytes(onnx_files.unknown_embedder())
        (tmp_path / "own.json").write_text(json.dumps({"reference": reference}))
        return embedded(tmp_path / "data", networks=tmp_path)

    return serve


def test_true_pairs_pass_and_false_ones_come_as_near_as_their_chance_says():
    faces = pairs.faces(pairs.pictures("lfw_wide", 60))
    assert pairs.passed(pairs.compared(faces, same=True)) >= 97
    false = pairs.compared(faces, same=False, most=5000)
    assert pairs.passed(false) <= 0.2
    chances = np.array([each.chance for each in false if each.chance])
    for share in 0.01, 0.05, 0.2, 0.5:
        assert 0.6 * share < np.mean(chances <= share) < 1.25 * share
    assert all(each.matched == (each.chance <= 0.001) for each in false if each.chance)


@pytest.mark.parametrize("blur", [0.03, 0.06])
def test_false_pairs_that_are_both_blurred_do_not_pass(blur):
    faces = pairs.spoiled(pairs.pictures("lfw_wide", 60), spoiling.blurred(blur))
    assert pairs.passed(pairs.compared(faces, same=False)) <= 0.2


def test_a_comparison_explains_itself_and_leaves_nothing_behind(equipped, photos):
    same, different = equipped.compare(*photos[:2]), equipped.compare(*photos[1:])
    assert (same.outcome, different.outcome, bool(same), bool(different)) == (
        ("match", "unknown", True, False)
    )
    assert (same.chance, same.warning) == (1e-4, None)
    assert "At most about 1 pair of different people in 10,000 is this alike." in repr(same)
    assert different.chance > 0.01
    assert equipped.compare(photos[1], photos[0]).distance == pytest.approx(same.distance, abs=1e-6)
    assert equipped.galleries() == []
    assert [event.action for event in equipped.audit_log()] == ["create_key"]


def test_the_rate_moves_the_threshold_and_an_unmeasured_one_says_so(equipped, photos):
    strict, usual, loose = (
        equipped.compare(*photos[:2], false_match_rate=rate) for rate in (1e-6, None, 0.1)
    )
    assert strict.threshold < usual.threshold < loose.threshold
    assert "estimate" in strict.warning
    for rate in 0, 1, float("nan"):
        with pytest.raises(errors.InvalidInputError, match="false_match_rate"):
            equipped.compare(*photos[:2], false_match_rate=rate)


def test_a_poor_picture_matches_not_even_itself_and_is_named(equipped, photos):
    poor = spoiling.blurred(0.05)(photos[0], (0, 0, 94, 122))
    assert equipped.compare(poor, poor, false_match_rate=0.9).outcome == "unknown"
    answer = equipped.compare(photos[0], poor)
    assert (answer.matched, answer.chance, answer.first.quality.usable) == (False, None, True)
    assert answer.explanation.startswith("The second picture is too poor")
    assert "blurred" in answer.second.quality.problems


def test_no_face_is_an_outcome_and_an_unreadable_image_an_error_that_says_which(client):
    answer = client.compare(BLANK, draw_photo([0], 1))
    assert (answer.outcome, answer.first, answer.distance) == ("no_face", None, None)
    assert answer.explanation == "The first picture shows no face that could be found."
    assert answer.second.box
    with pytest.raises(errors.InvalidInputError, match="The second image"):
        client.compare(BLANK, b"not a picture")
    with pytest.raises(grpc.RpcError, match="no first image"):
        client.recognition.Compare(CompareRequest(), metadata=client.metadata)


def test_the_main_face_is_compared_unless_a_box_picks_another(equipped, photos):
    both = np.hstack([photos[2], np.pad(photos[1][::2, ::2], ((60, 65), (0, 0), (0, 0)))])
    assert not equipped.compare(photos[0], both)
    rightmost = max(face.box for face in equipped.detect(both) if face.quality.usable)
    assert equipped.compare(photos[0], Picture(both, rightmost))


def test_with_no_embedder_different_people_are_refused_and_the_lack_is_named(client):
    photos = [draw_photo([person], 1) for person in range(4)]
    assert not any(client.compare(photos[0], other) for other in photos[1:])
    assert not client.compare(blurred(photos[0]), blurred(photos[1]))
    copy = client.compare(photos[0], photos[0])
    assert (copy.matched, copy.chance) == (True, 0.01)
    assert "networks pull" in copy.warning


@pytest.mark.parametrize(
    ("reference", "least", "warning"),
    [
        (None, 0.01, "has no reference distances"),
        (DISTANCES | {"measured": False}, 0.01, "are estimates"),
        (DISTANCES | {"people": 30}, 3 / 435, "no rate below 0.0069"),
    ],
)
def test_the_chance_claims_no_more_than_was_measured(
    with_reference, photos, reference, least, warning
):
    with with_reference(reference) as client:
        copy = client.compare(photos[0], photos[0])
        assert not client.compare(*photos[1:])
    assert (copy.matched, copy.chance) == (True, least)
    assert warning in copy.warning


def test_the_asyncio_client_compares_and_detects(equipped, photos):
    async def ask():
        async with AsyncClient(equipped.address, key=equipped.key) as client:
            return await client.compare(*photos[:2]), await client.detect(photos[0])

    assert asyncio.run(ask()) == (equipped.compare(*photos[:2]), equipped.detect(photos[0]))
