"""The record of what people decided. It is written in the transaction that carries the decision out."""

import getpass
import os

from hubsync.store.connection import Database


async def who(db: Database) -> str:
    """The database user and, since operators often share one, the OS user."""
    try:
        person = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        person = f"uid {os.getuid()}"
    return f"{await db.fetchval('select session_user')} ({person})"


async def record(db: Database, action: str, subject: str, detail: str | None = None) -> None:
    await db.execute(
        "insert into history.actions (who, action, subject, detail) values ($1, $2, $3, $4)",
        await who(db),
        action,
        subject,
        detail,
    )
