"""Finding subjects by part of a name, or by metadata.

It is done here and not in SQL, because SQLite and PostgreSQL disagree about case and accents.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from facespace_server.galleries import text

# The accents of Latin, Greek and Cyrillic, and the optional vowel signs of Hebrew and Arabic. The
# marks of other scripts, such as Devanagari's vowels, make a different letter.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")
# What Unicode does not take apart, with what people type for it.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "þ": "th", "æ": "ae", "œ": "oe"}
_PLAIN |= {"\N{LATIN SMALL LETTER DOTLESS I}": "i", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")


class SubjectFilter:
    """Passes those whose name contains some text, and whose metadata has all of some entries."""

    def __init__(self, name_contains: str, metadata: Mapping[str, str]) -> None:
        text.metadata(metadata)  # It has the same limit as a subject's.
        self._part = _folded(text.part_of_name(name_contains))
        self._entries = dict(metadata)
        self._texts = [*metadata.values(), *metadata]

    @property
    def passes_everyone(self) -> bool:
        return not (self._part or self._entries)

    def ids_among(self, subjects: Iterable[tuple[int, str, str]]) -> Iterator[int]:
        """`subjects` are ids, names, and metadata as JSON."""
        for subject_id, name, metadata in subjects:
            if self._part and self._part not in _folded(name):
                continue
            if not self._entries or self._has_entries(metadata):
                yield subject_id

    def _has_entries(self, metadata: str) -> bool:
        # Parsing is slow, and JSON with no escapes holds each of its texts as it is.
        if "\\" not in metadata and not all(each in metadata for each in self._texts):
            return False
        return bool(self._entries.items() <= json.loads(metadata).items())


def _folded(name: str) -> str:
    """In lower case, without accents."""
    if name.isascii():
        return name.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).casefold()
    # Composed again, so that part of a Korean syllable does not match the whole.
    return unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda found: _PLAIN[found[0]], bare))
