"""The figures of what a basis looks like, and of what it keeps."""

from bisect import bisect_left

import numpy as np

from facespace_server.imaging import Framing
from facespace_server.recognition.eigenfaces import draw_sheet, has_sub_images
from facespace_server.report import charts
from facespace_server.report.charts import png, tensor_png
from facespace_server.report.data import ReportData
from facespace_server.report.figure import CaptionedImage, Figure, LegendEntry, NoFigureError, spell
from facespace_subspace import Floats, Subspace, reconstruction_error

_EIGENFACES = 19
_DRAWN_NUMBERS = 1 << 23
_SHEET_SIDE = 800
_STEPS = 5
_ENOUGH = 0.9


def eigenfaces(data: ReportData) -> Figure:
    basis = _drawable(data)
    shown = min(_EIGENFACES, _DRAWN_NUMBERS // basis.mean.size)
    is_face = data.corpus.layout.framing is not Framing.TENSOR
    share = _variance_kept(data, basis.truncate([1] * len(basis.rank)))
    advice = (
        "If it looks like a lamp to one side, or a turned head, then light or pose differs more "
        "than the people do: enrol each person under several of each."
        if is_face
        else "If it shows how samples were taken rather than whose they are, even that out first."
    )
    origin = (
        "The model compares samples by these patterns."
        if data.is_own_basis
        else "These describe the gallery; the model compares samples by other features."
    )
    pictures = "the ways to differ from it"
    if has_sub_images(basis):
        pictures = "its sub-images, one for each component"
        advice = "The first sub-image holds the outline, and each later one adds finer detail."
    return Figure(
        f"The strongest pattern accounts for {share:.0%} of how the samples differ. {advice}",
        f"The average comes first, then {pictures}, strongest first. {origin}",
        png(draw_sheet(basis, shown, colour=is_face and basis.mean.ndim == 3), _SHEET_SIDE),
    )


def spectrum(data: ReportData) -> Figure:
    basis = data.basis
    spectra = {mode: each for mode, each in enumerate(basis.spectra) if each is not None}
    is_face = data.corpus.layout.framing is not Framing.TENSOR
    legend = []
    with charts.chart("Component", "Variance, relative to the first") as axes:
        for mode, variances in spectra.items():
            # Smaller values are rounding errors, and would flatten the rest of the curve.
            shares = (variances / (variances[0] or 1)).clip(1e-6)[:1000]
            axes.plot(np.arange(len(shares)) + 1, shares, color=charts.colour(mode), marker=".")
            name = ("down", "across", "colour")[mode] if is_face else f"mode {mode + 1}"
            legend.append(LegendEntry(name, charts.colour(mode)))
        axes.set_yscale("log")
        axes.set_yticks([], minor=True)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        charts.log_x_axis(axes, min(max(map(len, spectra.values())), 1000))
        picture = charts.svg(axes)

    ranks = range(1, max(basis.rank))
    too_low = bisect_left(
        ranks, _ENOUGH, key=lambda rank: _variance_kept(data, _truncated(basis, rank))
    )
    smaller = _truncated(basis, too_low + 1)
    share = _variance_kept(data, smaller)
    advice = (
        "A higher rank adds size, and mostly fine detail."
        if share >= _ENOUGH
        else "Raise the rank only if accuracy, below, is still climbing."
    )
    if not data.is_own_basis:
        advice = "If you train `pca`, that is a rank to start from. This model does not use it."
    return Figure(
        f"Rank {spell(smaller.rank)} keeps {share:.0%} of how the samples differ. {advice}",
        "Each point is one pattern's strength. The steeper the fall, the fewer are needed.",
        picture,
        legend if len(basis.spectra) > 1 else (),
    )


def reconstructions(data: ReportData) -> Figure:
    basis, sample = _drawable(data), data.pixels[0].astype(np.float32)
    is_face = data.corpus.layout.framing is not Framing.TENSOR
    low, high = (0, 255) if is_face else (float(sample.min()), float(sample.max()))

    def draw(array: Floats) -> str:
        return png(array) if is_face else tensor_png(array, low, high)

    ladder = np.unique(np.geomspace(1, max(basis.rank), _STEPS).round().astype(int)).tolist()
    columns, losses = [], []
    for step in (_truncated(basis, rank) for rank in ladder):
        [copy] = step.reconstruct(step.project([sample]))
        loss, rank = reconstruction_error(step, [sample]), spell(step.rank)
        losses.append((loss, rank))
        residual = draw(sample - copy + (low + high) / 2)
        columns.append(
            [CaptionedImage(draw(copy), rank), CaptionedImage(residual, f"{loss:.0%} lost")]
        )
    columns.append([CaptionedImage(draw(sample), "original")])
    loss, rank = next((each for each in losses if each[0] <= 1 - _ENOUGH), losses[-1])
    return Figure(
        f"At rank {rank}, this sample comes back with {loss:.0%} of its difference from the "
        "average lost. Features can be turned back into a likeness, so guard the model and its "
        "backups as you would the originals.",
        "Above, an enrolled sample rebuilt at each rank. Below, the residual: what "
        "each leaves out, where plain grey is nothing.",
        columns=columns,
    )


def _drawable(data: ReportData) -> Subspace:
    if len(data.corpus.layout.shape) < 2:
        raise NoFigureError("The samples are vectors, which make no picture.")
    return data.basis


def _truncated(basis: Subspace, rank: int) -> Subspace:
    return basis.truncate([min(rank, most) for most in basis.rank])


def _variance_kept(data: ReportData, basis: Subspace) -> float:
    return 1 - reconstruction_error(basis, data.pixels)
