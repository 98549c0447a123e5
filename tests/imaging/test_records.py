import json
from dataclasses import asdict

import numpy as np
import pytest

from facespace.errors import NotReadyError
from facespace_server import embedded
from facespace_server.imaging import Networks
from facespace_server.imaging.networks.record import KNOWN_REFERENCES, record_path
from tests import datasets, onnx_files
from tests.people import enroll_staff, face

DISTANCES = {"median": 1, "one_in_100": 0.6, "one_in_10000": 0.4}
[SFACE] = (reference for reference in KNOWN_REFERENCES.values() if not reference.measured)


def install(folder, weights, name="mine.onnx", **record):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(weights)
    record_path(folder / name).write_text(json.dumps(record))
    return Networks(folder)


@pytest.mark.parametrize(
    ("record", "fed"),
    [
        ({}, (255, 51, 0)),
        ({"black": -1, "white": 1}, (1, -0.6, -1)),
        ({"channels": "bgr"}, (0, 51, 255)),
        ({"size": 160}, (255, 51, 0)),
        ({"size": 8, "channels": "bgr", "black": -128, "white": 127}, (-128, -77, 127)),
    ],
)
def test_a_network_is_fed_as_its_record_says(tmp_path, record, fed):
    size = record.get("size", 112)
    embedder = install(tmp_path, onnx_files.flattening(size), **record).embedder
    [embedding] = embedder.embed([np.full((112, 112, 3), (255, 51, 0), np.uint8)])
    expected = np.repeat(fed, size * size)
    np.testing.assert_allclose(embedding, expected / np.linalg.norm(expected), atol=1e-5)


def test_a_record_can_name_a_detector_whatever_its_file_is_called(tmp_path):
    [yunet] = datasets.folder("networks").glob("*yunet*.onnx")
    networks = install(tmp_path, yunet.read_bytes(), role="detector")
    assert (networks.detector, networks.embedder) == ("yunet", None)


@pytest.mark.parametrize(("takes", "record"), [(160, {}), (112, {"size": 128})])
def test_a_network_is_refused_rather_than_fed_faces_of_the_wrong_size(tmp_path, takes, record):
    networks = install(tmp_path, onnx_files.flattening(takes), **record)
    with pytest.raises(
        NotReadyError, match=rf"mine\.onnx.*takes 3 x {takes} x {takes}.*mine\.json"
    ):
        networks.refresh()


@pytest.mark.parametrize("free", ["side", -1])
def test_a_network_that_leaves_its_size_free_takes_that_of_its_record(tmp_path, free):
    assert install(tmp_path, onnx_files.flattening(free), size=20).embedder.width == 3 * 20 * 20


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ([112], "a record must be a JSON object"),
        ({"chanels": "bgr"}, "no field 'chanels', only role, size, channels, black, white"),
        ({"role": "aligner"}, 'role must be "detector" or "embedder"'),
        ({"channels": "BGR"}, 'channels must be "rgb" or "bgr"'),
        ({"size": [112, 96]}, "size must be a whole number"),
        ({"size": 0}, "size must be from 1 to 1024"),
        ({"black": "-1"}, "black must be a number"),
        ({"white": True}, "white must be a number"),
        ({"black": 1, "white": -1}, "black must be a number below white"),
        ({"black": float("nan")}, "black must be a number below white"),
        ({"reference": 0.5}, "a reference must be a JSON object"),
        ({"reference": {"median": 1}}, "the reference lacks one_in_100"),
        ({"reference": DISTANCES | {"median": 0.5}}, "one_in_100 < median"),
        ({"reference": DISTANCES | {"unreadable": 3}}, "unreadable must be from 0 to 2"),
        ({"reference": DISTANCES | {"measured": "false"}}, "measured must be true or false"),
    ],
)
def test_a_bad_record_is_refused_with_what_is_wrong(tmp_path, record, complaint):
    networks = install(tmp_path, onnx_files.flattening(112))
    (tmp_path / "mine.json").write_text(json.dumps(record))
    with pytest.raises(NotReadyError, match=rf"^mine\.json .*{complaint}.*Correct or remove it"):
        networks.refresh()


@pytest.mark.parametrize(
    "content", [b"", b"size: 112", b"\xff\xfe{", pytest.param(b"[" * 10**5, id="deep")]
)
def test_a_record_that_is_not_json_is_refused_by_name(tmp_path, content):
    networks = install(tmp_path, onnx_files.flattening(112))
    (tmp_path / "mine.json").write_bytes(content)
    with pytest.raises(NotReadyError, match=r"^mine\.json .*Correct or remove it"):
        networks.refresh()


def test_a_model_notices_a_record_that_changes_its_embeddings_and_no_other(tmp_path):
    folder, weights = tmp_path / "networks", onnx_files.flattening(16)

    def identify_with(**record):
        install(folder, weights, **record)
        with embedded(tmp_path) as client:
            return client.gallery("staff").identify(face("Ada", 0)).subject

    install(folder, weights, size=16, black=-1, white=1)
    with embedded(tmp_path) as client:
        enroll_staff(client).train(method="pca", descriptor="network", rank=12)
    with pytest.raises(NotReadyError, match=r"changed to mine\.onnx.*record back, or train"):
        identify_with(size=16, black=0, white=1)
    assert identify_with(size=16, black=-1.0, white=1.0, reference=DISTANCES) == "Ada"


@pytest.mark.parametrize(("people", "use"), [(2, "threshold"), (20, "limit for poor pictures")])
def test_a_model_says_when_its_reference_was_not_measured(tmp_path, people, use):
    [yunet] = datasets.folder("networks").glob("*yunet*.onnx")
    folder, weights = tmp_path / "networks", onnx_files.unknown_embedder()
    install(folder, yunet.read_bytes(), yunet.name)
    install(folder, weights, reference=asdict(SFACE))
    with embedded(tmp_path) as client:
        gallery = client.gallery()
        for name, files in list(datasets.people("lfw").items())[:people]:
            gallery.enroll(name, files[0], framing="photo")
        [note] = (note for note in gallery.train().report.notes if "not measured" in note)
        assert note.startswith(f"The {use} rests on distances that were derived from")
        assert "facespace networks calibrate" in note

        install(folder, weights, reference=DISTANCES)
        assert not any("not measured" in note for note in gallery.train().report.notes)
