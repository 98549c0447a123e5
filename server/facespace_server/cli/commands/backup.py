"""`facespace backup` and `facespace restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from facespace import AlreadyExistsError, InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import AsJson, Yes, grouped
from facespace_server.wording import count

_STANDARD_STREAM = Path("-")


@grouped
def backup(
    archive: Annotated[Path, typer.Argument(help="The file to write, or - for stdout.")],
    server: Connection,
    gallery: Annotated[
        str | None, typer.Option("--gallery", "-g", help="Only this gallery, and no keys.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Write one consistent archive while the server goes on serving. It holds faces: guard it."""
    piped = archive == _STANDARD_STREAM
    if piped and sys.stdout.isatty():
        raise InvalidInputError(
            "An archive cannot be shown on a terminal. Name a file, or pipe it."
        )
    if not piped and archive.is_file():
        output.confirm(f"Replace {archive}?", yes)
    with server.client() as client, output.progress("Backing up", measured=False):
        size = client.backup(sys.stdout.buffer if piped else archive, gallery=gallery)
    if not piped:
        facts = {"archive": archive, "bytes": size}
        output.result(facts, as_json, f"Wrote {archive} ({count(size, 'byte')}).")


@grouped
def restore(
    archive: Annotated[Path, typer.Argument(help="The file to read, or - for stdin.")],
    server: Connection,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace galleries of the same names.")
    ] = False,
    keys: Annotated[bool, typer.Option("--keys", help="Restore its access keys too.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Load an archive, all or nothing."""
    if replace:
        output.confirm(f"Erase the galleries that have the names of those in {archive}?", yes)
    source = sys.stdin.buffer if archive == _STANDARD_STREAM else archive
    with server.client() as client, output.progress("Restoring", measured=False):
        try:
            done = client.restore(source, replace=replace, keys=keys)
        except AlreadyExistsError as error:
            raise AlreadyExistsError(f"{error} To replace it, pass --replace.") from error
    galleries = ", ".join(map(repr, done.galleries)) or "no gallery"
    also = f", and {count(done.keys, 'key')}" if keys else ""
    output.result(done, as_json, f"Restored {galleries}{also}.")
