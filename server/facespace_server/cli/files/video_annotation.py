"""A copy of a video with a box and a name drawn on each face."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from facespace import InvalidInputError, Visit
from facespace_server.cli import output
from facespace_server.cli.files.annotation import draw
from facespace_server.cli.files.video import Frame, as_opencv_name

# OpenCV's wheels cannot write H.264.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_LONGEST_FREEZE_SECONDS = 2


class AnnotatedCopy:
    """Set `faces` to those of the latest frame that the server has looked at."""

    def __init__(self, path: Path, source: str, fps: float) -> None:
        if path.suffix.lower() not in _CODECS:
            raise InvalidInputError(
                f"{path} names no known format. End it in {', '.join(_CODECS)}."
            )
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise InvalidInputError(f"{path} would replace the original. Name another --output.")
        self.faces: Sequence[Visit] = ()
        self._path, self._fps = path, fps
        self._file: cv2.VideoWriter | None = None
        self._size = (0, 0)
        self._next_seconds = -np.inf  # The source's time that the copy's next frame shows.

    def recording(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Yield each frame, and write it when the next is asked for: by then it has its faces."""
        for seconds, image in frames:
            try:
                pixels = None if image is None else np.asarray(image)
            except ValueError:  # A damaged frame, which the watch reports and skips.
                yield seconds, image
                continue
            yield seconds, pixels
            if pixels is not None:
                self._write(Image.fromarray(pixels), seconds)

    def close(self) -> None:
        if self._file:
            self._file.release()
            output.note(f"Wrote an annotated copy to {self._path}.")

    def _write(self, picture: Image.Image, seconds: float) -> None:
        """The copy has a fixed rate and size, which the source need not have."""
        file = self._file or self._open(picture.size)
        drawn = draw(picture, self.faces).resize(self._size)
        pixels = cv2.cvtColor(np.asarray(drawn), cv2.COLOR_RGB2BGR)
        if seconds - self._next_seconds > _LONGEST_FREEZE_SECONDS:
            self._next_seconds = seconds
        while self._next_seconds < seconds + 0.5 / self._fps:
            file.write(pixels)
            self._next_seconds += 1 / self._fps

    def _open(self, size: tuple[int, int]) -> cv2.VideoWriter:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(b"")  # If it cannot be written, this says why.
        codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
        name = as_opencv_name(self._path.absolute())
        file = cv2.VideoWriter(name, cv2.CAP_FFMPEG, codec, self._fps, size)
        if not file.isOpened():
            raise InvalidInputError(f"OpenCV cannot write {self._path}. Try a name ending in .avi.")
        self._file, self._size = file, size
        return file
