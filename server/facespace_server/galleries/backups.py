"""Backing up while serving, and restoring."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from facespace import Restoration
from facespace.errors import AlreadyExistsError, StorageFullError
from facespace_server.galleries.archive_rules import check_archive
from facespace_server.galleries.cache import SnapshotCache
from facespace_store import Store, Transaction, archive, galleries, journal, keys
from facespace_store.archive import Archive
from facespace_store.journal import Author


@dataclass(frozen=True)
class Backups:
    store: Store
    cache: SnapshotCache
    scratch: Path  # A private folder with room for an archive.

    def backup(self, author: Author, name: str) -> Iterator[bytes]:
        """An archive of one gallery, or with no name, of every gallery and key."""
        with self.store.read() as db:
            chosen = [galleries.get(db, name)] if name else galleries.page(db)
            # A full disk is the very time to take a backup, even if it cannot be logged.
            with suppress(StorageFullError), self.store.write() as log:
                journal.record(log, author, "backup", chosen[0].id if name else 0)
            yield from archive.write(db, chosen, with_keys=not name)

    def restore(
        self, author: Author, pieces: Iterable[bytes], *, replace: bool, with_keys: bool
    ) -> Restoration:
        """Load an archive, all or nothing."""
        # It is saved and checked first, so that a slow or damaged upload holds up no other writer.
        with tempfile.TemporaryFile(dir=self.scratch, buffering=0) as file:
            _save(pieces, file)
            contents = Archive(file)
            check_archive(contents)
            if author.idempotency_key:  # So far it covers only the first message of the upload.
                author = Author(author.key_id, author.idempotency_key + contents.checksum)
            names = tuple(gallery.name for gallery in contents.galleries)
            with self.store.erase("", *names) as db:
                keys_added = journal.once(
                    db, author, lambda: _load(db, author, contents, replace, with_keys)
                )
        for name in names:
            self.cache.refresh(name)
        return Restoration(names, keys_added)


def _save(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    try:
        for piece in pieces:
            while piece:  # A disk that fills up takes part of a write, and refuses only the next.
                piece = piece[file.write(piece) :]
    except OSError as error:
        raise StorageFullError(
            f"The server cannot hold the archive ({error.strerror}). Free some space and try again."
        ) from None


def _load(
    db: Transaction, author: Author, contents: Archive, replace: bool, with_keys: bool
) -> int:
    """Gives the number of keys added."""
    for gallery in contents.galleries:
        if existing := galleries.find(db, gallery.name):
            if not replace:
                raise AlreadyExistsError(
                    f"There is already a gallery {gallery.name!r}, so nothing was restored. "
                    "Ask to replace it, or delete it first."
                )
            journal.record(db, author, "delete_gallery", existing.id)
            galleries.delete(db, existing)
    for gallery in contents.restore(db):
        journal.record(db, author, "restore", gallery.id)
    known = {key.digest for key in keys.each(db)}
    fresh = {key.digest: key for key in contents.keys if with_keys and key.digest not in known}
    if added := [keys.add(db, key).id for key in fresh.values()]:
        journal.record(db, author, "restore", 0, "key", added)
    return len(added)
