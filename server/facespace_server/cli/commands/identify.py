"""`facespace identify` and `facespace verify`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

import facespace
from facespace import (
    FacespaceError,
    Identification,
    IdentifiedItem,
    InvalidInputError,
    Outcome,
    Quality,
)
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files.folders import find_images, find_one
from facespace_server.cli.options import (
    AsJson,
    FaceBox,
    FalseMatchRate,
    SourceLabel,
    check_one_format,
    grouped,
    numbers,
)
from facespace_server.cli.output import Exit
from facespace_server.wording import count
lazy from facespace_server.cli.files.annotation import annotated

_USUAL_FOLDER = Path("annotated")
_COLUMNS = ("file", "outcome", "subject", "distance", "threshold")
_NO_FACE = Identification(Outcome.NO_FACE, (), 0, 0, None)
_VERDICTS = {
    Outcome.UNKNOWN: "unknown: nobody who is enrolled",
    Outcome.AMBIGUOUS: "ambiguous: too near two people to tell",
    Outcome.NO_FACE: "no face",
}


class ResultRow(NamedTuple):
    """One line of the result: a face, or a file that could not be used."""

    file: str
    face: Identification | None
    error: FacespaceError | None = None
    between: tuple[str, ...] = ()  # The two subjects of an ambiguous face, if the key may see them.

    @classmethod
    def of(cls, file: str, face: Identification, top_k: int) -> ResultRow:
        rivals = face.candidates[:2] if face.outcome is Outcome.AMBIGUOUS else ()
        shown = replace(face, candidates=face.candidates[:top_k])
        return cls(file, shown, between=tuple(rival.subject for rival in rivals))

    def cells(self) -> tuple[object, ...]:
        """The values of `_COLUMNS`."""
        if self.face is None:
            return self.file, "error", None, None, None
        face = self.face
        distance = face.candidates[0].distance if face.candidates else None
        threshold = None if face.outcome is Outcome.NO_FACE else face.threshold
        return self.file, face.outcome, face.subject, distance, threshold

    def metadata(self, keys: Sequence[str]) -> list[str | None]:
        """The values of the matched subject, and never of a candidate who is only near."""
        entries = self.face.candidates[0].metadata if self.face and self.face.matched else {}
        return [entries.get(key) for key in keys]

    @property
    def box(self) -> facespace.Box | None:
        return None if self.face is None else self.face.box

    @property
    def quality(self) -> Quality | None:
        return None if self.face is None else self.face.quality


@grouped
def identify(
    paths: Annotated[list[Path], typer.Argument(help="Images, arrays, or folders of them.")],
    server: GalleryConnection,
    all_faces: Annotated[
        bool, typer.Option("--all-faces", help="Every face in a photo, not only the main one.")
    ] = False,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="All are views of one person: give one answer.")
    ] = False,
    top_k: Annotated[int, typer.Option("--top-k", "-k", min=1, help="Candidates to list.")] = 5,
    false_match_rate: FalseMatchRate = None,
    box: FaceBox = None,
    label: SourceLabel = "",
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Write copies with boxes and names drawn on.")
    ] = False,
    target: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write those copies to this folder, or one to this file.",
            show_default=str(_USUAL_FOLDER),
        ),
    ] = None,
    metadata: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Add this metadata to the CSV as a column; repeatable."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV: a row a face.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: a line a face.")] = False,
) -> None:
    """Say who is in each image. A stranger is "unknown"."""
    if annotate:
        target = target or _USUAL_FOLDER
    if sequence and (all_faces or target):
        raise typer.BadParameter("--sequence does not go with --all-faces, --annotate or --output.")
    check_one_format(as_csv, as_json)
    if metadata and not as_csv:
        raise typer.BadParameter("--metadata needs --csv. JSON always has the metadata.")
    asked_k = max(top_k, 2)  # An ambiguous face is between two.
    found = find_images(paths)
    corners = numbers(box, "--box")
    pictures = (sample.picture(corners) for sample in found.samples)
    unread = [ResultRow(file, None, InvalidInputError(why)) for file, why in found.skipped]
    totals: Counter[str] = Counter()

    with server.open() as gallery:
        items: Iterable[IdentifiedItem]
        if sequence:
            one = gallery.identify_sequence(
                pictures, top_k=asked_k, false_match_rate=false_match_rate, label=label
            )
            items = [IdentifiedItem(", ".join(map(str, paths)), (one,))]
        else:
            items = gallery.identify_many(
                pictures,
                top_k=asked_k,
                false_match_rate=false_match_rate,
                label=label,
                all_faces=all_faces,
            )
        if target:
            items = annotated(found.samples, items, target)
        # Lines that scroll by on the terminal show progress well enough, and would break a bar.
        scrolling = (as_csv or as_json) and sys.stdout.isatty()
        answered = _rows(items, len(found.samples), top_k, hide_progress=scrolling)
        rows = _counted(chain(unread, answered), totals)
        if as_json:
            _print_json_lines(rows)
        elif as_csv:
            _print_csv(rows, metadata or ())
        else:
            _print_table(list(rows), boxes=all_faces)
    if totals["errors"]:
        raise typer.Exit(Exit.PARTLY_DONE if totals["faces"] else Exit.FAILED)


@grouped
def verify(
    name: Annotated[str, typer.Argument(help="Who it is meant to be.")],
    image: Annotated[Path, typer.Argument(help="An image or an array.")],
    server: GalleryConnection,
    false_match_rate: FalseMatchRate = None,
    box: FaceBox = None,
    label: SourceLabel = "",
    as_json: AsJson = False,
) -> None:
    """Say whether an image shows one named person. The exit code is 0 only if it does."""
    picture = find_one(image).picture(numbers(box, "--box"))
    with server.open() as gallery:
        result = gallery.verify(name, picture, false_match_rate=false_match_rate, label=label)
    if as_json:
        output.print_json({"matched": result.matched} | output.json_value(result))
    elif result.outcome is Outcome.NO_FACE:
        output.say(f"{image} shows no face.")
    elif why := _too_poor(result.quality):
        output.say(f"{image} cannot be matched with {name}: {why}")
    else:
        output.say(f"{image} {'matches' if result else 'does not match'} {name}.")
        output.details({"distance": result.distance, "threshold": result.threshold})
    if not result:
        raise typer.Exit(Exit.NO_MATCH)


def _rows(
    items: Iterable[IdentifiedItem], total: int, top_k: int, *, hide_progress: bool
) -> Iterator[ResultRow]:
    stage = f"Identifying {count(total, 'image')}"
    with output.progress(stage, hidden=hide_progress) as advance:
        for done, item in enumerate(items, 1):
            advance(stage, done / total)
            if item.error:
                yield ResultRow(item.label, None, item.error)
            else:
                for face in item.faces or [_NO_FACE]:
                    yield ResultRow.of(item.label, face, top_k)


def _counted(rows: Iterable[ResultRow], totals: Counter[str]) -> Iterator[ResultRow]:
    for row in rows:
        totals["errors" if row.error else "faces"] += 1
        yield row


def _print_json_lines(rows: Iterable[ResultRow]) -> None:
    """The table's columns, then every other field of `Identification`, then the row's own."""
    for row in rows:
        line = dict(zip(_COLUMNS, row.cells(), strict=True))
        for name, value in output.json_value(_NO_FACE if row.face is None else row.face).items():
            line.setdefault(name, value)
        line["model_version"] = line["model_version"] or None
        output.print_json(line | {"error": row.error, "between": row.between or None})


def _print_csv(rows: Iterable[ResultRow], metadata_keys: Sequence[str]) -> None:
    def cells(row: ResultRow) -> tuple[object, ...]:
        problems = ", ".join(row.quality.problems) if row.quality else ""
        box, between = row.box or [None] * 4, row.between or [None] * 2
        error = str(row.error or "")
        return (*row.cells(), *box, error, problems, *between, *row.metadata(metadata_keys))

    columns = [*_COLUMNS, *facespace.Box._fields, "error", "problems", "between_1", "between_2"]
    # The prefix keeps a key such as "file" apart from our own column, and from being a formula.
    columns += [f"metadata.{output.printable(key)}" for key in metadata_keys]
    output.write_csv(sys.stdout, columns, map(cells, rows))


def _print_table(rows: list[ResultRow], *, boxes: bool) -> None:
    answered = [row for row in rows if row.face is not None]
    if len(rows) == 1 and (face := rows[0].face) is not None:
        why = _too_poor(face.quality)
        verdict = f"unknown: {why}" if why else face.subject or _VERDICTS[face.outcome]
        if rows[0].between:
            verdict = f"ambiguous: too near {' and '.join(rows[0].between)} to tell"
        output.say(f"{rows[0].file}: {verdict}")
        if face.candidates:
            nearest = ((c.subject, c.distance, face.threshold, c.matched) for c in face.candidates)
            output.say()
            output.table(("nearest", "distance", "threshold", "matched"), nearest)
        return
    optional: dict[str, list[object]] = {
        "box": [row.box if boxes else None for row in answered],
        "between": [" or ".join(row.between) for row in answered],
    }
    added = {heading: values for heading, values in optional.items() if any(values)}
    if answered:
        lines = zip(answered, *added.values(), strict=True)
        output.table((*_COLUMNS, *added), ((*row.cells(), *rest) for row, *rest in lines))
    for row in rows:
        if row.error:
            output.note(f"Error: {output.about(row.file, str(row.error))}")
        elif why := _too_poor(row.quality):
            where = f" at {tuple(row.box)}" if boxes and row.box else ""
            output.note(f"{row.file}{where} is unknown: {why}")


def _too_poor(quality: Quality | None) -> str | None:
    """Why a face cannot be recognised and what to do, if its quality is the cause."""
    if quality is None or quality.usable:
        return None
    return f"the picture is too poor ({', '.join(quality.problems)}). {quality.advice}"
