"""The caller's end of a backup or a restore: a path or an open file."""

import io
import os
import reprlib
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from facespace._messages.requests import build, file_problem
from facespace.errors import InvalidInputError
from facespace.v1.admin_pb2 import BackupRequest, RestoreRequest

type ArchiveFile = str | os.PathLike[str] | IO[bytes]

_CHUNK_BYTES = 1 << 20


class BackupDownload:
    """A backup on its way into a file."""

    def __init__(self, file: IO[bytes], gallery: str | None) -> None:
        self.request = build(BackupRequest, gallery=gallery or "")
        self.size = 0
        self._file = file

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.size += len(data)

    def rewind(self) -> bool:
        """Remove what a broken stream wrote. Return False if the file does not allow it."""
        if self.size and self._file.seekable():
            self._file.seek(-self.size, os.SEEK_CUR)
            self._file.truncate()
            self.size = 0
        return not self.size


class RestoreUpload:
    """An archive on its way to the server."""

    def __init__(self, file: IO[bytes], replace: bool, keys: bool) -> None:
        self.repeatable = file.seekable()
        self._file = file
        self._start = file.tell() if self.repeatable else 0
        self._options = build(RestoreRequest, replace=replace, keys=keys)
        self._lock = threading.Lock()
        self._error: Exception | None = None

    def requests(self) -> Iterator[RestoreRequest]:
        """The messages of one attempt."""
        yield self._options
        offset = self._start
        while data := self._read(offset):
            offset += len(data)
            yield RestoreRequest(data=data)

    def raise_read_error(self) -> None:
        """Raise the error from reading the file, if any. The server sees only a short archive."""
        if self._error:
            raise self._error

    def _read(self, offset: int) -> bytes:
        # gRPC reads in its own thread, and the thread of a failed attempt may still be running.
        with self._lock:
            try:
                if self.repeatable:
                    self._file.seek(offset)
                return self._file.read(_CHUNK_BYTES)
            except (OSError, ValueError) as error:
                self._error = error
                return b""


@contextmanager
def downloading(target: ArchiveFile, gallery: str | None) -> Iterator[BackupDownload]:
    """Open the target. A path is written under a temporary name with mode 0600, then renamed."""
    with _file_errors(target, "written"):
        if not isinstance(target, str | os.PathLike):
            yield BackupDownload(target, gallery)
            return
        path = Path(target)
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as device:
                yield BackupDownload(device, gallery)
            return
        path = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".facespace-", dir=path.parent) as folder:
            partial = Path(folder, "partial")
            partial.touch(0o600)
            with partial.open("wb") as file:
                yield BackupDownload(file, gallery)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)


@contextmanager
def uploading(source: ArchiveFile, replace: bool, keys: bool) -> Iterator[RestoreUpload]:
    with _file_errors(source, "read"):
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                yield RestoreUpload(file, replace, keys)
        else:
            yield RestoreUpload(source, replace, keys)


@contextmanager
def _file_errors(archive: ArchiveFile, verb: str) -> Iterator[None]:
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
            f"{name} cannot be {verb}: {file_problem(error)}. Check the path."
        ) from error
