"""What a preview needs to know of the fleet. It only reads."""

from collections.abc import Collection

from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.preview import Leaves, Override, Rules
from hubsync.store.connection import Database
from hubsync.store.reading import Found, fetch


class Registry:
    """The leaves and the mirrored kinds. Selectors are resolved by the function that delivery uses."""

    def __init__(self, db: Database, labels: dict[str, dict[str, str]], kinds: dict[str, Kind]) -> None:
        self.labels = labels
        self.kinds = kinds
        self._db = db
        self._selected: dict[str, Leaves] = {}

    async def select(self, names: Collection[str] | None, selector: str | None) -> Leaves:
        leaves = frozenset(self.labels)
        if selector is not None:
            if selector not in self._selected:
                sql = "select name from hubsync.leaves where hubsync.selects(null, $1::text::jsonpath, name, labels)"
                self._selected[selector] = frozenset(name for (name,) in await self._db.fetch(sql, selector))
            leaves &= self._selected[selector]
        return leaves if names is None else leaves.intersection(names)

    async def rules(self, directive: Json) -> Rules:
        """Of a directive as its row has it. An empty one stands for none."""
        left = placed = await self.select(directive.get("leaves"), directive.get("selector"))
        overrides = [
            Override(each["kind"], each["name"], await self.select(None, each["selector"]), each["patch"])
            for each in directive.get("overrides") or ()
        ]
        stages: list[tuple[str, Leaves]] = []
        if rollout := directive.get("rollout"):
            for stage in (*rollout["stages"], {"name": "(rest)", "selector": None}):
                members = left & await self.select(None, stage["selector"])
                stages.append((str(stage["name"]), members))
                left -= members
        return Rules(placed, tuple(overrides), tuple(stages))


async def registry(db: Database) -> Registry:
    labels = {row["name"]: row["labels"] for row in await db.fetch("select name, labels from hubsync.leaves")}
    rows = await db.fetch(
        "select kind, definition from hubsync.kinds where definition is not null and not retired"
    )
    return Registry(db, labels, {label: Kind.from_json(definition) for label, definition in rows})


async def hub_id(db: Database) -> str | None:
    found: str | None = await db.fetchval("select hub_id from hubsync.feed")
    return found


async def directive(db: Database, namespace: str) -> Json:
    """The one in force, or {}."""
    sql = """
        select leaves, selector::text, overrides, rollout, r.phase
        from hubsync.placements left join hubsync.rollouts r using (namespace) where namespace = $1
    """
    return dict(await db.fetchrow(sql, namespace) or {})


async def governed(db: Database, namespace: str) -> list[Found]:
    """The live objects that a namespace's directive places."""
    sql = """
        select kind, payload from spec.objects
        where namespace in ($1, '') and directive = $1 and not deleted and hold is null order by kind, name
    """
    return await fetch(db, sql, namespace)


async def clusters(db: Database) -> dict[str, list[Found]]:
    """By leaf, each with as much of its payload as a PlacementRule looks at."""
    sql = """
        select leaf, stale, jsonb_build_object(
            'metadata', (payload -> 'metadata') - 'annotations',
            'status', jsonb_build_object(
                'conditions', payload #> '{status,conditions}', 'allocatable', payload #> '{status,allocatable}'
            )
        ) as payload
        from fleet.clusters
    """
    found: dict[str, list[Found]] = {}
    for row in await fetch(db, sql):
        found.setdefault(row["leaf"], []).append(row)
    return found


async def decisions(db: Database, namespace: str, name: str) -> dict[str, frozenset[str]]:
    """The clusters that a PlacementRule has now, on each leaf that reports any."""
    sql = """
        select leaf, array_agg(cluster) as clusters from fleet.placements
        where kind = 'PlacementRule' and namespace = $1 and name = $2 and not local and cluster is not null
        group by leaf
    """
    return {row["leaf"]: frozenset(row["clusters"]) for row in await fetch(db, sql, namespace, name)}
