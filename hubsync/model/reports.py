"""A kind that leaves report up. Like a mirrored kind, it is data that Postgres carries to them.

An object's report holds nothing that changes by itself, so equal digests mean that there is nothing to write.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, UUID, uuid5

from hubsync.model import markers
from hubsync.model.digests import canonical, digest
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.kinds import api_version_of
from hubsync.model.pointers import lookup, without
from hubsync.model.records import Record
from hubsync.model.selectors import Selector
from hubsync.model.text import storable

# Half of what one call may carry, so that any object fits beside a batch.
MOST_BYTES = 1 << 20
# Kubernetes' own limit for most names. Longer ones would not fit in an index.
_NAME_CHARACTERS = 253
_METADATA = (
    *("name", "namespace", "uid", "generation", "creationTimestamp", "deletionTimestamp"),
    *("labels", "ownerReferences"),
)
# The first repeats the whole object, and the others change with no meaning.
_DROPPED_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "endpoints.kubernetes.io/last-change-trigger-time",
    markers.CURSOR,
)
_HEARTBEATS = ("/status/conditions/*/lastHeartbeatTime", "/status/conditions/*/lastProbeTime")

# As hubsync.compliance_at reads them.
COMPLIANT, NON_COMPLIANT, PENDING, UNKNOWN = b"1234"
_CODES = {"Compliant": COMPLIANT, "NonCompliant": NON_COMPLIANT, "Pending": PENDING}

# A namespace and a name.
Name = tuple[str, str]


@dataclass(frozen=True)
class ReportedKind(Record):
    group: str
    version: str
    name: str
    plural: str | None = None
    # Names, not globs, so that a leaf can watch just these. Empty: all.
    namespaces: tuple[str, ...] = ()
    selector: Selector | None = None
    # Its value in the `kind` column.
    label: str = ""
    # Pointers that are left out.
    ignore: tuple[str, ...] = ()
    # A group and a kind. A leaf that does not serve that one does not report this one.
    when_served: tuple[str, ...] = ()
    # Only metadata goes up, and of its annotations only those that begin so.
    only_annotations: str | None = None
    # Where its list of clusters and their compliance is.
    compliance: str | None = None
    # A copy that has no status yet tells the hub nothing.
    copies_need_status: bool = False

    @property
    def api_version(self) -> str:
        return api_version_of(self.group, self.version)


class Report(NamedTuple):
    """`fields` are those of an entry of hubsync.leaf_report, and `states` has a code for each cluster."""

    fields: Json
    digest: bytes
    size: int
    states: dict[str, int] | None


def name_of(obj: Json) -> Name:
    metadata = obj["metadata"]
    return metadata.get("namespace", ""), _stored_name(metadata["name"])


def report(kind: ReportedKind, obj: Json) -> Report | None:
    """None if there is nothing to say. An object that cannot be stored is reported by name, with the reason."""
    is_copy = markers.is_copy(obj)
    if is_copy and kind.copies_need_status and "status" not in obj:
        return None
    namespace, name = name_of(obj)
    fields: Json = {"namespace": namespace, "name": name, "uid": _uid(obj["metadata"].get("uid", name))}
    if is_copy:
        notes = obj["metadata"]["annotations"]
        tag = storable(notes.get(markers.DIGEST, "")).partition(" ")[0][:64]
        fields |= {"origin": markers.origin(notes), "tag": tag}
    try:
        payload = _payload(kind, obj)
        data = canonical(payload)
        if len(data) > MOST_BYTES:
            raise ObjectError('it is larger than 1 MiB: leave parts out with "ignore" in its report entry')
    except ObjectError as error:
        fields["problem"] = storable(str(error))
        metadata = {"namespace": namespace, "name": name}
        payload = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}
        data = canonical(payload)
    states = _states(lookup(obj, kind.compliance)) if kind.compliance else None
    data += canonical(fields)
    size = len(data)
    if states:
        data += canonical(states)
    return Report(fields | {"payload": payload}, digest(data), size, states)


def _payload(kind: ReportedKind, obj: Json) -> Json:
    source = obj["metadata"]
    metadata = {key: source[key] for key in _METADATA if key in source}
    notes = {
        key: value
        for key, value in (source.get("annotations") or {}).items()
        if key not in _DROPPED_ANNOTATIONS and key.startswith(kind.only_annotations or "")
    }
    if notes:
        metadata["annotations"] = notes
    body = obj if kind.only_annotations is None else {key: obj[key] for key in ("apiVersion", "kind")}
    return without(body | {"metadata": metadata}, _HEARTBEATS + kind.ignore)


def _states(listed: Any) -> dict[str, int]:
    states: dict[str, int] = {}
    for item in listed if isinstance(listed, list) else ():
        if isinstance(item, dict) and isinstance(cluster := item.get("clustername"), str):
            cluster, code = _stored_name(cluster), _CODES.get(str(item.get("compliant")), UNKNOWN)
            # A cluster that is listed twice complies only if both say so.
            if states.get(cluster, COMPLIANT) == COMPLIANT or code == NON_COMPLIANT:
                states[cluster] = code
    return states


def _stored_name(name: str) -> str:
    if len(name) <= _NAME_CHARACTERS and "\0" not in name:
        return name
    return f"{storable(name)[:200]}...{digest(name.encode()).hex()}"


def _uid(text: str) -> str:
    """An aggregated API server may give its objects any UID, or none."""
    try:
        return str(UUID(text))
    except ValueError:
        return str(uuid5(NAMESPACE_OID, text))
