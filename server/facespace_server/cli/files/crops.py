"""A folder with a folder of faces for each group, as `facespace enroll` reads one."""

from pathlib import Path

from facespace import InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.files import saving
from facespace_server.wording import count

_PRIVATE = 0o700


class CropFolder:
    """It must be new or empty: among an earlier run's crops, two people could share a folder."""

    def __init__(self, path: Path) -> None:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InvalidInputError(f"{path} is not an empty folder. Name a new one for --crops.")
        path.mkdir(_PRIVATE, parents=True, exist_ok=True)
        self.path = path
        self._written = 0

    def write(self, group: str, name: str, jpeg: bytes) -> None:
        (self.path / group).mkdir(_PRIVATE, exist_ok=True)
        saving.save_bytes(self.path / group / f"{name}.jpg", jpeg)
        self._written += 1

    def report(self) -> None:
        output.note(f"Wrote {count(self._written, 'crop')} to {self.path}.")
