"""`facespace runs`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from facespace import NotFoundError, Run
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.options import AsJson, grouped

app = typer.Typer(help="List, watch and cancel training runs.")


@contextmanager
def watching(if_interrupted: str) -> Iterator[Callable[[Run], None]]:
    """Yield a `progress` callback for the SDK that draws a bar."""
    try:
        with output.progress("Starting") as advance:
            yield lambda run: advance(run.stage.capitalize(), run.progress)
    except KeyboardInterrupt:
        output.note(if_interrupted)
        raise


@app.command("list")
@grouped
def list_runs(server: GalleryConnection, as_json: AsJson = False) -> None:
    """List the latest runs, newest first."""
    with server.open() as gallery:
        runs = gallery.runs()
    if as_json:
        output.print_json(runs)
        return
    output.table(
        ("run", "state", "cause", "started", "model", "detail"),
        ((r.id, r.state, r.cause, r.create_time, r.model_version, _detail(r)) for r in runs),
        empty="Nothing has been trained yet.",
    )


@app.command()
@grouped
def watch(
    server: GalleryConnection,
    run: Annotated[int | None, typer.Argument(help="By default the latest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Wait for a run to end, and fail if it does not succeed. Ctrl-C leaves it running."""
    with server.open() as gallery:
        if run is None and (runs := gallery.runs()):
            run = runs[0].id
        if run is None:
            raise NotFoundError("There is no run to watch. Start one with `facespace train`.")
        with watching(f"Run {run} goes on. `facespace runs cancel` stops it.") as progress:
            model = gallery.wait(run, progress=progress)
    output.result(model, as_json, f"Run {run} gave model {model.version}: {model.chosen}.")


@app.command()
@grouped
def cancel(
    server: GalleryConnection,
    run: Annotated[int | None, typer.Argument(help="By default the one under way.")] = None,
    as_json: AsJson = False,
) -> None:
    """Stop a run. The old model goes on serving."""
    with server.open() as gallery:
        ended = gallery.cancel_run(run)
    output.result(ended, as_json, f"Run {ended.id}: {ended.state}.")


def _detail(run: Run) -> object:
    return run.error if run.done else f"{run.stage}, {run.progress:.0%}"
