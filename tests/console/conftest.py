from contextlib import ExitStack

import pytest

from facespace_server import embedded
from tests.browsers import Operator, chromium
from tests.office import enroll_office, photo


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Its webcam shows Ada."""
    video = tmp_path_factory.mktemp("webcam") / "ada.mjpeg"
    video.write_bytes(b"".join(photo("Ada", view=view) * 3 for view in range(3, 8)))
    with chromium(
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
    ) as browser:
        yield browser


@pytest.fixture
def client(tmp_path):
    with embedded(tmp_path / "embedded", http_port=0) as client:
        yield client


@pytest.fixture(scope="session")
def office_backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    with embedded(folder / "data") as client:
        enroll_office(client)
        client.backup(folder / "office.backup")
    return folder / "office.backup"


@pytest.fixture
def staff(client, office_backup):
    """A trained gallery of eight people, with three photos each."""
    client.restore(office_backup)
    return client.gallery("staff")


@pytest.fixture(scope="package")
def shared_page(browser):
    """A window is slow to open. Each test's server is another origin, so they share nothing."""
    return browser.new_page()


@pytest.fixture
def new_tab(browser, shared_page, client):
    """Opens tabs that are not signed in. Each must end with no error, and no outside request."""
    with ExitStack() as tabs:

        def new_tab(url=None, *, own_window=False, **device):
            page = tabs.enter_context(browser.new_page()) if own_window else shared_page
            operator = Operator(page, url or client.server_info().http_url, **device)
            tabs.callback(operator.leave)
            return operator

        yield new_tab


@pytest.fixture
def user(new_tab, client, staff):
    """An admin, at the People screen of the office."""
    return new_tab().sign_in(client)
