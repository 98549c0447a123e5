"""The rules for callers' text: names, labels and metadata."""

import json
import unicodedata
from collections.abc import Mapping

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_store.subjects import NO_METADATA

_MOST_COMPOSED = 4  # Code points that NFC can turn into one.


def name(text: str, of: str) -> str:
    """A name in the form in which it is stored and compared."""
    what = f"The {of}'s name"
    if not text.strip():
        raise InvalidInputError(f"{what} is empty. Give one.")
    # Normalising takes quadratic time, under the interpreter's lock, so a hopeless text is spared.
    if len(text) <= _MOST_COMPOSED * limits.NAME_CHARACTERS:
        text = unicodedata.normalize("NFC", text)
    return _bounded(text, what, limits.NAME_CHARACTERS)


def label(text: str) -> str:
    return _bounded(text, "The image's label", limits.SOURCE_CHARACTERS)


def metadata(entries: Mapping[str, str], over: str = NO_METADATA) -> str:
    """`entries` as JSON, laid over the metadata `over`."""
    if not entries:
        return over
    text = json.dumps(json.loads(over) | dict(entries), ensure_ascii=False, sort_keys=True)
    remedy = "Keep a reference to your own records instead."
    limits.check("The metadata", len(text.encode()), limits.METADATA_BYTES, "bytes", remedy)
    return text


def _bounded(text: str, what: str, limit: int) -> str:
    limits.check(what, len(text), limit, "characters", "Shorten it.")
    if "\0" in text:
        raise InvalidInputError(f"{what} holds a NUL character. Remove it.")
    return text
