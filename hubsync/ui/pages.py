"""What each page reads. A function's result goes to the template of the same name."""

from collections.abc import Awaitable, Callable

from hubsync.store import fleet, listing, versions
from hubsync.store.connection import Database
from hubsync.store.reading import Found, Page, Query
from hubsync.ui.address import Address, NotFound

View = Callable[[Database, Address], Awaitable[Found]]

# Of a list that shares its page with others.
_GLANCE = 6
_SECTION = 20
# Tiles that still fit on one screen.
_TILES = 2000
# What a laptop's screen has room for.
_HEAT_POLICIES, _HEAT_LEAVES = 20, 30
# Each costs a diff.
_VERSIONS = 5
# A leaf that an object is not placed on has no state.
_STATE = "coalesce(state, 'not_placed')"
_TROUBLE_FIRST = "array_position('{failed,conflict,unknown,paused,deleting,pending,applied}', state)"


def _problems(leaf: str | None = None) -> Query:
    return fleet.problems(leaf=leaf).first_by("source <> 'hold'")


async def _by_state(db: Database, at: Address, query: Query, of: str) -> Found:
    """A list's counts by state, and its rows in the state that the address asks for."""
    counts = await query.tally(db, _STATE)
    state = at.get(of)
    total = counts.get(state, 0) if state else sum(counts.values())
    sheet = await at.sheet(db, query.equal(**{_STATE: state or None}), of, size=_SECTION, total=total)
    return {"counts": counts, "key": of, "sheet": sheet}


async def overview(db: Database, at: Address) -> Found:
    return {
        "hub": await fleet.hub(db),
        "problems": await at.sheet(db, _problems(), "problems", size=_GLANCE),
        "leaves": await at.sheet(db, fleet.leaves(), size=_TILES),
        "clusters": await fleet.clusters().tally(db, "state"),
        "compliance": await fleet.compliance_counts(db),
        "rollouts": await at.sheet(db, fleet.rollouts(), "rollouts", size=_GLANCE // 2),
        "changes": await fleet.changes().fetch(db, Page(_GLANCE)),
    }


async def problems(db: Database, at: Address) -> Found:
    causes = await _problems().tally(db, "cause")
    return {
        "causes": causes,
        "problems": await at.sheet(db, _problems().equal(cause=at.get("cause") or None)),
    }


async def leaves(db: Database, at: Address) -> Found:
    query = at.searched(fleet.leaves()).first_by("state = 'connected', problems desc")
    return {"leaves": await at.sheet(db, query)}


async def leaf(db: Database, at: Address) -> Found:
    found = await fleet.leaves(name=at.name).fetch(db)
    if not found:
        raise NotFound(f'there is no leaf {at.name!r}: "hubsync leaf add NAME" registers one')
    deliveries = fleet.deliveries(leaf=at.name).first_by(_TROUBLE_FIRST)
    clusters = fleet.clusters(leaf=at.name).first_by("state = 'available'")
    return {
        "leaf": found[0],
        "problems": await at.sheet(db, _problems(at.name), "problems", size=_GLANCE),
        "compliance": await fleet.compliance_counts(db, at.name),
        "deliveries": await _by_state(db, at, deliveries, "deliveries"),
        "policies": await at.sheet(db, fleet.policy_leaves([at.name]), "policies", size=_SECTION),
        "clusters": await _by_state(db, at, clusters, "clusters"),
    }


async def objects(db: Database, at: Address) -> Found:
    query = listing.objects(at.get("kind") or None).equal(namespace=at.get("namespace") or None)
    kinds = {row["kind"]: row["objects"] for row in await fleet.kinds().fetch(db)}
    return {"kinds": kinds, "objects": await at.sheet(db, at.searched(query, namespaced=True))}


async def subject(db: Database, at: Address) -> Found:
    named = fleet.Subject(*map(at.get, fleet.Subject._fields))
    troubles = await fleet.hub_problems(named).fetch(db, Page(_GLANCE))
    latest = await fleet.changes(named).fetch(db, Page(1))
    if not latest:
        own = await fleet.problems(subject=named).fetch(db, Page(1))
        cause = own[0]["message"] if own else "it is not on the hub, or the config leaves it out"
        raise NotFound(f"{named} is not mirrored: {cause}")
    specs = await versions.readable(db)
    live = (
        await listing.objects(named.kind, payloads=specs)
        .equal(namespace=named.namespace, name=named.name)
        .fetch(db)
    )
    history = await at.sheet(db, fleet.changes(named), "history", size=_VERSIONS)
    why = fleet.why(named).first_by(_TROUBLE_FIRST)
    return {
        "subject": named,
        "latest": latest[0],
        "live": live[0] if live else None,
        "problems": troubles,
        "placements": await fleet.namespace_placement(named.namespace).fetch(db),
        "compliance": await fleet.compliance_counts(db, subject=named) if named.kind == "Policy" else {},
        "leaves": await _by_state(db, at, why, "state"),
        "history": history,
        "versions": await versions.versions(db, named, Page(history.size, history.skipped))
        if specs
        else None,
    }


async def policies(db: Database, at: Address) -> Found:
    rows = await at.sheet(db, fleet.policies().named(at.get("q"), namespaced=True), size=_HEAT_POLICIES)
    columns = await at.sheet(
        db, fleet.leaves_by_compliance().labelled(at.selector), "leaves", size=_HEAT_LEAVES
    )
    query = fleet.policy_leaves([row["name"] for row in columns.rows], [row["name"] for row in rows.rows])
    cells = {(c["namespace"], c["name"], c["local"], c["leaf"]): c for c in await query.fetch(db)}
    return {"policies": rows, "leaves": columns, "cells": cells}


async def rollouts(db: Database, at: Address) -> Found:
    return {"rollouts": await at.sheet(db, fleet.rollouts(), size=_SECTION)}


async def rollout(db: Database, at: Address) -> Found:
    found = await fleet.rollouts(at.name).fetch(db)
    if not found:
        raise NotFound(
            f"the namespace {at.name!r} has no rollout: spec.rollout in its NamespacePlacement gives it one"
        )
    total = sum(stage["leaves"] for stage in found[0]["stages"])
    return {"rollout": found[0], "leaves": await at.sheet(db, fleet.rollout_leaves(at.name), total=total)}


async def changes(db: Database, at: Address) -> Found:
    return {"changes": await at.sheet(db, fleet.changes())}


async def search(db: Database, at: Address) -> Found:
    if not (at.get("q") or at.get("selector")):
        return {"found": {}}
    lists = {
        "leaves": at.searched(fleet.leaves()),
        "objects": at.searched(listing.objects(), namespaced=True),
        "clusters": at.searched(fleet.clusters()),
    }
    return {"found": {of: await at.sheet(db, query, of, size=_SECTION) for of, query in lists.items()}}


PAGES: dict[str, View] = {
    "/": overview,
    "/problems": problems,
    "/leaves": leaves,
    "/leaves/{name}": leaf,
    "/objects": objects,
    # Not in the path, where a browser would take some names for steps.
    "/object": subject,
    "/policies": policies,
    "/rollouts": rollouts,
    "/rollouts/{name}": rollout,
    "/changes": changes,
    "/search": search,
}
