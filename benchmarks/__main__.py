"""`python -m benchmarks [NAME...]`: every speed target beside its peer, in one Markdown table."""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from benchmarks.measure import Row

NAMES = [
    "fitting",
    "calls",
    "lbph",
    "busy",
    "photos",
    "transports",
    "frames",
    "video",
    "bulk",
    "search",
    "million",
    "scaling",
    "sightings",
    "console",
]


def measure(name: str) -> list[Row] | str:
    """A benchmark's rows, or why it cannot run here."""
    try:
        return list(importlib.import_module(f"benchmarks.{name}").run())
    except pytest.skip.Exception as absent:
        return str(absent)


def amount(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def main(names: list[str]) -> int:
    print("| What | facespace | Peer | Peer's | Ratio | Target |\n|---|---|---|---|---|---|")
    missed = 0
    for name in names:
        # A process each, so that no benchmark inherits another's memory or thread pools.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows = process.submit(importlib.import_module("benchmarks.__main__").measure, name)
        if isinstance(result := rows.result(), str):
            print(f"| {name}: not run, {result} | | | | | |")
            continue
        for row in result:
            short = row.target is not None and row.ratio < row.target
            missed += short
            target = "" if row.target is None else f"{row.target:.2g}{' MISSED' * short}"
            ours, peer = amount(row.ours, row.unit), amount(row.peer, row.unit)
            cells = row.what, ours, row.peer_name, peer, f"{row.ratio:.2f}", target
            print(f"| {' | '.join(cells)} |", flush=True)
    return min(missed, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or NAMES))
