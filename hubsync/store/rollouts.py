"""Rollouts. Every decision and every move is SQL's; the hub service and the commands only ask for them."""

from typing import Any, Literal

from hubsync.model.errors import HubsyncError
from hubsync.store import actions
from hubsync.store.connection import Database
from hubsync.store.mirror import Term

Command = Literal["approve", "promote", "restart", "undo"]


async def feed_revision(db: Database) -> int | None:
    """None while no namespace has a rollout."""
    sql = "select revision from hubsync.feed where exists (select from hubsync.rollouts)"
    revision: int | None = await db.fetchval(sql)
    return revision


async def stirred(db: Database, since: int | None) -> dict[str, bool]:
    """The namespaces that may need a step, and whether each was edited after `since`. With None, all."""
    if since is None:
        return {name: True for (name,) in await db.fetch("select namespace from hubsync.rollouts")}
    sql = """
        select namespace, edited from (
            select namespace, phase,
                edited > $1 or namespace in (select directive from spec.objects where feed_revision > $1) as edited
            from hubsync.rollouts
        ) r where edited or phase in ('starting', 'progressing')
    """
    return {row["namespace"]: row["edited"] for row in await db.fetch(sql, since)}


async def due(db: Database, namespace: str, settled: bool) -> str | None:
    step: str | None = await db.fetchval("select step from hubsync.rollouts_due($1, $2)", namespace, settled)
    return step


async def take_step(term: Term, namespace: str, settled: bool) -> str | None:
    step: str | None = await term.fenced("hubsync.hub_rollouts_step($1, $2)", namespace, settled)
    return step


async def resume(db: Database, term: Term) -> None:
    if await db.fetchval("select exists (select from hubsync.rollouts where phase = 'progressing')"):
        await term.fenced("hubsync.hub_rollouts_resume()")


async def stages(db: Database, namespace: str | None) -> list[dict[str, Any]]:
    """Of one namespace, which must have a rollout, or of all."""
    if namespace is None:
        return [
            dict(row) for row in await db.fetch("select * from fleet.rollouts order by namespace, position")
        ]
    rows = await db.fetch("select * from fleet.rollouts where namespace = $1 order by position", namespace)
    if not rows:
        raise HubsyncError(
            f"namespace {namespace} has no rollout: set spec.rollout on its NamespacePlacement"
        )
    return [dict(row) for row in rows]


async def edits_wait(db: Database, namespace: str) -> bool:
    """Whether another rollout will follow by itself."""
    sql = """
        select h.revision > r.handled from hubsync.rollouts r join hubsync.rollout_heads h using (namespace)
        where namespace = $1
    """
    return bool(await db.fetchval(sql, namespace))


async def events(db: Database, namespace: str, most: int) -> list[dict[str, Any]]:
    """The latest, oldest first."""
    sql = """
        select at, event, revision, stage, who, message from history.rollouts
        where namespace = $1 order by id desc limit $2
    """
    return [dict(row) for row in reversed(await db.fetch(sql, namespace, most))]


async def undo_plan(db: Database, namespace: str, wanted: int | None) -> tuple[int, list[str]]:
    """The revision that an undo would return to, and the objects that some stage has now and would lose."""
    await stages(db, namespace)
    back = await db.fetchval("select hubsync.rollouts_undo_target($1, $2)", namespace, wanted)
    sql = """
        with versions as (
            select kind, name, deleted, int8range(revision, null) as held from spec.objects
            where namespace in ($1, '') and directive = $1
            union all
            select h.kind, h.name, h.deleted, int8range(h.revision, h.until_revision)
            from spec.objects o join history.objects h using (id, kind)
            where o.namespace in ($1, '') and o.directive = $1
        )
        select kind || '/' || v.name from versions v join hubsync.stages s on s.namespace = $1 and v.held @> s.ceiling
        where not deleted
        except
        select kind || '/' || name from versions where not deleted and held @> $2::bigint
        order by 1
    """
    return back, [name for (name,) in await db.fetch(sql, namespace, back)]


async def command(db: Database, verb: Command, namespace: str, revision: int | None) -> int:
    """Returns the revision that it acted on."""
    sql = f"select hubsync.rollouts_{verb}($1, $2, $3)"
    acted: int = await db.fetchval(sql, namespace, await actions.who(db), revision)
    return acted
