"""`facespace networks`."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
lazy from huggingface_hub.utils.tqdm import disable_progress_bars

from facespace.errors import NotReadyError
from facespace_server.cli import output
from facespace_server.cli.files.folders import find_people
from facespace_server.cli.options import (
    DEFAULT_DATA,
    AsJson,
    Data,
    NamePattern,
    NetworksFolder,
    networks_folder,
)
lazy from facespace_server.cli.evaluate.inputs import items_of
lazy from facespace_server.evaluation.reference import reference_of
lazy from facespace_server.imaging import Networks
lazy from facespace_server.imaging.networks import hub
lazy from facespace_server.imaging.networks.folder import is_detector, network_files
lazy from facespace_server.imaging.networks.record import record_path, write_record

app = typer.Typer(help="Fetch, list and calibrate the networks that photos need.")


@app.command()
def pull(
    data: Data = DEFAULT_DATA, networks: NetworksFolder = None, as_json: AsJson = False
) -> None:
    """Fetch the YuNet detector and the SFace embedder, and check their hashes."""
    disable_progress_bars()
    with output.progress("Fetching the networks", measured=False):
        files = hub.pull(networks_folder(data, networks))
    _print(files, as_json)
    output.note("A gallery that has a model already uses them only after `facespace train`.")


@app.command("list")
def list_networks(
    data: Data = DEFAULT_DATA, networks: NetworksFolder = None, as_json: AsJson = False
) -> None:
    """List the network files on this machine. `facespace status` says what a server uses."""
    _print(network_files(networks_folder(data, networks)), as_json)


@app.command()
def calibrate(
    folder: Annotated[Path, typer.Argument(help="Photos of many people, a folder for each.")],
    name_pattern: NamePattern = None,
    data: Data = DEFAULT_DATA,
    networks: NetworksFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure how far apart the embedder puts people, and write that in its record.

    Small galleries take their threshold from it. Nothing of the photos is kept.
    """
    place = networks_folder(data, networks)
    loaded = Networks(place)
    if (embedder := loaded.embedder) is None:
        raise NotReadyError(f"{place} holds no embedder. Put one there, or name its --networks.")
    with output.progress("Reading") as advance:
        reference = reference_of(items_of(find_people([folder], name_pattern)), loaded, advance)
    write_record(place / embedder.name, replace(embedder.record, reference=reference))
    if as_json:
        output.print_json(reference)
        return
    output.details(
        {
            "measured on": reference.source,
            "half of strangers are within": reference.median,
            "1 in 100 within": reference.one_in_100,
            "1 in 10,000 within": reference.one_in_10000,
            "unreadable within": reference.unreadable,
            "written to": record_path(place / embedder.name),
        }
    )
    output.note("A gallery that has a model already uses these only after `facespace train`.")


def _print(files: list[Path], as_json: bool) -> None:
    columns = ("role", "file", "sha256")
    rows = []
    for file in files:
        role = "detector" if is_detector(file) else "embedder"
        rows.append((role, file, hashlib.sha256(file.read_bytes()).hexdigest()))
    if as_json:
        output.print_json(dict(zip(columns, row, strict=True)) for row in rows)
    else:
        output.table(columns, rows, empty="There are none. `facespace networks pull` fetches them.")
