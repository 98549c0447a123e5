"""The networks folder: YuNet and one embedder, each optional."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2

from facespace import Framing
from facespace.errors import NotReadyError
from facespace_server.imaging.detection import Detector
from facespace_server.imaging.networks.cascade import Cascade
from facespace_server.imaging.networks.embedder import Embedder
from facespace_server.imaging.networks.record import read_record, record_path
from facespace_server.imaging.networks.yunet import YuNet
from facespace_server.imaging.samples import Layout

T = TypeVar("T")

PULL = "Run `facespace networks pull`"
CASCADE = Cascade()

# OpenCV writes a warning to stderr for each YuNet that it loads. Its failures still raise.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True)
class _File:
    path: Path
    size: int
    modified: int


@dataclass(frozen=True)
class _Contents:
    files: tuple[_File, ...]
    yunet: YuNet | None
    embedder: Embedder | None


class Networks:
    """What `folder` holds, loaded on first use. Safe to share between threads, and to pickle."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._contents: _Contents | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[type["Networks"], tuple[Path | None]]:
        return Networks, (self.folder,)

    @property
    def detector(self) -> str:
        """The best detector at hand: "yunet" or "cascade"."""
        return "yunet" if self._current().yunet else "cascade"

    @property
    def embedder(self) -> Embedder | None:
        return self._current().embedder

    def aligner(self, layout: Layout) -> str | None:
        """The best detector to align such faces by. The cascade would misplace cropped ones."""
        return self.detector if layout.framing is Framing.PHOTO or self._current().yunet else None

    def face_detector(self, detector: str | None = None) -> Detector:
        """The detector of this name, or the best one."""
        self.require(detector, None)
        return CASCADE if detector == "cascade" else self._current().yunet or CASCADE

    def refresh(self) -> None:
        """Look in the folder again. If that raises, what was loaded before stays in use."""
        with self._loading:
            files = _list(self.folder)
            if self._contents is None or files != self._contents.files:
                self._contents = _load(files)

    def require(self, detector: str | None, embedder_sha256: str | None) -> None:
        """Refuse unless the networks that a model was trained with are here."""
        if self._lack(detector, embedder_sha256):
            self.refresh()
            if lack := self._lack(detector, embedder_sha256):
                raise NotReadyError(f"{lack}, or train the gallery again.")

    def _lack(self, detector: str | None, sha256: str | None) -> str | None:
        where = (
            "the networks folder" if self.folder else "this server, which has no networks folder"
        )
        if detector == "yunet" and self.detector != "yunet":
            return f"The model aligns faces with YuNet, which is missing from {where}. {PULL}"
        if sha256 is None:
            return None
        needs = f"The model needs the embedder with SHA-256 {sha256[:12]}"
        if (embedder := self.embedder) is None:
            return f"{needs}, which is missing from {where}. {PULL} or put the file back"
        if embedder.sha256 != sha256:
            found = f"{embedder.name} ({embedder.sha256[:12]})"
            return f"{needs}, but that has changed to {found}. Put the old file and record back"
        return None

    def _current(self) -> _Contents:
        if self._contents is None:
            self.refresh()
        assert self._contents is not None
        return self._contents


def network_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.[oO][nN][nN][xX]"))


def is_detector(path: Path) -> bool:
    return read_record(path).role == "detector"


def _list(folder: Path | None) -> tuple[_File, ...]:
    """The networks and their records."""
    try:
        networks = network_files(folder) if folder else []
        records = [path for path in map(record_path, networks) if path.exists()]
        found = [(path, path.stat()) for path in networks + records]
    except OSError as error:
        raise NotReadyError(f"The networks folder cannot be read: {error}.") from error
    return tuple(_File(path, stat.st_size, stat.st_mtime_ns) for path, stat in found)


def _load(files: tuple[_File, ...]) -> _Contents:
    networks = [file.path for file in files if file.path.suffix != ".json"]
    detectors = [path for path in networks if is_detector(path)]
    embedders = [path for path in networks if path not in detectors]
    return _Contents(
        files,
        _load_one(detectors, "detector", lambda path: YuNet(path.read_bytes())),
        _load_one(embedders, "embedder", _load_embedder),
    )


def _load_embedder(path: Path) -> Embedder:
    return Embedder(path.name, path.read_bytes(), read_record(path))


def _load_one(paths: list[Path], role: str, load: Callable[[Path], T]) -> T | None:
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise NotReadyError(f"The networks folder holds {len(paths)} {role}s ({names}). Keep one.")
    try:
        return load(paths[0]) if paths else None
    except (OSError, ValueError, cv2.error) as error:
        reason = f": {error}" if isinstance(error, ValueError) else ""
        raise NotReadyError(
            f"{paths[0].name} in the networks folder is unreadable, damaged or not a face {role} "
            f"that fits{reason}. Remove or replace it, or describe its input in "
            f"{record_path(paths[0]).name}."
        ) from error
