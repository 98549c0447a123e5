"""Real Chromium, and someone who uses the console in it."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import skips

AXE = Path(__file__).parents[1] / "node_modules" / "axe-core" / "axe.min.js"
PATIENCE_MS = 60_000
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_RUN_AXE = """async () => {
    const options = { preload: false, iframes: false, resultTypes: ["violations"] };
    const { violations } = await axe.run(document, options);
    return violations.map((each) => [each.impact, each.id, each.nodes.map((node) => node.html)]);
}"""


@contextmanager
def chromium(*arguments):
    program = skips.need_program("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_QUIET, *arguments])


class Operator:
    """A tab on the console. It notes each error in the browser's log, and each request."""

    def __init__(self, page, url, size=(1280, 800), scheme="light"):
        self.page, self.url = page, url
        self.errors, self.requests = [], []
        self.expects_refusals = False  # The browser logs each reply that is not a success.
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(PATIENCE_MS)
        self._listeners = {
            "console": lambda message: self.errors.append(message.text),
            "pageerror": lambda error: self.errors.append(str(error)),
            "request": lambda request: self.requests.append(request.url),
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def leave(self):
        """Fails if there was an error, or a request to anywhere but the server."""
        self.page.goto("about:blank")
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        is_refusal = re.compile("Failed to load resource").match
        assert [e for e in self.errors if not (self.expects_refusals and is_refusal(e))] == []
        own = (f"{self.url}/", f"blob:{self.url}/", "data:")
        assert [url for url in self.requests if not url.startswith(own)] == []

    def sign_in(self, client):
        self.page.goto(f"{self.url}/#code={client.create_sign_in_code().code}")
        self.sees("Signed in as")
        self.wait()
        return self

    def open(self, screen):
        self.page.goto(f"{self.url}/#/{screen}")
        self.wait()

    def wait(self):
        """Until nothing is loading."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    @property
    def front(self):
        """The dialog, if one is open."""
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page

    def sees(self, text, within=None):
        found = (within or self.page).get_by_text(text)
        expect(found.filter(visible=True).first).to_be_visible()

    def press(self, name, within=None):
        (within or self.front).get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.front.get_by_role("link", name=name).first.click()

    def in_dialog(self):
        dialog = self.page.locator("dialog[open]")
        dialog.wait_for()
        return dialog

    def confirm(self, name):
        """Press a dialog's button, and wait until it has done its work."""
        dialog = self.in_dialog()
        self.press(name, dialog)
        dialog.wait_for(state="detached")
        self.wait()

    def field(self, label):
        return self.front.get_by_label(label, exact=True)

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(files)

    def drop(self, target, *paths):
        """As from a file manager, so that folders can be dropped too."""
        box = target.bounding_box()
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **place})

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path()

    def check_page(self):
        """The page fits the window, and axe finds nothing serious in it."""
        if not AXE.exists():
            pytest.skip("axe-core (npm ci)")
        self.wait()
        width = self.page.viewport_size["width"]
        assert self.page.evaluate("document.documentElement.scrollWidth") <= width, self.page.url
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate(_RUN_AXE)
        assert [each for each in found if each[0] in ("serious", "critical")] == [], self.page.url
