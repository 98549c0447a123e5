"""`facespace enroll`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

import facespace
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files.folders import FoundSamples, Skipped, find_images, find_people
from facespace_server.cli.files.spreadsheet import RowSample, Spreadsheet, is_spreadsheet
from facespace_server.cli.options import (
    AsJson,
    FaceBox,
    FramingName,
    NamePattern,
    grouped,
    numbers,
    pairs,
)
from facespace_server.cli.output import Exit
from facespace_server.wording import count

_SHOWN = 20
_WARNINGS = {
    "matches_other": "match someone with another name",
    "far_from_own": "are unlike the others with their name",
    "poor_quality": "are too poor to tell people apart",
    "other_metadata": "have metadata that differs from an earlier row's",
}


@dataclass
class EnrolmentSummary:
    """The totals of an enrolment. `subjects` are those with a sample, new or not."""

    gallery: str
    skipped: list[Skipped]
    ignored: list[Path]
    framing: str | None = None
    enrolled: int = 0
    duplicates: int = 0
    subjects: set[str] = field(default_factory=set)
    warnings: dict[str, str] = field(default_factory=dict)  # From message to kind.

    def add(self, subject: str, sample: facespace.EnrolledSample) -> None:
        self.subjects.add(subject.strip())
        if sample.duplicate:
            self.duplicates += 1
        else:
            self.enrolled += 1

    def warn(self, warnings: Iterable[facespace.EnrollmentWarning]) -> None:
        self.warnings |= {warning.message: warning.kind for warning in warnings}


@grouped
def enroll(
    paths: Annotated[
        list[Path],
        typer.Argument(help="A folder with a folder for each person, a CSV file, or images."),
    ],
    server: GalleryConnection,
    name: Annotated[str | None, typer.Option(help="Enrol all of it as this one person.")] = None,
    name_pattern: NamePattern = None,
    name_column: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADING", help="The CSV column of names; repeat it to join several."),
    ] = None,
    photo_column: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADING", help="The CSV column of photo paths; repeatable."),
    ] = None,
    framing: FramingName = None,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A note to keep; repeatable.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Refuse a --name that exists.")] = False,
    box: FaceBox = None,
    as_json: AsJson = False,
) -> None:
    """Enrol people from images, arrays or a CSV file. Running it again adds nothing."""
    one_call = name is not None and not any(path.is_dir() for path in paths)
    if name is not None and name_pattern is not None:
        raise typer.BadParameter("Give --name or --name-pattern, not both.")
    if (new or box) and not one_call:
        raise typer.BadParameter("--new and --box need --name, and files rather than a folder.")
    values, corners = pairs(metadata, "--metadata"), numbers(box, "--box")
    sheet = None
    if all(map(is_spreadsheet, paths)):
        if len(paths) > 1 or name is not None or name_pattern is not None:
            raise typer.BadParameter("Give one CSV file, with neither --name nor --name-pattern.")
        sheet = Spreadsheet(paths[0], name_column or (), photo_column or ())
        found = sheet.found
    elif name_column or photo_column:
        raise typer.BadParameter("--name-column and --photo-column need one CSV file.")
    else:
        found = find_people(paths, name_pattern) if name is None else find_images(paths, name)

    with server.open() as gallery:
        if name is not None and one_call:
            pictures = [sample.picture(corners) for sample in found.samples]
            done = gallery.enroll(name, pictures, metadata=values, new=new, framing=framing)
            summary = EnrolmentSummary(gallery.name, found.skipped, found.ignored, done.framing)
            summary.warn(done.warnings)
            for sample in done.samples:
                summary.add(done.subject, sample)
        else:
            summary = enroll_all(gallery, found, framing, values)
    if sheet:
        summary.warnings |= dict.fromkeys(sheet.warnings, "other_metadata")

    if as_json:
        totals = {"subjects": len(summary.subjects), "warnings": list(summary.warnings)}
        output.print_json(output.json_value(summary) | totals)
    else:
        print_summary(summary)
    if summary.skipped:
        raise typer.Exit(Exit.PARTLY_DONE if summary.subjects else Exit.FAILED)


def enroll_all(
    gallery: facespace.Gallery,
    found: FoundSamples,
    framing: str | None,
    metadata: Mapping[str, str],
) -> EnrolmentSummary:
    """Stream the samples to the server, with a progress bar."""
    summary = EnrolmentSummary(gallery.name, list(found.skipped), found.ignored)
    items = (
        (each.subject, each.picture(), {**metadata, **each.metadata})
        if isinstance(each, RowSample)
        else (each.subject, each.picture(), metadata)
        for each in found.samples
    )
    stage = f"Enrolling {count(len(found.samples), 'image')}"
    try:
        with output.progress(stage) as advance:
            for done, item in enumerate(gallery.enroll_many(items, framing=framing), 1):
                advance(stage, done / len(found.samples))
                summary.warn(item.warnings)
                summary.framing = item.framing or summary.framing
                if item.sample:
                    summary.add(item.subject, item.sample)
                else:
                    sample = found.samples[done - 1]
                    label = sample.row if isinstance(sample, RowSample) else item.label
                    summary.skipped.append(Skipped(label, str(item.error)))
    except KeyboardInterrupt, facespace.FacespaceError:
        if summary.enrolled:
            output.note(
                f"Enrolled {summary.enrolled:,} or more, then stopped. Run it again to go on."
            )
        raise
    return summary


def print_summary(summary: EnrolmentSummary) -> None:
    """Say what was enrolled, and what was left out and why."""
    where = f"{summary.gallery!r} ({summary.framing})" if summary.framing else repr(summary.gallery)
    people = count(len(summary.subjects), "person", "people")
    added = f"{count(summary.enrolled, 'face')} of {people}" if summary.enrolled else "nothing"
    again = f"; {summary.duplicates:,} already there" if summary.duplicates else ""
    output.say(f"Enrolled {added} in {where}{again}.")
    if summary.ignored:
        names = ", ".join(sorted({path.name for path in summary.ignored})[:5])
        output.note(
            f"Ignored {count(len(summary.ignored), 'file')} of other kinds, such as {names}."
        )
    skipped = [output.about(label, why) for label, why in summary.skipped]
    output.note_list(f"Skipped {len(skipped):,}:", skipped, _SHOWN)
    # Kind by kind, so that many warnings of one kind hide none of another.
    for kind in dict.fromkeys(summary.warnings.values()):
        messages = [message for message, its_kind in summary.warnings.items() if its_kind == kind]
        if len(messages) == 1:
            output.note(f"Warning: {messages[0]}")
        else:
            heading = f"Warning: {len(messages):,} faces {_WARNINGS.get(kind, kind)}:"
            output.note_list(heading, messages, _SHOWN)
