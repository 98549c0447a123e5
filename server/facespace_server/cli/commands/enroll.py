"""`facespace enroll`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

import facespace
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files.folders import Listing, Skipped, find_images, find_people
from facespace_server.cli.options import (
    AsJson,
    FaceBox,
    FramingName,
    NamePattern,
    grouped,
    numbers,
    pairs,
)
from facespace_server.cli.output import Exit, count

_SHOWN = 20
_WARNINGS = {
    "matches_other": "match someone with another name",
    "far_from_own": "are unlike the others with their name",
    "poor_quality": "are too poor to tell people apart",
}


@dataclass
class Tally:
    """What an enrolment came to. `subjects` are those with a sample, new or not."""

    gallery: str
    skipped: list[Skipped]
    ignored: list[Path]
    framing: str | None = None
    enrolled: int = 0
    duplicates: int = 0
    subjects: set[str] = field(default_factory=set)
    warnings: dict[str, str] = field(default_factory=dict)  # Each message's kind.

    def add(self, subject: str, sample: facespace.EnrolledSample) -> None:
        self.subjects.add(subject.strip())
        self.enrolled += not sample.duplicate
        self.duplicates += sample.duplicate

    def warn(self, warnings: Iterable[facespace.EnrollmentWarning]) -> None:
        self.warnings |= {warning.message: warning.kind for warning in warnings}


@grouped
def enroll(
    paths: Annotated[
        list[Path], typer.Argument(help="A folder with a folder for each person, or files.")
    ],
    server: GalleryConnection,
    name: Annotated[str | None, typer.Option(help="Enrol all of it as this one person.")] = None,
    name_pattern: NamePattern = None,
    framing: FramingName = None,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A note to keep; repeatable.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Refuse a --name that exists.")] = False,
    box: FaceBox = None,
    as_json: AsJson = False,
) -> None:
    """Enrol people from images or .npy and .npz arrays. Running it again adds nothing."""
    one_call = name is not None and not any(path.is_dir() for path in paths)
    if name is not None and name_pattern is not None:
        raise typer.BadParameter("Give --name or --name-pattern, not both.")
    if (new or box) and not one_call:
        raise typer.BadParameter("--new and --box need --name, and files rather than a folder.")
    notes, corners = pairs(metadata, "--metadata"), numbers(box, "--box")
    listing = find_people(paths, name_pattern) if name is None else find_images(paths, name)

    with server.open() as gallery:
        if name is not None and one_call:
            pictures = [entry.picture(corners) for entry in listing.entries]
            done = gallery.enroll(name, pictures, metadata=notes, new=new, framing=framing)
            tally = Tally(gallery.name, listing.skipped, listing.ignored, done.framing)
            tally.warn(done.warnings)
            for sample in done.samples:
                tally.add(done.subject, sample)
        else:
            tally = enroll_listing(gallery, listing, framing, notes)

    if as_json:
        output.print_json(
            output.plain(tally)
            | {"subjects": len(tally.subjects), "warnings": list(tally.warnings)}
        )
    else:
        summarise(tally)
    if tally.skipped:
        raise typer.Exit(Exit.PARTLY_DONE if tally.subjects else Exit.FAILED)


def enroll_listing(
    gallery: "facespace.Gallery", listing: Listing, framing: str | None, notes: Mapping[str, str]
) -> Tally:
    """Stream a listing to the server, with a progress bar."""
    tally = Tally(gallery.name, list(listing.skipped), listing.ignored)
    items = ((entry.subject, entry.picture(), notes) for entry in listing.entries)
    stage = f"Enrolling {count(len(listing.entries), 'image')}"
    try:
        with output.progress(stage) as advance:
            for done, item in enumerate(gallery.enroll_many(items, framing=framing), 1):
                advance(stage, done / len(listing.entries))
                tally.warn(item.warnings)
                tally.framing = item.framing or tally.framing
                if item.sample:
                    tally.add(item.subject, item.sample)
                else:
                    tally.skipped.append(Skipped(item.label, str(item.error)))
    except (KeyboardInterrupt, facespace.FacespaceError):
        if tally.enrolled:
            output.note(
                f"Enrolled {tally.enrolled:,} or more, then stopped. Run it again to go on."
            )
        raise
    return tally


def summarise(tally: Tally) -> None:
    """Say what was enrolled, and what was left out and why."""
    where = f"{tally.gallery!r} ({tally.framing})" if tally.framing else repr(tally.gallery)
    people = count(len(tally.subjects), "person", "people")
    added = f"{count(tally.enrolled, 'face')} of {people}" if tally.enrolled else "nothing"
    again = f"; {tally.duplicates:,} already there" if tally.duplicates else ""
    output.say(f"Enrolled {added} in {where}{again}.")
    if tally.ignored:
        names = ", ".join(sorted({path.name for path in tally.ignored})[:5])
        output.note(f"Ignored {count(len(tally.ignored), 'file')} of other kinds, such as {names}.")
    if skipped := [output.about(label, why) for label, why in tally.skipped]:
        _list(f"Skipped {len(skipped):,}:", skipped)
    # Kind by kind, so that many warnings of one kind hide none of another.
    for kind in dict.fromkeys(tally.warnings.values()):
        messages = [message for message, its_kind in tally.warnings.items() if its_kind == kind]
        if len(messages) == 1:
            output.note(f"Warning: {messages[0]}")
        else:
            _list(f"Warning: {len(messages):,} faces {_WARNINGS.get(kind, kind)}:", messages)


def _list(heading: str, lines: Sequence[str]) -> None:
    output.note(heading)
    for line in lines[:_SHOWN]:
        output.note(f"  {line}")
    if len(lines) > _SHOWN:
        output.note(f"  and {len(lines) - _SHOWN:,} more, which --json lists.")
