"""The figures, put together."""

from collections.abc import Callable, Mapping

import jinja2

from facespace_server.evaluation.dataset import corpus_of
from facespace_server.evaluation.study import Study
from facespace_server.imaging import Networks
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.training import train
from facespace_server.report import accuracy, appearance, decisions
from facespace_server.report.data import ReportData
from facespace_server.report.figure import Figure, NoFigureError, spell
from facespace_server.wording import count

_FIGURES: Mapping[str, Callable[[ReportData], Figure]] = {
    "Known faces and strangers": decisions.distances,
    "The most confusable people": decisions.look_alikes,
    "The right person on a shortlist": accuracy.shortlists,
    "The mean face and eigenfaces": appearance.eigenfaces,
    "The spectrum": appearance.spectrum,
    "Reconstructions at rising rank": appearance.reconstructions,
    "Training against test error": accuracy.overfitting,
    "Accuracy against rank": accuracy.accuracy_by_rank,
}


def render(
    corpus: Corpus, model: TrainedModel, names: Mapping[int, str], networks: Networks, title: str
) -> str:
    """The page of a gallery's model. Only a bounded sample of the gallery is loaded."""
    return _page(ReportData(corpus, model, names, networks), title)


def render_study(study: Study, networks: Networks, title: str) -> str:
    """The page of an evaluation. Its model is the first recipe's, with every sample enrolled."""
    corpus = corpus_of(study.faces.layout, study.faces.gallery)
    model = train(corpus, study.results[0].recipe, networks, lenient=True)
    return _page(ReportData(corpus, model, study.faces.names, networks, study), title)


def _page(data: ReportData, title: str) -> str:
    figures, missing = {}, {}
    for heading, draw in _FIGURES.items():
        try:
            figures[heading] = draw(data)
        except NoFigureError as reason:
            missing[heading] = str(reason)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("facespace_server.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=count, spell=spell, percent="{:.1%}".format)
    return templates.get_template("page.html").render(
        title=title, data=data, figures=figures, missing=missing
    )
