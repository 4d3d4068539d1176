"""Lists of objects, mirrored or reported. Selectors are evaluated in SQL.

Without payloads or field selectors, hubsync_viewer may run these, except for `known_kinds`.
"""

from collections.abc import Sequence

from hubsync.model.fields import Field
from hubsync.model.naming import KnownKind, plural_of
from hubsync.model.reports import ReportedKind
from hubsync.model.selectors import Selector
from hubsync.store.connection import Database
from hubsync.store.reading import Query, fetch

# The database learns short names from the top hub, which need not serve what only the leaves report.
_REPORTED_ALIASES = {
    "ManagedCluster": ("mcl", "mcls", "cluster", "clusters"),
    "Policy": ("plc",),
    "PlacementRule": ("plr",),
    "SubscriptionStatus": ("appsubstatus",),
    "SubscriptionReport": ("appsubreport",),
    "ConfigMap": ("cm",),
    "Deployment": ("deploy",),
    "DaemonSet": ("ds",),
    "Namespace": ("ns",),
    "Node": ("no",),
    "PersistentVolume": ("pv",),
    "PersistentVolumeClaim": ("pvc",),
    "Pod": ("po",),
    "Service": ("svc",),
    "StatefulSet": ("sts",),
}


async def known_kinds(db: Database) -> list[KnownKind]:
    """The mirrored kinds, and then the reported ones."""
    known = [
        KnownKind(
            row["kind"],
            row["api_group"],
            row["kind_name"],
            row["plural"] or plural_of(row["kind_name"]),
            (*row["short_names"], row["table_name"]),
            row["namespaced"],
        )
        for row in await fetch(db, "select * from fleet.kinds")
    ]
    for kind in map(ReportedKind.from_json, await db.fetchval("select reports from hubsync.settings")):
        plural, aliases = kind.plural or plural_of(kind.name), _REPORTED_ALIASES.get(kind.name, ())
        known.append(KnownKind(kind.name, kind.group, kind.name, plural, aliases, reported=True))
    return known


def objects(kind: str | None = None, *, leaf: str | None = None, payloads: bool = False) -> Query:
    """Live objects. With `leaf`, those that it should hold, and how each stands there."""
    columns = (
        f"kind, namespace, name, id, labels, generation, o.revision, updated_at, hold{', payload' * payloads}"
    )
    order = "kind, namespace, name"
    if leaf is None:
        return Query(f"select {columns} from fleet.objects o", order=order).equal(kind=kind)
    select = (
        f"select {columns}, leaf, state, message from fleet.objects o join fleet.deliveries using ({order})"
    )
    return Query(select, order=order).equal(kind=kind, leaf=leaf)


def reported(kind: KnownKind, *, leaf: str | None = None, payloads: bool = False) -> Query:
    columns = f"leaf, kind, namespace, name, labels, local, stale, updated_at{', payload' * payloads}"
    return Query(f"select {columns} from fleet.reported", order="leaf, namespace, name").equal(
        kind=kind.name, api_group=kind.group, leaf=leaf
    )


def narrowed(
    query: Query,
    *,
    namespace: str | None = None,
    names: Sequence[str] = (),
    selector: Selector | None = None,
    fields: Sequence[Field] = (),
) -> Query:
    """As in kubectl, a namespace does not leave out cluster-scoped objects."""
    if namespace is not None:
        query.where("namespace in ({}, '')", namespace)
    if names:
        query.where("name = any ({})", list(names))
    for field in fields:
        sign = "=" if field.equal else "<>"
        query.where(f"coalesce(payload #>> {{}}::text[], '') {sign} {{}}", list(field.path), field.value)
    return query.labelled(selector)
