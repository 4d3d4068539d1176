"""${message}"""

from alembic import op

revision = "${up_revision}"
down_revision = ${f'"{down_revision}"' if down_revision else None}


def upgrade() -> None:
    """Tables and data only, in SQL: functions, views and grants belong in sql/."""
    op.execute("select")
