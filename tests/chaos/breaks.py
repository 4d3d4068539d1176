"""Three mechanisms broken from outside, each with the rule that must catch it."""

import shutil
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple


class Break(NamedTuple):
    rule: str
    # A file of the package, a text in it, and what replaces that.
    patch: tuple | None = None
    sql: str | None = None


BREAKS = {
    # Rows that a list lacks are left alive.
    "sweep": Break(
        "table-differs", patch=("hub/mirror.py", "for name in list(self._unseen):", "for name in ():")
    ),
    # A deposed leader's writes go through.
    "fence": Break(
        "row-went-back",
        sql="""CREATE OR REPLACE FUNCTION hubsync.hub_fence(term uuid, serial bigint, synced boolean) RETURNS void
               LANGUAGE sql AS $$
                   UPDATE hubsync.lease l SET expires_at = hubsync.lease_end(), synced_at = CASE WHEN $3 THEN now() END
                   WHERE l.term = $1
               $$""",
    ),
    # Whatever has the name passes for a copy.
    "owner": Break("foreign-touched", patch=("model/markers.py", ".get(COPY) == own_path(obj)", " != {}")),
}


def patched_package(folder, patch):
    """Put a copy of the package in the folder, with one change."""
    for name in ("hubsync", "hubsync.sql", "hubsync.migrations"):
        target = folder / name.replace(".", "/")
        shutil.copytree(Path(str(files(name))), target, dirs_exist_ok=True)
    path, old, new = patch
    file = folder / "hubsync" / path
    text = file.read_text()
    if text.count(old) != 1:
        raise LookupError(f"{path} must hold {old!r} exactly once: bring tests/chaos/breaks.py up to date")
    file.write_text(text.replace(old, new))
    return folder
