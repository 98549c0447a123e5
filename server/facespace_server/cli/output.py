"""Everything that the command line prints. Results go to stdout, and all else to stderr."""

import csv
import dataclasses
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from typing import Any

import typer
lazy from rich import progress as bars
lazy from rich.cells import cell_len
lazy from rich.console import Console

from facespace import Quality

# Control characters, text-direction overrides, and the surrogates of undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUALITY_FIELDS = ("score", "problems", "usable", "advice")


class Exit(IntEnum):
    """Exit codes, besides 0, and typer's 2 for a wrong command line."""

    FAILED = 1
    PARTLY_DONE = 3
    NO_MATCH = 4
    INTERRUPTED = 130


def printable(text: object) -> str:
    """The text with its control characters escaped, so that a name cannot control the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """Print one line of the result."""
    print(printable(text))


def note(text: str) -> None:
    """Print one line of warning, advice or error."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def note_list(heading: str, lines: Sequence[str], most: int) -> None:
    """Note a heading and the first `most` lines. With no lines, print nothing."""
    if lines:
        note(heading)
    for line in lines[:most]:
        note(f"  {line}")
    if len(lines) > most:
        note(f"  and {len(lines) - most:,} more, which --json lists.")


def first_few(texts: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def dimensions(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def about(file: str, message: str) -> str:
    """The message, with the file's name in front unless it has that already."""
    return message if file in message else f"{file}: {message}"


def result(value: object, as_json: bool, sentence: str) -> None:
    """Print a command's result for a script, or for a person."""
    if as_json:
        print_json(value)
    else:
        say(sentence)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print aligned columns, never cut or wrapped. With no rows, note `empty` instead."""
    values = list(rows)
    if not values and empty:
        note(empty)
        return
    lines = [list(map(_cell, row)) for row in (columns, *values)]
    widths = [max(cell_len(line[i]) for line in lines) for i in range(len(columns))]
    numeric = [any(type(row[i]) in (int, float) for row in values) for i in range(len(columns))]
    for line in lines:
        cells = []
        for cell, width, is_number in zip(line, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if is_number else cell + padding)
        text = "  ".join(cells).rstrip()
        if line is lines[0]:
            typer.secho(text, bold=True)
        else:
            print(text)


def details(facts: Mapping[str, object]) -> None:
    """Print one fact a line, leaving out those that are None."""
    known = {name: value for name, value in facts.items() if value is not None}
    width = max(map(len, known), default=0)
    for name, value in known.items():
        say(f"{name:<{width}}  {_cell(value)}")


def print_json(value: object) -> None:
    """Print one line of ASCII JSON. It takes dataclasses, named tuples, arrays and errors too."""
    print(json.dumps(json_value(value)), flush=True)


def json_value(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Quality):
        return {name: json_value(getattr(value, name)) for name in _QUALITY_FIELDS}
    if dataclasses.is_dataclass(value):
        return {f.name: json_value(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return json_value(value._asdict())
    if hasattr(value, "tolist"):
        return json_value(value.tolist())
    if isinstance(value, Mapping):
        return {key: json_value(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [json_value(item) for item in value]
    if isinstance(value, Exception):
        return {"reason": getattr(value, "reason", None), "message": str(value)}
    return value.isoformat() if isinstance(value, datetime) else str(value)


def write_csv(file: Any, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as they come. Text that a spreadsheet would run as a formula gets a leading '."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(map(_csv_cell, row))


@contextmanager
def progress(
    stage: str, *, measured: bool = True, hidden: bool = False
) -> Iterator[Callable[[str, float], None]]:
    """Show a bar on a terminal. Yields `advance(stage, share done from 0 to 1)`."""
    if hidden or not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(stage), total=1 if measured else None)
        yield lambda stage, share: bar.update(task, description=printable(stage), completed=share)


def confirm(question: str, yes: bool) -> None:
    """Go on only if `--yes` was given, or the user agrees."""
    if yes:
        return
    if sys.stdin.isatty():
        typer.confirm(printable(question), abort=True, err=True)
    else:
        note(f"{question} There is no terminal to ask on, so nothing was done. Pass --yes.")
        raise typer.Exit(Exit.FAILED)


def _cell(value: object) -> str:
    match value:
        case None | "" | ():
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.0f}" if abs(value) >= 1000 else f"{value:#.4g}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case Mapping():
            return _cell([f"{key}={item}" for key, item in sorted(value.items())])
        case tuple() | list():
            return ", ".join(map(_cell, value))
    return printable(value)


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone().isoformat(" ", "seconds")
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
