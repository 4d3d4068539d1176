"""The hub's config. It is understood in full, or refused by an error that names the file and the field."""

import dataclasses
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from hubsync.model import assembly
from hubsync.model.assembly import Key, amended, catalogue, key_of
from hubsync.model.checks import Check
from hubsync.model.documents import read_document
from hubsync.model.durations import seconds
from hubsync.model.errors import UsageError
from hubsync.model.filters import Skip
from hubsync.model.json import Json
from hubsync.model.kinds import AccessRule, Health, Kind, Strip, removable
from hubsync.model.pointers import tokens
from hubsync.model.reports import ReportedKind
from hubsync.model.selectors import Selector, validate_dns_label, validate_dns_subdomain, validate_label_key

# The parent of every kind's table, and its indexes, live in the same schema.
_RESERVED_TABLE = re.compile("objects(_.*)?")
# Stands, in a profile's `namespaces`, for the setting of that name.
_DECISION_NAMESPACE = "${decisionNamespace}"


@dataclasses.dataclass(frozen=True)
class Config:
    """Durations are in seconds."""

    kinds: tuple[Kind, ...]
    reports: tuple[ReportedKind, ...]
    delete_after: float
    disconnected_after: float
    history_retention: float
    compliance_retention: float
    decision_namespace: str
    identity: Literal["author", "leaf"]

    @property
    def watch_namespaces(self) -> tuple[str, ...]:
        """Every kind has the same. Empty means all."""
        return self.kinds[0].filter.watch_namespaces if self.kinds else ()


def _shaped(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:80]!r} is not {expected}")
        return text

    return AfterValidator(check)


def _selector(value: object) -> Selector:
    if isinstance(value, dict):
        return Selector.from_label_selector(value)
    if isinstance(value, str):
        return Selector.parse(value)
    raise ValueError("expected a selector, such as fleet=true")


