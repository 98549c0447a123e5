"""The console's People screen in Chromium, with 100,000 people beside 10,000."""

import itertools
from collections.abc import Callable, Iterator

import cv2

from benchmarks.measure import Row, race
from benchmarks.scaling import LINEAR, SAME
from benchmarks.serving import fill, serving
from facespace_server.imaging.drawn import draw_face
from tests.browsers import Operator, chromium

FEW, MANY = 10_000, 100_000
# It looks at each frame. Playwright's own waits look less and less often.
_UNTIL = """async ([selector, least]) => {
    const found = () => document.querySelectorAll(selector).length;
    while (found() < least) await new Promise(requestAnimationFrame);
}"""


def actions(user: Operator, count: int) -> dict[str, tuple[Callable[[], object], float]]:
    """Each ends when its faces are on the screen. It comes with its target."""
    page, people = user.page, f"{user.url}/#/people?gallery={count}"
    last = itertools.count(count - 1, -1)

    def load() -> None:
        page.goto("about:blank")
        page.goto(people)
        page.evaluate(_UNTIL, [".tile img", 60])

    def search() -> None:
        name = f"person{next(last)}."
        page.goto(f"{people}&search={name}")
        page.evaluate(_UNTIL, [f".tile[href$='{name}'] img", 1])

    return {"load the page, with 60 faces": (load, SAME), "find the last name": (search, LINEAR)}


def run() -> Iterator[Row]:
    faces = [cv2.resize(draw_face(person, 0), (46, 56)) for person in range(60)]
    with chromium() as browser, serving() as (server, client):
        for count in (FEW, MANY):
            people = ((f"person{number}.", faces[number % 60]) for number in range(count))
            fill(client.gallery(str(count)), people, "cropped")
        user = Operator(browser.new_page(), server.http_url).sign_in(client)
        few, many = actions(user, FEW), actions(user, MANY)
        for what, (work, target) in many.items():
            ours, peer = race(work, few[what][0])
            yield Row(f"People, of {MANY:,}: {what}", ours, f"of {FEW:,}", peer, target)
