"""`facespace subjects`."""

from typing import Annotated

import typer

from facespace_server.cli import output
from facespace_server.cli.commands.galleries import report_erasure
from facespace_server.cli.commands.samples import print_samples
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.options import AsJson, Yes, grouped, pairs
from facespace_server.wording import count

app = typer.Typer(help="List, rename, merge and erase people.")

Name = Annotated[str, typer.Argument(help="The subject.")]


@app.command("list")
@grouped
def list_subjects(
    server: GalleryConnection,
    part: Annotated[
        str, typer.Argument(help="Only names that contain this, whatever the case and accents.")
    ] = "",
    entries: Annotated[
        list[str] | None,
        typer.Option("--metadata", metavar="KEY=VALUE", help="Only those with this; repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List who is enrolled, or find someone."""
    wanted = pairs(entries, "--metadata")
    with server.open() as gallery:
        subjects = gallery.subjects(part, metadata=wanted)
        if as_json:
            output.print_json(subjects)
            return
        output.table(
            ("subject", "samples", "enrolled", "id", "metadata"),
            ((s.name, s.samples, s.create_time, s.id, s.metadata) for s in subjects),
            empty="Nobody fits that search." if part or wanted else "Nobody is enrolled.",
        )


@app.command()
@grouped
def show(name: Name, server: GalleryConnection, as_json: AsJson = False) -> None:
    """Describe a subject and its samples."""
    with server.open() as gallery:
        subject = gallery.subject(name)
        if as_json:
            output.print_json(subject)
            return
        output.details({"subject": subject.name, "id": subject.id, "metadata": subject.metadata})
        output.say()
        print_samples(gallery.samples(name))


@app.command()
@grouped
def rename(
    name: Name,
    new_name: Annotated[str, typer.Argument(help="A name that no other subject has.")],
    server: GalleryConnection,
    as_json: AsJson = False,
) -> None:
    """Give a subject another name."""
    with server.open() as gallery:
        subject = gallery.rename_subject(name, new_name)
    output.result(subject, as_json, f"Renamed {name!r} to {subject.name!r}.")


@app.command()
@grouped
def metadata(
    name: Name,
    changes: Annotated[
        list[str], typer.Argument(metavar="KEY=VALUE...", help="An empty value removes its key.")
    ],
    server: GalleryConnection,
    as_json: AsJson = False,
) -> None:
    """Change some of a subject's metadata, and keep the rest."""
    changed = pairs(changes, "KEY=VALUE")
    with server.open() as gallery:
        merged = gallery.subject(name).metadata | changed
        kept = {key: value for key, value in merged.items() if changed.get(key) != ""}
        subject = gallery.set_metadata(name, kept)
    output.result(subject, as_json, f"The metadata of {subject.name!r} is now {kept}.")


@app.command()
@grouped
def merge(
    name: Annotated[str, typer.Argument(help="The subject that goes away.")],
    into: Annotated[str, typer.Argument(help="The subject that receives its samples.")],
    server: GalleryConnection,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make two subjects one."""
    with server.open() as gallery:
        samples = count(gallery.subject(name).samples, "sample")
        output.confirm(f"Move the {samples} of {name!r} to {into!r} for good?", yes)
        subject = gallery.merge_subjects(name, into)
    output.result(subject, as_json, f"{subject.name!r} now has {count(subject.samples, 'sample')}.")


@app.command()
@grouped
def delete(
    name: Name, server: GalleryConnection, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Erase a subject, its samples and sightings, and the models that were fitted on them."""
    with server.open() as gallery:
        subject = gallery.subject(name)
        name, samples = subject.name, count(subject.samples, "sample")
        output.confirm(f"Erase {name!r} ({samples}) from {gallery.name!r} for good?", yes)
        report_erasure(repr(name), gallery.delete_subject(name), as_json)


@app.command("delete-all")
@grouped
def delete_all(server: GalleryConnection, yes: Yes = False, as_json: AsJson = False) -> None:
    """Erase every subject, sample, model and sighting, and keep the empty gallery."""
    with server.open() as gallery:
        subjects = count(gallery.info().subjects, "subject")
        output.confirm(f"Erase everyone ({subjects}) from {gallery.name!r} for good?", yes)
        report_erasure(f"everyone in {gallery.name!r}", gallery.delete_all_subjects(), as_json)
