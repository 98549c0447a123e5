import hashlib
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from facespace.errors import NotReadyError
from facespace_server import embedded
from facespace_server.imaging import Networks
from facespace_server.imaging.drawn import draw_photo
from facespace_server.imaging.networks.cascade import Cascade
from tests import datasets, onnx_files
from tests.people import enroll_staff, face

YUNET, EMBEDDER = "face_detection_yunet_2023mar.onnx", "mobilefacenet.onnx"


def install(name, path):
    shutil.copyfile(datasets.folder("networks") / name, path)


def test_with_no_networks_the_cascade_stands_in(tmp_path):
    for folder in None, tmp_path, tmp_path / "absent":
        networks = Networks(folder)
        assert (networks.detector, networks.embedder) == ("cascade", None)
        networks.require("cascade", None)


@pytest.fixture
def plain_opencv(monkeypatch):
    """As when the wheel opencv-python 5 has overwritten the contrib one."""
    monkeypatch.delattr(cv2, "CascadeClassifier")
    monkeypatch.setattr("facespace_server.imaging.networks.folder.CASCADE", Cascade())


def test_an_opencv_with_no_cascade_is_explained_at_the_start_and_at_the_first_photo(
    tmp_path, plain_opencv, caplog
):
    with embedded(tmp_path) as client:
        [warning] = [record for record in caplog.records if record.message == "networks"]
        assert "opencv-contrib-python-headless" in warning.fields["problem"]
        with pytest.raises(NotReadyError, match=r"no face cascade.*networks pull.*opencv-contrib"):
            client.gallery().enroll("Ada", draw_photo([0], 0))


def test_with_yunet_an_opencv_needs_no_cascade(tmp_path, plain_opencv, caplog):
    (tmp_path / "networks").mkdir()
    install(YUNET, tmp_path / "networks" / YUNET)
    with embedded(tmp_path) as client:
        client.gallery().enroll("Ada", draw_photo([0], 0))
        assert client.gallery().identify(draw_photo([0], 0)).subject == "Ada"
    assert "networks" not in caplog.messages


def test_embeddings_are_unit_rows_whatever_the_batch_or_thread(online):
    faces = np.array([draw_photo([person], 0, (112, 112)) for person in range(12)])
    rows = online.embedder.embed(faces)
    assert np.allclose(np.linalg.norm(rows, axis=1), 1)
    with ThreadPoolExecutor(12) as threads:
        assert np.array_equal(
            np.vstack(list(threads.map(online.embedder.embed, faces[:, None]))), rows
        )


def test_files_that_appear_are_noticed_on_refresh(tmp_path):
    networks = Networks(tmp_path)
    assert networks.embedder is None
    install(YUNET, tmp_path / YUNET)
    install(EMBEDDER, tmp_path / "mine.onnx")
    networks.refresh()
    embedder = networks.embedder
    assert (networks.detector, embedder.name) == ("yunet", "mine.onnx")
    assert embedder.sha256 == hashlib.sha256((tmp_path / "mine.onnx").read_bytes()).hexdigest()
    networks.refresh()
    assert networks.embedder is embedder


def test_a_missing_network_is_named_until_it_is_put_back(tmp_path, online):
    networks, sha256 = Networks(tmp_path), online.embedder.sha256
    with pytest.raises(NotReadyError, match=r"YuNet.*missing.*networks pull"):
        networks.require("yunet", None)
    with pytest.raises(NotReadyError, match=f"{sha256[:12]}.*missing"):
        networks.require(None, sha256)
    install(EMBEDDER, tmp_path / EMBEDDER)
    networks.require(None, sha256)


def test_a_changed_embedder_is_named(online):
    with pytest.raises(NotReadyError, match=f"changed to {EMBEDDER}"):
        online.require("yunet", "0" * 64)


def install_small(path, size):
    """A small embedder. Each `size` gives another hash."""
    path.write_bytes(onnx_files.flattening(size))
    path.with_suffix(".json").write_text(f'{{"size": {size}}}')
    os.utime(path, (size, size))


