import httpx
import pytest
from playwright.sync_api import expect

from facespace import Client, errors
from tests.office import photo, upload
from tests.servers import Server, free_port


@pytest.mark.long
def test_a_link_signs_in_once_and_leaves_no_secret_in_an_address_or_a_log(new_tab, server):
    with server.client() as client:
        code = client.create_sign_in_code().code
    user, link = new_tab(server.http_url), f"{server.http_url}/#code={code}"
    user.page.goto(link)
    user.sees("Enrol your first person")
    user.page.reload()
    user.sees("Enrol your first person")

    session = user.page.evaluate("sessionStorage.getItem('facespace.key')")
    history = user.page.context.new_cdp_session(user.page).send("Page.getNavigationHistory")
    seen = [*user.requests, *(entry["url"] for entry in history["entries"]), server.log.read_text()]
    assert session != server.key
    assert not [text for text in seen for secret in (code, session, server.key) if secret in text]
    assert user.page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    latecomer = new_tab(server.http_url, own_window=True)
    latecomer.expects_refusals = True
    latecomer.page.goto(link)
    latecomer.sees("has expired or was used already")
    latecomer.check_page()


def test_elsewhere_it_asks_for_a_key_and_then_shows_the_page_that_was_wanted(
    new_tab, client, staff
):
    user = new_tab()
    user.expects_refusals = True
    user.open("people/person?gallery=staff&name=Grace")
    for wrong in ("fs_wrong", "clé ключ"):
        user.field("Access key").fill(wrong)
        user.press("Sign in")
        user.sees("That key is wrong")
    user.field("Access key").fill(f" {client.key} ")
    user.page.keyboard.press("Enter")
    expect(user.page.locator("h1")).to_have_text("Grace")
    assert not [url for url in user.requests if client.key in url]


def test_signing_out_ends_the_session_key_on_the_server(user, client):
    session = user.page.evaluate("sessionStorage.getItem('facespace.key')")
    user.press("Sign out")
    user.sees("Access key")
    assert user.page.evaluate("sessionStorage.length") == 0
    with Client(client.address, key=session) as old, pytest.raises(errors.AuthenticationError):
        old.own_key()


@pytest.mark.parametrize(
    ("scopes", "galleries", "menu", "settings"),
    [
        (["identify"], ["staff"], "Identify API", ""),
        (["enroll"], [], "People API", ""),
        (["manage"], [], "People Review API", ""),
        (
            ["admin"],
            ["staff"],
            "People Identify Review Model Settings API",
            "Galleries Sightings Backup",
        ),
    ],
    ids=["identify", "enroll", "manage", "admin of one gallery"],
)
def test_a_key_sees_only_the_screens_that_its_scopes_allow(
    new_tab, client, staff, scopes, galleries, menu, settings
):
    key = client.create_key("desk", scopes, galleries=galleries)
    with Client(client.address, key=key.secret) as holder:
        user = new_tab().sign_in(holder)
    expect(user.page.locator(".menu a")).to_have_text(menu.split())
    for name in menu.split():  # A refused call would be an error in the browser's log.
        user.page.locator(".menu").get_by_text(name).click()
        expect(user.page.locator(".menu [aria-current]")).to_have_text(name)
        user.wait()
    user.open("settings")
    expect(user.page.locator(".tabs a")).to_have_text(settings.split())
    user.open("settings/keys")
    user.sees("your key may not see it")


def test_a_key_that_only_identifies_is_told_a_gallery_and_learns_no_other_name(
    new_tab, client, staff
):
    with Client(client.address, key=client.create_key("kiosk", ["identify"]).secret) as kiosk:
        user = new_tab().sign_in(kiosk)
    user.field("Gallery").fill("staff")
    user.page.keyboard.press("Enter")
    user.page.wait_for_url("**/*gallery=staff")
    user.wait()
    user.choose("Choose a photo", upload("two.jpg", photo("Ada", 20)))
    expect(user.page.locator(".answer h2")).to_have_text(["Ada", "Unknown"])
    assert user.page.locator("main a[href*=person]").count() == 0
    assert user.page.get_by_text("Enrol this face").count() == 0


def test_a_tab_that_is_left_open_is_cleared_when_its_key_is_revoked(new_tab, client, staff):
    key, user = client.create_key("desk", ["manage"]), new_tab(own_window=True)
    user.expects_refusals = True
    user.page.clock.install()
    with Client(client.address, key=key.secret) as desk:
        user.sign_in(desk)
    user.sees("Grace")
    client.revoke_key(key.id)
    user.page.clock.fast_forward(11_000)
    user.sees("the key was revoked")
    assert "Grace" not in user.page.content()


@pytest.mark.long
def test_it_says_when_the_server_is_down_and_carries_on_when_it_is_back(new_tab, tmp_path):
    with Server(tmp_path / "other", "--http-port", free_port()) as server:
        with server.client() as client:
            user = new_tab(server.http_url).sign_in(client)
        user.expects_refusals = True
        server.stop()
        user.follow("Settings")
        user.sees("The server is not answering. Trying again")
        user.sees("That did not work")
        user.check_page()
        server.start()
        user.sees("No galleries yet")
        expect(user.page.locator("#connection")).to_be_empty()


def test_the_page_runs_nothing_inline_and_only_its_own_files_are_served(new_tab, client):
    url = client.server_info().http_url
    with httpx.Client(base_url=url, trust_env=False) as http:
        policy = http.get("/").headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert http.get("/console/main.js").headers["content-type"].startswith("text/javascript")
        for path in ("/console/", "/console/%2e%2e/service.py", "/console/%2e%2e/report/page.css"):
            assert http.get(path).status_code == 404
    user = new_tab().sign_in(client)
    with pytest.raises(Exception, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    user.errors.clear()
