"""Label selectors. One parse serves Python and SQL, and accepts exactly what the API server does."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hubsync.model.json import Json

# Far above any real selector, and low enough for Postgres to parse its jsonpath within its stack.
MAX_TERMS = 1000
# Kubernetes compares with > and < as int64, and a label past that matches neither.
_MAX_INTEGER = 2**63 - 1

_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_LABEL = re.compile(_PART)
_SUBDOMAIN = re.compile(rf"{_PART}(?:\.{_PART})*")
_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"

_SPACE = " \t\r\n"
_GAP = f"[{_SPACE}]*+"
_WORD = f"[^{_SPACE}=!(),<>]"
_REQUIREMENT = re.compile(
    rf"""{_GAP}(?:
        !{_GAP}(?P<absent>{_WORD}++)
        | (?P<key>{_WORD}++){_GAP}(?:
            (?P<sign>==|!=|=|>|<){_GAP}(?P<value>{_WORD}*+)
            | (?P<word>in|notin){_GAP}\((?P<values>[^()]*+)\)
        )?
    ){_GAP}(?P<end>,|\Z)""",
    re.VERBOSE,
)


class SelectorError(ValueError):
    """A selector, label or name that Kubernetes would refuse."""


def _shown(text: object) -> str:
    shown = repr(text)
    return shown if len(shown) <= 80 else f"{shown[:77]}..."


def validate_dns_label(name: str) -> str:
    if len(name) > 63 or not _DNS_LABEL.fullmatch(name):
        raise SelectorError(
            f"{_shown(name)} is not a DNS label: use at most 63 lower-case letters, digits or '-', "
            "with a letter or digit at each end"
        )
    return name


def validate_dns_subdomain(name: str) -> str:
    if len(name) > 253 or not _SUBDOMAIN.fullmatch(name):
        raise SelectorError(
            f"{_shown(name)} is not a DNS subdomain: use at most 253 lower-case letters, digits, '-' or '.', "
            "with a letter or digit at each end"
        )
    return name


def validate_label_key(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name):
        raise SelectorError(f"{_shown(key)} is not a label key: after any 'prefix/', use {_NAME_RULE}")
    if slash and (len(prefix) > 253 or not _SUBDOMAIN.fullmatch(prefix)):
        raise SelectorError(f"{_shown(key)} is not a label key: its prefix must be a lower-case DNS name")
    return key


def validate_label_value(value: str) -> str:
    if value and not _NAME.fullmatch(value):
        raise SelectorError(f"{_shown(value)} is not a label value: use {_NAME_RULE}")
    return value


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    ABSENT = "DoesNotExist"
    ABOVE = ">"
    BELOW = "<"


_SET_OPERATORS = (Operator.IN, Operator.NOT_IN)
_SPELLINGS = {
    "=": Operator.IN,
    "==": Operator.IN,
    "in": Operator.IN,
    "!=": Operator.NOT_IN,
    "notin": Operator.NOT_IN,
    ">": Operator.ABOVE,
    "<": Operator.BELOW,
}


def _integer(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and int(text) <= _MAX_INTEGER else None


def _at_least(bound: int) -> str:
    """A jsonpath test on digits. Its own `.double()` would round, and take "1e3" for a number."""
    digits = str(bound)
    forms = [digits, f"[1-9][0-9]{{{len(digits)},}}"]
    forms += [
        f"{digits[:at]}[{int(digit) + 1}-9][0-9]{{{len(digits) - at - 1}}}"
        for at, digit in enumerate(digits)
        if digit != "9"
    ]
    return f'@ like_regex "^0*({"|".join(forms)})$"'


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        validate_label_key(self.key)
        for value in self.values:
            validate_label_value(value)
        if self.operator in (Operator.ABOVE, Operator.BELOW) and _integer(self.values[0]) is None:
            raise SelectorError(f"'{self}' needs a whole number of 64 bits after '{self.operator}'")

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case Operator.IN:
                return value in self.values
            case Operator.NOT_IN:
                return value not in self.values
            case Operator.EXISTS:
                return value is not None
            case Operator.ABSENT:
                return value is None
        number, bound = _integer(value or ""), int(self.values[0])
        return number is not None and (number > bound if self.operator is Operator.ABOVE else number < bound)

    def jsonpath(self) -> str:
        path = f"$.{json.dumps(self.key)}"
        if self.operator in _SET_OPERATORS:
            path += f" ? ({' || '.join(f'@ == {json.dumps(value)}' for value in self.values)})"
        elif self.values:
            bound = int(self.values[0])
            low, high = (bound + 1, _MAX_INTEGER + 1) if self.operator is Operator.ABOVE else (0, bound)
            path += f" ? ({_at_least(low)} && !({_at_least(high)}))"
        return f"{'!' if self.operator in (Operator.NOT_IN, Operator.ABSENT) else ''}exists({path})"

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator is Operator.EXISTS else f"!{self.key}"
        if len(self.values) > 1:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        sign = {Operator.IN: "=", Operator.NOT_IN: "!="}.get(self.operator, self.operator)
        return f"{self.key}{sign}{self.values[0]}"


def _parsed(found: re.Match[str]) -> Requirement:
    if found["absent"]:
        return Requirement(found["absent"], Operator.ABSENT)
    if found["sign"]:
        return Requirement(found["key"], _SPELLINGS[found["sign"]], (found["value"],))
    if found["word"]:
        listed = found["values"]
        # Kubernetes reads commas in pairs, and expects a value after each pair.
        trailing = listed[len(listed.rstrip(_SPACE + ",")) :].count(",")
        if trailing and trailing % 2 == 0:
            raise SelectorError(f"the values of {_shown(found['key'])} end in ',,': remove a comma")
        values = {value.strip(_SPACE) for value in listed.split(",")}
        return Requirement(found["key"], _SPELLINGS[found["word"]], tuple(sorted(values)))
    return Requirement(found["key"], Operator.EXISTS)


def _expressed(expression: object) -> Requirement:
    if not isinstance(expression, dict) or expression.keys() - {"key", "operator", "values"}:
        raise SelectorError(f"an expression has a key, an operator and values, unlike {_shown(expression)}")
    key, operator, values = expression.get("key"), expression.get("operator"), expression.get("values") or []
    if not isinstance(values, list) or not all(isinstance(text, str) for text in (key, *values)):
        raise SelectorError(
            f"{_shown(key)}: a key and its values must be text, so quote numbers and booleans"
        )
    if operator not in (*_SET_OPERATORS, Operator.EXISTS, Operator.ABSENT):
        raise SelectorError(f"{_shown(operator)} is not an operator: use In, NotIn, Exists or DoesNotExist")
    if bool(values) != (operator in _SET_OPERATORS):
        raise SelectorError(f"{_shown(key)}: {operator} {'takes no' if values else 'needs'} values")
    return Requirement(str(key), Operator(operator), tuple(sorted(set(values))))


@dataclass(frozen=True, slots=True)
class Selector:
    """Requirements that must all hold. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        if sum(len(requirement.values) or 1 for requirement in self.requirements) > MAX_TERMS:
            raise SelectorError(f"a selector may have at most {MAX_TERMS} keys and values")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read kubectl's `-l` syntax."""
        requirements: list[Requirement] = []
        at, more = 0, bool(text.strip(_SPACE))
        while more and len(requirements) <= MAX_TERMS:
            found = _REQUIREMENT.match(text, at)
            if found is None:
                rest = text[at:].strip(_SPACE)
                raise SelectorError(
                    f"expected key=value, key!=value, key in (a,b), key notin (a,b), key or !key, "
                    f"but found {_shown(rest) if rest else 'nothing after the last comma'}"
                )
            requirements.append(_parsed(found))
            at, more = found.end(), bool(found["end"])
        return cls(tuple(requirements))

    @classmethod
    def from_label_selector(cls, selector: Json) -> Self:
        """Read a LabelSelector. An unknown key is refused, since ignoring it would select more."""
        if unknown := selector.keys() - {"matchLabels", "matchExpressions"}:
            raise SelectorError(f"unknown key {_shown(unknown.pop())}: use matchLabels or matchExpressions")
        labels, expressions = selector.get("matchLabels") or {}, selector.get("matchExpressions") or []
        if not isinstance(labels, dict) or not isinstance(expressions, list):
            raise SelectorError("matchLabels must be a mapping, and matchExpressions a list")
        equalities = [
            {"key": key, "operator": "In", "values": [labels[key]]} for key in sorted(labels, key=str)
        ]
        return cls(tuple(map(_expressed, equalities + expressions)))

    def matches(self, labels: Mapping[str, str] | None) -> bool:
        labels = labels or {}
        return all(requirement.matches(labels) for requirement in self.requirements)

    def jsonpath(self) -> str:
        """A predicate for `labels @@ path`. Built on exists(), so a missing label never makes it null."""
        return " && ".join(requirement.jsonpath() for requirement in self.requirements) or "exists($)"

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))
