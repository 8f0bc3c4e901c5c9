"""Alembic's entry point. `pipeline_defs.db.migrate` supplies the connection."""

from alembic import context

from pipeline_defs.db.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
