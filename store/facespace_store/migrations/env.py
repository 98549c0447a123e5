"""Alembic's entry point. Migrations run inside the transaction that opens the store.

Never use batch mode on SQLite: with foreign keys on, its DROP empties the child tables.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
