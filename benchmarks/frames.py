"""Camera frames through the SDK, beside the few lines of OpenCV that a user might write instead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row, race, seconds
from benchmarks.serving import serving
from facespace import Client, Gallery
from facespace_server.cores import usable_cores
from facespace_server.imaging.networks.runtime import PRECISION_VARIABLE, fastest_precision
from tests import datasets, protocols
from tests.imaging import composites

FACE, FRAMES, PHOTOS = 100, 12, 2_000
PEER_SIDE = 640
# Above 720p, the peer gets the first of these long sides at which it finds every face.
PEER_SIDES = (160, 192, 256, 320, 384, 480, 640, 960, 1280, 1920)


class OpenCV:
    """Decode, shrink, detect, align and embed, with the same two networks."""

    def __init__(self) -> None:
        folder = datasets.folder("networks")
        [yunet] = folder.glob("*yunet*.onnx")
        self._detector = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320), 0.6)
        self._recogniser = cv2.FaceRecognizerSF.create(str(folder / "mobilefacenet.onnx"), "")

    def embed(self, file: bytes, side: int = PEER_SIDE, *, every: bool = False) -> list[np.ndarray]:
        """The embedding of the largest face, if there is one, or of `every` face."""
        frame = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        return self.embed_pixels(frame, side, every=every)

    def embed_pixels(
        self, frame: np.ndarray, side: int = PEER_SIDE, *, every: bool = False
    ) -> list[np.ndarray]:
        small = frame
        scale = min(side / max(frame.shape), 1)
        if scale < 1:
            small = cv2.resize(frame, None, fx=scale, fy=scale)
        if self._detector.getInputSize() != small.shape[1::-1]:
            self._detector.setInputSize(small.shape[1::-1])
        _, found = self._detector.detect(small)
        faces = [] if found is None else sorted(found / scale, key=lambda face: -face[2])
        aligned = (
            self._recogniser.alignCrop(frame, face) for face in faces[: None if every else 1]
        )
        return [self._recogniser.feature(face) for face in aligned]


@dataclass(frozen=True)
class Scene:
    """Some JPEG files of one kind, each with so many `faces`."""

    name: str
    files: Sequence[bytes]
    faces: int
    large: bool = False


def scenes(probes: Sequence[Path]) -> list[Scene]:
    def frames(width: int, height: int, faces: int) -> list[bytes]:
        groups = [probes[view * faces :][:faces] for view in range(FRAMES)]
        return [
            composites.as_jpeg(composites.crowd((width, height), files, [FACE] * faces, view)[0])
            for view, files in enumerate(groups)
        ]

    return [
        Scene("Identify an LFW photo", [file.read_bytes() for file in probes[:40]], 1),
        Scene("Identify a 480p frame", frames(640, 480, 1), 1),
        Scene("Identify a 720p frame", frames(1280, 720, 1), 1),
        Scene("`identify_faces`, four in a 720p frame", frames(1280, 720, 4), 4),
        Scene("Identify an empty 720p frame", frames(1280, 720, 0), 0),
        Scene("Identify a 1080p frame", frames(1920, 1080, 1), 1, large=True),
        Scene("Identify a 4K frame", frames(3840, 2160, 1), 1, large=True),
    ]


def race_scene(scene: Scene, gallery: Gallery, peer: OpenCV, precision: str) -> Row:
    every = scene.faces > 1

    def ours() -> int:
        identify = gallery.identify_faces if every else lambda file: [gallery.identify(file)]
        return sum(face.box is not None for file in scene.files for face in identify(file))

    def theirs(side: int, threads: int) -> int:
        cv2.setNumThreads(threads)
        return sum(len(peer.embed(file, side, every=every)) for file in scene.files)

    faces, side = scene.faces * len(scene.files), PEER_SIDE
    if scene.large:
        side = next(side for side in PEER_SIDES if theirs(side, 1) >= faces)
    # The peer counts at the faster of one thread and all cores.
    own, *peers = race(ours, partial(theirs, side, 1), partial(theirs, side, usable_cores()))
    return Row(
        f"{scene.name}, {precision}; finds {ours()} of {faces}",
        own / len(scene.files),
        f"OpenCV at {side}; finds {theirs(side, 1)}",
        min(peers) / len(scene.files),
        2 if precision == "bf16" else None,
    )


def race_bulk(client: Client, peer: OpenCV) -> Iterator[Row]:
    everyone = datasets.people("lfw_wide").items()
    photos = [(name, file.read_bytes()) for name, files in everyone for file in files]
    first, more, probes = photos[: PHOTOS // 2], photos[PHOTOS // 2 : PHOTOS], photos[PHOTOS:]
    probes = [file for _, file in probes[: len(more)]]
    gallery = client.gallery("bulk")
    cv2.setNumThreads(1)

    def enrol(items: Sequence[tuple[str, bytes]]) -> None:
        list(gallery.enroll_many(items, framing="photo"))

    def embed(files: Sequence[bytes]) -> float:
        return seconds(lambda: [peer.embed(file) for file in files])

    name = "OpenCV on one core"
    enrol(first)
    older = gallery.train()
    ours, theirs = seconds(lambda: enrol(more)), embed([file for _, file in more])
    yield Row(f"Bulk enrolment of {len(more):,} photos", ours, name, theirs, 3)

    theirs += embed([file for _, file in first])
    yield Row(f"Retraining {PHOTOS:,} photos", seconds(gallery.train), name, theirs, 2)
    ours = seconds(lambda: list(gallery.identify_many(probes)))
    yield Row(f"Bulk identification of {len(probes):,} strangers", ours, name, embed(probes), 3)
    ours = seconds(lambda: gallery.rollback(older.version))
    yield Row(f"Rolling back {PHOTOS:,} photos", ours, name, theirs, 10)


def run() -> Iterator[Row]:
    enrolled, probes = datasets.split("lfw")
    peer, fastest = OpenCV(), fastest_precision()
    everything = scenes([files[0] for files in probes.values()])
    for precision in dict.fromkeys([fastest, "f32"]):
        env = {PRECISION_VARIABLE: "auto" if precision == fastest else precision}
        with serving("--networks", datasets.folder("networks"), env=env) as (_, client):
            gallery = protocols.enrolled(client, "lfw", enrolled)
            for scene in everything:
                yield race_scene(scene, gallery, peer, precision)
            if precision == fastest:
                yield from race_bulk(client, peer)
