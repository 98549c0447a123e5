"""How long work reports its progress. Each callback may raise, to cancel the work."""

from collections.abc import Callable, Sequence

import numpy as np

from facespace_server.imaging.samples import Array, FaceSample

Progress = Callable[[str, float], None]
"""Is told the name of the stage, and the share of the whole work that is done."""

Heartbeat = Callable[[], None]
"""Is called often during a stage whose progress is not measured."""

_SAMPLES_PER_HEARTBEAT = 32


def rising(progress: Progress) -> Progress:
    """`progress`, told of no step back when work returns to an earlier stage."""
    farthest = 0.0

    def report(stage: str, done: float) -> None:
        nonlocal farthest
        farthest = max(farthest, done)
        progress(stage, farthest)

    return report


def in_batches(
    work: Callable[[Sequence[FaceSample]], Array],
    samples: Sequence[FaceSample],
    heartbeat: Heartbeat,
) -> Array:
    """The rows that `work` gives for all the samples, with a heartbeat before each batch."""
    rows = []
    for start in range(0, len(samples), _SAMPLES_PER_HEARTBEAT):
        heartbeat()
        rows.append(work(samples[start : start + _SAMPLES_PER_HEARTBEAT]))
    return np.concatenate(rows)
