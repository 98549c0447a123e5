"""Reads a CSV file of people: a column of names, one of photos, and the rest as metadata."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from facespace.errors import InvalidInputError
from facespace_server.cli.files.folders import FoundSamples, LocalSample, Skipped, find_images

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_SEPARATORS = ",;\t|"
_MOST_ROWS_TO_HEADINGS = 20
_HOW_TO_SAVE = 'In the spreadsheet, choose Save As and then "CSV UTF-8".'

# The usual headings, as `_simplified` writes them.
_PERSON = "(person|subject|employee|staff|student|member|badge)"
_NAME = re.compile(f"(full|display|{_PERSON})?names?|person|subject")
_FIRST_NAME = re.compile("(first|given|fore)name")
_LAST_NAME = re.compile("(last|family|sur)name")
_ID = re.compile(f"id|{_PERSON}(id|no|number)")
_PHOTO = re.compile(r"((photo|image|picture|img)s?(file)?(name|path)?|file(name|path)?|path)\d*")

_TEXT_FORMULA = re.compile(r'^="(.*)"$')  # How an export keeps the zeros of 007.
# A failed formula, or a long number whose last digits the spreadsheet has dropped.
_LOST_VALUE = re.compile(r"#(N/A|[A-Z/0]+[!?])|\d([.,]\d+)?E\+\d+")


@dataclass(frozen=True)
class RowSample(LocalSample):
    """A sample that a row names. `metadata` is from all the rows of its subject."""

    row: str  # Such as "people.csv, row 7".
    metadata: dict[str, str]


class _Row(NamedTuple):
    number: int  # As the spreadsheet shows it.
    cells: list[str]


class _Columns(NamedTuple):
    """The headings, and the places of the columns that are not metadata."""

    headings: list[str]
    name: list[int]  # Several are joined, as a first and a last name.
    photos: list[int]

    def metadata(self, cells: list[str]) -> dict[str, str]:
        return {
            heading: cell
            for place, (heading, cell) in enumerate(zip(self.headings, cells, strict=False))
            if heading and cell and place not in self.name + self.photos
        }


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES and not path.is_dir()


class Spreadsheet:
    """The samples that a file lists. A row that cannot be used is skipped, by its number.

    With no `name_columns` or `photo_columns`, those are found by their usual headings.
    """

    def __init__(self, path: Path, name_columns: Sequence[str], photo_columns: Sequence[str]):
        self.found = FoundSamples()
        self.warnings: list[str] = []
        self._path = path
        self._metadata: dict[str, dict[str, str]] = {}  # By subject.
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._columns, rows = _read_table(path, name_columns, photo_columns)
        for row in rows:
            if any(row.cells) and row.cells != self._columns.headings:
                self._add_row(f"{path}, row {row.number}", row.cells)
        if not (self.found.samples or self.found.skipped):
            raise InvalidInputError(f"{path} has only headings. Add a row for each photo.")

    def _add_row(self, row: str, cells: list[str]) -> None:
        width = len(self._columns.headings)
        cells = cells + [""] * (width - len(cells))
        # A doubled or a no-break space must not make a second person.
        name = " ".join(word for place in self._columns.name for word in cells[place].split())
        photos = [cells[place] for place in self._columns.photos if cells[place]]
        if len(cells) > width:
            why = "It has more cells than there are headings. Quote text that holds a separator."
        elif not name:
            why = "It has no name. Give one in every row."
        elif _LOST_VALUE.fullmatch(name):
            why = f"The spreadsheet has turned its name into {name}. Type it again, as text."
        else:
            self._add_metadata(row, name, self._columns.metadata(cells))
            for photo in photos:
                self._add_photo(row, name, photo)
            if photos:
                return
            why = f"It has no photo of {name!r}."
        self.found.skipped.append(Skipped(row, why))

    def _add_metadata(self, row: str, name: str, entries: dict[str, str]) -> None:
        known = self._metadata.setdefault(name, {})
        for heading, value in entries.items():
            if (first := known.setdefault(heading, value)) == value:
                continue
            conflict = f"{row} gives {name!r} the {heading} {value!r}, but an earlier row {first!r}"
            if _ID.fullmatch(_simplified(heading)):
                raise InvalidInputError(
                    f"{conflict}. If they are two people, give them different names, or pass "
                    f"--name-column {heading!r}. Nothing was enrolled."
                )
            self.warnings.append(f"{conflict}, which is kept.")

    def _add_photo(self, row: str, name: str, photo: str) -> None:
        try:
            found = find_images([self._locate(photo)])
        except (InvalidInputError, OSError) as error:
            self.found.skipped.append(Skipped(row, str(error)))
            return
        self.found.samples.extend(
            RowSample(name, each.label, each.content, row, self._metadata[name])
            for each in found.samples
        )
        self.found.skipped.extend(Skipped(row, why) for _, why in found.skipped)
        self.found.ignored.extend(found.ignored)

    def _locate(self, photo: str) -> Path:
        """The file that a cell names. As on Windows, a backslash separates and case is free."""
        photo = photo.strip('"')  # Windows' "Copy as path" adds them.
        advice = f"Give its path from the folder of {self._path.name}."
        if "://" in photo:
            raise InvalidInputError(f"{photo} is a link. Download the photo. {advice}")
        if PureWindowsPath(photo).drive:
            raise InvalidInputError(f"{photo} is on a Windows drive. {advice}")
        path = self._path.parent
        for part in Path(photo.replace("\\", "/")).parts:
            matches = [path / part] if (path / part).exists() else self._named_like(path, part)
            if len(matches) != 1:
                raise InvalidInputError(f"There is no file {photo}. {advice}")
            [path] = matches
        return path

    def _named_like(self, folder: Path, name: str) -> list[Path]:
        """The files of a folder with this name, whatever its case and Unicode form."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for child in folder.iterdir() if folder.is_dir() else ():
                listing.setdefault(_caseless(child.name), []).append(child)
        return self._listings[folder].get(_caseless(name), [])


