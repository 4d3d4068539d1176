"""From checked entries to kinds. Layers apply in order: the catalogue, the profiles, the user's entry."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from hubsync.model.filters import Filter, Skip
from hubsync.model.json import Json
from hubsync.model.kinds import HOH, SHARED_FINALIZER, Child, Cleaning, Health, Kind
from hubsync.model.reports import ReportedKind
from hubsync.model.selectors import Selector

# (group, kind)
Key = tuple[str, str]

# A later layer adds to these, so that amending a kind never drops a safeguard. It replaces the rest.
_ADDITIVE = (
    "exclude_namespaces",
    "skip",
    "strip",
    "strip_labels",
    "strip_annotations",
    "ignore",
    "leaf_rules",
)
# Entry keys that are fields of Kind as they stand.
_VERBATIM = (
    *("plural", "table", "ignore", "derived_label", "first", "never_delete", "placed_by_name"),
    *("create_only", "target_annotation", "leaf_rules"),
)


def packaged(name: str) -> Any:
    return yaml.load(files("hubsync.model").joinpath(name).read_bytes(), yaml.CSafeLoader)


def type_of(entry: Json) -> tuple[str, str, str]:
    group, _, version = entry["api_version"].rpartition("/")
    return group, version, entry["kind"]


def key_of(entry: Json) -> Key:
    group, _, name = type_of(entry)
    return group, name


@cache
def catalogue() -> dict[Key, Json]:
    """The defaults of well-known kinds, as written."""
    return {
        (entry["apiVersion"].rpartition("/")[0], entry["kind"]): entry for entry in packaged("catalogue.yaml")
    }


def amended(base: Json, entry: Json) -> Json:
    return (
        base | entry | {key: (*base[key], *entry[key]) for key in _ADDITIVE if key in base and key in entry}
    )


def kind_of(entry: Json, settings: Json, watched: tuple[str, ...], mirrored: frozenset[str]) -> Kind:
    # A finalizer's name has 63 characters after the slash.
    finalizer = entry.get("finalizer_name", f"{HOH}/{entry['kind'].lower()[:55]}-cleanup")
    authors = entry.get("author_annotations", ())
    preserved, dropped = (authors, ()) if settings["identity"] == "author" else ((), authors)
    return Kind(
        *type_of(entry),
        finalizer=finalizer if entry.get("finalizer", settings["finalizer"]) else None,
        finalizers=frozenset((finalizer, SHARED_FINALIZER)),
        filter=_filter(entry, settings, watched, mirrored),
        cleaning=Cleaning(
            entry.get("strip_labels", ()),
            entry.get("strip_annotations", ()) + dropped,
            entry.get("strip", ()),
        ),
        child=_child(entry["child"]) if "child" in entry else None,
        preserved_annotations=preserved,
        health=entry.get("health", Health()),
        **{key: entry[key] for key in _VERBATIM if key in entry},
    )


def _filter(entry: Json, settings: Json, watched: tuple[str, ...], mirrored: frozenset[str]) -> Filter:
    levels = (settings, entry)
    selectors = [level["label_selector"] for level in levels if level.get("label_selector")]
    requirements = tuple(requirement for selector in selectors for requirement in selector.requirements)
    derived = (Skip(label=entry["derived_label"]),) if "derived_label" in entry else ()
    return Filter(
        watch_namespaces=watched,
        namespaces=tuple(_set(level["namespaces"]) for level in levels if level.get("namespaces")),
        exclude_namespaces=_set(settings["exclude_namespaces"] + entry.get("exclude_namespaces", ())),
        selector=Selector(requirements) if requirements else None,
        skips=derived + entry.get("skip", ()),
        owners=mirrored,
        by_name=entry.get("placed_by_name", False),
    )


def _set(names: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted, so that reordering a list is no change to the stored filter."""
    return tuple(sorted(set(names)))


def _plural(entry: Json) -> str | None:
    return catalogue().get(key_of(entry), {}).get("plural")


def _child(entry: Any) -> Child:
    given = dict(entry)
    labels = given["parent_name_label"], given["parent_namespace_label"]
    return Child(*type_of(given), given["template"], *labels, plural=_plural(given))


def reports_of(entries: dict[Key, Json]) -> tuple[ReportedKind, ...]:
    defaults = packaged("reported.yaml")
    # Views know the catalogue's kinds by their bare names, so no other group's kind may take one.
    owners = {name: group for group, name in (*reversed(entries), *catalogue())}
    reports = []
    for (group, name), entry in entries.items():
        known = defaults.get(f"{group}/{name}", {})
        requirements = entry["label_selector"].requirements if entry.get("label_selector") else ()
        if derived := catalogue().get((group, name), {}).get("derivedLabel"):
            requirements += Selector.parse(f"!{derived}").requirements
        reports.append(
            ReportedKind(
                *type_of(entry),
                plural=entry.get("plural") or _plural(entry),
                namespaces=_set(entry.get("namespaces", ())),
                selector=Selector(requirements) if requirements else None,
                label=name if owners[name] == group else f"{name}.{group or 'core'}",
                when_served=key_of(dict(entry["when_served"])) if "when_served" in entry else (),
                **known | {"ignore": (*known.get("ignore", ()), *entry.get("ignore", ()))},
            )
        )
    return tuple(reports)


def guessed_plural(name: str) -> str:
    """As CRD generators make it, for where only discovery knows the real one."""
    return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(s|x|z|ch|sh)$", r"\1e", name.lower())) + "s"


def likely_table(kind: Kind) -> str:
    return kind.table or kind.plural or guessed_plural(kind.name)
