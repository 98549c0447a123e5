"""A gallery as a training sees it: every id at once, and the samples on demand."""

from collections.abc import Callable
from dataclasses import dataclass

from facespace_server.imaging import Layout, Sample
from facespace_subspace import Ints


@dataclass(frozen=True)
class Corpus:
    """`sample_ids` and `subject_ids` are (n,), in any order, and n may be in the millions.

    `load` takes at most 512 sample ids and returns their samples in the order asked.
    """

    layout: Layout
    sample_ids: Ints
    subject_ids: Ints
    load: Callable[[Ints], list[Sample]]
