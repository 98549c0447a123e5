import html
import re
from dataclasses import replace

import numpy as np
import pytest

from facespace_server.evaluation import splits
from facespace_server.evaluation.dataset import DatasetItem, corpus_of, load_dataset
from facespace_server.evaluation.study import run_study
from facespace_server.imaging import Framing, Networks
from facespace_server.imaging.drawn import draw_face, draw_photo
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import train
from facespace_server.report import render, render_study
from tests.browsers import chromium
from tests.people import vector

NETWORKS = Networks(None)
AUTO = CheckedRecipe()
NAMES = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\frac{1}{$ {{ 7 * 7 }} `a_b`",
    "山田 太郎 \N{RIGHT-TO-LEFT OVERRIDE}محمد",
    "W" * 256,
]
DISTANCES, PAIRS, SHORTLIST, EIGENFACES, SPECTRUM, REBUILT, ERRORS, RANKS = EVERY = [
    "Known faces and strangers",
    "The most confusable people",
    "The right person on a shortlist",
    "The mean face and eigenfaces",
    "The spectrum",
    "Reconstructions at rising rank",
    "Training against test error",
    "Accuracy against rank",
]


def gathered(people, views, draw=draw_face, framing=Framing.CROPPED, name=str):
    items = [
        DatasetItem(name(person), "", lambda person=person, view=view: draw(person, view))
        for person in range(people)
        for view in range(views)
    ]
    return load_dataset(items, {}, framing, NETWORKS)


def page_of(faces, recipe=AUTO, title="staff"):
    corpus = corpus_of(faces.layout, faces.gallery)
    return render(corpus, train(corpus, recipe, NETWORKS), faces.names, NETWORKS, title)


def findings(page):
    found = re.findall(r'<h2>(.*)</h2>\s*<p class="finding">(.*?)\s*</p>', page)
    return {heading: html.unescape(text) for heading, text in found}


def reasons(page):
    return dict(re.findall(r"<dt>(.*)</dt>\s*<dd>([^<]+)</dd>", page))


def tensor(*shape):
    return lambda person, view: vector(person, view, np.prod(shape)).reshape(shape)


def photo(person, view):
    return draw_photo([person], view)


def test_the_server_gives_every_figure(client):
    staff = client.create_gallery("staff", framing="cropped")
    list(staff.enroll_many((str(n // 3), draw_face(n // 3, n % 3)) for n in range(48)))
    report = staff.train().report
    found = findings(staff.report())
    assert list(found) == EVERY
    assert report.recognition.figure in found[DISTANCES]


@pytest.mark.parametrize(
    ("faces", "recipe", "missing"),
    [
        ((1, 1), AUTO, EVERY),
        ((1, 3), AUTO, [DISTANCES, PAIRS, SHORTLIST, ERRORS, RANKS]),
        ((2, 1), AUTO, [DISTANCES, SHORTLIST, ERRORS, RANKS]),
        ((2, 2), CheckedRecipe("pca"), [DISTANCES]),
        ((16, 1), AUTO, [SHORTLIST, ERRORS, RANKS]),
        ((16, 2), CheckedRecipe("2dpca", class_means=True), []),
        ((3, 2, photo, Framing.PHOTO), CheckedRecipe("mpca", colour=True), [DISTANCES]),
        ((16, 3, tensor(5, 4, 3), Framing.TENSOR), CheckedRecipe("mpca", metric="mad"), []),
        ((16, 3, tensor(5, 4), Framing.TENSOR), CheckedRecipe("bdpca", standardize=True), []),
        ((16, 3, vector, Framing.TENSOR), AUTO, [EIGENFACES, REBUILT]),
        ((16, 3, tensor(1), Framing.TENSOR), CheckedRecipe("pca"), [EIGENFACES, REBUILT]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_what_cannot_be_drawn_is_left_out_with_a_reason(faces, recipe, missing):
    page = page_of(gathered(*faces), recipe)
    assert list(reasons(page)) == missing
    assert list(findings(page)) == [heading for heading in EVERY if heading not in missing]
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(findings(page).values()))


def test_a_gallery_that_has_been_emptied_still_has_a_page():
    faces = gathered(16, 2, vector, Framing.TENSOR)
    corpus = corpus_of(faces.layout, faces.gallery)
    emptied = replace(corpus, sample_ids=corpus.sample_ids[:0], subject_ids=corpus.subject_ids[:0])
    page = render(emptied, train(corpus, AUTO, NETWORKS), {}, NETWORKS, "nobody")
    assert reasons(page)[PAIRS] == "Nobody is enrolled."
    assert "when the gallery had 16 people" in page


def test_one_person_under_two_names_is_the_first_pair():
    def draw(person, view):
        return draw_face(3, view + 10) if person == 9 else draw_face(person, view)

    page = page_of(gathered(10, 3, draw, name="p{}".format))
    assert re.findall(r"<bdi>(p\d)</bdi>", page)[:2] == ["p3", "p9"]


def test_only_a_sample_of_a_large_gallery_is_loaded():
    faces, loaded = gathered(400, 3, vector, Framing.TENSOR), set()
    corpus = corpus_of(faces.layout, faces.gallery)
    model = train(corpus, CheckedRecipe("pca"), NETWORKS)
    watched = replace(corpus, load=lambda ids: loaded.update(ids.tolist()) or corpus.load(ids))
    page = render(watched, model, faces.names, NETWORKS, "many")
    assert len(loaded) <= 500
    assert f"Only {len(loaded)} of the 1,200 samples" in page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """An evaluation's page, in which everybody has an awkward name."""
    faces = gathered(4, 4, name=NAMES[1:].__getitem__)
    recipes = [AUTO, CheckedRecipe("mpca", energy=0.97, keep=30, lda=True)]
    study = run_study(faces, splits.first_k(faces, 2), recipes, [], 0.01, NETWORKS)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_study(study, NETWORKS, NAMES[0]), encoding="utf-8")
    return path


@pytest.mark.parametrize("width", [1280, 320])
def test_the_page_fits_the_window_and_needs_nothing_else(browser, file, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(file.as_uri())
    assert events == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = page.evaluate("[...document.images].map(each => [each.naturalWidth, each.width])")
    assert len(sizes) > 20
    assert np.min(sizes) > 40
    text, picture = (part.bounding_box() for part in page.locator(".figure > div").all()[:2])
    assert (text["y"] == picture["y"]) == (width == 1280)


def test_names_stay_text(browser, file):
    page = browser.new_page()
    page.goto(file.as_uri())
    assert page.title() == f"{NAMES[0]} · facespace"
    assert set(page.locator(".pairs figcaption").all_text_contents()) == set(NAMES[1:])
    assert page.locator("script, [onerror]").count() == 0


def test_the_page_forbids_scripts_and_fetches(browser, file):
    (file.parent / "other.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg'/>")
    added = "<script>document.title = 'ran'</script><img src='other.svg'></main>"
    changed = file.with_name("changed.html")
    changed.write_text(file.read_text("utf-8").replace("</main>", added), encoding="utf-8")
    page = browser.new_page()
    page.goto(changed.as_uri())
    assert page.title() != "ran"
    assert page.locator("img[src='other.svg']").evaluate("image => image.naturalWidth") == 0
