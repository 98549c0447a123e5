import json
import shutil

import pytest

from facespace_server import embedded
from facespace_server.imaging import Networks
from tests import datasets, onnx_files


@pytest.fixture
def networks(tmp_path):
    """YuNet, and an embedder that has no reference distances."""
    folder = tmp_path / "networks"
    shutil.copytree(datasets.folder("networks"), folder, ignore=shutil.ignore_patterns("mobile*"))
    folder.chmod(0o700)
    (folder / "mine.onnx").write_bytes(onnx_files.unknown_embedder())
    return folder


def one_photo_each(folder, people):
    for name, files in list(datasets.people("lfw").items())[-people:]:
        (folder / name).mkdir(parents=True)
        shutil.copy(files[0], folder / name)
    return folder


def test_a_tiny_gallery_uses_an_unknown_embedder_once_it_is_calibrated(
    facespace, networks, tmp_path
):
    household = dict(list(datasets.people("lfw").items())[:3])
    strangers = datasets.natural(datasets.folder("lfw_strangers").iterdir())[:50]
    (networks / "mine.json").write_text('{"white": 256}')
    with embedded(tmp_path / "data", networks=networks) as client:
        gallery = client.gallery()
        for name, files in household.items():
            gallery.enroll(name, files[:3])
        before = gallery.train()
        assert (before.chosen.descriptor, before.network) == ("texture", None)
        assert any("facespace networks calibrate" in note for note in before.report.notes)

        photos = one_photo_each(tmp_path / "photos", 70)
        printed = facespace("networks", "calibrate", photos, "--networks", networks, "--json").json
        record = json.loads((networks / "mine.json").read_text())
        assert (record["reference"], record["white"]) == (printed, 256)

        assert gallery.train().chosen.descriptor == "network"
        known = [gallery.identify(f).subject == n for n, fs in household.items() for f in fs[3:]]
        assert sum(known) >= 0.9 * len(known)
        assert not any(map(gallery.identify, strangers))

    # The same weights were measured on twenty times as many people.
    published = Networks(datasets.folder("networks")).embedder.reference
    for name in ("median", "one_in_100", "one_in_10000"):
        assert printed[name] == pytest.approx(getattr(published, name), abs=0.07)


def test_too_few_people_are_refused_and_no_record_is_written(facespace, networks, tmp_path):
    photos = one_photo_each(tmp_path / "photos", 5)
    done = facespace("networks", "calibrate", photos, "--networks", networks)
    assert done.code != 0
    assert "5 people, and a reference takes 30" in " ".join(done.err.split())
    assert not (networks / "mine.json").exists()


def test_calibrating_with_no_embedder_says_where_to_put_one(facespace, people):
    done = facespace("networks", "calibrate", "people", "--networks", "empty")
    assert done.code != 0
    assert "holds no embedder. Put one there" in " ".join(done.err.split())
