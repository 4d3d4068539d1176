"""Which hub objects are mirrored. A filter is self-contained: a stored one answers as it did when stored."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from hubsync.model.json import Json
from hubsync.model.records import Record
from hubsync.model.selectors import Selector, validate_label_key

# Well above the namespaces of a large hub, yet bounded on one that keeps making new ones.
_REMEMBERED_NAMESPACES = 16_384


def any_glob(globs: Iterable[str]) -> Callable[[str], object]:
    """A test of whether a whole text matches one of the globs."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)").match


@dataclass(frozen=True)
class Skip:
    """Objects that match every part given: a name and a namespace (globs), a label's or annotation's key."""

    name: str | None = None
    namespace: str | None = None
    label: str | None = None
    annotation: str | None = None

    def __post_init__(self) -> None:
        if not (self.name or self.namespace or self.label or self.annotation):
            raise ValueError("give a name, namespace, label or annotation")
        for key in (self.label, self.annotation):
            if key is not None:
                validate_label_key(key)

    def matches(self, metadata: Json) -> bool:
        return (
            (not self.label or self.label in (metadata.get("labels") or ()))
            and (not self.annotation or self.annotation in (metadata.get("annotations") or ()))
            and (not self.name or fnmatch.fnmatchcase(metadata["name"], self.name))
            and (not self.namespace or fnmatch.fnmatchcase(metadata.get("namespace", ""), self.namespace))
        )


@dataclass(frozen=True)
class Filter(Record):
    """Every part narrows: an object must pass them all."""

    watch_namespaces: tuple[str, ...] = ()
    # A list of globs for each level that gave one (all kinds, this kind). A namespace must match in each.
    namespaces: tuple[tuple[str, ...], ...] = ()
    exclude_namespaces: tuple[str, ...] = ()
    # Excluded too, unless `namespaces` or `watch_namespaces` names one outright.
    system_namespaces: tuple[str, ...] = ("kube-*",)
    selector: Selector | None = None
    skips: tuple[Skip, ...] = ()
    # The mirrored kinds, as "group/Kind". Their controllers make the objects they own on the leaf too.
    owners: frozenset[str] = frozenset()
    # The object is a namespace, so its own name meets the namespace filters.
    by_name: bool = False

    def admits(self, obj: Json) -> bool:
        metadata = obj["metadata"]
        if not self._covers(metadata.get("name" if self.by_name else "namespace")):
            return False
        if self.selector is not None and not self.selector.matches(metadata.get("labels")):
            return False
        for skip in self.skips:
            if skip.matches(metadata):
                return False
        for owner in metadata.get("ownerReferences") or ():
            group = owner["apiVersion"].rpartition("/")[0]
            if owner.get("controller") and f"{group}/{owner['kind']}" in self.owners:
                return False
        return True

    def covers(self, namespace: str | None) -> bool:
        """Whether objects in the namespace can be admitted. No namespace (cluster scope) always can."""
        return self._covers(namespace)

    @cached_property
    def _covers(self) -> Callable[[str | None], bool]:
        lists = [globs for globs in (self.watch_namespaces, *self.namespaces) if globs]
        named = {name for globs in lists for name in globs}
        included = [any_glob(globs) for globs in lists]
        excluded, system = any_glob(self.exclude_namespaces), any_glob(self.system_namespaces)

        @lru_cache(maxsize=_REMEMBERED_NAMESPACES)
        def covers(namespace: str | None) -> bool:
            if not namespace:
                return True
            if excluded(namespace) or (system(namespace) and namespace not in named):
                return False
            return all(matches(namespace) for matches in included)

        return covers
