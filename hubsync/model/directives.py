"""NamespacePlacements. One is understood in full or refused, since a part left out could widen delivery."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from hubsync.model.digests import canonical
from hubsync.model.durations import seconds
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.selectors import Selector

GROUP = "hubsync.io"
VERSION = "v1alpha1"
KIND = "NamespacePlacement"
PLURAL = "namespaceplacements"


def _jsonpath(selector: object) -> str:
    if not isinstance(selector, dict):
        raise ValueError("a selector is a mapping with matchLabels or matchExpressions")
    return Selector.from_label_selector(selector).jsonpath()


_JsonPath = Annotated[str, BeforeValidator(_jsonpath)]
_Seconds = Annotated[float, BeforeValidator(seconds)]
_Name = Annotated[str, Field(min_length=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, alias_generator=to_camel, defer_build=True
    )


class _Target(_Strict):
    kind: _Name
    name: _Name | None = None


class _Override(_Strict):
    target: _Target
    leaf_selector: _JsonPath | None = None
    patch: Json

    def to_row(self) -> Json:
        return {**self.target.model_dump(), "selector": self.leaf_selector, "patch": self.patch}


class _Stage(_Strict):
    name: _Name
    leaf_selector: _JsonPath
    soak: _Seconds = 0
    max_failures: int = Field(0, ge=0)
    approval: bool = False

    def to_row(self) -> Json:
        return {**self.model_dump(by_alias=True, exclude={"leaf_selector"}), "selector": self.leaf_selector}


class _Rollout(_Strict):
    stages: list[_Stage] = Field(min_length=1)
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    deadline: Annotated[_Seconds, Field(gt=0)] | None = None
    # Several times what a change needs to reach a managed cluster, be evaluated there and be reported back.
    policy_settle: _Seconds = 30

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("two stages have the same name")
        return self

    def to_row(self) -> Json:
        stages = [stage.to_row() for stage in self.stages]
        return {**self.model_dump(by_alias=True, exclude={"stages"}), "stages": stages}


class _Spec(_Strict):
    leaves: list[str] | None = None
    leaf_selector: _JsonPath | None = None
    overrides: list[_Override] = []
    rollout: _Rollout | None = None

    @model_validator(mode="after")
    def _places_one_way(self) -> Self:
        if self.leaves is not None and self.leaf_selector is not None:
            raise ValueError("set leaves or leafSelector, not both")
        if self.leaves is None and not (self.leaf_selector or self.overrides or self.rollout):
            raise ValueError("set leaves, leafSelector, rollout or overrides")
        return self


@dataclass(frozen=True)
class Directive:
    namespace: str
    uid: str
    generation: int
    spec: Json
    _parsed: _Spec

    def to_row(self) -> Json:
        """What SQL evaluates: selectors are jsonpaths, and durations seconds."""
        parsed = self._parsed
        return {
            "namespace": self.namespace,
            "uid": self.uid,
            "generation": self.generation,
            "spec": self.spec,
            "leaves": None if parsed.leaves is None else sorted(set(parsed.leaves)),
            "selector": parsed.leaf_selector,
            "overrides": [override.to_row() for override in parsed.overrides],
            "rollout": parsed.rollout.to_row() if parsed.rollout else None,
        }


def parse_directive(obj: Json) -> Directive:
    metadata, spec = obj["metadata"], obj.get("spec") or {}
    canonical({"spec": spec})  # Refuses what Postgres would.
    try:
        parsed = _Spec.model_validate(spec)
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        raise ObjectError(f"spec{field}: {first['msg'].removeprefix('Value error, ')}") from None
    return Directive(metadata["name"], metadata.get("uid", ""), metadata.get("generation", 1), spec, parsed)
