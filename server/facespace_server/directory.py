"""The data directory, which only its owner can read."""

import os
import tempfile
from pathlib import Path

from facespace.errors import NotReadyError

KEY_FILE = "admin.key"
ADDRESS_FILE = "address"
TLS_PREFIX = "tls://"  # Begins the address file of a server that wants TLS.
NETWORKS_FOLDER = "networks"


def prepare(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise NotReadyError(
            f"Cannot keep data in {directory}: {error.strerror}. Choose another --data."
        ) from None


def write_line(path: Path, line: str) -> None:
    """Replace a private file, whole and durably."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as file:
        print(line, file=file, flush=True)
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def read_key(directory: Path) -> str:
    try:
        return (directory / KEY_FILE).read_text().strip()
    except OSError as error:
        raise NotReadyError(
            f"Cannot read {directory / KEY_FILE}: {error.strerror}. "
            "`facespace keys recover` makes a new one."
        ) from None
