"""The `facespace` command. Its modules import NumPy, gRPC and the server only inside commands."""

import io
import os
import sys
from typing import Annotated

import typer

from facespace import FacespaceError
from facespace_server.cli import galleries, keys, models, networks, output, runs, samples, subjects
from facespace_server.cli.archives import backup, restore
from facespace_server.cli.compress import compress
from facespace_server.cli.demo import demo
from facespace_server.cli.enroll import enroll
from facespace_server.cli.evaluate import evaluate
from facespace_server.cli.health import health
from facespace_server.cli.identify import identify, verify
from facespace_server.cli.reconstruct import reconstruct
from facespace_server.cli.recover import recover
from facespace_server.cli.serve import serve
from facespace_server.cli.status import status
from facespace_server.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

for panel, commands in {
    "Start": (demo, serve, status),
    "Faces": (enroll, identify, verify, reconstruct, train),
    "Without a server": (evaluate, compress),
    "Operations": (backup, restore, health),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)

keys.app.command()(recover)
for group in (galleries, subjects, samples, models, runs, keys, networks):
    name = group.__name__.rpartition(".")[2]
    app.add_typer(group.app, name=name, no_args_is_help=True, rich_help_panel="Groups")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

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
    """Run a command. An error that a user can mend is one line, with no traceback."""
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="facespace")
    except FacespaceError as error:
        output.note(f"Error: {error}")
        sys.exit(output.Exit.FAILED)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        output.note(f"Error: {cause}.")
        sys.exit(output.Exit.FAILED)
