"""Whether each leaf has all that it should: a row for each leaf, with one thing that it lacks, or a null state."""

from hubsync.store.fleet import Subject
from hubsync.store.reading import Query

# A cursor and its exceptions answer for a whole leaf. Deliveries are looked at only where they cannot: for a leaf
# whose word does not count, which may have nothing placed on it, and for a stage that is behind.
_EVERYTHING = """
    with late as materialized (
        select s.namespace, s.position from hubsync.stages s join hubsync.placements p using (namespace)
        where s.ceiling < $1 and (p.revision > s.ceiling or exists (
            select from spec.objects o
            where o.namespace in (s.namespace, '') and o.directive = s.namespace and o.revision > s.ceiling
        ))
    )
    select g.leaf, b.* from hubsync.progress g
    left join lateral (
        select kind, namespace, name, state, message from hubsync.exceptions x
        where g.doubt is null and x.leaf = g.leaf and x.name <> '' and x.namespace = coalesce($2, x.namespace)
            and x.state not in ('orphan', 'not_ready', 'broken')
        union all
        select null, null, null, 'pending', format('the leaf is at revision %s, and needs %s', g.reached, $1)
        where g.doubt is null and g.reached < $1
        union all
        select d.* from (
            select from hubsync.exceptions x where x.leaf = g.leaf and x.name = ''
            union all select where g.doubt is not null
            limit 1
        ) doubted, lateral (
            select kind, namespace, name, state, message from fleet.deliveries d
            where d.leaf = g.leaf and d.state <> 'applied' and d.namespace = coalesce($2, d.namespace) limit 1
        ) d
        union all
        select d.* from (
            select distinct on (s.namespace) s.* from hubsync.stages s
            where s.namespace = coalesce($2, s.namespace) and hubsync.selects(null, s.selector, g.leaf, g.labels)
            order by s.namespace, s.position
        ) s, lateral (
            select kind, namespace, name, state, message from fleet.deliveries d
            where d.leaf = g.leaf and d.state <> 'applied'
                and (d.namespace = s.namespace or (d.namespace = '' and d.name = s.namespace))
                and ((s.namespace, s.position) in (select * from late) or g.reached < s.feed_revision
                    or s.trusted_at < (select resynced_at from hubsync.leaf_states where leaf = g.leaf))
            limit 1
        ) d
        limit 1
    ) b on true
"""


def of_everything(revision: int, namespace: str | None) -> Query:
    """For all that was stored up to `revision`."""
    return Query(_EVERYTHING.replace("$1", "$1::bigint"), revision, namespace, order="leaf")


def of_object(subject: Subject) -> Query:
    """Only the leaves that should hold it, or may still."""
    select = (
        "select leaf, kind, namespace, name, nullif(state, 'applied') as state, message from fleet.deliveries"
    )
    return Query(select, order="leaf").equal(**subject._asdict())
