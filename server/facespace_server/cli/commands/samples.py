"""`facespace samples`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from facespace import Sample
from facespace_server.cli import output
from facespace_server.cli.commands.galleries import report_erasure
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files import saving
from facespace_server.cli.options import AsJson, Yes, grouped

app = typer.Typer(help="List, look at, move and erase single faces.")

_FACTS = ("id", "subject", "label", "create_time", "box")

SampleId = Annotated[int, typer.Argument(help="The sample's number.")]


def print_samples(samples: Iterable[Sample]) -> None:
    rows = ((s.id, s.subject, s.create_time, s.label) for s in samples)
    output.table(("sample", "subject", "enrolled", "label"), rows, empty="Nobody is enrolled.")


@app.command("list")
@grouped
def list_samples(
    server: GalleryConnection,
    subject: Annotated[str | None, typer.Argument(help="Only this subject's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the enrolled faces."""
    with server.open() as gallery:
        samples = gallery.samples(subject)
        if as_json:
            output.print_json(map(_facts, samples))
        else:
            print_samples(samples)


@app.command()
@grouped
def show(
    sample: SampleId,
    server: GalleryConnection,
    target: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it as a picture or a .npy file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe a sample, and write what is stored of it."""
    with server.open() as gallery:
        found = gallery.sample(sample)
    if target and found.pixels is not None:
        saving.save_array(target, found.pixels)
    if as_json:
        output.print_json(_facts(found))
    else:
        print_samples([found])
        if found.box:
            output.say(f"The face is at {tuple(found.box)} in the stored picture.")


@app.command()
@grouped
def move(
    sample: SampleId,
    subject: Annotated[str, typer.Argument(help="Who it really shows, enrolled or new.")],
    server: GalleryConnection,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Give a sample to another subject. Moving a subject's last sample deletes the subject."""
    with server.open() as gallery:
        giver = gallery.subject(gallery.sample(sample).subject)
        if giver.samples == 1 and giver.name != subject:
            question = f"That is the last sample of {giver.name!r}. Move it and delete the subject?"
            output.confirm(question, yes)
        moved = gallery.move_sample(sample, subject)
    sentence = f"Moved sample {sample} from {giver.name!r} to {moved.subject!r}."
    output.result(_facts(moved), as_json, sentence)


@app.command()
@grouped
def delete(
    sample: SampleId, server: GalleryConnection, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Erase a sample. Erasing a subject's last sample erases the subject."""
    with server.open() as gallery:
        what = f"sample {sample} of {gallery.sample(sample).subject!r}"
        output.confirm(f"Erase {what} for good?", yes)
        report_erasure(what, gallery.delete_sample(sample), as_json)


def _facts(sample: Sample) -> dict[str, object]:
    """All but its pixels."""
    return {name: getattr(sample, name) for name in _FACTS}
