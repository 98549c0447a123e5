"""Charts in one style. No caller's text goes into them: names and legends stay in the HTML."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from PIL import Image

from facespace_server.imaging.samples import Array
from facespace_server.report.figure import LegendEntry

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2430")
INK, FAINT = "#1c2430", "#667085"

_STYLE = {
    "figure.figsize": (4.9, 3.2),
    "figure.constrained_layout.use": True,
    "font.size": 10.5,
    "axes.edgecolor": "#c5cbd6",
    "axes.labelcolor": FAINT,
    "axes.labelpad": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e9ecf1",
    "xtick.color": "#c5cbd6",
    "xtick.labelcolor": FAINT,
    "ytick.labelcolor": FAINT,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
    "lines.linewidth": 2,
    "lines.markersize": 4,
    "svg.hashsalt": "facespace",  # The same data then give the same bytes.
}


@contextmanager
def chart(across: str, up: str) -> Iterator[Axes]:
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure().add_subplot(xlabel=across, ylabel=up)


def svg(axes: Axes) -> str:
    file, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return data_url("image/svg+xml", file.getvalue())


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def curve(
    axes: Axes, number: int, title: str, xs: Sequence[float], ys: Sequence[float]
) -> LegendEntry:
    """Lines alternate in width, so that both are visible where two coincide."""
    width, size = ((2.6, 5.5), (1.4, 3))[number % 2]
    axes.plot(xs, ys, marker="o", color=colour(number), linewidth=width, markersize=size)
    return LegendEntry(title, colour(number))


def percentages(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def log_x_axis(axes: Axes, highest: int) -> None:
    """A logarithmic x axis from 1, labelled in plain numbers."""
    axes.set_xscale("log")
    steps = (1, 2, 5) if highest <= 500 else (1,)
    marks = [step * 10**power for power in range(8) for step in steps]
    marks = [mark for mark in marks if mark <= highest]
    axes.set_xticks(marks, [f"{mark:,}" for mark in marks])
    axes.set_xticks([], minor=True)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def png(pixels: Array, side: int = 224) -> str:
    """Grey or RGB levels from 0 to 255, shrunk to at most `side` pixels either way."""
    image, file = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "PNG")
    return data_url("image/png", file.getvalue())


def tensor_png(tensor: Array, low: float, high: float) -> str:
    """The first two modes, at the middle of any others, from black at `low` to white at `high`."""
    plane = tensor[:, :, *(size // 2 for size in tensor.shape[2:])]
    return png((plane - low) / (high - low or 1) * 255)
