"""`hubsync why`: where an object goes, and how it stands there."""

from hubsync.cli import options, subjects
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, note, print_rows
from hubsync.store import fleet
from hubsync.store.connection import Database


def why(
    named: subjects.Named,
    namespace: subjects.Namespace = None,
    leaf: subjects.Leaf = None,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """For each leaf: whether the object is placed there and by what, its state, and any error."""

    async def work(db: Database) -> None:
        subject = await subjects.find_subject(db, named, namespace)
        await subjects.require_leaf(db, leaf)
        rows = await fleet.why(subject, leaf=leaf).fetch(db)
        stage = ["stage"] if any(row["stage"] for row in rows) else []
        columns = ["leaf", "selected", "reason", *stage, "state", "message"]
        print_rows(rows, output, columns, empty=subjects.NO_LEAVES)
        # The rows are about what is stored, which these may have left behind the hub.
        for problem in await fleet.hub_problems(subject).fetch(db):
            note(f"warning: {problem['kind'] or 'hub'}: {problem['message']}")

    on_database(database_url, work, writable=False)
