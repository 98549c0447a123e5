"""`facespace groups`, for a gallery's unknown sightings."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import facespace
from facespace import Group
from facespace_server.cli import output
from facespace_server.cli.commands import sightings
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files.crops import CropFolder
from facespace_server.cli.options import AsCsv, AsJson, Yes, check_one_format, grouped
from facespace_server.wording import count

app = typer.Typer(help="Review a gallery's unknown sightings, person by person.")

_LABELS_SHOWN = 3

GroupId = Annotated[int, typer.Argument(help="The group's number, from `groups list`.")]
Crops = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write the faces into this new folder, to look at them."),
]


@app.command("list")
@grouped
def list_groups(
    server: GalleryConnection,
    min_size: Annotated[int, typer.Option(min=1, help="The fewest sightings of a group.")] = 2,
    crops: Crops = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Group the unknown sightings by person, and list the groups, largest first."""
    check_one_format(as_csv, as_json)
    folder = CropFolder(crops) if crops else None
    with server.open() as gallery:
        with output.progress("Grouping", measured=False):
            groups = gallery.unknown_groups(min_size=min_size)
        if folder:
            _write_crops(gallery, groups, folder)
        sightings.note_if_off(gallery)
    if groups.warning:
        output.note(f"Warning: {groups.warning}")
    if as_json:
        output.print_json(map(_facts, groups))
    elif as_csv:
        rows = ((g.id, *sightings.csv_cells(each)) for g in groups for each in g.sightings)
        output.write_csv(sys.stdout, ("group", *sightings.CSV_COLUMNS), rows)
    else:
        output.table(
            ("group", "sightings", "first", "last", "labels"),
            ((g.id, g.size, g.first_time, g.last_time, _labels(g)) for g in groups),
            "There is no group of unknown faces.",
        )
        if groups:
            output.note("Next: `facespace groups show GROUP --crops DIR`, then `groups name`.")


@app.command()
@grouped
def show(
    group: GroupId, server: GalleryConnection, crops: Crops = None, as_json: AsJson = False
) -> None:
    """List the sightings of one group, the best face first."""
    folder = CropFolder(crops) if crops else None
    with server.open() as gallery:
        found = gallery.unknown_group(group)
        if folder:
            _write_crops(gallery, [found], folder)
    if as_json:
        output.print_json(_facts(found))
    else:
        sightings.print_sightings(found.sightings)


@app.command()
@grouped
def name(
    group: GroupId,
    subject: Annotated[str, typer.Argument(help="Who it shows, enrolled or new.")],
    server: GalleryConnection,
    new: Annotated[bool, typer.Option("--new", help="Refuse a name that is enrolled.")] = False,
    as_json: AsJson = False,
) -> None:
    """Enrol a few of a group's best faces, and give all its sightings the name."""
    with server.open() as gallery:
        named = gallery.name_group(group, subject, new=new)
    faces, seen = count(len(named.sample_ids), "face"), count(named.sightings, "sighting")
    output.result(named, as_json, f"Enrolled {faces} of {named.subject!r}, and named {seen}.")
    for warning in named.warnings:
        output.note(f"Warning: {warning.message}")


@app.command()
@grouped
def remove(
    sighting_ids: sightings.SightingIds,
    server: GalleryConnection,
    as_json: AsJson = False,
) -> None:
    """Take faces of someone else out of their group. They join no group again."""
    with server.open() as gallery:
        gallery.remove_from_group(sighting_ids)
    taken = len(set(sighting_ids))
    output.result({"sightings": taken}, as_json, f"Took out {count(taken, 'face')}.")


@app.command()
@grouped
def dismiss(
    group: GroupId,
    server: GalleryConnection,
    erase: Annotated[bool, typer.Option("--erase", help="Erase its sightings too.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Stop listing a group. Its sightings stay until they expire."""
    with server.open() as gallery:
        what = f"group {group} ({count(gallery.unknown_group(group).size, 'sighting')})"
        output.confirm(f"{'Erase' if erase else 'Dismiss'} {what} for good?", yes)
        size = gallery.dismiss_group(group, erase=erase)
    output.result({"sightings": size}, as_json, f"{'Erased' if erase else 'Dismissed'} {what}.")


def _write_crops(gallery: facespace.Gallery, groups: Sequence[Group], folder: CropFolder) -> None:
    """Each file is named for its sighting, which is what `groups remove` takes."""
    group_ids = {each.id: group.id for group in groups for each in group.sightings}
    since = min((group.first_time for group in groups), default=None)
    # As one listing, which comes in pages: a group may have more crops than a reply can hold.
    for each in gallery.sightings(known=False, since=since, crops=True) if group_ids else ():
        if each.id in group_ids and each.crop:
            folder.write(f"group-{group_ids[each.id]}", str(each.id), each.crop)
    folder.report()


def _facts(group: Group) -> dict[str, object]:
    listed = {"sightings": map(sightings.facts, group.sightings)}
    return {
        name: getattr(group, name) for name in ("id", "size", "first_time", "last_time")
    } | listed


def _labels(group: Group) -> str:
    labels = dict.fromkeys(each.label for each in group.sightings if each.label)
    return output.first_few(list(labels), _LABELS_SHOWN)
