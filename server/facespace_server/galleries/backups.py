"""Backing up while serving, and restoring."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from facespace.errors import (
    AlreadyExistsError,
    CorruptDataError,
    InvalidInputError,
    NotFoundError,
    StorageFullError,
)
from facespace_server.galleries import snapshot, text
from facespace_server.galleries.live import Live
from facespace_store import Transaction, archive, features, galleries, journal, keys, subjects
from facespace_store.archive import Archive
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author


def backup(live: Live, author: Author, name: str) -> Iterator[bytes]:
    """An archive of one gallery, or with no name, of every gallery and key."""
    with live.store.read() as db:
        chosen = [galleries.get(db, name)] if name else galleries.page(db)
        try:
            with live.store.write() as log:
                journal.record(log, author, "backup", chosen[0].id if name else 0)
        except StorageFullError:
            pass  # A full disk is the very time to take a backup.
        yield from archive.write(db, chosen, with_keys=not name)


def restore(
    live: Live,
    author: Author,
    pieces: Iterable[bytes],
    scratch: Path,
    *,
    replace: bool,
    with_keys: bool,
) -> tuple[list[str], int]:
    """Load an archive, all or nothing. Gives its galleries' names and the number of keys added."""

    def check(gallery: GalleryRow) -> None:
        text.name(gallery.name, "gallery")
        for metadata in subjects.metadata(db, gallery).values():
            "".join(dict.values(json.loads(metadata)))  # Raises unless it maps text to text.
        try:
            loaded = snapshot.load(db, gallery, live.networks)
            if loaded.layout and loaded.recogniser:
                model = loaded.recogniser.model
                if model.layout != loaded.layout:
                    raise CorruptDataError("A model does not fit its gallery.")
                for *_, vectors in features.scan(db, gallery, loaded.version, model.width):
                    model.metric.distances(vectors[:1], vectors)  # Refuses what a search would.
        except (CorruptDataError, NotFoundError) as error:
            raise InvalidInputError(f"This backup is damaged. {error}") from None

    def change() -> int:
        for name in names:
            _make_room(db, author, name, replace)
        for gallery in contents.restore(db, check):
            journal.record(db, author, "restore", gallery.id)
        known = {key.digest for key in keys.each(db)}
        fresh = {key.digest: key for key in contents.keys if with_keys and key.digest not in known}
        if added := [keys.add(db, key).id for key in fresh.values()]:
            journal.record(db, author, "restore", 0, "key", added)
        return len(added)

    # Spooled first, so that a slow or damaged upload never holds up other writers.
    with tempfile.TemporaryFile(dir=scratch, buffering=0) as spool:
        _fill(spool, pieces)
        contents = Archive(spool)
        names = [gallery.name for gallery in contents.galleries]
        with live.store.erase("", *names) as db:
            keys_added = journal.once(db, author, change)
    for name in names:
        live.refresh(name)
    return names, keys_added


def _fill(spool: IO[bytes], pieces: Iterable[bytes]) -> None:
    try:
        spool.writelines(pieces)
    except OSError as error:
        raise StorageFullError(
            f"The server cannot hold the archive ({error.strerror}). Free some space and try again."
        ) from None


def _make_room(db: Transaction, author: Author, name: str, replace: bool) -> None:
    if (existing := galleries.find(db, name)) is None:
        return
    if not replace:
        raise AlreadyExistsError(
            f"There is already a gallery {name!r}, so nothing was restored. "
            "Ask to replace it, or delete it first."
        )
    journal.record(db, author, "delete_gallery", existing.id)
    galleries.delete(db, existing)
