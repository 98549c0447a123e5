import hashlib
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from facespace.errors import NotReadyError
from facespace_server.imaging import Networks
from facespace_server.imaging.drawn import draw_photo
from tests import datasets

YUNET, EMBEDDER = "face_detection_yunet_2023mar.onnx", "mobilefacenet.onnx"


def install(name, path):
    shutil.copyfile(datasets.folder("networks") / name, path)


def test_with_no_networks_the_cascade_stands_in(tmp_path):
    for folder in None, tmp_path, tmp_path / "absent":
        networks = Networks(folder)
        assert (networks.detector, networks.embedder) == ("cascade", None)
        networks.require("cascade", None)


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


def test_two_embedders_are_refused_by_name(tmp_path):
    (tmp_path / "a.onnx").touch()
    (tmp_path / "b.ONNX").touch()
    with pytest.raises(NotReadyError, match=r"2 embedders \(a.onnx, b.ONNX\)"):
        Networks(tmp_path).refresh()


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
    with pytest.raises(NotReadyError):
        networks.refresh()
    assert networks.detector == "yunet"


def test_networks_can_be_sent_to_another_process(online):
    assert pickle.loads(pickle.dumps(online)).embedder.sha256 == online.embedder.sha256
