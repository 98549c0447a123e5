"""The `facespace` command. It imports NumPy, gRPC and the server lazily, to start fast."""

import io
import os
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from facespace import FacespaceError
from facespace_server.cli import output
from facespace_server.cli.commands import (
    galleries,
    groups,
    keys,
    models,
    networks,
    runs,
    samples,
    sightings,
    subjects,
)
from facespace_server.cli.commands.archive import group
from facespace_server.cli.commands.backup import backup, restore
from facespace_server.cli.commands.compress import compress
from facespace_server.cli.commands.console import console
from facespace_server.cli.commands.demo import demo
from facespace_server.cli.commands.enroll import enroll
from facespace_server.cli.commands.identify import identify, verify
from facespace_server.cli.commands.models import train
from facespace_server.cli.commands.photos import compare, detect
from facespace_server.cli.commands.reconstruct import reconstruct
from facespace_server.cli.commands.serve import serve
from facespace_server.cli.commands.status import health, status
from facespace_server.cli.commands.watch import watch
from facespace_server.cli.evaluate.command import evaluate
from facespace_server.cli.help import hide_python_types

app = typer.Typer(
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
)

for panel, commands in {
    "Start": (demo, serve, console, status),
    "Faces": (enroll, identify, watch, verify, compare, detect, group, reconstruct, train),
    "Without a server": (evaluate, compress),
    "Operations": (backup, restore, health),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)

for module in (galleries, subjects, samples, sightings, groups, models, runs, keys, networks):
    name = module.__name__.rpartition(".")[2]
    app.add_typer(module.app, name=name, no_args_is_help=True, rich_help_panel="Manage")


def _print_version(wanted: bool) -> None:
    if wanted:
        output.say(f"facespace {version('facespace')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    """Face identification that says "unknown" to strangers."""


def main() -> None:
    """Run a command. An error that a user can fix is one line, with no traceback."""
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape the letters that the terminal cannot show, and do not fail on them.
        sys.stdout.reconfigure(errors="backslashreplace")
    command = typer.main.get_command(app)
    hide_python_types(command)
    try:
        command(prog_name="facespace")
    except FacespaceError as error:
        output.note(f"Error: {error}")
        sys.exit(output.Exit.FAILED)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        output.note(f"Error: {cause}.")
        sys.exit(output.Exit.FAILED)
