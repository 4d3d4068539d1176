"""The registry of leaves. The feed is locked last, so the hub never waits while we wait for a leaf."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store import actions, brake, roles
from hubsync.store.connection import Database
from hubsync.store.errors import Unavailable

T = TypeVar("T")

# A leaf may connect again and take a lock between our ending its sessions and our own statement.
_EVICTIONS = 5
_PLACED = "select id from hubsync.verdicts where leaf = $1 and placed and verdict in ('present', 'held')"


@dataclass(frozen=True)
class Login:
    role: str
    password: str
    database: str

    def __repr__(self) -> str:
        return f"Login({self.role})"


@dataclass(frozen=True)
class Relabelling:
    labels: dict[str, str]
    changed: bool = False
    added: int = 0
    withdrawn: int = 0


class WouldWithdraw(HubsyncError):
    """New labels would take more objects from a leaf than was agreed, so they were not set."""

    def __init__(self, leaf: str, count: int) -> None:
        super().__init__(f"these labels would withdraw {count} object(s) from leaf {leaf}")
        self.count = count


async def leaves(db: Database) -> list[dict[str, Any]]:
    rows = await db.fetch(
        """
        select l.name,
            case
                when not exists (select from pg_roles where rolname = l.role) then 'needs-rotate'
                when s.last_seen is null then 'never-seen'
                when s.last_seen < now() - (select disconnected_after from hubsync.settings)
                    then 'disconnected'
                else 'connected'
            end as status,
            exists (
                select from hubsync.pauses p where coalesce(p.leaf, l.name) = l.name and p.resumed_at is null
            ) as paused,
            s.last_seen, s.version, l.labels, l.role, s.cluster_id, l.created_at
        from hubsync.leaves l left join hubsync.leaf_states s on s.leaf = l.name
        order by l.name collate "C"
        """
    )
    return [dict(row) for row in rows]


async def role_of(db: Database, name: str) -> str:
    """Raises if there is no such leaf."""
    role: str | None = await db.fetchval("select role from hubsync.leaves where name = $1", name)
    if role is None:
        raise HubsyncError(f'no leaf is named {name}: see "hubsync leaf list"')
    return role


async def add(db: Database, name: str, labels: Mapping[str, str], *, paused: bool = False) -> Login:
    role = roles.new_name(name)
    async with db.transaction():
        if not await db.fetchval(
            "insert into hubsync.leaves (name, role, labels) values ($1, $2, $3) "
            "on conflict (name) do nothing returning true",
            name,
            role,
            dict(labels),
        ):
            raise HubsyncError(f'leaf {name} exists already: "hubsync leaf rotate {name}" gives it a new URL')
        await db.execute("insert into hubsync.leaf_states (leaf) values ($1)", name)
        login = await _login(db, role)
        await actions.record(db, "add", f"leaf/{name}", orjson.dumps(dict(labels)).decode())
        if paused:
            await brake.pause(db, name, "added paused")
        await _announce(db, name)
        await db.execute("update hubsync.leaves set first_revision = feed_revision where name = $1", name)
    return login


async def relabel(
    db: Database,
    name: str,
    changes: Mapping[str, str | None],
    *,
    overwrite: bool = False,
    may_withdraw: float = 0,
) -> Relabelling:
    """None removes a label. The effect is counted by trying the change, in the view that leaves pull from."""
    async with db.transaction():
        old = await db.fetchval("select labels from hubsync.leaves where name = $1 for no key update", name)
        await role_of(db, name)
        for key, value in changes.items():
            if not overwrite and value is not None and old.get(key, value) != value:
                raise UsageError(f"leaf {name} has {key}={old[key]} already: pass --overwrite to change it")
        new = {key: value for key, value in {**old, **changes}.items() if value is not None}
        if new == old:
            return Relabelling(new)
        before = set(await db.fetchval(f"select array({_PLACED})", name))
        await db.execute("update hubsync.leaves set labels = $2 where name = $1", name, new)
        after = set(await db.fetchval(f"select array({_PLACED})", name))
        outcome = Relabelling(new, changed=True, added=len(after - before), withdrawn=len(before - after))
        if outcome.withdrawn > may_withdraw:
            raise WouldWithdraw(name, outcome.withdrawn)
        await actions.record(db, "label", f"leaf/{name}", orjson.dumps({"from": old, "to": new}).decode())
        await _announce(db, name)
    return outcome


async def rotate(db: Database, name: str) -> Login:
    role = await _lock_out(db, name)

    async def work() -> Login:
        await actions.record(db, "rotate", f"leaf/{name}")
        return await _login(db, role)

    return await _evicting(db, role, work)


async def rebind(db: Database, name: str) -> None:
    """Forget the leaf's cluster and how far it had got, so that the next cluster to connect becomes it."""

    async def work() -> None:
        await db.execute("delete from hubsync.leaf_states where leaf = $1", name)
        await db.execute("insert into hubsync.leaf_states (leaf) values ($1)", name)
        await db.execute("delete from hubsync.exceptions where leaf = $1", name)
        await db.execute("delete from hubsync.confirmed_orphans where leaf = $1", name)
        await actions.record(db, "rebind", f"leaf/{name}")

    await _evicting(db, await role_of(db, name), work)


async def remove(db: Database, name: str) -> None:
    role = await _lock_out(db, name)

    async def work() -> None:
        await db.execute("delete from hubsync.leaves where name = $1", name)
        await roles.drop(db, role)
        await brake.resume(db, name, "the leaf was removed")
        await actions.record(db, "remove", f"leaf/{name}")
        await _announce(db, name)

    await _evicting(db, role, work)


async def _login(db: Database, role: str) -> Login:
    return Login(role, await roles.issue_password(db, role), await db.fetchval("select current_database()"))


async def _announce(db: Database, name: str) -> None:
    revision = await db.fetchval("select hubsync.feed_advance()")
    await db.execute("update hubsync.leaves set feed_revision = $2 where name = $1", name, revision)


async def _lock_out(db: Database, name: str) -> str:
    """Committed first, or a session could slip in on the old password and outlive it."""
    role = await role_of(db, name)
    await _evicting(db, role, lambda: roles.lock_out(db, role))
    return role


async def _evicting(db: Database, role: str, work: Callable[[], Awaitable[T]]) -> T:
    """Do `work` in a transaction that the role's own transactions cannot hold up."""
    for _ in range(_EVICTIONS):
        await roles.end_sessions(db, role)
        try:
            async with db.transaction():
                await db.execute("set local lock_timeout = '2s'")
                return await work()
        except Unavailable as error:
            if error.sqlstate not in ("55P03", "40P01"):
                raise
    raise Unavailable("another transaction stayed in the way: find it in pg_stat_activity, and try again")
