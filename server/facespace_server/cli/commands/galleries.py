"""`facespace galleries`."""

from typing import Annotated

import typer

from facespace import Erasure, Framing
from facespace_server.cli import output
from facespace_server.cli.connection import Connection, GalleryConnection
from facespace_server.cli.options import AsJson, FramingName, Yes, grouped, numbers
from facespace_server.cli.output import dimensions
from facespace_server.wording import count

app = typer.Typer(help="Create, list, audit, convert and delete galleries.")

Name = Annotated[str, typer.Argument(help="The gallery.")]
_KINDS = {"mislabel": "may be mislabelled", "same_person": "may be one person"}


def report_erasure(what: str, erasure: Erasure, as_json: bool) -> None:
    amount = count(erasure.samples, "sample")
    if erasure.sightings:
        amount += f" and {count(erasure.sightings, 'sighting')}"
    output.result(erasure, as_json, f"Erased {what} ({amount}).")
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
    rows = (
        (g.name, g.framing, dimensions(g.shape), g.subjects, g.samples, g.model_version, g.id)
        for g in galleries
    )
    columns = ("gallery", "framing", "shape", "subjects", "samples", "model", "id")
    output.table(columns, rows, "There is no gallery yet. `facespace enroll FOLDER` makes one.")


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
def convert(name: Name, server: Connection, yes: Yes = False, as_json: AsJson = False) -> None:
    """Make a gallery of cropped faces take ordinary photos. Its models are erased."""
    with server.client() as client:
        gallery = client.gallery(name)
        if gallery.info().framing is Framing.CROPPED:
            output.confirm(f"Make {name!r} a photo gallery for good, and destroy its models?", yes)
        with output.progress("Finding the faces", measured=False):
            info = gallery.convert()
    samples = count(info.samples, "sample")
    output.result(info, as_json, f"{name!r} is a photo gallery, with {samples}.")


@app.command()
@grouped
def delete(name: Name, server: Connection, yes: Yes = False, as_json: AsJson = False) -> None:
    """Erase a gallery with its subjects, samples, models and sightings."""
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
    """List likely mislabels, one person under two names, and samples too poor to use."""
    with server.client() as client, output.progress("Auditing", measured=False):
        findings = client.gallery(server.gallery if name is None else name).audit()
    if as_json:
        output.print_json(findings)
        return
    mistakes = [
        (_KINDS.get(f.kind, f.kind), f.subject, f.other_subject, f.distance, f.sample_id, f.label)
        for f in findings
        if not f.quality
    ]
    if mistakes:
        output.table(("finding", "subject", "looks like", "distance", "sample", "label"), mistakes)
        output.note(
            "Check with `facespace samples show`. Fix with `samples delete` or `subjects merge`."
        )
    poor = [
        ("too poor", f.subject, f.quality.problems, f.usable_samples, f.sample_id, f.label)
        for f in findings
        if f.quality
    ]
    if poor:
        if mistakes:
            output.say()
        output.table(("finding", "subject", "problems", "usable samples", "sample", "label"), poor)
        output.note("Enrol a better picture of anyone who has no usable sample.")
    if not findings:
        output.note("Nothing looks wrong.")