def _some(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("the list is empty: name a namespace, or remove the key to take them all")
    return names


def _positive(value: float) -> float:
    if not value:
        raise ValueError("it must be more than 0")
    return value


_Glob = Annotated[str, _shaped(r"[-a-z0-9*?]{1,63}", "a namespace's name, or a glob such as team-*")]
_Globs = Annotated[tuple[_Glob, ...], AfterValidator(_some)]
_Namespace = Annotated[str, AfterValidator(validate_dns_label)]
_LabelKey = Annotated[str, AfterValidator(validate_label_key)]
_KeyPattern = Annotated[str, _shaped(r"[-\w./]+\*?", "a key, or the start of one followed by *")]
_Selector = Annotated[Any, PlainValidator(_selector)]
_Seconds = Annotated[float, PlainValidator(seconds)]
_Table = Annotated[str, _shaped("[a-z][a-z0-9_]{0,62}", "a table name: use up to 63 of a-z, 0-9 and _")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)

    def said(self) -> Json:
        """The keys that were written, and no defaults, so that entries can be laid over each other."""
        return {key: value for key, value in self if key in self.model_fields_set and value is not None}


class _Typed(_Strict):
    api_version: Annotated[str, _shaped(r"v1|[-a-z0-9.]+/[-a-z0-9]+", "v1 or GROUP/VERSION, as in apps/v1")]
    kind: Annotated[str, _shaped("[A-Za-z][-A-Za-z0-9]{0,62}", "a kind, such as ConfigMap")]

    @model_validator(mode="after")
    def _is_allowed(self) -> Self:
        group, name = key_of(dict(self))
        if not group and {name.lower(), dict(self).get("plural")} & {"secret", "secrets"}:
            raise ValueError(
                "Secret is refused, because payloads are stored in the clear: "
                "mirror ExternalSecrets or SealedSecrets instead"
            )
        if group:
            validate_dns_subdomain(group)
        # Such a kind would be waited for, like a CRD that is not installed yet, and never come.
        if (group, name) not in catalogue():
            for (known_group, known_name), known in catalogue().items():
                if group in ("", known_group) and name.lower() in (known_name.lower(), known["plural"]):
                    raise ValueError(f"did you mean apiVersion: {known['apiVersion']}, kind: {known_name}?")
        return self


class _Child(_Typed):
    template: str = "/spec/template"
    parent_name_label: _LabelKey | None = None
    parent_namespace_label: _LabelKey | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        tokens(self.template)
        if catalogue().get(key_of(dict(self)), {}).get("neverDelete"):
            raise ValueError(f"a {self.kind} cannot be a child: a leaf deletes children, and never this kind")
        return self


class _Report(_Typed):
    plural: _Namespace | None = None
    namespaces: Annotated[tuple[_Namespace, ...], AfterValidator(_some)] = ()
    label_selector: _Selector = None
    ignore: tuple[Annotated[str, AfterValidator(removable)], ...] = ()
    when_served: _Typed | None = None


class _Entry(_Typed):
    plural: _Namespace | None = None
    table: _Table | None = None
    finalizer: bool = True
    namespaces: _Globs = ()
    exclude_namespaces: tuple[_Glob, ...] = ()
    label_selector: _Selector = None
    skip: tuple[Skip, ...] = ()
    derived_label: _LabelKey | None = None
    strip: tuple[Strip, ...] = ()
    strip_labels: tuple[_KeyPattern, ...] = ()
    strip_annotations: tuple[_KeyPattern, ...] = ()
    author_annotations: tuple[_LabelKey, ...] = ()
    ignore: tuple[Annotated[str, AfterValidator(removable)], ...] = ()
    child: _Child | None = None
    create_only: bool = False
    target_annotation: _LabelKey | None = None
    health: Health | None = None
    leaf_rules: tuple[AccessRule, ...] = ()


class _CatalogueEntry(_Entry):
    """With the keys on which promises rest, and which are therefore not the user's to set."""

    first: bool = False
    never_delete: bool = False
    placed_by_name: bool = False
    finalizer_name: str | None = None


class _File(_Strict):
    profiles: tuple[Literal["ocm", "clusterlink", "decisions"], ...] = ("ocm",)
    # A key whose entries are all commented out is null.
    kinds: tuple[_Entry, ...] | None = None
    report: tuple[_Report, ...] | None = None
    namespaces: _Globs = ()
    exclude_namespaces: tuple[_Glob, ...] = ()
    label_selector: _Selector = None
    finalizer: bool = True
    identity: Literal["author", "leaf"] = "author"
    decision_namespace: _Namespace = "hubsync-decisions"
    delete_after: _Seconds = 0
    disconnected_after: Annotated[_Seconds, AfterValidator(_positive)] = 60
    history_retention: _Seconds = seconds("90d")
    # The longest that 13 months can be.
    compliance_retention: _Seconds = seconds("397d")


# What is found under each key, for suggestions.
_SHAPES: dict[str, Any] = {
    "kinds": _Entry,
    "report": _Report,
    "whenServed": _Typed,
    "child": _Child,
    "skip": Skip,
    "strip": Strip,
    "health": Health,
    "leafRules": AccessRule,
    **dict.fromkeys(("when", "unless", "ready", "done", "broken"), Check),
}
_PLAIN_WORDS = {
    "missing": "it is required",
    "tuple_type": "expected a list, as in [a, b]",
    "string_type": "expected text: quote it if it looks like a number or a boolean",
    **dict.fromkeys(("model_type", "dataclass_type"), "expected a mapping of keys to values"),
}


def config_keys(section: str) -> list[str]:
    """The keys that may be written under a key, or with "" at the top."""
    shape = _SHAPES.get(section, _File)
    return [to_camel(key) for key in getattr(shape, "__dataclass_fields__", None) or shape.model_fields]


def _explained(error: ValidationError) -> str:
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    # A misspelt key is also a missing one, and the spelling is the cause.
    first = min(error.errors(), key=lambda found: found["type"] not in unknown)
    steps = first["loc"]
    message = _PLAIN_WORDS.get(first["type"], first["msg"].removeprefix("Value error, "))
    if first["type"] in unknown:
        keys = config_keys(next((step for step in reversed(steps[:-1]) if isinstance(step, str)), ""))
        close = get_close_matches(str(steps[-1]), keys, n=1)
        message = f"unknown key: did you mean {close[0]}?" if close else f"unknown key: use {', '.join(keys)}"
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    return f"{field if field.isprintable() else ascii(field)}: {message}" if field else message


def _profile(name: str, decision_namespace: str) -> _File:
    document = assembly.packaged(f"profiles/{name}.yaml")
    for entry in document["kinds"]:
        if entry.get("namespaces") == [_DECISION_NAMESPACE]:
            entry["namespaces"] = [decision_namespace]
    return _File.model_validate(document)


def _layered(section: str, files: Sequence[_File]) -> dict[Key, Json]:
    """A section's entries by kind, each with the `field` at which it was last written."""
    merged: dict[Key, Json] = {}
    for file in files:
        seen: dict[Key, str] = {}
        for index, entry in enumerate(getattr(file, section) or ()):
            said, field = entry.said(), f"{section}[{index}]"
            key = key_of(said)
            if seen.setdefault(key, field) != field:
                raise ValueError(f"{field}: {entry.kind} is also at {seen[key]}: merge the two")
            merged[key] = amended(merged.get(key, {}), said) | {"field": field}
    return merged


def _defaults(key: Key) -> Json:
    return _CatalogueEntry.model_validate(catalogue()[key]).said() if key in catalogue() else {}


def _kinds(files: Sequence[_File], watched: tuple[str, ...]) -> tuple[Kind, ...]:
    entries = _layered("kinds", files)
    mirrored = frozenset(f"{group}/{name}" for group, name in entries)
    # The user's entries come last, so that a clash is laid at one of theirs.
    theirs = {key_of(dict(entry)) for entry in files[-1].kinds or ()}
    tables: dict[str, Kind] = {}
    for key in sorted(entries, key=theirs.__contains__):
        entry = amended(_defaults(key), entries[key])
        if "child" in entry and (health := _defaults(key_of(dict(entry["child"]))).get("health")):
            entry.setdefault("health", health)
        kind = assembly.kind_of(entry, dict(files[-1]), watched, mirrored)
        table, field = assembly.likely_table(kind), f"{entry['field']}.table"
        if _RESERVED_TABLE.fullmatch(table):
            raise ValueError(f"{field}: spec.{table} is reserved: give {kind} another table")
        if tables.setdefault(table, kind) is not kind:
            raise ValueError(
                f"{field}: {kind} and {tables[table]} would share spec.{table}: give one another"
            )
    return tuple(tables.values())


def _watched(watch_namespace: str) -> tuple[str, ...]:
    names = {name.strip() for name in watch_namespace.split(",")} - {""}
    try:
        if watch_namespace.strip() and not names:
            raise ValueError("it has commas and no names: leave it empty to watch all namespaces")
        return tuple(map(validate_dns_label, sorted(names)))
    except ValueError as error:
        raise UsageError(f"WATCH_NAMESPACE: {error}") from None


def load_config(path: str | None, watch_namespace: str = "") -> Config:
    watched = _watched(watch_namespace)
    document = read_document(path) if path else None
    try:
        file = _File.model_validate({} if document is None else document)
        files = [*(_profile(name, file.decision_namespace) for name in dict.fromkeys(file.profiles)), file]
        return Config(
            kinds=_kinds(files, watched),
            reports=assembly.reports_of(_layered("report", files)),
            delete_after=file.delete_after,
            disconnected_after=file.disconnected_after,
            history_retention=file.history_retention,
            compliance_retention=file.compliance_retention,
            decision_namespace=file.decision_namespace,
            identity=file.identity,
        )
    except ValidationError as error:
        raise UsageError(f"{path}: {_explained(error)}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
