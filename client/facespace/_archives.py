"""The caller's end of a backup or a restore: a path or an open file."""

import io
import os
import reprlib
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from facespace._requests import build, cause, request_id
from facespace.errors import InvalidInputError
from facespace.v1.admin_pb2 import BackupRequest, RestoreRequest

Archive: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_CHUNK_BYTES = 1 << 20


class Download:
    """A backup on its way into a file."""

    def __init__(self, file: IO[bytes], gallery: str | None) -> None:
        self.request = build(BackupRequest, gallery=gallery or "")
        self.size = 0
        self._file = file

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.size += len(data)

    def rewind(self) -> bool:
        """Take back what a broken stream wrote, if the file allows it."""
        if self.size and self._file.seekable():
            self._file.seek(-self.size, os.SEEK_CUR)
            self._file.truncate()
            self.size = 0
        return not self.size


class Upload:
    """An archive on its way to the server."""

    def __init__(self, file: IO[bytes], replace: bool, keys: bool) -> None:
        self.repeatable = file.seekable()
        self._file = file
        self._start = file.tell() if self.repeatable else 0
        self._options = build(RestoreRequest, replace=replace, keys=keys, request_id=request_id())
        self._lock = threading.Lock()
        self._error: Exception | None = None

    def requests(self) -> Iterator[RestoreRequest]:
        """The messages of one attempt."""
        yield self._options
        offset = self._start
        while data := self._read(offset):
            offset += len(data)
            yield RestoreRequest(data=data)

    def check(self) -> None:
        """Raise what went wrong in reading: the server saw only an archive that ended early."""
        if self._error:
            raise self._error

    def _read(self, offset: int) -> bytes:
        # gRPC reads in a thread of its own, and that of a failed attempt may still be running.
        with self._lock:
            try:
                if self.repeatable:
                    self._file.seek(offset)
                return self._file.read(_CHUNK_BYTES)
            except (OSError, ValueError) as error:
                self._error = error
                return b""


@contextmanager
def downloading(target: Archive, gallery: str | None) -> Iterator[Download]:
    """A path is private to its owner, and gets its name only once the archive is whole."""
    with _explained(target, "written"):
        if not isinstance(target, str | os.PathLike):
            yield Download(target, gallery)
            return
        path = Path(target)
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as device:
                yield Download(device, gallery)
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".facespace-", dir=path.parent) as folder:
            partial = Path(folder, "partial")
            partial.touch(0o600)
            with partial.open("wb") as file:
                yield Download(file, gallery)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)


@contextmanager
def uploading(source: Archive, replace: bool, keys: bool) -> Iterator[Upload]:
    with _explained(source, "read"):
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                yield Upload(file, replace, keys)
        else:
            yield Upload(source, replace, keys)


@contextmanager
def _explained(archive: Archive, verb: str) -> Iterator[None]:
    is_path = isinstance(archive, str | os.PathLike)
    if not is_path and (isinstance(archive, io.TextIOBase) or not hasattr(archive, "seekable")):
        raise InvalidInputError(
            f"An archive cannot be {reprlib.repr(archive)}. Pass a path, or a binary file."
        )
    try:
        yield
    except (OSError, ValueError) as error:
        name = archive if is_path else "The archive"
        raise InvalidInputError(
            f"{name} cannot be {verb}: {cause(error)}. Check the path."
        ) from error
