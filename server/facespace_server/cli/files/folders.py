"""Finds the samples in files and folders, and the name of the person in each."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

lazy import numpy as np
lazy from numpy.typing import ArrayLike, NDArray

import facespace
from facespace.errors import InvalidInputError
from facespace_server.wording import count
lazy from facespace_server.cli.files.arrays import ArrayFile, unpack

_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|mpo|png|p[bgpn]m|bmp|gif|tiff?|webp|avif|hei[cf]|np[yz])$", re.IGNORECASE
)
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|P[1-6]\s+[#\d]|BM.{4}\0{4}|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP"
    rb"|.{4}ftyp(hei[cx]|hevc|m[is]f1|avi[fs])",
    re.DOTALL,
)
_NAMELESS = re.compile(r"(img|dscn?|pxl)?[\d _-]+", re.IGNORECASE)
# What stands before the number in an id: E0001, HR-17, staff_204.
_ID_PREFIX = re.compile(
    r"([a-zA-Z]|[A-Z]{2,3}|(?i:id|no|emp|employee|staff|user|member|student|badge|person|subject))"
    r"[ _.#-]*"
)
# More files than this named word_1, word_2, ... probably show many people, and not one.
_MOST_PHOTOS_OF_ONE = 20
_OPTIONAL_NUMBER = r"^(.+?)(?:[ _-]+\(?\d+\)?)?$"
_JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")

type _Content = Path | ArrayLike  # A dataclass would evaluate this, and so load NumPy.


@dataclass(frozen=True)
class LocalSample:
    """One sample: an image file or an array. `subject` is empty for a probe."""

    subject: str
    label: str
    content: _Content

    def picture(self, box: tuple[int, ...] | None = None) -> facespace.Picture:
        """The sample, for the SDK."""
        return facespace.Picture(self.content, box, self.label)

    def read(self) -> bytes | NDArray[Any]:
        """The sample, for the imaging package."""
        if not isinstance(self.content, Path):
            return np.asarray(self.content)
        try:
            return self.content.read_bytes()
        except OSError as error:
            raise InvalidInputError(f"{self.label} cannot be read: {error.strerror}.") from error


class Skipped(NamedTuple):
    label: str
    why: str


@dataclass(frozen=True)
class FoundSamples:
    """The samples in natural order, what could not be used, and the files that are no images."""

    samples: list[LocalSample] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    ignored: list[Path] = field(default_factory=list)


def find_images(paths: Iterable[Path], subject: str = "") -> FoundSamples:
    """List files, and all that is under folders, as samples of one `subject`."""
    paths, found = list(paths), FoundSamples()
    for path in paths:
        for file in _walk(path, found) if path.is_dir() else [path]:
            found.samples.extend(
                LocalSample(subject, label, content)
                for label, _, content in _samples_in(file, found)
            )
    return _not_empty(found, paths)


def find_one(path: Path) -> LocalSample:
    """The one sample in a file."""
    samples = find_images([path]).samples
    if len(samples) > 1:
        raise InvalidInputError(f"{path} holds {len(samples):,} samples. Name a file with one.")
    return samples[0]


def find_people(paths: Iterable[Path], name_pattern: str | None = None) -> FoundSamples:
    """List samples under the name of their top folder, or the one that their file gives."""
    from_name = None if name_pattern is None else _name_reader(name_pattern)
    paths, found = list(paths), FoundSamples()
    nameless: list[Path] = []
    for root in paths:
        root.stat()
        for file in _walk(root, found) if root.is_dir() else [root]:
            folders = file.relative_to(root).parts[:-1]
            top_folder = folders[0] if folders else None
            subject = from_name(file.name) if from_name else top_folder
            for label, name_in_file, content in _samples_in(file, found):
                if name := name_in_file or subject:
                    found.samples.append(LocalSample(_nfc(name), label, content))
                else:
                    nameless.append(file)
    if nameless and not found.samples:
        raise InvalidInputError(_naming_advice(nameless, name_pattern))
    why = "does not fit the name pattern" if from_name else "is in no person's folder"
    found.skipped.extend(Skipped(str(f), f"{f} {why}.") for f in dict.fromkeys(nameless))
    return _not_empty(found, paths)


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """A key that sorts 2 before 10, whatever the case and the Unicode form."""
    parts = re.split(r"(\d+)", _nfc(name).casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _walk(folder: Path, found: FoundSamples, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    # Follow links, unless they lead back to a folder above.
    if (real := folder.resolve()) in above:
        return
    try:
        children = sorted(os.scandir(folder), key=lambda child: _natural_order(child.name))
    except OSError as error:
        found.skipped.append(Skipped(str(folder), f"{folder} cannot be read: {error.strerror}."))
        return
    for child in children:
        path = folder / child.name
        if child.name.startswith(".") or child.name in _JUNK_FOLDERS:
            continue
        # DirEntry.is_dir would raise for a link that points to itself.
        if os.path.isdir(child):  # noqa: PTH112
            yield from _walk(path, found, (*above, real))
        elif _is_sample(path):
            yield path
        else:
            found.ignored.append(path)


def _is_sample(path: Path) -> bool:
    if path.exists() and not path.is_file():
        return False
    if _SUFFIX.search(path.name):
        return True
    try:
        with path.open("rb") as file:
            return bool(_SIGNATURE.match(file.read(32)))
    except OSError:
        # Keep it, so that the error is reported when it is read.
        return True


def _samples_in(file: Path, found: FoundSamples) -> list[tuple[str, str | None, Any]]:
    suffix = file.suffix.lower()
    if suffix not in (".npy", ".npz"):
        return [(str(file), None, file)]
    try:
        return [(str(file), None, ArrayFile(file))] if suffix == ".npy" else unpack(file)
    except InvalidInputError as error:
        found.skipped.append(Skipped(str(file), str(error)))
        return []


def _name_reader(pattern: str) -> Callable[[str], str | None]:
    source = pattern = _nfc(pattern)
    if "{name}" in pattern:
        wildcards = {"{name}": "(.+)", "*": ".*?", "?": "."}
        parts = re.split(r"(\{name\}|\*|\?)", pattern)
        source = f"(?i)^{''.join(wildcards.get(part) or re.escape(part) for part in parts)}$"
    try:
        expression = re.compile(source)
    except re.error:
        expression = re.compile("")
    if not expression.groups:
        raise InvalidInputError(
            f"The name pattern {pattern!r} does not say where the name is. "
            "Write one like '{name}_*', or a regular expression with a group."
        )

    def read(file_name: str) -> str | None:
        file_name = _nfc(file_name)
        match = expression.search(_SUFFIX.sub("", file_name)) or expression.search(file_name)
        return match[expression.groupindex.get("name", 1)] if match else None

    return read


def _naming_advice(files: list[Path], pattern: str | None) -> str:
    stems, first = [_SUFFIX.sub("", file.name) for file in files], files[0]
    suggestion = _suggestion(stems)
    read = _name_reader(suggestion)
    people = len({read(file.name) for file in files})
    option = (
        f"--name-pattern '{suggestion}', which reads {first.name} as {read(first.name)!r} "
        f"and finds {count(people, 'person', 'people')}"
    )
    if pattern is not None:
        return f"No file's name fits {pattern!r}. Try {option}."
    if len(files) == 1 or all(map(_NAMELESS.fullmatch, stems)):
        numbered = len(files) > 1 and all(stem[0].isdigit() for stem in stems)
        ids = f" If the numbers are people's ids, pass {option}." if numbered else ""
        return (
            f"Nothing says who is in {first}. For one person, pass --name NAME; "
            f"for several, name a folder that has a folder for each.{ids}"
        )
    return (
        f"{first} is in no person's folder. For one person, pass --name NAME; "
        f"for several, make a folder for each, or pass {option}."
    )


def _suggestion(stems: list[str]) -> str:
    """The first pattern that suits the files and reads names, or else the whole of each stem."""
    for pattern in _suitable_patterns(stems):
        names = set(map(_name_reader(pattern), stems))
        all_alike = len(names) == 1 and len(stems) > _MOST_PHOTOS_OF_ONE
        if not all_alike and not all(_ID_PREFIX.fullmatch(name or "") for name in names):
            return pattern
    return "{name}"


def _suitable_patterns(stems: list[str]) -> Iterator[str]:
    """Patterns that take the end of each stem for what tells one person's photos apart."""
    for mark in "_-. ":  # Ada_1, Ada (2)
        if all(re.fullmatch(rf".+{re.escape(mark)}\(?\d+\)?", stem) for stem in stems):
            yield f"{{name}}{mark}*"
    if all(re.fullmatch(r"\D+\d+", stem) for stem in stems):  # ada1
        yield r"^(\D+)"
    # These suit almost any name, so they count only if some files then share a name.
    marked = [f"{{name}}{mark}*" for mark in "_-." if all(mark in stem[1:] for stem in stems)]
    for pattern in *marked, _OPTIONAL_NUMBER:  # s01.happy; Ada, Ada_2
        if len(set(map(_name_reader(pattern), stems))) < len(set(stems)):
            yield pattern


def _not_empty(found: FoundSamples, paths: list[Path]) -> FoundSamples:
    if found.samples:
        return found
    if found.skipped:
        raise InvalidInputError(found.skipped[0].why)
    where = ", ".join(map(str, paths))
    raise InvalidInputError(f"There is no image or array in {where}. Check the path.")


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
