"""`facespace keys recover`."""

from facespace_server.cli.options import DEFAULT_DATA, Data
from facespace_server.cli.serve import Database


def recover(data: Data = DEFAULT_DATA, database: Database = None) -> None:
    """Replace a lost admin key, and revoke the old one. On SQLite, stop the server first."""
    from facespace_server.service import Settings, replace_owner_key

    print(f"The new admin key is in {replace_owner_key(Settings(data, database=database))}.")
