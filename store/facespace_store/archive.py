"""The backup format, which is the same for both databases.

An archive is the line `facespace backup 2`, a stream of MessagePack records, and the SHA-256 of
all that. A record is `[table, columns, rows]`. It begins with all its galleries and keys; then,
gallery by gallery, come the rows of the tables in `_CONTENTS`.

Version 1 differs only in its models' documents, which the first release cannot read in version 2.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import msgpack
from sqlalchemy import JSON, ColumnElement, Table, select
from sqlalchemy.exc import DataError, IntegrityError

from facespace.errors import InvalidInputError
from facespace_store import features, galleries, keys, models, schema
from facespace_store.galleries import GalleryRow
from facespace_store.store import Transaction

_TITLE = b"facespace backup "
_HEADER = _TITLE + b"2\n"
_READABLE = (_TITLE + b"1\n", _HEADER)
_DIGEST_BYTES = 32
# Parents first, each with the rows to a record.
_CONTENTS = {
    schema.subjects: 1024,
    schema.samples: 64,
    schema.models: 1,
    schema.matrices: 1,
    schema.features: 256,
}


def write(db: Transaction, chosen: Sequence[GalleryRow], *, with_keys: bool) -> Iterator[bytes]:
    digest = hashlib.sha256(_HEADER)
    yield _HEADER
    for table, rows in _records(db, chosen, with_keys):
        piece = msgpack.packb([table.name, table.c.keys(), [tuple(row) for row in rows]])
        digest.update(piece)
        yield piece
    yield digest.digest()


def _records(
    db: Transaction, chosen: Sequence[GalleryRow], with_keys: bool
) -> Iterator[tuple[Table, Sequence[Sequence[Any]]]]:
    # A model with a trace of an erased face stays out, or the backup would undo the erasure.
    clean = {
        gallery.id: [v for v, s in models.states(db, gallery).items() if s.listed and not s.tainted]
        for gallery in chosen
    }
    chosen = [
        gallery if gallery.model_version in clean[gallery.id] else gallery._replace(model_version=0)
        for gallery in chosen
    ]
    yield schema.galleries, chosen
    yield schema.keys, keys.each(db) if with_keys else []
    for gallery in chosen:
        for table, size in _CONTENTS.items():
            wanted: list[ColumnElement[bool]] = [table.c.gallery_id == gallery.id]
            if table is schema.features:
                wanted.append(table.c.version == gallery.model_version)
            elif "version" in table.c:
                wanted.append(table.c.version.in_(clean[gallery.id]))
            query = select(table).where(*wanted).order_by(*table.primary_key)
            for rows in db.execute(query.execution_options(yield_per=size)).partitions():
                yield table, rows


class Archive:
    """An archive in a seekable file, checked against its checksum."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = _verify(file)
        self._unpacker = msgpack.Unpacker(file, max_buffer_size=min(self._size, 1 << 30))
        self.galleries = [GalleryRow(**row) for row in self._next([schema.galleries])[1]]
        self.keys = [keys.KeyRow(**row) for row in self._next([schema.keys])[1]]

    def restore(self, db: Transaction, check: Callable[[GalleryRow], object]) -> list[GalleryRow]:
        """Add the galleries under new ids, and have `check` look over each."""
        try:
            added = {old.id: galleries.insert(db, old) for old in self.galleries}
            while self._unpacker.tell() < self._size:
                table, rows = self._next(list(_CONTENTS))
                for row in rows:
                    row["gallery_id"] = added[row["gallery_id"]].id
                db.execute(table.insert(), rows)
            for gallery in added.values():
                if features.any_stray(db, gallery):
                    raise _damaged("its features do not belong to its samples")
                check(gallery)
        except (DataError, IntegrityError, LookupError, OverflowError, TypeError, ValueError):
            raise _damaged("its contents contradict each other") from None
        return list(added.values())

    def _next(self, tables: Sequence[Table]) -> tuple[Table, list[dict[str, Any]]]:
        try:
            name, columns, rows = self._unpacker.unpack()
            [table] = (table for table in tables if table.name == name)
            if columns == table.c.keys() and _well_typed(table, rows):
                return table, [dict(zip(columns, row, strict=True)) for row in rows]
        except (msgpack.UnpackException, TypeError, ValueError):
            pass
        raise _damaged("a record is malformed")


def _verify(file: IO[bytes]) -> int:
    """Check the header and the checksum. Leaves `file` at its records, and gives their size."""
    end = file.seek(0, os.SEEK_END) - _DIGEST_BYTES
    file.seek(0)
    header = file.read(len(_HEADER))
    if not header.startswith(_TITLE):
        raise InvalidInputError("This is not a facespace backup. Give a file that `backup` wrote.")
    if header not in _READABLE:
        raise InvalidInputError("This backup is from a newer release. Upgrade the server first.")
    digest = hashlib.sha256(header)
    while (left := end - file.tell()) > 0:
        digest.update(file.read(min(left, 1 << 20)))
    if file.read() != digest.digest():
        raise _damaged("it is cut short, or fails its checksum")
    return end - file.seek(len(_HEADER))


def _well_typed(table: Table, rows: list[list[Any]]) -> bool:
    # SQLite would store a value of any type in any column.
    for column, values in zip(table.c, zip(*rows, strict=True), strict=bool(rows)):
        allowed = {dict, list} if isinstance(column.type, JSON) else {column.type.python_type}
        if not set(map(type, values)) <= (allowed | {type(None)} if column.nullable else allowed):
            return False
    return True


def _damaged(cause: str) -> InvalidInputError:
    return InvalidInputError(f"This backup is damaged: {cause}. Use another copy.")
