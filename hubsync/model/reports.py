"""A kind that leaves report up. Like a mirrored kind, it is data that Postgres carries to them."""

from dataclasses import dataclass

from hubsync.model.kinds import api_version_of
from hubsync.model.records import Record
from hubsync.model.selectors import Selector


@dataclass(frozen=True)
class ReportedKind(Record):
    group: str
    version: str
    name: str
    plural: str | None = None
    # Names, not globs, so that a leaf can watch just these. Empty: all.
    namespaces: tuple[str, ...] = ()
    selector: Selector | None = None

    @property
    def api_version(self) -> str:
        return api_version_of(self.group, self.version)
