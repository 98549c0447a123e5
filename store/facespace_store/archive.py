"""The backup format, which is the same for both databases.

An archive is the line `facespace backup 2`, a stream of MessagePack records, and the SHA-256 of
all that. A record is `[table, columns, rows]`. It begins with all its galleries and keys; then,
gallery by gallery, come the rows of the tables in `_CONTENTS`.

Version 1 differs only in its models' documents, which the first release cannot read in version 2.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import msgpack
from sqlalchemy import JSON, ColumnElement, Table, select
from sqlalchemy.exc import IntegrityError

from facespace.errors import InvalidInputError
from facespace_store import galleries, keys, models, schema
from facespace_store.galleries import GalleryRow
from facespace_store.store import Transaction

_TITLE = b"facespace backup "
_HEADER = _TITLE + b"2\n"
_READABLE = (_TITLE + b"1\n", _HEADER)
_DIGEST_BYTES = 32
_LARGEST_NUMBER = 10**11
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


class Record(NamedTuple):
    table: str
    gallery_id: int
    rows: list[dict[str, Any]]


class Archive:
    """An archive in a seekable file, checked against its checksum and the columns' types."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size, self.checksum = _verify(file)
        _, gallery_rows, key_rows = self._open()
        self.galleries = [GalleryRow(**row) for row in gallery_rows]
        self.keys = [keys.KeyRow(**row) for row in key_rows]

    def records(self) -> Iterator[Record]:
        """The galleries' contents, from the start."""
        unpacker, _, _ = self._open()
        while unpacker.tell() < self._size:
            table, rows = _read_record(unpacker, _CONTENTS)
            owners = {row["gallery_id"] for row in rows}
            if len(owners) != 1:
                raise damaged("A record is not of one gallery.")
            yield Record(table.name, owners.pop(), rows)

    def restore(self, db: Transaction) -> list[GalleryRow]:
        """Add the galleries under new ids."""
        try:
            added = {old.id: galleries.insert(db, old) for old in self.galleries}
            for table, old_id, rows in self.records():
                renumbered = [row | {"gallery_id": added[old_id].id} for row in rows]
                db.execute(schema.metadata.tables[table].insert(), renumbered)
        except IntegrityError:
            raise damaged("A row is repeated, or comes before the row that owns it.") from None
        return list(added.values())

    def _open(self) -> tuple[msgpack.Unpacker, list[dict[str, Any]], list[dict[str, Any]]]:
        """An unpacker that is at the contents, and the galleries and the keys that precede them."""
        self._file.seek(len(_HEADER))
        unpacker = msgpack.Unpacker(self._file, max_buffer_size=min(self._size, 1 << 30))
        _, gallery_rows = _read_record(unpacker, [schema.galleries])
        _, key_rows = _read_record(unpacker, [schema.keys])
        return unpacker, gallery_rows, key_rows


def damaged(cause: object) -> InvalidInputError:
    return InvalidInputError(f"This backup is damaged, so use another copy. {cause}")


def _verify(file: IO[bytes]) -> tuple[int, bytes]:
    """Check the header and the checksum. Gives the size of the records, and the checksum."""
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
        raise damaged("It is cut short, or fails its checksum.")
    return end - len(_HEADER), digest.digest()


def _read_record(
    unpacker: msgpack.Unpacker, tables: Iterable[Table]
) -> tuple[Table, list[dict[str, Any]]]:
    try:
        record = unpacker.unpack()
    except msgpack.UnpackException, ValueError:
        raise damaged("It is not MessagePack.") from None
    for table in tables:
        match record:
            case [table.name, columns, list(rows)] if columns == table.c.keys():
                if _well_typed(table, rows):
                    return table, [dict(zip(columns, row, strict=True)) for row in rows]
    raise damaged("A record is malformed.")


def _well_typed(table: Table, rows: list[Any]) -> bool:
    """SQLite would store a value of any type in any column."""
    if not all(isinstance(row, list) and len(row) == len(table.c) for row in rows):
        return False
    for column, values in zip(table.c, zip(*rows, strict=True), strict=False):
        kinds = {dict, list} if isinstance(column.type, JSON) else {column.type.python_type}
        present = [value for value in values if value is not None or not column.nullable]
        if not set(map(type, present)) <= kinds:
            return False
        # Every number is an id, a count or a time.
        if kinds <= {int, float} and not all(0 <= value < _LARGEST_NUMBER for value in present):
            return False
    return True
