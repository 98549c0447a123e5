"""`facespace train`."""

from typing import Annotated

import typer

from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.models import describe
from facespace_server.cli.options import AsJson, grouped
from facespace_server.cli.recipes import RecipeFlags
from facespace_server.cli.runs import watching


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
            with watching("Interrupted; `facespace status` says which model serves.") as progress:
                model = gallery.train(activate=activate, progress=progress, **options)
            describe(model, as_json)
            return
        run = gallery.start_training(activate=activate, **options)
    if as_json:
        output.print_json(run)
    else:
        output.say(f"Started run {run.id}. `facespace runs watch` follows it.")
