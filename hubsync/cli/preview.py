"""The text of `hubsync diff`: each object's diff, then what follows for the fleet on lines that start with #."""

from collections.abc import Iterable

from hubsync.cli.trials import Trial
from hubsync.model import directives
from hubsync.model.cleaning import clean
from hubsync.model.digests import canonical
from hubsync.model.errors import ObjectError, UsageError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.preview import Effect, Rules, Side, differences, effect
from hubsync.model.selection import Choice, scheduled, select
from hubsync.model.selectors import SelectorError
from hubsync.model.targets import KEEP, flagged, target_of
from hubsync.store import preview
from hubsync.store.connection import Database
from hubsync.store.reading import Found

_RULE = ("apps.open-cluster-management.io", "PlacementRule")
_AUTHOR = "open-cluster-management.io/user-identity"


def _title(obj: Json) -> str:
    return "/".join(filter(None, (obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"])))


def _payload(kind: Kind, obj: Json | None) -> Json | None:
    payload = clean(kind, obj) if obj else None
    if payload:
        payload["metadata"].pop("creationTimestamp", None)
    return payload


class Preview:
    def __init__(self, db: Database, registry: preview.Registry, most: int | None) -> None:
        self._db = db
        self._registry = registry
        self._most = most
        self._labels = {(kind.group, kind.name): label for label, kind in registry.kinds.items()}
        self._stored: dict[str, Json] = {}
        self._proposed: dict[str, Json] = {}
        self._rules: dict[str, tuple[Rules, Rules]] = {}
        self._clusters: dict[str, list[Found]] | None = None

    async def lines(self, trials: list[Trial]) -> list[str]:
        """Empty, if nothing would change."""
        placements = [
            t for t in trials if (t.resource.group, t.resource.kind) == (directives.GROUP, directives.KIND)
        ]
        lines = []
        try:
            for trial in placements:
                self._proposed[trial.tried["metadata"]["name"]] = directives.parse_directive(
                    trial.tried
                ).to_row()
            for trial in trials:
                lines += await self._trial(trial, trial in placements)
        except ObjectError as error:
            raise UsageError(f"{_title(trial.tried)} would be refused: {error}") from None
        given = {(self._labels.get((t.resource.group, t.resource.kind)), _title(t.tried)) for t in trials}
        for namespace in self._proposed:
            for row in await preview.governed(self._db, namespace):
                label, payload = row["kind"], row["payload"]
                if label in self._registry.kinds and (label, _title(payload)) not in given:
                    lines += await self._delivery(label, payload, payload)
        return lines

    async def _trial(self, trial: Trial, is_directive: bool) -> list[str]:
        resource, title = trial.resource, _title(trial.tried)
        label = self._labels.get((resource.group, resource.kind))
        kind = self._registry.kinds[label] if label else Kind(resource.group, resource.version, resource.kind)
        before, after = _payload(kind, trial.live), _payload(kind, trial.tried)
        assert after
        lines = differences(before, after, (f"hub/{title}", f"new/{title}"))
        if not trial.checked:
            lines.append(
                f"# {title}: not checked or defaulted by the hub, which lacks its namespace or CRD so far"
            )
        if is_directive:
            return lines + (await self._directive(title, after["metadata"]["name"]) if lines else [])
        was, will = (bool(label and obj and kind.filter.admits(obj)) for obj in (trial.live, trial.tried))
        if not (label and (was or will)):
            return [*lines, f"# {title}: not mirrored, so no leaf is affected"] if lines else []
        if will:
            canonical(after)  # Refuses what Postgres would.
        delivery = await self._delivery(label, before if was else None, after if will else None)
        return lines + (delivery or ([f"# {title}: no leaf is affected"] if lines else []))

    async def _both(self, namespace: str) -> tuple[Rules, Rules]:
        if namespace not in self._rules:
            stored = self._stored[namespace] = await preview.directive(self._db, namespace)
            proposed = self._proposed.get(namespace, stored)
            self._rules[namespace] = await self._registry.rules(stored), await self._registry.rules(proposed)
        return self._rules[namespace]

    async def _directive(self, title: str, namespace: str) -> list[str]:
        old, new = await self._both(namespace)
        lines = [f"# {title}: selects {len(new.placed)} of {len(self._registry.labels)} leaves"]
        lines += self._listed("newly selected", new.placed - old.placed)
        lines += self._listed("no longer selected", old.placed - new.placed)
        lines += self._listed("not registered", set(self._proposed[namespace]["leaves"] or ()) - new.placed)
        for name, members in new.stages:
            lines += self._listed(f"stage {name}", members) or [f"#   stage {name}: no leaf"]
        if (phase := self._stored[namespace].get("phase")) not in (None, "complete", "starting"):
            state = f"its rollout is {str(phase).replace('_', ' ')}"
            if not new.stages:
                lines.append(
                    f"#   warning: {state}, and without stages every leaf gets the hub's latest at once"
                )
            elif new.stages != old.stages and phase != "undone":
                lines.append(
                    f"#   warning: {state}, and starts over: a leaf that joins a later stage goes back"
                )
        return lines

    async def _side(self, label: str, payload: Json | None, rules: Rules, *, stored: bool) -> Side:
        try:
            target = target_of(self._registry.kinds[label], payload) if payload else None
        except ObjectError:
            if not stored:
                raise
            target = None
        if payload is None or target is None:
            return Side(payload, frozenset(), ())
        leaves = await self._registry.select(
            target.leaves, target.selector.jsonpath() if target.selector else None
        )
        return Side(payload, leaves & rules.placed, rules.overrides_of(label, payload))

    async def _delivery(self, label: str, old: Json | None, new: Json | None) -> list[str]:
        kind, obj = self._registry.kinds[label], new or old
        assert obj
        rules = await self._both(obj["metadata"].get("name" if kind.placed_by_name else "namespace", ""))
        before = await self._side(label, old, rules[0], stored=True)
        after = await self._side(label, new, rules[1], stored=False)
        found = effect(kind, before, after, self._registry.labels)
        if not found:
            return []
        kept = kind.never_delete or flagged(obj["metadata"], KEEP)
        lines = [f"# {_title(obj)}:"]
        lines += self._staged("gains", found.gained, rules[1]) + self._staged(
            "changes", found.changed, rules[1]
        )
        lines += self._listed("loses, and keeps its copy unmanaged" if kept else "loses", found.lost)
        lines += [f"#   fails on {leaf}: {why}" for leaf, why in sorted(found.problems.items())[: self._most]]
        if self._most and len(found.problems) > self._most:
            lines.append(f"#   fails on {len(found.problems) - self._most} more")
        if (kind.group, kind.name) == _RULE:
            lines += await self._selection(obj, before, after, found)
        shown = sorted(found.overridden)[: 1 if self._most else None]
        for leaf in shown:
            lines += differences(*found.overridden[leaf], (f"{leaf}/{_title(obj)}",) * 2)
        return lines + self._listed("overrides differ too, see --all", found.overridden.keys() - set(shown))

    async def _selection(self, rule: Json, before: Side, after: Side, found: Effect) -> list[str]:
        """Each leaf's controller chooses among its own clusters, by its own copy of the rule."""
        if self._clusters is None:
            self._clusters = await preview.clusters(self._db)
        metadata, kind = rule["metadata"], self._registry.kinds[self._labels[_RULE]]
        decided = await preview.decisions(self._db, metadata["namespace"], metadata["name"])
        selected, added, dropped, unknown, stale, chance = [], [], [], [], [], []
        for leaf in sorted((before.leaves | after.leaves) - found.problems.keys()):
            rows = self._clusters.get(leaf, [])
            clusters = [row["payload"] for row in rows]
            old, new = (side.spec_on(kind, leaf, self._registry.labels[leaf]) for side in (before, after))
            if new is not None and not (rows and scheduled(new)):
                unknown.append(leaf)
                continue
            try:
                had = decided.get(leaf, frozenset())
                if not had and old is not None and scheduled(old):
                    had = select(old, clusters).certain
                choice = Choice() if new is None else select(new, clusters, had)
            except (SelectorError, TypeError, AttributeError):  # An override can put anything in a spec.
                unknown.append(leaf)
                continue
            selected += [f"{leaf}/{name}" for name in choice.certain]
            added += [f"{leaf}/{name}" for name in choice.certain - had]
            dropped += [f"{leaf}/{name}" for name in had - choice.certain - choice.among]
            if choice.some:
                chance += self._listed(
                    f"on {leaf}, {choice.some} of these {len(choice.among)}", choice.among, count=False
                )
            if any(row["stale"] for row in rows):
                stale.append(leaf)
        lines = self._listed("clusters selected", selected) or (
            [] if chance or unknown else ["#   clusters selected: none"]
        )
        lines += chance[: self._most]
        if self._most and len(chance) > self._most:
            lines.append(f"#   and likewise on {len(chance) - self._most} more leaves")
        lines += self._listed("clusters newly selected", added) + self._listed("clusters dropped", dropped)
        lines += self._listed(
            "unknown, for no reported clusters, another scheduler or an invalid rule", unknown
        )
        lines += self._listed("by reports that are stale", stale)
        if _AUTHOR in metadata.get("annotations", ()):
            lines.append("#   its author's rights on each leaf may narrow that")
        return lines

    def _staged(self, what: str, leaves: set[str], rules: Rules) -> list[str]:
        groups = [(f"{what} in stage {name}", leaves & members) for name, members in rules.stages]
        return [line for group in groups or [(what, leaves)] for line in self._listed(*group)]

    def _listed(self, what: str, names: Iterable[str], *, count: bool = True) -> list[str]:
        ordered = sorted(names)
        shown = ordered[: self._most]
        more = f" and {len(ordered) - len(shown)} more" if shown != ordered else ""
        return (
            [f"#   {what}{f' ({len(ordered)})' if count else ''}: {', '.join(shown)}{more}"]
            if ordered
            else []
        )
