"""Objects to bytes and back, such that no text changes and no one object spoils the answer that holds it."""

import re
from typing import Any

import orjson

from hubsync.kube.errors import KubeError, Unreachable

# Deeper than orjson writes (255), so a cut object is refused wherever it would be stored or sent.
_CUT_DEPTH = 300
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')

# U+007F to U+009F, U+2028, U+2029, U+FEFF, U+FFFE and U+FFFF, which YAML refuses or changes when raw.
_UNSAFE_IN_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]")
# YAML looks only 1,024 characters ahead for a key's colon. Past that, a key must be announced by "?".
_LONGEST_BARE_KEY = 1000
_KEY_OR_STRING = re.compile(rb'("(?:[^"\\]++|\\.)*+")(:)?')
# A body whose keys are all short and without escapes, as nearly every body is.
_ONLY_PLAIN_KEYS = re.compile(rb'(?:[^"]++|"[^"\\]{0,1000}+"|"(?:[^"\\]++|\\.)*+"(?!:))*+')


def decode(body: bytes) -> Any:
    try:
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError as error:
            if "depth" not in error.msg:
                raise
            return orjson.loads(_cut(body))
    except orjson.JSONDecodeError:
        raise Unreachable(
            "the answer is not JSON: check that the server is a Kubernetes API server"
        ) from None


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        raise KubeError(f"the object cannot be written as JSON: {error}") from None


def encode_for_apply(value: object) -> bytes:
    """JSON that reads the same as YAML, which is how the server parses an apply."""
    body = encode(value)
    if not body.isascii() or b"\x7f" in body:
        body = _UNSAFE_IN_YAML.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), body)
    if len(body) > _LONGEST_BARE_KEY and _ONLY_PLAIN_KEYS.fullmatch(body) is None:
        body = _KEY_OR_STRING.sub(lambda found: b"? %b :" % found[1] if found[2] else found[0], body)
    return body


def _cut(body: bytes) -> bytes:
    """Replace each array or object below _CUT_DEPTH with null."""
    kept = []
    depth = resume = 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[1]:
            if depth == _CUT_DEPTH:
                kept.append(body[resume : token.start()])
            depth += 1
        elif token[2]:
            depth -= 1
            if depth == _CUT_DEPTH:
                resume = token.end()
    return b"null".join([*kept, body[resume:]])
