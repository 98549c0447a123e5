"""The rules for callers' text: names, labels and metadata."""

import json
import unicodedata
from collections.abc import Mapping

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_store.subjects import NO_METADATA

_MOST_COMPOSED = 4  # Code points that NFC can turn into one.
# Unicode's white space, and the spaces of no width that come along with pasted text.
SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u180e\u200b\u2060\ufeff"
)


def name(text: str, of: str) -> str:
    """A name in the form in which it is stored and compared."""
    what = f"The {of}'s name"
    if not text.strip():
        raise InvalidInputError(f"{what} is empty. Give one.")
    # Normalising takes quadratic time, so skip it for a name that is too long anyway.
    if len(text) <= _MOST_COMPOSED * limits.NAME_CHARACTERS:
        text = unicodedata.normalize("NFC", text)
    return _bounded(text, what, limits.NAME_CHARACTERS)


def trimmed(name: str) -> str:
    """A subject's name without the spaces around it, unless it has nothing else."""
    return name.strip(SPACES) or name


def part_of_name(text: str) -> str:
    return _bounded(text, "The text to look for", limits.NAME_CHARACTERS).strip(SPACES)


def label(text: str, what: str = "The image's label") -> str:
    return _bounded(text, what, limits.SOURCE_CHARACTERS)


def storable_label(text: str) -> str:
    """A search takes an image with any label, and must not fail because its gallery keeps that."""
    return text[-limits.SOURCE_CHARACTERS :].replace("\0", "\N{REPLACEMENT CHARACTER}")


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
