"""The networks folder: YuNet and an embedder, each optional.

A network that was loaded stays in memory and keeps serving, whatever happens to its file later.
"""

import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from facespace import Framing
from facespace.errors import NotReadyError
from facespace_server.imaging.detection import Detector
from facespace_server.imaging.networks import cascade
from facespace_server.imaging.networks.embedder import Embedder
from facespace_server.imaging.networks.record import (
    NetworkRecord,
    default_role,
    read_record,
    record_path,
)
from facespace_server.imaging.networks.yunet import YuNet
from facespace_server.imaging.samples import Layout
from facespace_server.logs import log

PULL = "`facespace networks pull`"
CALIBRATE = "`facespace networks calibrate FOLDER`"
CASCADE = cascade.Cascade()


class _FileVersion(NamedTuple):
    modified: int
    path: Path
    size: int


@dataclass(frozen=True)
class _Loaded:
    files: tuple[_FileVersion, ...] | None = None  # what the folder held, if it could be listed
    yunet: YuNet | None = None
    embedder: Embedder | None = None  # the one for new models
    embedders: Mapping[str, Embedder] = field(default_factory=dict)  # all so far, by SHA-256
    problems: tuple[str, ...] = ()


class Networks:
    """The networks of `folder`, loaded on first use. Safe to share between threads.

    A pickled copy carries the weights, so another process uses the very same networks.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._loaded: _Loaded | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Networks, (self.folder,), {"_loaded": self._current()}

    @property
    def detector(self) -> str:
        """The name of the best detector: "yunet" or "cascade"."""
        return "yunet" if self._current().yunet else "cascade"

    @property
    def embedder(self) -> Embedder | None:
        """The embedder for new models. An existing model asks for its own by `embedder_with`."""
        return self._current().embedder

    @property
    def problems(self) -> tuple[str, ...]:
        """A message for each thing that is wrong with the networks, with what to do about it."""
        return self._current().problems

    def aligner(self, layout: Layout) -> str | None:
        """The name of the detector that aligns such faces. The cascade misplaces cropped ones."""
        return self.detector if layout.framing is Framing.PHOTO or self._current().yunet else None

    def face_detector(self, name: str | None = None) -> Detector:
        """The detector of this name, or the best one."""
        self.require(name, None)
        return CASCADE if name == "cascade" else self._current().yunet or CASCADE

    def embedder_with(self, sha256: str) -> Embedder:
        self.require(None, sha256)
        return self._current().embedders[sha256]

    def refresh(self) -> None:
        """Load what is new in the folder.

        Only the first call can raise: when the only detector or embedder does not load. Any
        other bad file must not stop the galleries, so it is logged and listed in `problems`.
        """
        with self._loading:
            before = self._loaded or _Loaded()
            try:
                files = _list(self.folder)
            except NotReadyError as error:
                if self._loaded is None:
                    raise
                self._loaded = replace(before, files=None, problems=(str(error),))
            else:
                if files != before.files:
                    self._loaded = _load(files, before, strict=self._loaded is None)
        for problem in self.problems:
            if problem not in before.problems:
                log("networks", logging.WARNING, problem=problem)

    def require(self, detector: str | None, embedder_sha256: str | None) -> None:
        """Raise NotReadyError unless the networks that a model was trained with are here."""
        if self._missing(detector, embedder_sha256):
            self.refresh()
            if missing := self._missing(detector, embedder_sha256):
                message = f"{missing}, or train the gallery again."
                raise NotReadyError(" ".join([message, *self.problems]))

    def _missing(self, detector: str | None, sha256: str | None) -> str | None:
        where = (
            "the networks folder" if self.folder else "this server, which has no networks folder"
        )
        if detector == "yunet" and self.detector != "yunet":
            return f"The model aligns faces with YuNet, which is missing from {where}. Run {PULL}"
        if sha256 is None or sha256 in self._current().embedders:
            return None
        needs = f"The model needs the embedder with SHA-256 {sha256[:12]}"
        if (embedder := self.embedder) is None:
            return f"{needs}, which is missing from {where}. Run {PULL} or put the file back"
        found = f"{embedder.name} ({embedder.sha256[:12]})"
        return f"{needs}, but that has changed to {found}. Put the old file and record back"

    def _current(self) -> _Loaded:
        if self._loaded is None:
            self.refresh()
        assert self._loaded is not None
        return self._loaded


def network_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.[oO][nN][nN][xX]"))


def is_detector(path: Path) -> bool:
    return read_record(path).role == "detector"


def _list(folder: Path | None) -> tuple[_FileVersion, ...]:
    """The networks and their records, oldest first."""
    try:
        networks = network_files(folder) if folder else []
        records = [path for path in map(record_path, networks) if path.exists()]
        found = [(path, path.stat()) for path in networks + records]
    except OSError as error:
        raise NotReadyError(f"The networks folder cannot be read: {error}.") from error
    return tuple(sorted(_FileVersion(stat.st_mtime_ns, path, stat.st_size) for path, stat in found))


def _load(files: tuple[_FileVersion, ...], before: _Loaded, *, strict: bool) -> _Loaded:
    """Add `files` to what was loaded `before`. If `strict`, a role with only bad files raises."""
    loaded: list[YuNet | Embedder] = []
    problems, failures = [], {}
    for path in (file.path for file in files if file.path.suffix != ".json"):
        role = default_role(path)
        try:
            record = read_record(path)
            role = record.role
            loaded.append(_load_file(path, record))
        except NotReadyError as error:
            problems.append(str(error))
            failures[role] = error
    detectors = [each for each in loaded if isinstance(each, YuNet)]
    embedders = [each for each in loaded if isinstance(each, Embedder)]
    yunet, embedder = _choose(detectors, before.yunet), _choose(embedders, before.embedder)
    for role, found, chosen in ("detector", detectors, yunet), ("embedder", embedders, embedder):
        if strict and not found and role in failures:
            raise failures[role]
        if chosen and len(found) > 1:
            names = ", ".join(sorted(each.name for each in found))
            problems.append(
                f"The networks folder holds {len(found)} {role}s ({names}), and new models use "
                f"{chosen.name}. Keep one."
            )
    if yunet is None and not cascade.is_installed():
        problems.append(cascade.NOT_INSTALLED)
    by_hash = {**before.embedders, **{each.sha256: each for each in reversed(embedders)}}
    return _Loaded(files, yunet, embedder, by_hash, tuple(problems))


def _choose[Network: (YuNet, Embedder)](
    found: Sequence[Network], in_use: Network | None
) -> Network | None:
    """The network in use, unless it has left the folder and another is there: then the oldest."""
    for network in found:
        if in_use and network.sha256 == in_use.sha256:
            return network  # Loaded again, because its record may have changed.
    return found[0] if found else in_use


def _load_file(path: Path, record: NetworkRecord) -> YuNet | Embedder:
    try:
        if record.role == "detector":
            return YuNet(path.name, path.read_bytes())
        return Embedder(path.name, path.read_bytes(), record)
    except (OSError, ValueError) as error:
        reason = f": {error}" if isinstance(error, ValueError) else ""
        raise NotReadyError(
            f"{path.name} in the networks folder is unreadable, damaged or not a face "
            f"{record.role} that fits{reason}. Remove or replace it, or describe its input in "
            f"{record_path(path).name}."
        ) from error
