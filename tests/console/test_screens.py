"""What holds for every screen."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import facespace_server
from tests.office import record_a_day

_TABLE = Path(facespace_server.__file__).parent / "console" / "shell" / "screens.js"
# The report takes seconds to draw, and has a test of its own.
SCREENS = [
    path for path in re.findall(r'path: "(.*?)"', _TABLE.read_text()) if "report" not in path
]
DESKTOP = {"size": (1280, 800), "scheme": "light"}
PHONE = {"size": (320, 640), "scheme": "dark"}


@pytest.mark.long
@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop, light", "phone, dark"])
def test_every_screen_fits_is_accessible_and_is_found_again_by_going_back(
    new_tab, client, staff, device
):
    record_a_day(staff)
    user = new_tab(**device).sign_in(client)
    titles = {}
    for screen in SCREENS:
        user.open(f"{screen}?gallery=staff&name=Ada")
        user.check_page()
        titles[screen] = user.page.title()
    assert len(set(titles.values())) == len(SCREENS) > 12
    user.page.reload()
    for screen in reversed(SCREENS):
        expect(user.page).to_have_title(titles[screen])
        user.wait()
        user.page.go_back()


def test_every_screen_has_something_to_say_on_an_empty_server(new_tab, client):
    user = new_tab().sign_in(client)
    for screen in SCREENS:
        user.open(screen)
        expect(user.page.locator("main :is(h2, table)").first).to_be_visible()
        assert user.page.locator(".failed").count() == 0, screen


def test_every_screen_shows_that_it_is_loading_and_why_it_failed(user):
    user.expects_refusals = True
    held = []
    user.page.route("**/v1/galleries?*", lambda route: held.append(route))
    failure = {"reason": "UNAVAILABLE", "message": "The database is down."}
    for screen in SCREENS:
        with user.page.expect_request("**/v1/galleries?*"):
            user.page.goto(f"{user.url}/#/{screen}?gallery=staff&name=Ada")
        user.sees("Loading…")
        held.pop().fulfill(status=503, json=failure)
        user.sees("The database is down.")
    user.page.unroute("**/v1/galleries?*")
    user.press("Try again")
    user.sees("Call it from your own app")
