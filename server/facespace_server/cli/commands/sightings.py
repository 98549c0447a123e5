"""`facespace sightings`."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import facespace
from facespace import Box, GalleryInfo, NotFoundError, Sighting
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files import saving
from facespace_server.cli.options import AsCsv, AsJson, Yes, check_one_format, grouped
from facespace_server.wording import count

app = typer.Typer(help="Keep the faces that a gallery sees, and list who came when.")

CSV_COLUMNS = ("sighting", "time", "subject", "label", *Box._fields, "start", "end", "problems")
_FACTS = ("id", "time", "subject", "label", "box", "quality", "start", "end")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_WHEN = "today, yesterday, 2030-01-31, '2030-01-31 09:00', or so long ago as 30m, 8h or 7d"

SightingId = Annotated[int, typer.Argument(help="The sighting's number.")]
SightingIds = Annotated[list[int], typer.Argument(metavar="SIGHTING...", help="Their numbers.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help=f"From {_WHEN}.")]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to the start of this time.")]
Label = Annotated[str, typer.Option(help="Only from this camera or file.", show_default=False)]


@app.command()
@grouped
def keep(
    days: Annotated[float, typer.Argument(min=0, help="For how long. 0 keeps none.")],
    server: GalleryConnection,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Keep only so many of the latest.", show_default="unchanged"),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Store each face that the gallery decides on. The people in view must have agreed."""
    with server.open() as gallery:
        if held := _at_risk(gallery, days, limit):
            some = "" if days == 0 else "the older of "
            output.confirm(f"Erase {some}the {count(held, 'sighting')} of {gallery.name!r}?", yes)
        info = gallery.keep_sightings(days, limit=limit)
    kept = f"sightings for {retention(info)}" if days else "no sightings"
    output.result(info, as_json, f"{info.name!r} keeps {kept}.")


@app.command("list")
@grouped
def list_sightings(
    server: GalleryConnection,
    subject: Annotated[str | None, typer.Argument(help="Only this subject's.")] = None,
    since: Since = None,
    until: Until = None,
    label: Label = "",
    known: Annotated[
        bool | None, typer.Option("--known/--unknown", help="Only those with a name, or without.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only so many of the latest.")] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List the sightings, newest first."""
    check_one_format(as_csv, as_json)
    start, end = _moment(since, "--since"), _moment(until, "--until")
    with server.open() as gallery:
        found = gallery.sightings(subject, since=start, until=end, label=label, known=known)
        found = islice(found, limit)
        if as_json:
            output.print_json(map(facts, found))
        elif as_csv:
            output.write_csv(sys.stdout, CSV_COLUMNS, map(csv_cells, found))
        else:
            print_sightings(found, "No sighting was found.")
        note_if_off(gallery)


@app.command()
@grouped
def attendance(
    server: GalleryConnection,
    since: Since = None,
    until: Until = None,
    label: Label = "",
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """List each subject who was seen, in the order of their arrival."""
    check_one_format(as_csv, as_json)
    start, end = _moment(since, "--since"), _moment(until, "--until")
    with server.open() as gallery:
        came = gallery.attendance(since=start, until=end, label=label)
        columns = ("subject", "first_time", "last_time", "sightings")
        rows = [
            (each.subject, each.first_time, each.last_time, each.sightings)
            for each in sorted(came, key=lambda each: each.first_time)
        ]
        if as_json:
            output.print_json(dict(zip(columns, row, strict=True)) for row in rows)
        elif as_csv:
            output.write_csv(sys.stdout, columns, rows)
        else:
            output.table(("subject", "first", "last", "sightings"), rows, "Nobody was recognised.")
        note_if_off(gallery)


@app.command()
@grouped
def show(
    sighting: SightingId,
    server: GalleryConnection,
    target: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write its crop as this .jpg file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe a sighting, and write its crop."""
    if target and target.suffix.lower() not in (".jpg", ".jpeg"):
        raise typer.BadParameter("A crop is a JPEG file. End its name in .jpg.", param_hint="-o")
    with server.open() as gallery:
        found = gallery.sighting(sighting)
    if target and found.crop:
        saving.save_bytes(target, found.crop)
    if as_json:
        output.print_json(facts(found))
    else:
        print_sightings([found])


@app.command()
@grouped
def move(
    sighting_ids: SightingIds,
    server: GalleryConnection,
    subject: Annotated[
        str | None, typer.Option("--to", metavar="NAME", help="The enrolled person they show.")
    ] = None,
    unknown: Annotated[
        bool, typer.Option("--unknown", help="They show nobody who is enrolled.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Correct who some sightings show. Nothing is enrolled."""
    if unknown == (subject is not None):
        raise typer.BadParameter("Give either --to NAME or --unknown.")
    with server.open() as gallery:
        ids = gallery.move_sightings(dict.fromkeys(sighting_ids), subject)
    moved = count(len(ids), "sighting")
    if unknown:
        sentence = f"Made {moved} unknown, now numbered {', '.join(map(str, ids))}."
    else:
        sentence = f"Gave {moved} to {subject!r}."
    output.result({"sighting_ids": ids}, as_json, sentence)


@app.command()
@grouped
def delete(
    sighting: SightingId, server: GalleryConnection, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Erase one sighting."""
    with server.open() as gallery:
        subject = gallery.sighting(sighting).subject
        what = f"sighting {sighting}, of {repr(subject) if subject else 'an unknown face'}"
        output.confirm(f"Erase {what}, for good?", yes)
        output.result(gallery.delete_sighting(sighting), as_json, f"Erased {what}.")


def retention(gallery: GalleryInfo) -> str:
    """Such as "7 days, and at most 100,000"."""
    days = "1 day" if gallery.sighting_days == 1 else f"{gallery.sighting_days:g} days"
    return f"{days}, and at most {gallery.sighting_limit:,}"


def note_if_off(gallery: facespace.Gallery) -> None:
    if not gallery.info().sighting_days:
        output.note(f"{gallery.name!r} keeps no sightings. `facespace sightings keep DAYS` starts.")


def print_sightings(sightings: Iterable[Sighting], empty: str = "") -> None:
    rows = ((s.id, s.time, s.subject, s.label, s.box, _problems(s)) for s in sightings)
    output.table(("sighting", "time", "subject", "label", "box", "problems"), rows, empty)


def facts(sighting: Sighting) -> dict[str, object]:
    """All but its crop."""
    return {name: getattr(sighting, name) for name in _FACTS}


def csv_cells(sighting: Sighting) -> Sequence[object]:
    """The values of `CSV_COLUMNS`."""
    known = sighting.id, sighting.time, sighting.subject, sighting.label
    return *known, *(sighting.box or [None] * 4), sighting.start, sighting.end, _problems(sighting)


def _problems(sighting: Sighting) -> str:
    return ", ".join(sighting.quality.problems) if sighting.quality else ""


def _at_risk(gallery: facespace.Gallery, days: float, limit: int | None) -> int:
    """How many sightings the gallery holds, if these settings are tighter than its own."""
    try:
        now = gallery.info()
    except NotFoundError:
        return 0
    is_tighter = days < now.sighting_days or (limit is not None and limit < now.sighting_limit)
    return now.sightings if is_tighter else 0


def _moment(text: str | None, option: str) -> date | None:
    """In local time, unless it has an offset."""
    if text is None:
        return None
    text = text.strip()
    if text.lower() in _DAYS_AGO:
        return date.today() - timedelta(_DAYS_AGO[text.lower()])
    if ago := re.fullmatch(r"(\d{1,5}) ?([mhd])", text):
        return datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is no time. Give {_WHEN}.", param_hint=option) from None
