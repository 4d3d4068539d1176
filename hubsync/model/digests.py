"""Equal payloads have equal bytes, and those bytes are ones that Postgres and a leaf can take."""

from hashlib import sha256
from typing import Any

import orjson

from hubsync.model.errors import ObjectError
from hubsync.model.json import Json

# orjson writes at most this many levels. Payloads stay below it, to fit inside lists and reports.
_ORJSON_DEPTH = 254
MAX_DEPTH = 200

_NUL = b"\\u0000"


def canonical(payload: Json) -> bytes:
    try:
        data = orjson.dumps(payload, option=orjson.OPT_SORT_KEYS)
        if len(data) > 2 * MAX_DEPTH and data.count(b"{") + data.count(b"[") > MAX_DEPTH:
            _check_depth(payload)
    except orjson.JSONEncodeError as error:
        if "recursion" in str(error).lower():
            raise ObjectError(f"it is nested more than {MAX_DEPTH} levels deep: flatten it") from None
        raise ObjectError(f"it cannot be written as JSON: {error}") from None
    # Without its escaped backslashes, the text \u0000 is no longer mistaken for the character.
    if _NUL in data and _NUL in data.replace(b"\\\\", b""):
        raise ObjectError(
            f"{_nul_at(payload, '')!r} holds the character U+0000, which Postgres cannot store: "
            "remove it, or use base64"
        )
    return data


def digest(data: bytes) -> bytes:
    # SHA-256 runs in hardware on current processors, and is allowed in FIPS mode.
    return sha256(data).digest()[:16]


def _check_depth(node: Any) -> None:
    """Use up the spare levels, so that orjson does the measuring."""
    for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
        node = [node]
    orjson.dumps(node)


def _nul_at(node: Any, pointer: str) -> str | None:
    if "\0" in pointer or (isinstance(node, str) and "\0" in node):
        return pointer[:200]
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if found := _nul_at(value, f"{pointer}/{key}"):
                return found
    return None
