import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from facespace.errors import NotReadyError
from facespace_server.imaging import Networks, Source, capture, decode
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks import runtime
from facespace_server.imaging.networks.runtime import CompiledNetwork, Feed, fastest_precision
from facespace_server.imaging.networks.yunet_scan import decode_faces
from facespace_server.imaging.pixels import resize
from tests import datasets, onnx_files


def network_file(pattern):
    [path] = datasets.folder("networks").glob(pattern)
    return path


def traffic_on(monkeypatch, cores, busy):
    monkeypatch.setattr(runtime, "usable_cores", lambda: cores)
    monkeypatch.setattr(runtime, "is_any_thread_waiting", lambda: busy)
    return runtime._Traffic()


def real_faces():
    photos = [decode(files[0].read_bytes()) for files in datasets.people("lfw").values()]
    # Among Yale B's lightings are some that leave a face nearly black.
    crops = [
        decode(file.read_bytes())
        for files in datasets.people("yaleb").values()
        for file in files[::9]
    ]
    return [resize(face, 112, 112) for face in [photo[60:190, 60:190] for photo in photos] + crops]


@pytest.mark.parametrize("precision", ["auto", "f32"])
def test_embeddings_agree_with_opencvs_on_which_older_models_were_trained(monkeypatch, precision):
    monkeypatch.setenv("FACESPACE_PRECISION", precision)
    embedder, faces = Networks(datasets.folder("networks")).embedder, real_faces()
    assert embedder.precision == ("f32" if precision == "f32" else fastest_precision())
    opencv = cv2.dnn.readNetFromONNX(network_file("mobilefacenet.onnx"))
    for face, embedding in zip(faces, embedder.embed(faces), strict=True):
        opencv.setInput(cv2.dnn.blobFromImage(face if face.ndim == 3 else np.dstack([face] * 3)))
        [expected] = opencv.forward()
        assert embedding @ expected / np.linalg.norm(expected) >= 0.999


@pytest.mark.parametrize("precision", ["auto", "f32"])
def test_one_thread_and_two_give_the_same_face_and_embedding(monkeypatch, precision):
    monkeypatch.setenv("FACESPACE_PRECISION", precision)
    networks, results = Networks(datasets.folder("networks")), []
    photo = Source(next(iter(datasets.people("lfw").values()))[0].read_bytes())
    for busy in True, False:
        monkeypatch.setattr(runtime, "_traffic", traffic_on(monkeypatch, 2, busy))
        sample = capture(photo, PHOTO, networks, enrolling=False).sample
        results.append(np.append(sample.landmarks, networks.embedder.embed([sample.pixels])))
    np.testing.assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize(("cores", "busy"), [(1, False), (2, True), (2, False)])
def test_a_run_takes_two_cores_only_if_they_are_free_and_no_runs_overlap(monkeypatch, cores, busy):
    traffic = traffic_on(monkeypatch, cores, busy)

    def is_quiet():
        with traffic.joined() as answer:
            return answer

    assert is_quiet() == is_quiet() == (cores == 2 and not busy)
    with traffic.joined(), ThreadPoolExecutor(1) as other:
        assert not other.submit(is_quiet).result()


def test_first_runs_at_the_same_moment_do_not_deadlock():
    """Only a new process can show it, and only if both threads reach their buffers together."""
    program = """
import sys, threading
from contextlib import suppress
from pathlib import Path
import numpy as np
from facespace_server.imaging.networks import runtime

runtime._core()
kind = sys.modules["openvino"].InferRequest
input_tensor, together = kind.get_input_tensor, threading.Barrier(2)

def input_tensor_in_step(request):
    tensor = input_tensor(request)
    with suppress(threading.BrokenBarrierError):
        together.wait(1)
    return tensor

kind.get_input_tensor = input_tensor_in_step
sys.setswitchinterval(1e-6)
weights = Path(sys.argv[1]).read_bytes()
network = runtime.CompiledNetwork(weights, runtime.Feed(64, 64, "bgr"), "f32")
for _ in range(2):
    threading.Thread(target=network.run, args=[np.zeros((64, 64), np.uint8)]).start()
"""
    command = [sys.executable, "-c", program, network_file("*yunet*.onnx")]
    assert subprocess.run(command, capture_output=True, timeout=120, check=True).stderr == b""


def test_an_embedder_that_bf16_would_spoil_runs_in_f32(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(onnx_files.fragile())
    assert Networks(tmp_path).embedder.precision == "f32"


def test_an_unknown_precision_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("FACESPACE_PRECISION", "f64")
    with pytest.raises(NotReadyError, match=r'FACESPACE_PRECISION is "f64".*"auto" or "f32"'):
        Networks(datasets.folder("networks")).refresh()


def test_yunets_outputs_give_the_faces_that_opencv_gives():
    path = network_file("*yunet*.onnx")
    ours = CompiledNetwork(path.read_bytes(), Feed(224, 256, "bgr"), "f32")
    opencv = cv2.FaceDetectorYN.create(str(path), "", (256, 224), 0.6)
    for files in datasets.people("lfw").values():
        photo = cv2.resize(decode(files[0].read_bytes()), (256, 224))
        faces = decode_faces(ours.run(photo), 256, 0.6)
        rows = [[f.x, f.y, f.width, f.height, *f.landmarks.ravel(), f.confidence] for f in faces]
        np.testing.assert_allclose(rows, opencv.detect(photo[..., ::-1].copy())[1], atol=0.01)


def test_a_small_input_is_not_padded_with_what_is_left_of_a_larger_one():
    network = CompiledNetwork(onnx_files.flattening(8), Feed(8, 8, "rgb"), "f32")
    network.run(np.ones((8, 8, 3), np.uint8))
    assert network.run(np.ones((2, 5, 3), np.uint8))["embedding"].sum() == 3 * 2 * 5


def test_openvino_is_not_imported_until_a_network_must_run(online):
    program = """
import pickle, sys
import facespace_server.cli, facespace_server.service
from facespace_server.imaging import Networks
Networks(None).refresh()
copy = pickle.load(sys.stdin.buffer)
copy.require("yunet", copy.embedder.sha256)
assert "openvino" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(online), check=True)
