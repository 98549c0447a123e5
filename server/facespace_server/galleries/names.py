"""Finding the subject that a caller names, whatever the spaces around the name."""

from collections.abc import Collection

from facespace.errors import NotFoundError
from facespace_server.galleries import text
from facespace_store import Transaction, subjects
from facespace_store.galleries import GalleryRow
from facespace_store.subjects import SubjectRow


def nobody_called(name: str, gallery: GalleryRow) -> NotFoundError:
    return NotFoundError(f"Nobody called {name!r} is enrolled in {gallery.name!r}. Check the name.")


class NameLookup:
    """A name means its exact match; or else the trimmed name; or else the oldest that trims to it.

    New names are stored trimmed, so only a gallery from an older release has padded ones. No index
    finds those, but no more are made, so each gallery is searched for them once.
    """

    def __init__(self) -> None:
        # For each gallery, subject ids by the hash of the trimmed name: no erased name stays here.
        self._padded: dict[tuple[int, float], dict[int, list[int]]] = {}

    def get(self, db: Transaction, gallery: GalleryRow, name: str) -> SubjectRow:
        name = text.name(name, "subject")
        if subject := self.find(db, gallery, [name]).get(name):
            return subject
        raise nobody_called(name, gallery)

    def find(
        self, db: Transaction, gallery: GalleryRow, names: Collection[str]
    ) -> dict[str, SubjectRow]:
        """The subject of each of `names` that is enrolled."""
        trimmed = {name: text.trimmed(name) for name in names}
        padded = self._padded_like(db, gallery, set(trimmed.values()))
        enrolled = subjects.named(db, gallery, list({*names, *trimmed.values()}))
        return {
            name: subject
            for name, bare in trimmed.items()
            if (subject := enrolled.get(name) or enrolled.get(bare) or padded.get(bare))
        }

    def _padded_like(
        self, db: Transaction, gallery: GalleryRow, bare: set[str]
    ) -> dict[str, SubjectRow]:
        """For each of the `bare` names, the oldest subject whose padded name trims to it."""
        key = gallery.id, gallery.create_time  # A creation that is rolled back frees its id.
        if key not in self._padded:
            by_hash: dict[int, list[int]] = {}
            for subject_id, name in subjects.names(db, gallery).items():
                if (trimmed := text.trimmed(name)) != name:
                    by_hash.setdefault(hash(trimmed), []).append(subject_id)
            self._padded[key] = by_hash
        ids = [subject_id for name in bare for subject_id in self._padded[key].get(hash(name), ())]
        newest_first = sorted(subjects.load(db, gallery, ids), reverse=True)
        return {text.trimmed(subject.name): subject for subject in newest_first}
