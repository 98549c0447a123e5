"""`facespace networks`."""

import hashlib
from pathlib import Path

import typer

from facespace_server.cli import output
from facespace_server.cli.options import (
    DEFAULT_DATA,
    AsJson,
    Data,
    NetworksFolder,
    networks_folder,
)

app = typer.Typer(help="Fetch and list the networks that photos need.")


@app.command()
def pull(
    data: Data = DEFAULT_DATA, networks: NetworksFolder = None, as_json: AsJson = False
) -> None:
    """Fetch the YuNet detector and the SFace embedder, and check their hashes."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from facespace_server.imaging.networks import hub

    disable_progress_bars()
    with output.progress("Fetching the networks", measured=False):
        files = hub.pull(networks_folder(data, networks))
    _print(files, as_json)
    output.note("A gallery that has a model already gains them with `facespace train`.")


@app.command("list")
def list_networks(
    data: Data = DEFAULT_DATA, networks: NetworksFolder = None, as_json: AsJson = False
) -> None:
    """List the network files on this machine. `facespace status` says what a server uses."""
    from facespace_server.imaging.networks.folder import network_files

    _print(network_files(networks_folder(data, networks)), as_json)


def _print(files: list[Path], as_json: bool) -> None:
    from facespace_server.imaging.networks.folder import is_yunet

    columns = ("role", "file", "sha256")
    rows = [
        ("detector" if is_yunet(f) else "embedder", f, hashlib.sha256(f.read_bytes()).hexdigest())
        for f in files
    ]
    if as_json:
        output.print_json(dict(zip(columns, row, strict=True)) for row in rows)
    else:
        output.table(columns, rows, empty="There are none. `facespace networks pull` fetches them.")