def _read_table(
    path: Path, name_columns: Sequence[str], photo_columns: Sequence[str]
) -> tuple[_Columns, Iterator[_Row]]:
    """The columns, and the rows below their headings. A title may stand above those.

    The separator is the one that splits some row into a name heading and a photo heading.
    """
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise InvalidInputError(f"{path} is a workbook, not a CSV file. {_HOW_TO_SAVE}")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. {_HOW_TO_SAVE}") from None
    widest: list[str] = []
    for separator in _SEPARATORS:
        # Not strict, because quotes look misplaced under the wrong separator.
        for row in islice(_rows(path, text, separator, strict=False), _MOST_ROWS_TO_HEADINGS):
            headings = [_simplified(cell) for cell in row.cells]
            name = _named(headings, name_columns) if name_columns else _usual_name(headings)
            photos = _named(headings, photo_columns) if photo_columns else _like(_PHOTO, headings)
            if name and photos:
                if not name_columns:
                    _check_one_name(path, row.cells, name)
                if not photo_columns:
                    _check_one_kind_of_photo(path, row.cells, photos)
                _check_distinct(path, row.cells)
                below = islice(_rows(path, text, separator, strict=True), row.number, None)
                return _Columns(row.cells, name, photos), below
            widest = max(widest, row.cells, key=len)
    wanted = " and ".join(map(repr, [*(name_columns or ["name"]), *(photo_columns or ["photo"])]))
    seen = f" It has {', '.join(map(repr, widest))[:200]}." if widest else ""
    raise InvalidInputError(
        f"{path} has no row with the headings {wanted}.{seen} "
        "Add such a row, or name your own headings with --name-column and --photo-column."
    )


def _rows(path: Path, text: str, separator: str, *, strict: bool) -> Iterator[_Row]:
    """Each row, without the empty cells at its end."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 0
    try:
        for number, raw in enumerate(reader, 1):
            cells = [_value(cell) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            yield _Row(number, cells)
    except csv.Error:
        raise InvalidInputError(
            f"{path}, row {number + 1} has a quote that is not closed at the end of its cell. "
            "Close it, or remove it."
        ) from None


def _value(cell: str) -> str:
    return unicodedata.normalize("NFC", _TEXT_FORMULA.sub(r"\1", cell.strip()))


def _named(headings: list[str], wanted: Sequence[str]) -> list[int]:
    """The places of the `wanted` headings, if all are there."""
    simple = [_simplified(heading) for heading in wanted]
    return [headings.index(each) for each in simple] if set(simple) <= set(headings) else []


def _like(usual: re.Pattern[str], headings: list[str]) -> list[int]:
    return [place for place, heading in enumerate(headings) if usual.fullmatch(heading)]


def _usual_name(headings: list[str]) -> list[int]:
    whole, first, last = (_like(usual, headings) for usual in (_NAME, _FIRST_NAME, _LAST_NAME))
    if whole:
        # Beside a first name alone, "name" may be the last name. Both are given, to be refused.
        return whole + (first + last if bool(first) != bool(last) else [])
    return first + last if first and last else _like(_ID, headings)


def _check_one_name(path: Path, headings: list[str], places: list[int]) -> None:
    first, *others = (_simplified(headings[place]) for place in places)
    is_first_and_last = (
        len(others) == 1 and _FIRST_NAME.fullmatch(first) and _LAST_NAME.fullmatch(others[0])
    )
    if others and not is_first_and_last:
        raise _unclear(path, headings, places, "name")


def _check_one_kind_of_photo(path: Path, headings: list[str], places: list[int]) -> None:
    """Numbered columns all hold photos, but of "photo" and "file", only one may."""
    if len({_simplified(headings[place]).rstrip("0123456789") for place in places}) > 1:
        raise _unclear(path, headings, places, "photo")


def _unclear(path: Path, headings: list[str], places: list[int], what: str) -> InvalidInputError:
    choices = " or ".join(repr(headings[place]) for place in places)
    return InvalidInputError(
        f"In {path}, the {what} could be in {choices}. "
        f"Say which with --{what}-column, or repeat that option to use several."
    )


def _check_distinct(path: Path, headings: list[str]) -> None:
    for heading in headings:
        if heading and headings.count(heading) > 1:
            raise InvalidInputError(f"{path} has two columns called {heading!r}. Rename one.")


def _simplified(heading: str) -> str:
    """Such as "fullname" for "Full Name" and "full_name"."""
    return re.sub(r"[\W_]", "", _caseless(heading))


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
