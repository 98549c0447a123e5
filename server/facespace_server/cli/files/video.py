"""Frames from a video file, a webcam or a camera's address, read with OpenCV."""

import math
import os
import re
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import ArrayLike, NDArray

from facespace import InvalidInputError, UnavailableError
from facespace_server.cli import output

Frame = tuple[float, ArrayLike | None]

_USUAL_FPS = 25
# Damage can make several reads in a row fail, with sound frames after them.
_MOST_FAILED_READS = 200
_PATIENCE_MS, _RECONNECT_SECONDS = 10_000, 1
# With no picture for this long, the server is told that time passes, so that visits can end.
_SILENCE_SECONDS = 0.5
_ADDRESS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<host>[^/?#;]*)(?P<rest>.*)", re.I | re.S
)


def shown(source: str) -> str:
    """What may be printed of a source. A password can be before the host, or anywhere after it."""
    if address := _ADDRESS.fullmatch(source):
        # With a later @, what looks like the host may be the start of a password.
        host = "..." if "@" in address["rest"] else address["host"].rpartition("@")[2]
        return f"{address['scheme']}://{host}"
    if not os.path.exists(source) and re.search(r":.*@|[?&;].*=", source):  # noqa: PTH110
        return "The source"  # It may be an address with a typing mistake.
    return f"webcam {source}" if _is_webcam_number(source) else source


@contextmanager
def open_source(source: str) -> Iterator[VideoFile | Camera]:
    # Their messages would repeat the address, with its password.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    name, address = shown(source), _ADDRESS.fullmatch(source)
    is_webcam = not address and (_is_webcam_number(source) or Path(source).is_char_device())
    if not (address or is_webcam or Path(source).exists()):
        raise InvalidInputError(
            f"{name} does not exist. Give a video file, a webcam's number such as 0, "
            "or an address such as rtsp://camera/stream."
        )
    capture = _connect(source, is_webcam=is_webcam)
    if not capture.isOpened():
        if address or is_webcam:
            check = "address, user name and password" if address else "plug and permissions"
            raise UnavailableError(f"There is no video from {name}. Check its {check}.")
        raise InvalidInputError(f"{name} is not a video that can be read. Check that it plays.")
    is_download = source.lower().startswith("http") and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
    is_live = is_webcam or (address and not is_download)
    opened = Camera(source, capture, is_webcam) if is_live else VideoFile(name, capture)
    with closing(opened):
        yield opened


class VideoFile:
    """Its frames' times are seconds from its start."""

    def __init__(self, name: str, capture: cv2.VideoCapture) -> None:
        self.name, self.fps, self._capture = name, _fps(capture), capture
        self.stopped = threading.Event()
        self.seconds = -math.inf  # of the last frame
        # It is 0 if the file does not say.
        self.duration = max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 0) / self.fps

    @property
    def is_cut_short(self) -> bool:
        """Once all is read. The duration is an estimate, so a small shortfall means nothing."""
        return self.seconds < 0.9 * self.duration - 1

    def frames(self) -> Generator[Frame]:
        """Each picture can be read only until the next is taken."""
        while not self.stopped.is_set() and self._grab():
            stated = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            # A raw stream has no times, and a joined one may start again from zero.
            self.seconds = stated if stated > self.seconds else self.seconds + 1 / self.fps
            yield self.seconds, _GrabbedPicture(self._capture)
        if self.seconds == -math.inf and not self.stopped.is_set():
            raise InvalidInputError(f"{self.name} has no frame that can be read. Does it play?")

    def close(self) -> None:
        self._capture.release()

    def _grab(self) -> bool:
        return any(self._capture.grab() for _ in range(_MOST_FAILED_READS))


class _GrabbedPicture:
    """It is converted to RGB only if it is used, which most frames are not."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        is_read, pixels = self._capture.retrieve()
        if not is_read:
            raise ValueError("the frame is damaged")
        return _to_rgb(pixels)


class Camera:
    """A thread keeps only the newest frame, so a slow reader skips some. Times are Unix seconds."""

    def __init__(self, source: str, capture: cv2.VideoCapture, is_webcam: bool) -> None:
        self.name, self.fps = shown(source), _fps(capture)
        self.stopped = threading.Event()
        self._source, self._is_webcam = source, is_webcam
        self._epoch = time.time() - time.monotonic()  # The system's clock may be set back.
        self._newest: tuple[float, NDArray[Any]] | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read, args=(capture,), daemon=True)
        self._thread.start()

    def frames(self) -> Generator[Frame]:
        while not self.stopped.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._newest, _SILENCE_SECONDS)
                seconds, pixels = self._newest or (self._now(), None)
                self._newest = None
            yield seconds, None if pixels is None else _to_rgb(pixels)

    def close(self) -> None:
        self.stopped.set()
        self._thread.join()  # A process that exits in the middle of a read may crash.

    def _read(self, capture: cv2.VideoCapture) -> None:
        is_lost = False
        while not self.stopped.is_set():
            is_read, pixels = capture.read()
            if is_read:
                with self._changed:
                    self._newest = self._now(), pixels
                    self._changed.notify()
            if is_read == is_lost:
                is_lost = not is_read
                output.note(f"Lost {self.name}. Reconnecting." if is_lost else "Reconnected.")
            if is_lost:
                capture.release()
                if not self.stopped.wait(_RECONNECT_SECONDS):
                    capture = _connect(self._source, is_webcam=self._is_webcam)
        capture.release()

    def _now(self) -> float:
        return self._epoch + time.monotonic()


def _connect(source: str, *, is_webcam: bool) -> cv2.VideoCapture:
    if is_webcam:
        return cv2.VideoCapture(int(source) if _is_webcam_number(source) else source)
    if _ADDRESS.fullmatch(source):
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _PATIENCE_MS]
        limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _PATIENCE_MS]
        limits += [cv2.CAP_PROP_N_THREADS, 2]  # Each thread of the decoder holds a frame back.
        return cv2.VideoCapture(as_opencv_name(source), cv2.CAP_FFMPEG, limits)
    # FFmpeg would take the start of a relative name such as "12:30.mp4" for a protocol.
    return cv2.VideoCapture(as_opencv_name(Path(source).absolute()), cv2.CAP_FFMPEG)


def as_opencv_name(name: str | Path) -> Any:
    """As bytes, since OpenCV crashes on a file name that is not valid Unicode."""
    return os.fsencode(name)


def _is_webcam_number(source: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,3}", source)) and not Path(source).exists()


def _fps(capture: cv2.VideoCapture) -> float:
    stated = capture.get(cv2.CAP_PROP_FPS)
    return stated if 0 < stated <= 240 else _USUAL_FPS


def _to_rgb(pixels: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
