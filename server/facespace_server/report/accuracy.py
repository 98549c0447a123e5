"""The figures of how well methods do on samples that they were not fitted on."""

from facespace_server.evaluation.scores import DEEPEST_RANK
from facespace_server.evaluation.sweeps import Sweep
from facespace_server.report import charts
from facespace_server.report.data import ReportData
from facespace_server.report.figure import Figure, LegendEntry, NoFigureError, spell
from facespace_server.wording import count

_TITLES = {"pca": "PCA", "2dpca": "2DPCA", "bdpca": "BDPCA", "mpca": "MPCA"}
_WIDE_GAP = 0.05
_NEARLY_ALL = 0.99


def overfitting(data: ReportData) -> Figure:
    curves = [
        (_title(sweep), [(p.features, p.losses.training, p.losses.test) for p in sweep.points])
        for sweep in data.sweeps
    ]
    curves = [(title, sorted(points)) for title, points in curves if None not in points[0]]
    if not curves:
        raise NoFigureError("None of the methods that were swept works on pixels.")
    legend, gaps = [], []
    with charts.chart("Numbers kept for each sample", "Detail lost") as axes:
        for number, (title, points) in enumerate(curves):
            sizes, training, test = zip(*points, strict=True)
            axes.plot(sizes, training, "--", color=charts.colour(number), linewidth=1.3)
            legend.append(charts.curve(axes, number, title, sizes, test))
            gaps.append((test[-1] - training[-1], title, training[-1], test[-1]))
        axes.set_ylim(bottom=0)
        charts.percentages(axes.yaxis)
        charts.log_x_axis(axes, max(points[-1][0] for _, points in curves))
        picture = charts.svg(axes)

    legend.append(LegendEntry("new samples", charts.FAINT))
    legend.append(LegendEntry("fitted samples", charts.FAINT, "dashed"))
    gap, title, seen, unseen = max(gaps)
    least, steadiest, _, _ = min(gaps)
    other = f", or prefer {steadiest}, whose gap is smallest" if least < gap - _WIDE_GAP / 2 else ""
    advice = (
        f"It has learnt those samples by heart. To use it, enrol more{other}."
        if gap > _WIDE_GAP
        else "The gap is small, so there are enough samples to fit on."
    )
    return Figure(
        f"At its largest, {title} loses {seen:.0%} of the detail in the samples that it was "
        f"fitted on, and {unseen:.0%} in new ones. {advice}",
        "The normalised reconstruction error: lower is more faithful, and a gap between a method's "
        f"two lines is overfitting. {data.how_measured(swept=True)}",
        picture,
        legend,
    )


def accuracy_by_rank(data: ReportData) -> Figure:
    sweeps, legend = data.sweeps, []
    if not sweeps:
        raise NoFigureError("None of the classic methods can be fitted to these samples.")
    with charts.chart("Rank: components kept in a mode", "Nearest is right") as axes:
        for number, sweep in enumerate(sweeps):
            points = sorted((max(point.rank), point.score.rank(1).value) for point in sweep.points)
            legend.append(charts.curve(axes, number, _title(sweep), *zip(*points, strict=True)))
        axes.set_ylim(0, 1.03)
        charts.percentages(axes.yaxis)
        charts.log_x_axis(axes, max(max(p.rank) for sweep in sweeps for p in sweep.points))
        picture = charts.svg(axes)

    leader = max(sweeps, key=lambda sweep: (sweep.best.score.rank(1).value, -sweep.best.features))
    best, result = leader.best, data.own_result
    own, lead = result.score.rank(1), best.score.rank(1).value
    advice = "Keep it."
    if lead > own.high:
        advice = f"Confirm the lead with `facespace evaluate`, then train {_title(leader)}."
    elif lead > own.value:
        advice = "That is within chance, so there is no need to change."
    return Figure(
        f"The best of these is {_title(leader)} at rank {spell(best.rank)}, with "
        f"{lead:.1%}. The recipe `{result.recipe}` has {own.value:.1%} on the same searches. "
        f"{advice}",
        "The classic methods, each fitted once and cut to every rank. The best point is "
        f"optimistic, because the same searches picked it. {data.how_measured(swept=True)}",
        picture,
        legend,
    )


def shortlists(data: ReportData) -> Figure:
    results, legend = data.results, []
    scores = {str(result.recipe): result.score for result in results}
    if data.study is None:
        scores |= {f"{_title(s)} at its best rank": s.best.score for s in data.sweeps}
    ranks = range(1, min(DEEPEST_RANK, data.subjects) + 1)
    curves = [[score.rank(k).value for k in ranks] for score in scores.values()]
    with charts.chart("Length of the shortlist", "Right person is on it") as axes:
        for number, (title, shares) in enumerate(zip(scores, curves, strict=True)):
            # Each method keeps the colour that it has in the other figures.
            colour = number if data.study else number - 1
            legend.append(charts.curve(axes, colour, title, ranks, shares))
        axes.lines[0].set_zorder(3)
        lowest = min(min(shares[0] for shares in curves), 0.95)
        axes.set_ylim(lowest - 0.1 * (1 - lowest), 1 + 0.05 * (1 - lowest))
        charts.percentages(axes.yaxis)
        axes.set_xticks([k for k in ranks if k == 1 or k % 5 == 0 or len(ranks) <= 10])
        picture = charts.svg(axes)

    shares = curves[0]
    length = next(k for k in ranks if shares[k - 1] >= min(_NEARLY_ALL, shares[-1]))
    advice = (
        "A longer shortlist would add little: one candidate is enough."
        if length == 1
        else f"Where someone checks the answer, ask for `top_k={length}`: that list holds the "
        f"right person {shares[length - 1]:.1%} of the time."
    )
    searches = count(len(results[0].score.answers), "search", "searches")
    return Figure(
        f"With `{results[0].recipe}`, the right person comes first in {shares[0]:.1%} of "
        f"{searches}. {advice}",
        f"The rank-k curve, which ignores the threshold. {data.how_measured(swept=False)}",
        picture,
        legend,
    )


def _title(sweep: Sweep) -> str:
    method, *options = str(sweep.recipe).split()
    return " ".join([_TITLES[method], *options])
