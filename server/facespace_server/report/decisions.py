"""The figures of the threshold, and of the people who are most alike."""

from itertools import combinations

import numpy as np

from facespace_server.evaluation.dataset import LabelledFace, samples_of
from facespace_server.imaging import Framing, align
from facespace_server.recognition.calibration.trials import nearest_by_subject
from facespace_server.report import charts
from facespace_server.report.charts import png, tensor_png
from facespace_server.report.data import ReportData
from facespace_server.report.figure import (
    CaptionedImage,
    Figure,
    ImagePair,
    LegendEntry,
    NoFigureError,
)
from facespace_server.wording import count

_PAIRS = 6
_BINS = 44
_WELL = 0.9


def distances(data: ReportData) -> Figure:
    model, report = data.model, data.model.report
    if not report.stranger_distances or report.false_match is None:
        raise NoFigureError(
            "There were too few people to try any as strangers, so the threshold is a cautious "
            "one. Enrol a few more, and train again."
        )
    threshold = model.threshold(data.subjects)
    everything = [*report.known_distances, *report.stranger_distances, threshold]
    edges = np.histogram_bin_edges(everything, _BINS).tolist()
    groups = {"enrolled people": report.known_distances, "strangers": report.stranger_distances}
    legend = []
    with charts.chart("Distance: further left is more alike", "Share of searches") as axes:
        for colour, (name, values) in zip(charts.COLOURS, groups.items(), strict=False):
            if values:
                shares = np.histogram(values, edges)[0] / len(values)
                axes.stairs(shares, edges, fill=True, color=colour, alpha=0.55)
                legend.append(LegendEntry(name, colour, "area"))
        axes.axvline(threshold, color=charts.INK, linestyle="--", linewidth=1.5)
        axes.locator_params("x", nbins=6)
        charts.percentages(axes.yaxis)
        picture = charts.svg(axes)

    if report.recognition is None:
        known, advice = "", "Enrol a second sample of some people, to learn how many it recognises."
    else:
        known = f"; enrolled people given the right one: {report.recognition.figure}"
        advice = (
            "For fewer strangers, at the price of more retries, lower `false_match_rate`."
            if report.recognition.value >= _WELL
            else "To recognise more, enrol more varied samples, or raise `false_match_rate` if a "
            "wrong name does little harm."
        )
    textbook = ""
    if (limit := report.textbook_threshold) is not None:
        named = np.mean(np.less_equal(report.stranger_distances, limit))
        textbook = (
            f" The textbook threshold, {limit:.4g}, would name {named:.0%} of these strangers."
        )
    return Figure(
        f"In the training's trials, strangers given a name: {report.false_match.figure}{known}. "
        f"{advice}",
        "A search to the left of the line is given a name, and one to the right is unknown. The "
        f"less the two hills overlap, the better.{textbook}",
        picture,
        [*legend, LegendEntry(f"threshold, {threshold:.4g}", charts.INK, "dashed")],
    )


def look_alikes(data: ReportData) -> Figure:
    model, faces = data.model, sorted(data.faces.gallery, key=lambda face: face.subject_id)
    labels = np.unique([face.subject_id for face in faces], return_inverse=True)[1]
    if labels[-1] == 0:
        raise NoFigureError("It takes two people. Enrol another.")
    features = model.features(samples_of(faces), data.networks)
    distances = model.metric.distances(features, features)
    between = nearest_by_subject(nearest_by_subject(distances, labels).T, labels).T
    subject_pairs = sorted(combinations(range(len(between)), 2), key=between.item)

    threshold = model.threshold(data.subjects)
    close = sum(between.item(pair) <= threshold for pair in subject_pairs)
    finding = (
        f"{count(close, 'pair')} of people could pass for each other. If a pair is one person, "
        "merge the two; if a sample is under the wrong name, delete it. `facespace galleries "
        "audit` lists both kinds."
        if close
        else f"No two people are within the threshold of {threshold:.4g}. Look over these pairs "
        "anyway: if one is the same person under two names, merge them."
    )
    scope, enrolled = "", len(data.corpus.sample_ids)
    if len(faces) < enrolled:
        scope = f" Only {len(faces):,} of the {enrolled:,} samples were compared."
    pairs = []
    for one, other in subject_pairs[:_PAIRS]:
        distance = between.item(one, other)
        linking = np.outer(labels == one, labels == other) & (distances == distance)
        first, second = (_portrait(data, faces[place]) for place in np.argwhere(linking)[0])
        caption = f"distance {distance:.4g}"
        pairs.append(ImagePair(first, second, caption, distance <= threshold))
    guide = f"The people whom the model finds most alike, each by their nearest sample.{scope}"
    return Figure(finding, guide, pairs=pairs)


def _portrait(data: ReportData, face: LabelledFace) -> CaptionedImage:
    model, name = data.model, data.names[face.subject_id]
    [sample] = samples_of([face])
    pixels = align(sample, model.layout, data.networks, model.detector)
    if model.layout.framing is not Framing.TENSOR:
        return CaptionedImage(png(pixels), name)
    source = tensor_png(pixels, pixels.min(), pixels.max()) if pixels.ndim > 1 else ""
    return CaptionedImage(source, name)
