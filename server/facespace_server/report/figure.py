"""The parts of a page. Every string in them is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class CaptionedImage(NamedTuple):
    source: str  # a data: URL, or empty where a sample makes no picture
    caption: str = ""


class LegendEntry(NamedTuple):
    """An entry of a legend. It is HTML rather than part of its chart, so that it can wrap."""

    text: str
    colour: str
    style: str = "solid"  # or "dashed", or "area"


class ImagePair(NamedTuple):
    one: CaptionedImage
    other: CaptionedImage
    caption: str
    alarming: bool


@dataclass(frozen=True)
class Figure:
    """`finding` is what these data show and what to do about it; `guide`, how to read it."""

    finding: str
    guide: str
    picture: str = ""
    legend: Sequence[LegendEntry] = ()
    columns: Sequence[Sequence[CaptionedImage]] = ()
    pairs: Sequence[ImagePair] = ()


class NoFigureError(Exception):
    """These data cannot give a figure. The text tells the reader why."""


def spell(rank: Sequence[int]) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, rank))
