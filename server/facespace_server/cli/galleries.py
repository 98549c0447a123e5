"""`facespace galleries`."""

from typing import Annotated

import typer

from facespace import Erasure
from facespace_server.cli import output
from facespace_server.cli.connection import Connection, GalleryConnection
from facespace_server.cli.options import AsJson, FramingName, Yes, grouped, numbers
from facespace_server.cli.output import count

app = typer.Typer(help="Create, list, audit and delete galleries.")

Name = Annotated[str, typer.Argument(help="The gallery.")]
_FINDINGS = {"mislabel": "may be mislabelled", "same_person": "may be one person"}


def report_erasure(what: str, erasure: Erasure, as_json: bool) -> None:
    output.result(erasure, as_json, f"Erased {what} ({count(erasure.samples, 'sample')}).")
    if erasure.pending and not as_json:
        output.note("The last traces are being removed; `facespace status` says so until then.")


@app.command("list")
@grouped
def list_galleries(server: Connection, as_json: AsJson = False) -> None:
    """List the galleries."""
    with server.client() as client:
        galleries = client.galleries()
    if as_json:
        output.print_json(galleries)
        return
    output.table(
        ("gallery", "framing", "shape", "subjects", "samples", "model", "id"),
        (
            (
                *(g.name, g.framing, output.dimensions(g.shape)),
                *(g.subjects, g.samples, g.model_version, g.id),
            )
            for g in galleries
        ),
        empty="There is no gallery yet. `facespace enroll FOLDER` makes one.",
    )


@app.command()
@grouped
def create(
    name: Name,
    server: Connection,
    framing: FramingName = None,
    shape: Annotated[
        str | None, typer.Option(help="HEIGHTxWIDTH of cropped faces, or a tensor's shape.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make an empty gallery. Only needed to fix its framing or shape in advance."""
    with server.client() as client:
        gallery = client.create_gallery(name, framing=framing, shape=numbers(shape, "--shape"))
        output.result(gallery.info(), as_json, f"Created the gallery {name!r}.")


@app.command()
@grouped
def delete(name: Name, server: Connection, yes: Yes = False, as_json: AsJson = False) -> None:
    """Erase a gallery with its subjects, samples and models."""
    with server.client() as client:
        subjects = count(client.gallery(name).info().subjects, "subject")
        output.confirm(f"Erase the gallery {name!r} and its {subjects} for good?", yes)
        report_erasure(f"the gallery {name!r}", client.delete_gallery(name), as_json)


@app.command()
@grouped
def audit(
    server: GalleryConnection,
    name: Annotated[str | None, typer.Argument(help="Instead of --gallery.")] = None,
    as_json: AsJson = False,
) -> None:
    """List likely mislabels, and one person under two names."""
    with server.client() as client, output.progress("Auditing", measured=False):
        findings = client.gallery(server.gallery if name is None else name).audit()
    if as_json:
        output.print_json(findings)
        return
    output.table(
        ("finding", "subject", "looks like", "distance", "sample", "label"),
        (
            (
                *(_FINDINGS.get(f.kind, f.kind), f.subject, f.other_subject),
                *(f.distance, f.sample_id, f.label),
            )
            for f in findings
        ),
        empty="Nothing looks wrong.",
    )
    if findings:
        output.note(
            "Look with `facespace samples show`; mend with samples delete or subjects merge."
        )
