"""The first schema. Its tables are in 0001/, a file per subject."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        # A DO block makes one statement of many, and the driver prepares only one at a time.
        op.execute(f"DO $script$ BEGIN\n{script.read_text('utf-8')}\nEND $script$".replace(":", r"\:"))
