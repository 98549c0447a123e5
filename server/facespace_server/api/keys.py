"""Keys: who is calling, and what they may do."""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from facespace import Scope
from facespace.errors import (
    AlreadyExistsError,
    AuthenticationError,
    InvalidInputError,
    NotFoundError,
    NotReadyError,
)
from facespace_server.galleries import text
from facespace_store import Store, Transaction, journal, keys, sessions
from facespace_store.journal import Author
from facespace_store.keys import KeyRow
from facespace_store.sessions import SessionRow

CODE_SECONDS = 60
SESSION_SECONDS = 12 * 3600

_OWNER_KEY = "admin"  # The name of the first key.
_KEY_PREFIX, _SESSION_PREFIX = "fs_", "fss_"  # Sign-in codes have the second too.
_SESSION_OVER = (
    "The sign-in has expired, was used already, or its key was revoked. "
    "Run `facespace console` again."
)


class ExpiringSecret(NamedTuple):
    secret: str
    expire_time: float


class Keyring:
    """The store's keys, held in memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reloading = threading.Lock()
        self._working: dict[bytes, KeyRow] = {}
        self.reload()

    def reload(self) -> list[KeyRow]:
        """Gives all keys, the revoked ones too."""
        with self._reloading, self._store.autocommit_read() as db:
            everything = keys.each(db)
            self._working = {key.digest: key for key in everything if key.revoke_time is None}
        return everything

    def authenticate(self, header: str, *, accept_code: bool = False) -> KeyRow:
        """The key in an `authorization` header, or the one that a session key there stands for."""
        secret = _bearer(header)
        digest, refusal = (
            _digest(secret),
            "The key is wrong or revoked. Ask an admin for a new one.",
        )
        if digest not in self._working and secret.startswith(_SESSION_PREFIX):
            # Sessions are not held in memory, so one that ends does so on every replica at once.
            with self._store.autocommit_read() as db:
                digest = sessions.key_digest(db, digest, accept_code=accept_code) or digest
            refusal = _SESSION_OVER
        if digest not in self._working and self._store.shared:
            self.reload()  # Another replica may just have made it.
        if (key := self._working.get(digest)) is None:
            raise AuthenticationError(refusal)
        return key

    def works(self, key: KeyRow) -> bool:
        return key.digest in self._working

    def create(
        self, author: Author, name: str, scopes: Iterable[str], galleries: Iterable[str]
    ) -> tuple[KeyRow, str]:
        """A new key and its secret."""
        name = text.name(name, "key")
        if not (scopes := sorted(set(scopes))):
            raise InvalidInputError(f"A key needs a scope. Give some of {', '.join(Scope)}.")
        galleries = sorted({text.name(gallery, "gallery") for gallery in galleries})
        secret = _new_secret()
        wanted = KeyRow(0, _digest(secret), name, scopes, galleries, time.time(), None)
        with self._store.write("") as db:
            key_id = journal.once(db, author, lambda: _add(db, author, wanted))
            key = _get(keys.each(db), key_id)
        self.reload()
        if key.digest != wanted.digest:
            raise AlreadyExistsError(
                f"This request has already made key {key.id}, whose secret cannot be shown again. "
                "Revoke it and make another."
            )
        return key, secret

    def revoke(self, author: Author, key_id: int) -> KeyRow:
        with self._store.write("") as db:
            everything = keys.each(db)
            key = _get(everything, key_id)
            if key.revoke_time is None:
                if [other for other in everything if _makes_keys(other)] == [key]:
                    raise NotReadyError(
                        f"Key {key.id} is the last that can make keys. Make another such key first."
                    )
                key = keys.revoke(db, key)
                journal.record(db, author, "revoke_key", 0, "key", [key.id])
        self.reload()
        return key

    def create_sign_in_code(self, key: KeyRow, header: str) -> ExpiringSecret:
        if not _holds_key_itself(header, key):
            raise InvalidInputError("A session key cannot renew itself. Use the key that made it.")
        with self._store.write("") as db:
            return _add_session(db, key, is_code=True)

    def sign_in(self, key: KeyRow, header: str) -> ExpiringSecret:
        """Spend the code in `header` on a session key."""
        if _holds_key_itself(header, key):
            raise InvalidInputError("That is a key, which needs no sign-in. Send a sign-in code.")
        with self._store.write("") as db:
            if not sessions.delete(db, _digest(_bearer(header)), is_code=True):
                raise AuthenticationError(_SESSION_OVER)
            return _add_session(db, key, is_code=False)

    def sign_out(self, header: str) -> None:
        with self._store.write("") as db:
            sessions.delete(db, _digest(_bearer(header)), is_code=False)

    def issue_owner_key(
        self, keep: Callable[[str], None], *, secret: str | None = None, replace: bool = False
    ) -> None:
        """Make the first admin key, or `replace` it. `keep` saves its secret before it counts."""
        secret = secret or _new_secret()
        with self._store.write("") as db:
            if (everything := keys.each(db)) and not replace:
                return
            for key in everything:
                if key.name == _OWNER_KEY and _makes_keys(key):
                    keys.revoke(db, key)
                    journal.record(db, Author(), "revoke_key", 0, "key", [key.id])
            keep(secret)
            _add(
                db,
                Author(),
                KeyRow(0, _digest(secret), _OWNER_KEY, [Scope.ADMIN], [], time.time(), None),
            )
        self.reload()


def _bearer(header: str) -> str:
    scheme, _, secret = header.partition(" ")
    if scheme.lower() != "bearer" or not secret:
        raise AuthenticationError(
            "The call has no key. Send `authorization: Bearer KEY`; the first key is in "
            "admin.key, in the server's data directory."
        )
    return secret.strip()


def _holds_key_itself(header: str, key: KeyRow) -> bool:
    """As opposed to a code or a session key that stands for it."""
    return _digest(_bearer(header)) == key.digest


def _add_session(db: Transaction, key: KeyRow, *, is_code: bool) -> ExpiringSecret:
    secret = _new_secret(_SESSION_PREFIX)
    expire_time = time.time() + (CODE_SECONDS if is_code else SESSION_SECONDS)
    sessions.add(db, SessionRow(_digest(secret), key.id, is_code, expire_time))
    return ExpiringSecret(secret, expire_time)


def _new_secret(prefix: str = _KEY_PREFIX) -> str:
    return prefix + secrets.token_urlsafe(32)


def _digest(secret: str) -> bytes:
    # A secret is 256 random bits, so a slow hash would add nothing but delay.
    return hashlib.sha256(secret.strip().encode(errors="replace")).digest()


def _add(db: Transaction, author: Author, key: KeyRow) -> int:
    key = keys.add(db, key)
    journal.record(db, author, "create_key", 0, "key", [key.id])
    return key.id


def _get(everything: Iterable[KeyRow], key_id: int) -> KeyRow:
    for key in everything:
        if key.id == key_id:
            return key
    raise NotFoundError(f"There is no key {key_id}. List the keys.")


def _makes_keys(key: KeyRow) -> bool:
    return Scope.ADMIN in key.scopes and not key.galleries and key.revoke_time is None
