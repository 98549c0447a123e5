"""`facespace keys`."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated

import typer

from facespace import AuditEvent, InvalidInputError, Key, NotFoundError, Scope
from facespace_server.cli import output
from facespace_server.cli.commands.serve import Database
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import DEFAULT_DATA, AsJson, Data, OnlyGallery, Yes, grouped
lazy from facespace_server.service import Settings, replace_owner_key

app = typer.Typer(help="Make and revoke access keys, and see what they did.")

_IDS_SHOWN = 5


@app.command()
@grouped
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")],
    scopes: Annotated[list[Scope], typer.Option("--scope", help="What it may do; repeatable.")],
    server: Connection,
    galleries: Annotated[
        list[str] | None,
        typer.Option(
            "--gallery", "-g", help="A gallery it may use; repeatable.", show_default="all"
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print its secret this once."""
    with server.client() as client:
        key = client.create_key(name, scopes, galleries=galleries or ())
    output.result(key, as_json, key.secret)
    if not as_json:
        output.note(f"That is key {key.id}. Keep it now: it cannot be shown again.")


@app.command("list")
@grouped
def list_keys(server: Connection, as_json: AsJson = False) -> None:
    """List every key, revoked ones too."""
    with server.client() as client:
        keys = client.keys()
    if as_json:
        output.print_json(map(_without_secret, keys))
    else:
        _print_keys(keys)


@app.command()
@grouped
def whoami(server: Connection, as_json: AsJson = False) -> None:
    """Say what the key in use may do. Any key may ask."""
    with server.client() as client:
        key = client.own_key()
    if as_json:
        output.print_json(_without_secret(key))
    else:
        _print_keys([key])


def _without_secret(key: Key) -> dict[str, object]:
    """Only a new key has a secret."""
    return {name: value for name, value in output.json_value(key).items() if name != "secret"}


def _print_keys(keys: Sequence[Key]) -> None:
    rows = (
        (k.id, k.name, k.scopes, k.galleries or "all", k.create_time, k.revoke_time) for k in keys
    )
    output.table(("key", "name", "scopes", "galleries", "created", "revoked"), rows)


@app.command()
@grouped
def revoke(
    which: Annotated[
        str, typer.Argument(metavar="KEY", help="The key's name, or its number in `keys list`.")
    ],
    server: Connection,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Refuse a key from now on."""
    with server.client() as client:
        key = _find(client.keys(), which)
        output.confirm(f"Revoke key {key.id}, {key.name!r}, for good?", yes)
        key = client.revoke_key(key.id)
    output.result(key, as_json, f"Revoked key {key.id}, {key.name!r}.")


def _find(keys: Sequence[Key], which: str) -> Key:
    numbered = [key for key in keys if str(key.id) == which]
    found = numbered or [key for key in keys if key.name == which and not key.revoke_time]
    if not found:
        # The message leaves out what was typed, which may be a secret pasted by mistake.
        raise NotFoundError("No working key has that name or number. See `facespace keys list`.")
    if len(found) > 1:
        numbers = ", ".join(str(key.id) for key in found)
        raise InvalidInputError(f"Keys {numbers} are all called {which!r}. Give one's number.")
    return found[0]


@app.command()
@grouped
def log(
    server: Connection,
    gallery: OnlyGallery = None,
    limit: Annotated[int, typer.Option(min=0, help="How many events; 0 for all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show the audit log, newest first. It holds ids and no names."""
    with server.client() as client:
        events = list(islice(client.audit_log(gallery), limit or None))
    if as_json:
        output.print_json(events)
        return
    output.table(
        ("time", "key", "action", "gallery", "target"),
        ((e.time, e.key_id or "server", e.action, e.gallery_id, _target(e)) for e in events),
        empty="Nothing has been done yet.",
    )


def _target(event: AuditEvent) -> str:
    ids = output.first_few([str(each) for each in event.target_ids], _IDS_SHOWN)
    return f"{event.target} {ids}".strip()


@app.command()
def recover(data: Data = DEFAULT_DATA, database: Database = None) -> None:
    """Replace a lost admin key, and revoke the old one. On SQLite, stop the server first."""
    print(f"The new admin key is in {replace_owner_key(Settings(data, database=database))}.")
