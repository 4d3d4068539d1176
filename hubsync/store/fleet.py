"""The state of the fleet. Every query here reads fleet views alone and no payload, so hubsync_viewer may run it."""

from typing import NamedTuple

from hubsync.model.selectors import Selector
from hubsync.store.connection import Database
from hubsync.store.reading import Found, Query, fetch

_SUMS = ", ".join(
    f"coalesce(sum({state}), 0)::bigint as {state}"
    for state in ("compliant", "non_compliant", "pending", "unknown")
)
_WORST_FIRST = "non_compliant desc, pending desc, unknown desc"


class Subject(NamedTuple):
    """An object, by name. The namespace is empty for a cluster-scoped one."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


async def hub(db: Database) -> Found:
    return (await fetch(db, "select * from fleet.hub"))[0]


def leaves(*, name: str | None = None, state: str | None = None, selector: Selector | None = None) -> Query:
    return Query("select * from fleet.leaves", order="name").equal(name=name, state=state).labelled(selector)


def kinds() -> Query:
    return Query(
        """
        select k.kind, coalesce(o.objects, 0) as objects from fleet.kinds k
        left join (select kind, count(*) as objects from fleet.objects group by kind) o using (kind)
        """,
        order="kind",
    ).where("not k.retired or o.objects > 0")


def problems(*, leaf: str | None = None, subject: Subject | None = None) -> Query:
    """What concerns the most comes first: the hub, then whole leaves, kinds, and single objects."""
    query = Query(
        "select * from fleet.problems",
        order="name is not null, kind is not null, leaf nulls first, kind, namespace, name, cause",
    ).equal(leaf=leaf)
    if subject:
        query.equal(kind=subject.kind, name=subject.name).where(
            "coalesce(namespace, '') = {}", subject.namespace
        )
    return query


def hub_problems(subject: Subject) -> Query:
    """Whatever may keep the stored object, or its placement, from being what the hub has."""
    return (
        problems()
        .equal(source="hub")
        .where(
            "kind is null or (kind = {0} and name = {2} and coalesce(namespace, '') = {1})"
            " or (kind = 'NamespacePlacement' and name = {1})",
            *subject,
        )
    )


def deliveries(*, leaf: str | None = None, subject: Subject | None = None, state: str | None = None) -> Query:
    query = Query("select * from fleet.deliveries", order="kind, namespace, name, leaf")
    return query.equal(leaf=leaf, state=state, **(subject._asdict() if subject else {}))


def why(subject: Subject, *, leaf: str | None = None) -> Query:
    """Each leaf: whether it is selected and by what, and how its copy stands."""
    return Query(
        """
        select leaf, coalesce(s.selected, false) as selected, coalesce(s.reason, 'deleted on the hub') as reason,
            d.stage, d.state, d.message, d.revision
        from (select name as leaf from fleet.leaves) l
        left join (select * from fleet.selections where (kind, namespace, name) = ($1, $2, $3) offset 0) s using (leaf)
        left join (select * from fleet.deliveries where (kind, namespace, name) = ($1, $2, $3) offset 0) d using (leaf)
        """,
        *subject,
        order="leaf",
    ).equal(leaf=leaf)


def changes(subject: Subject | None = None) -> Query:
    """Newest first."""
    query = Query(
        "select kind, namespace, name, id, revision, generation, deleted, valid_from, valid_until from fleet.changes",
        order="revision desc, deleted, kind, namespace, name",
    )
    return query.equal(**(subject._asdict() if subject else {}))


async def namespaces_of(db: Database, kind: str, name: str) -> list[str]:
    """Where an object of this name lives, or else where one once did."""
    rows = await fetch(
        db,
        "select namespace, bool_and(deleted) as gone from fleet.changes "
        "where kind = $1 and name = $2 and valid_until is null group by namespace order by namespace",
        kind,
        name,
    )
    return [row["namespace"] for row in [row for row in rows if not row["gone"]] or rows]


def rollouts(namespace: str | None = None) -> Query:
    """A row for each namespace, with its stages in order. Those that are stuck come first, and complete ones last."""
    return Query(
        """
        select * from (
            select namespace, phase, message, target_revision, changed_at, jsonb_agg(jsonb_build_object(
                'stage', stage, 'state', state, 'revision', revision, 'leaves', leaves, 'healthy', healthy,
                'failed', failed, 'message', stage_message
            ) order by position) as stages
            from fleet.rollouts group by 1, 2, 3, 4, 5
        ) r
        """,
        order="phase = 'complete', phase in ('starting', 'progressing'), namespace",
    ).equal(namespace=namespace)


def rollout_leaves(namespace: str) -> Query:
    order = "health <> 'failed', health = 'healthy', position, leaf"
    return Query("select * from fleet.rollout_leaves", order=order).equal(namespace=namespace)


def namespace_placement(namespace: str) -> Query:
    select = "select namespace, leaf_selector, named_leaves, held from fleet.namespace_placements"
    return Query(select, order="namespace").equal(namespace=namespace)


def clusters(*, leaf: str | None = None) -> Query:
    select = "select leaf, name, labels, state, version, stale from fleet.clusters"
    return Query(select, order="leaf, name").equal(leaf=leaf)


def policies() -> Query:
    """Worst first. The leaves' own policies of one name share a row."""
    return Query(
        f"""
        select * from (
            select namespace, name, local, {_SUMS} from fleet.policies group by namespace, name, local
        ) p
        """,
        order=f"{_WORST_FIRST}, namespace, name, local",
    )


def leaves_by_compliance() -> Query:
    """Worst first, of the leaves that report a policy."""
    return Query(
        f"""
        select name, labels from fleet.leaves
        join (select leaf as name, {_SUMS} from fleet.policy_leaves group by leaf) c using (name)
        """,
        order=f"{_WORST_FIRST}, name",
    )


def policy_leaves(leaves: list[str], names: list[str] | None = None) -> Query:
    """Worst first."""
    query = Query(
        "select namespace, name, local, leaf, compliance, clusters, compliant, non_compliant, pending, unknown, "
        "current from fleet.policy_leaves",
        order=f"{_WORST_FIRST}, leaf, namespace, name",
    ).where("leaf = any ({})", leaves)
    return query if names is None else query.where("name = any ({})", names)


async def compliance_counts(
    db: Database, leaf: str | None = None, subject: Subject | None = None
) -> dict[str, int]:
    """Pairs of a policy and a cluster, by compliance."""
    query = Query(f"select {_SUMS} from fleet.policy_leaves", order="1").equal(leaf=leaf)
    if subject:
        query.equal(namespace=subject.namespace, name=subject.name, local=False)
    return (await query.fetch(db))[0]
