"""Opening a store, with its schema brought up to date."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from facespace.errors import InvalidInputError, NotReadyError, UnavailableError
from facespace_store.postgresql import PostgresqlStore
from facespace_store.sqlite import SqliteStore
from facespace_store.store import Store, Transaction


def open_store(directory: Path, database: str | None = None) -> Store:
    """The PostgreSQL database at the URL `database`, or else the SQLite file in `directory`."""
    store = _postgresql(database) if database else SqliteStore(directory)
    try:
        with store.write("") as db:
            _migrate(db)
    except BaseException as error:
        store.close()
        if isinstance(error, UnavailableError) and error.__cause__:
            cause = str(error.__cause__).partition("\n")[0]
            raise UnavailableError(f"Cannot use the database ({cause}). Check its URL.") from None
        raise
    store.scrub()  # A crash may have cut an erasure short.
    return store


def _postgresql(database: str) -> Store:
    # The messages leave the URL out: it may hold a password.
    example = "It should look like postgresql://USER:PASSWORD@HOST/NAME."
    try:
        url = make_url(database)
    except ArgumentError, ValueError:
        raise InvalidInputError(f"The database's URL cannot be read. {example}") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InvalidInputError(f"The database's URL is not PostgreSQL's. {example}")
    return PostgresqlStore(url)


def _migrate(db: Transaction) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "facespace_store:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = MigrationContext.configure(db).get_current_revision()
    if found and found not in known:
        raise NotReadyError(
            f"This store was written by a newer release (its format is {found!r}). "
            "Upgrade facespace to open it."
        )
    command.upgrade(config, "head")
