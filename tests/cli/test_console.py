import re

import pytest

from facespace_server import embedded
from tests.calls import BY_NAME, OverGrpc


@pytest.fixture
def client(tmp_path):
    with embedded(tmp_path / "data", http_port=0) as client:
        yield client


@pytest.fixture
def opened(monkeypatch):
    """The links that are handed to a browser."""
    links = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", lambda link: links.append(link) or True)
    return links


def test_the_browser_is_given_a_code_that_signs_in_and_never_the_key(run, client, opened):
    done = run("console")
    [link] = opened
    url, code = link.split("/#code=")
    assert (done.code, url) == (0, client.server_info().http_url)
    assert not any(secret in done.out + done.err for secret in (code, client.key))
    assert client.key not in link
    assert OverGrpc(client)(BY_NAME["SignIn"], code)["secret"]


def test_without_a_browser_the_link_is_printed(run, client, opened):
    url = f"{client.server_info().http_url}/faces/"
    done = run("console", "--no-browser", "--url", url)
    assert re.fullmatch(rf"{url}#code=[\w-]+\n", done.out)
    assert opened == []


def test_another_machine_needs_a_url_and_that_must_be_private(run, client, opened, monkeypatch):
    monkeypatch.setattr("facespace.is_loopback", lambda address: False)
    assert "--url" in run("console").err
    assert "Use https" in run("console", "--url", client.server_info().http_url).err
    assert "should look like" in run("console", "--url", client.address).err
    assert "should look like" in run("console", "--url", client.address, "--allow-plaintext").err
    assert opened == []


def test_a_server_without_http_says_how_to_turn_it_on(facespace, tmp_path):
    with embedded(tmp_path / "quiet"):
        assert "--http-port" in facespace("console", "--data", "quiet").err
