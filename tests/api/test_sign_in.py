import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from facespace import Client, errors
from facespace_server import embedded
from facespace_server.service import Settings, running
from facespace_store import sessions
from tests.calls import BY_NAME, OverGrpc


def sign_in(client, code):
    return OverGrpc(client)(BY_NAME["SignIn"], code)["secret"]


def session_of(client):
    return Client(client.address, key=sign_in(client, client.create_sign_in_code().code))


def test_a_code_signs_in_only_once(client, call):
    code = client.create_sign_in_code().code
    session = call(BY_NAME["SignIn"], code)["secret"]
    assert call(BY_NAME["GetOwnKey"], session)["name"] == "admin"
    with pytest.raises(errors.AuthenticationError, match="used already"):
        call(BY_NAME["SignIn"], code)


def test_a_session_is_its_key_and_no_more_and_ends_with_it(admin):
    key = admin.create_key("desk", ["admin"], galleries=["own"])
    with Client(admin.address, key=key.secret) as desk, session_of(desk) as session:
        unused = desk.create_sign_in_code().code
        assert session.own_key() == key
        session.create_gallery("own")
        assert next(admin.audit_log("own")).key_id == key.id
        with pytest.raises(errors.PermissionDeniedError):
            session.create_gallery("other")
        admin.revoke_key(key.id)
        with pytest.raises(errors.AuthenticationError):
            session.own_key()
        with pytest.raises(errors.AuthenticationError):
            sign_in(admin, unused)


def test_a_session_cannot_renew_itself(client):
    with session_of(client) as session:
        with pytest.raises(errors.InvalidInputError, match="cannot renew"):
            session.create_sign_in_code()
        with pytest.raises(errors.InvalidInputError, match="needs no sign-in"):
            sign_in(client, client.key)
        with pytest.raises(errors.AuthenticationError):
            sign_in(client, session.key)
        assert session.own_key()


def test_a_code_lasts_a_minute_and_a_session_twelve_hours(admin, monkeypatch):
    def travel(seconds):
        monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: time.time() + seconds))

    code = admin.create_sign_in_code()
    with session_of(admin) as session:
        travel(61)
        with pytest.raises(errors.AuthenticationError, match="expired"):
            sign_in(admin, code.code)
        travel(11 * 3600)
        assert session.own_key()
        travel(12 * 3600 + 1)
        with pytest.raises(errors.AuthenticationError, match="expired"):
            session.own_key()


def test_a_key_holds_only_its_newest_codes_and_they_end_no_session(admin, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_PER_KEY", 2)
    with session_of(admin) as session:
        oldest, *newest = (admin.create_sign_in_code().code for _ in range(3))
        assert session.own_key()
    with pytest.raises(errors.AuthenticationError):
        sign_in(admin, oldest)
    assert all(sign_in(admin, code) for code in newest)


def test_of_replicas_that_race_for_a_code_one_wins_and_all_see_a_sign_out(postgresql, tmp_path):
    database, key = postgresql.new_database(), "k" * 32
    with ExitStack() as stack:
        settings = (Settings(tmp_path / name, database=database, first_key=key) for name in "ab")
        services = [stack.enter_context(running(each)) for each in settings]
        replicas = [stack.enter_context(Client(each.address, key=key)) for each in services]
        code = replicas[0].create_sign_in_code().code
        with ThreadPoolExecutor(8) as pool:
            tries = [pool.submit(sign_in, replica, code) for replica in replicas * 4]
        [session] = [each.result() for each in tries if not each.exception()]
        assert all(OverGrpc(each)(BY_NAME["GetOwnKey"], session) for each in replicas)
        OverGrpc(replicas[0])(BY_NAME["SignOut"], session)
        with pytest.raises(errors.AuthenticationError):
            OverGrpc(replicas[1])(BY_NAME["GetOwnKey"], session)
        OverGrpc(replicas[0])(BY_NAME["SignOut"], key)
        assert replicas[1].own_key()


def test_the_store_holds_no_secret_and_a_backup_no_session(client, tmp_path):
    code = client.create_sign_in_code().code
    with session_of(client) as session:
        stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("facespace.db*"))
        assert not any(secret.encode() in stored for secret in (code, session.key))
        client.backup(tmp_path / "backup")
        with embedded(tmp_path / "elsewhere") as other:
            other.restore(tmp_path / "backup", keys=True)
            with pytest.raises(errors.AuthenticationError):
                OverGrpc(other)(BY_NAME["GetOwnKey"], session.key)
