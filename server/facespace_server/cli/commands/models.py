"""`facespace train` and `facespace models`."""

from pathlib import Path
from typing import Annotated

import typer

from facespace import Model
from facespace_server.cli import output
from facespace_server.cli.commands.runs import watching
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files import saving
from facespace_server.cli.options import AsJson, grouped, numbers
from facespace_server.cli.recipes import RecipeFlags
from facespace_server.wording import count

app = typer.Typer(help="Inspect models, and roll back to one.")

_INTERRUPTED = "Interrupted; `facespace status` says which model serves."

Version = Annotated[int | None, typer.Argument(help="By default the model that serves.")]
Target = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


def measured_rates(model: Model) -> dict[str, object]:
    """The rates that the training measured, by their headings."""
    report = model.report
    return {
        "known faces recognised": report.recognition or "unmeasured",
        "strangers accepted": report.false_match or "unmeasured",
        "nearest is right": report.rank1 or "unmeasured",
    }


def _describe(model: Model, as_json: bool) -> None:
    if as_json:
        output.print_json(model)
        return
    report = model.report
    output.details(
        {
            "model": f"{model.version} ({'serving' if model.active else 'not serving'})",
            "recipe": model.chosen,
            "features": output.dimensions(model.feature_shape),
            "trained": model.create_time,
            "gallery then": (count(report.subjects, "subject"), count(report.samples, "sample")),
            "detector": model.detector,
            "network": model.network,
            "threshold": model.threshold,
            **measured_rates(model),
            "erasure pending": model.erasure_pending or None,
        }
    )
    output.say()
    for line in (report.summary, *report.notes):
        output.say(line)
    if report.candidates:
        output.say()
        rows = ((trial.recipe, trial.errors, trial.trials) for trial in report.candidates)
        output.table(("candidate", "errors", "trials"), rows)


@app.command("list")
@grouped
def list_models(server: GalleryConnection, as_json: AsJson = False) -> None:
    """List the stored models, newest first."""
    with server.open() as gallery:
        models = gallery.models()
    if as_json:
        output.print_json(models)
        return
    rows = []
    for m in models:
        rates = [r.figure if r else None for r in (m.report.recognition, m.report.false_match)]
        rows.append((m.version, m.active, m.create_time, m.report.subjects, *rates, m.chosen))
    output.table(
        ("model", "serving", "trained", "subjects", "recognised", "strangers accepted", "recipe"),
        rows,
        empty="There is no model yet. The first identify trains one, as does `facespace train`.",
    )


@app.command()
@grouped
def show(server: GalleryConnection, version: Version = None, as_json: AsJson = False) -> None:
    """Say what a model is, why it was chosen, and how good it is."""
    with server.open() as gallery:
        _describe(gallery.model(version), as_json)


@app.command()
@grouped
def rollback(
    server: GalleryConnection,
    version: Annotated[int | None, typer.Argument(help="By default the previous one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put a stored model in service, for everyone now enrolled."""
    with server.open() as gallery, watching(_INTERRUPTED) as progress:
        model = gallery.rollback(version, progress=progress)
        pinned = gallery.info().pinned
    output.result(model, as_json, f"Model {model.version} now serves: {model.chosen}.")
    if pinned:
        output.note("The gallery is not retrained as it grows until the next `facespace train`.")


@app.command()
@grouped
def eigenfaces(
    server: GalleryConnection,
    version: Version = None,
    target: Target = Path("eigenfaces.png"),
    number: Annotated[int, typer.Option("--count", min=1, help="How many eigenfaces.")] = 15,
) -> None:
    """Draw the mean face and the leading eigenfaces, or for 2dpca its sub-images."""
    with server.open() as gallery:
        saving.save_array(target, gallery.eigenfaces(version, count=number))
    output.say(f"Wrote {target}.")


@app.command()
@grouped
def basis(
    server: GalleryConnection,
    version: Version = None,
    target: Target = Path("basis.npz"),
    rank: Annotated[str | None, typer.Option(help="A lower rank: 20, or 9x4.")] = None,
) -> None:
    """Write the arrays mean, basis_N and spectrum_N, for each projected mode N."""
    with server.open() as gallery:
        found = gallery.basis(version, rank=numbers(rank, "--rank"))
    arrays = {"mean": found.mean}
    for mode, (vectors, spectrum) in enumerate(zip(found.bases, found.spectra, strict=True)):
        arrays |= {f"basis_{mode}": vectors, f"spectrum_{mode}": spectrum}
    saving.save_arrays(target, arrays)
    output.say(f"Wrote {target}: {', '.join(arrays)}.")


@app.command()
@grouped
def report(
    server: GalleryConnection, version: Version = None, target: Target = Path("report.html")
) -> None:
    """Write a model's report in pictures, as one HTML page."""
    with server.open() as gallery, output.progress("Drawing the report", measured=False):
        page = gallery.report(version)
    saving.save_bytes(target, page.encode())
    output.say(f"Wrote {target}. It shows enrolled faces and names.")


@grouped
def train(
    recipe: RecipeFlags,
    server: GalleryConnection,
    activate: Annotated[bool, typer.Option(help="Put the model in service.")] = True,
    wait: Annotated[bool, typer.Option(help="Wait for the model.")] = True,
    as_json: AsJson = False,
) -> None:
    """Train a model, while the old one serves. Ctrl-C cancels the run."""
    options = recipe.options()
    with server.open() as gallery:
        if wait:
            with watching(_INTERRUPTED) as progress:
                model = gallery.train(activate=activate, progress=progress, **options)
            _describe(model, as_json)
            return
        run = gallery.start_training(activate=activate, **options)
    output.result(run, as_json, f"Started run {run.id}. `facespace runs watch` follows it.")
