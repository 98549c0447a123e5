"""Making galleries, and correcting who is who in them."""

import json
from collections.abc import Mapping

from facespace.errors import AlreadyExistsError, InvalidInputError
from facespace_server.galleries import text
from facespace_server.galleries.live import Live
from facespace_server.imaging import Framing, check_layout
from facespace_store import Transaction, features, galleries, journal, samples, subjects
from facespace_store.journal import Author


def create_gallery(
    live: Live, author: Author, name: str, framing: Framing | None, shape: tuple[int, ...]
) -> None:
    if layout := check_layout(framing, shape or None):
        shape = layout.shape

    def change(db: Transaction) -> None:
        if galleries.find(db, name):
            raise AlreadyExistsError(
                f"There is already a gallery {name!r}. Use it, or another name."
            )
        gallery = galleries.create(db, name, framing.value if framing else None, shape)
        journal.record(db, author, "create_gallery", gallery.id)

    live.write(name, author, change)


def update_subject(
    live: Live,
    author: Author,
    name: str,
    subject_name: str,
    new_name: str | None,
    metadata: Mapping[str, str] | None,
) -> int:
    """Rename a subject or replace its metadata. Gives its id."""

    def change(db: Transaction) -> int:
        gallery = galleries.get(db, name)
        subject = live.names.get(db, gallery, subject_name)
        if new_name is not None and new_name != subject.name:
            holder = live.names.find(db, gallery, [new_name]).get(new_name, subject)
            if holder.id != subject.id:
                raise AlreadyExistsError(
                    f"{holder.name!r} is already enrolled. If they are one person, merge them."
                )
            subject = subject._replace(name=text.trimmed(new_name))
        if metadata is not None:
            subject = subject._replace(metadata=text.metadata(metadata))
        subjects.update(db, gallery, subject)
        galleries.revise(db, gallery, [subject.id])
        journal.record(db, author, "update_subject", gallery.id, "subject", [subject.id])
        return subject.id

    return live.write(name, author, change)


def merge_subjects(live: Live, author: Author, name: str, subject_name: str, into: str) -> int:
    """Move all of one subject to another, whose id it gives."""

    def change(db: Transaction) -> int:
        gallery = galleries.get(db, name)
        leaving, staying = (live.names.get(db, gallery, each) for each in (subject_name, into))
        if leaving.id == staying.id:
            raise InvalidInputError(f"{into!r} cannot be merged into itself. Name two subjects.")
        metadata = text.metadata(json.loads(staying.metadata), over=leaving.metadata)
        moved = samples.ids_of(db, gallery, [leaving.id])
        samples.move(db, gallery, leaving.id, staying.id)
        features.move(db, gallery, moved, staying.id)
        subjects.delete(db, gallery, leaving.id)
        subjects.update(db, gallery, staying._replace(metadata=metadata))
        both = [leaving.id, staying.id]
        galleries.revise(db, gallery, both, moved, subjects=gallery.subjects - 1)
        journal.record(db, author, "merge_subjects", gallery.id, "subject", both)
        return staying.id

    return live.write(name, author, change)
