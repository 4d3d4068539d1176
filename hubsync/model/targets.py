"""Where an object's own annotations send it. They only narrow, and one that is not understood is an error."""

from dataclasses import dataclass
from functools import lru_cache

from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.kinds import HOH, Kind
from hubsync.model.selectors import Selector, SelectorError, validate_dns_label

LEAVES = "hubsync.io/leaves"
LEAF_SELECTOR = "hubsync.io/leaf-selector"
KEEP = "hubsync.io/keep"
ADOPT = "hubsync.io/adopt"
LOCAL_RESOURCE = f"{HOH}/local-resource"

# A blank value is most often a template's unset variable. Neither "all" nor "none" is a safe guess.
_BLANK = f"it is blank: remove it, or set {LOCAL_RESOURCE} to deliver nowhere"


@dataclass(frozen=True, slots=True)
class Target:
    """The leaves that are both named and selected. None means any."""

    leaves: tuple[str, ...] | None = None
    selector: Selector | None = None


ANYWHERE = Target()
NOWHERE = Target(leaves=())


def flagged(metadata: Json, annotation: str) -> bool:
    """Any spelling of true counts: someone who wrote keep: "True" must not lose the object."""
    value = (metadata.get("annotations") or {}).get(annotation)
    return value is not None and value.strip().lower() in ("true", "yes", "1")


def target_of(kind: Kind, payload: Json) -> Target:
    annotations = payload["metadata"].get("annotations")
    if not annotations:
        return NOWHERE if kind.target_annotation else ANYWHERE
    if LOCAL_RESOURCE in annotations:
        return NOWHERE
    target = ANYWHERE
    if LEAVES in annotations or LEAF_SELECTOR in annotations:
        target = _annotated(annotations.get(LEAVES), annotations.get(LEAF_SELECTOR))
    if kind.target_annotation is None:
        return target
    leaf = annotations.get(kind.target_annotation, "").strip()
    if not leaf:
        return NOWHERE
    try:
        validate_dns_label(leaf)
    except SelectorError as error:
        raise ObjectError(f"the annotation {kind.target_annotation} must name one leaf: {error}") from None
    return Target((leaf,), target.selector) if target.leaves is None or leaf in target.leaves else NOWHERE


# Many objects share a few placements.
@lru_cache(maxsize=256)
def _annotated(leaves: str | None, selector: str | None) -> Target:
    key = LEAVES
    try:
        names = None if leaves is None else _names(leaves)
        key = LEAF_SELECTOR
        if selector is not None and not selector.strip():
            raise SelectorError(_BLANK)
        return Target(names, None if selector is None else Selector.parse(selector))
    except SelectorError as error:
        raise ObjectError(f"the annotation {key} is invalid: {error}") from None


def _names(text: str) -> tuple[str, ...]:
    names = {name.strip() for name in text.split(",")} - {""}
    if not names:
        raise SelectorError(_BLANK)
    return tuple(map(validate_dns_label, sorted(names)))
