"""Watching 720p video at 15 frames a second, beside OpenCV's pipeline on every frame."""

import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.frames import OpenCV
from benchmarks.measure import Row, race
from benchmarks.serving import serving
from facespace import Gallery
from facespace_server.cli.files.video import open_source
from facespace_server.cores import usable_cores
from facespace_server.recognition.video.watcher import LONG_INTERVAL
from tests import datasets, grid, videos
from tests.cameras import Camera
from tests.imaging.composites import as_jpeg
from tests.servers import Server

SIZE = 1280, 720
CAMERAS, LIVE_SECONDS = 4, 30


def entrance(draw: grid.Draw, people: int, stay: float, pause: float) -> list[np.ndarray]:
    """Staff and strangers walk up in turn. Three in four are staff."""
    chosen = [(draw.strangers if n % 4 == 3 else draw.known)[n] for n in range(people)]
    return videos.procession([videos.Walk(who, file, stay) for who, file in chosen], SIZE, pause)[0]


def watched(gallery: Gallery, file: Path) -> int:
    """As `facespace watch` does it."""
    with open_source(str(file)) as source:
        return len(list(gallery.watch(source.frames())))


def frame_by_frame(peer: OpenCV, file: Path, threads: int) -> None:
    cv2.setNumThreads(threads)
    video = cv2.VideoCapture(str(file))
    while (frame := video.read()[1]) is not None:
        peer.embed_pixels(frame, every=True)


def race_file(title: str, pictures: Sequence[np.ndarray], gallery: Gallery) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        file = videos.write(Path(folder) / "video.mp4", map(np.asarray, pictures))
        theirs = partial(frame_by_frame, OpenCV(), file)
        # The peer counts at the faster of one thread and all cores.
        rivals = partial(theirs, 1), partial(theirs, usable_cores())
        ours, *peers = race(partial(watched, gallery, file), *rivals, rounds=3)
        what = f"Watch a file: {title}; finds {watched(gallery, file)}"
    yield Row(what, ours, "playing it", len(pictures) / videos.FPS, 5)
    yield Row("The same", ours, "OpenCV on every frame", min(peers), 5)


def live(pictures: Sequence[np.ndarray], gallery: Gallery, server: Server) -> Iterator[Row]:
    """The cameras, their readers and the server share the cores."""

    def longest_gap(camera: Camera) -> float:
        """Between the frames that were looked at, for all but the worst 1 in 100."""
        answered: list[float] = []
        with open_source(camera.url) as source, closing(source.frames()) as frames:

            def note(_: object) -> None:
                answered.append(time.monotonic())
                if answered[-1] - answered[0] > LIVE_SECONDS:
                    source.stopped.set()

            list(gallery.watch(frames, on_faces=note))
        return float(np.quantile(np.diff(answered), 0.99))

    def busy_seconds() -> float:
        return time.process_time() + sum(psutil.Process(server.process.pid).cpu_times()[:2])

    cv2.setNumThreads(1)
    files = [as_jpeg(np.asarray(picture)) for picture in pictures]
    with Camera(files) as camera, ThreadPoolExecutor(CAMERAS) as threads:
        before = busy_seconds()
        gap = max(threads.map(longest_gap, [camera] * CAMERAS))
        busy = (busy_seconds() - before) / LIVE_SECONDS
    yield Row(f"{CAMERAS} live cameras: processor time a second", busy, "two cores", 2, 1)
    # It has kept up if it looks at the frame that it is waiting for, or at worst the next.
    wanted = (math.ceil(LONG_INTERVAL * videos.FPS) + 1) / videos.FPS
    yield Row("The same: gap between frames, 99th percentile", gap, "one frame late", wanted, 1)


def run() -> Iterator[Row]:
    draw = grid.badges(150)
    with serving("--networks", datasets.folder("networks")) as (server, client):
        gallery = client.gallery("badges")
        list(gallery.enroll_many(draw.enrolled))
        usual, rush = entrance(draw, 4, 4, 2), entrance(draw, 8, 2, 0)
        yield from race_file("4 visits of 4 s, 2 s apart", usual, gallery)
        yield from race_file("8 visits of 2 s, with no pause", rush, gallery)
        yield from live(rush, gallery, server)
