import socket

import pytest

from facespace import AuthenticationError, Client, InvalidInputError, UnavailableError, is_loopback
from tests.servers import Server, certificate

# Reserved for documentation. No test makes a call with it, and a client connects only to call.
ELSEWHERE = "192.0.2.1:50051"


def test_variables_fill_in_what_arguments_leave_out(client, monkeypatch):
    monkeypatch.setenv("FACESPACE_ADDRESS", client.address)
    monkeypatch.setenv("FACESPACE_KEY", client.key)
    with Client() as plain, Client(key="wrong") as wrong, Client(key="") as keyless:
        assert (plain.address, plain.key, plain.galleries()) == (client.address, client.key, [])
        with pytest.raises(AuthenticationError):
            wrong.galleries()
        with pytest.raises(AuthenticationError, match=r"FACESPACE_KEY.*admin\.key"):
            keyless.galleries()


def test_a_proxy_in_the_environment_is_not_used(client, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("grpc_proxy", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with Client(client.address, key=client.key) as direct:
            assert direct.galleries() == []


def test_a_key_leaves_the_machine_in_clear_only_when_told(monkeypatch):
    for address in (ELSEWHERE, ["127.0.0.1:50051", ELSEWHERE]):
        with pytest.raises(InvalidInputError, match="clear text"):
            Client(address, key="secret")
    Client(ELSEWHERE, key="secret", tls=True).close()
    Client(ELSEWHERE, key="secret", allow_plaintext=True).close()
    monkeypatch.setenv("FACESPACE_ALLOW_PLAINTEXT", "1")
    Client(ELSEWHERE, key="secret").close()


def test_only_this_machine_is_loopback():
    assert all(map(is_loopback, ["localhost", "127.0.0.2:1", "[::1]:1", "localhost:1, [::1]:2"]))
    assert not any(map(is_loopback, ["localhost.example", "127.0.0.1.example:1", "0.0.0.0:1"]))


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"address": "http://localhost:1"}, "HOST:PORT"),
        ({"address": "localhost:99999"}, "HOST:PORT"),
        ({"address": 50051}, "HOST:PORT"),
        ({"key": "two words"}, "one word"),
        ({"key": b"bytes"}, "one word"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": "soon"}, "above 0"),
        ({"ca_cert": "absent.pem"}, r"absent\.pem cannot be read"),
        ({"ca_cert": __file__.replace("settings", "arrays")}, "no certificate"),
        ({"ca_cert": "-----BEGIN CERTIFICATE-----"}, "Name its file"),
        ({"client_cert": "app.pem"}, "Give both"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(options, why):
    with pytest.raises(InvalidInputError, match=why):
        Client(**options)


def test_tls_works_and_each_mismatch_says_what_to_do(client, tmp_path):
    (cert, key), app = certificate(tmp_path, "server"), certificate(tmp_path, "app")
    mutual = {"ca_cert": cert, "client_cert": app[0], "client_key": app[1]}
    options = "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", app[0]
    with Server(tmp_path / "tls", *options) as server:
        named = f"localhost:{server.port}"

        def galleries(address, **tls):
            with Client(address, key=server.key, **tls) as secure:
                return secure.galleries()

        assert galleries(named, **mutual) == []
        assert galleries([named, server.address], **mutual) == []
        assert galleries(server.address, server_name="localhost", **mutual) == []
        for address, tls, why in [
            (server.address, {}, "expects TLS"),
            (server.address, mutual | {"ca_cert": app[0]}, "not trusted"),
            (server.address, mutual, "another name"),
            (server.address, {"ca_cert": cert, "server_name": "localhost"}, "client certificate"),
            (client.address, {"ca_cert": cert}, "serves TLS"),
        ]:
            with pytest.raises(UnavailableError, match=why):
                galleries(address, **tls)