def test_of_two_embedders_the_older_is_for_new_models_and_each_is_found_by_its_hash(tmp_path):
    install_small(tmp_path / "a.onnx", 9)
    sha256 = Networks(tmp_path).embedder.sha256
    install_small(tmp_path / "b.ONNX", 8)
    networks = Networks(tmp_path)
    assert (networks.embedder.name, networks.embedder_with(sha256).name) == ("b.ONNX", "a.onnx")
    [problem] = networks.problems
    assert "2 embedders (a.onnx, b.ONNX), and new models use b.ONNX. Keep one" in problem


CHANGES = {
    "stray": lambda folder: install_small(folder / "a.onnx", 4),
    "junk": lambda folder: (folder / "half.onnx").write_bytes(b"\x08"),
    "moved": lambda folder: (folder / "mine.onnx").rename(folder.parent / "mine.onnx"),
    "damaged": lambda folder: (folder / "mine.onnx").write_bytes(b"\x08"),
    "bad record": lambda folder: (folder / "mine.json").write_text("{"),
    "dead link": lambda folder: (folder / "link.onnx").symlink_to(folder / "absent"),
    "no folder": shutil.rmtree,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "networks").mkdir()
    install_small(tmp_path / "networks" / "mine.onnx", 16)
    return tmp_path / "networks"


@pytest.mark.parametrize("change", CHANGES)
def test_a_gallery_keeps_its_embedder_whatever_happens_to_the_folder(tmp_path, folder, change):
    with embedded(tmp_path) as client:
        staff = enroll_staff(client)
        first = staff.train(method="pca", descriptor="network", rank=12)
        CHANGES[change](folder)
        assert client.server_info().embedder == "mine.onnx"
        assert staff.identify(face("Ada", 0)).subject == "Ada"
        assert staff.train(method="pca", descriptor="network", rank=12).network == first.network
        assert staff.identify(face("Ada", 0)).subject == "Ada"


def test_a_replaced_embedder_serves_its_models_while_new_ones_get_the_new(tmp_path, folder):
    with embedded(tmp_path) as client:
        staff = enroll_staff(client)
        first = staff.train(method="pca", descriptor="network", rank=12)
        (folder / "mine.onnx").unlink()
        install_small(folder / "new.onnx", 12)
        assert client.server_info().embedder == "new.onnx"
        assert staff.identify(face("Ada", 0)).subject == "Ada"
        assert staff.train(method="pca", descriptor="network", rank=12).network != first.network


def test_after_a_restart_a_model_finds_its_embedder_among_several_files(tmp_path, folder):
    with embedded(tmp_path) as client:
        enroll_staff(client).train(method="pca", descriptor="network", rank=12)
    CHANGES["stray"](folder)
    CHANGES["junk"](folder)
    with embedded(tmp_path) as client:
        staff = client.gallery("staff")
        assert staff.identify(face("Ada", 0)).subject == "Ada"
        notes = " ".join(staff.train().report.notes)
        assert "half.onnx" in notes
        assert "2 embedders" in notes


@pytest.mark.parametrize("name", [YUNET, EMBEDDER])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_broken_file_is_refused_by_name(tmp_path, capfd, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NotReadyError, match=name):
        Networks(tmp_path).refresh()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("network", "name"), [(YUNET, EMBEDDER), (EMBEDDER, YUNET)])
def test_a_network_of_another_kind_is_refused(tmp_path, network, name):
    install(network, tmp_path / name)
    with pytest.raises(NotReadyError, match=name):
        Networks(tmp_path).refresh()


def test_a_broken_newcomer_leaves_what_was_loaded_in_use(tmp_path):
    install(YUNET, tmp_path / YUNET)
    networks = Networks(tmp_path)
    networks.refresh()
    (tmp_path / "half.onnx").write_bytes(b"\x08")
    networks.refresh()
    assert networks.detector == "yunet"
    [problem] = networks.problems
    assert problem.startswith("half.onnx in the networks folder is unreadable")


def test_a_pickled_copy_has_the_same_networks_after_their_files_have_gone(folder):
    install(YUNET, folder / YUNET)
    networks = Networks(folder)
    faces = [draw_photo([0], 0, (112, 112))]
    rows = networks.embedder.embed(faces)
    shutil.rmtree(folder)
    copy = pickle.loads(pickle.dumps(networks))
    copy.refresh()
    copy.require("yunet", networks.embedder.sha256)
    assert np.array_equal(copy.embedder.embed(faces), rows)
