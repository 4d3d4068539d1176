"""Alembic's entry point. Revisions are always rendered as SQL, which hubsync.store.migrate then runs.

So a revision cannot read the database from Python: it moves data with SQL.
"""

import asyncio
import io
import os
from typing import Any

from alembic import context
from alembic.util import CommandError

from hubsync.model.errors import HubsyncError
from hubsync.store import migrate
from hubsync.store.connection import connect
from hubsync.store.schema import Schema, head, read_schema


def number(_context: object, _revision: object, scripts: list[Any]) -> None:
    """Revisions count up, so that a service can tell older from newer without Alembic."""
    scripts[0].rev_id = f"{int(head()) + 1:04}"


def render(start: str | None = None) -> str:
    """The SQL of the command that Alembic was given, and of sql/ too if that leads to the newest revision."""
    rendered = io.StringIO()
    reached = {start}

    def note(*_: object, **step: Any) -> None:
        reached.clear()
        reached.update(step["heads"])

    context.configure(
        dialect_name="postgresql",
        dialect_opts={"paramstyle": "named"},  # the default style doubles every percent sign
        as_sql=True,
        literal_binds=True,
        transactional_ddl=False,
        output_buffer=rendered,
        starting_rev=start,
        version_table_schema="hubsync",
        on_version_apply=note,
        process_revision_directives=number,
    )
    context.run_migrations()
    finishes = command == "upgrade" and head() in reached
    return rendered.getvalue() + (migrate.finish() if finishes else "")


async def run() -> None:
    def steps(found: Schema) -> str:
        return render(found.revision) or "select"

    async with connect(os.environ.get("DATABASE_URL"), name="alembic") as db:
        if command in ("upgrade", "downgrade", "stamp"):
            await migrate.migrate(db, steps)
        else:
            render((await read_schema(db)).revision)


config = context.config
# None when `db migrate` is the caller.
command = config.cmd_opts.cmd[0].__name__ if config.cmd_opts else None
try:
    if command == "revision":
        render()
    elif context.is_offline_mode():
        script = render()
        print(migrate.wrap(script) if command else script, file=config.output_buffer)
    else:
        asyncio.run(run())
except HubsyncError as error:
    raise CommandError(str(error)) from None
