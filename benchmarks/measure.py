"""What every benchmark shares: a fair stopwatch, and a row of the final table."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Our cost beside a peer's from the same run. Lower is better for both."""

    what: str
    ours: float
    peer_name: str
    peer: float
    target: float | None  # the least peer / ours that meets the target
    unit: str = "s"  # or "MB"

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(*rivals: Callable[[], object], rounds: int = 7, rest: float = 0) -> list[float]:
    """Each rival's median time. They take turns, so that a noisy moment costs them all alike.

    `rest` is a pause before each turn, for the last rival's BLAS threads to stop spinning.
    """

    def turn(rival: Callable[[], object]) -> float:
        time.sleep(rest)
        return seconds(rival)

    for rival in rivals:
        rival()
    laps = [[turn(rival) for rival in rivals] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*laps, strict=True)]


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time. The first row is the heading."""
    for number, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if not number:
            print("|" + "---|" * len(row))
