"""One YAML document from a file that a person wrote. What YAML would drop in silence is an error."""

from typing import Any

import yaml

from hubsync.model.errors import UsageError

# As much as a ConfigMap holds.
MAX_BYTES = 1 << 20
# A config needs 8. The C parser recurses, so deep nesting must be refused before it composes.
_MAX_DEPTH = 32
# YAML's own message for these names no character, and an editor shows none.
_LIKE_A_SPACE = {b"\t": "a tab", "\xa0".encode(): "a no-break space"}


class StrictLoader(yaml.CSafeLoader):
    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"duplicate key {key.value!r}: merge the two"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        super().flatten_mapping(node)
        # An anchor is flattened again at each use, when what it overrode must not count as a duplicate.
        node.value = list({repr(key.value): (key, value) for key, value in node.value}.values())


def explained(error: yaml.MarkedYAMLError, data: bytes) -> str:
    marks = [mark.line for mark in (error.context_mark, error.problem_mark) if mark]
    # After a key, a no-break space makes the whole line text, and the error shows on the next.
    near = {*marks, marks[-1] - 1} if error.context is None else set(marks)
    for number, line in enumerate(data.splitlines()):
        for character, name in _LIKE_A_SPACE.items():
            if isinstance(error, yaml.scanner.ScannerError) and number in near and character in line:
                return f"line {number + 1}: it has {name}: use plain spaces"
    return f"line {marks[-1] + 1}: {error.problem} {error.context or ''}".strip()


def read_document(path: str) -> Any:
    """The file's document, or None if it has none."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}: a config may be at most 1 MiB")
        # More likely a failed write than a wish, and the defaults would drop every filter.
        if not data.strip():
            raise UsageError(f"{path}: the config is empty: write {{}} in it to take the defaults")
        depth = 0
        for event in yaml.parse(data, StrictLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise UsageError(f"{path}: a config may be nested at most {_MAX_DEPTH} levels deep")
        documents = [document for document in yaml.load_all(data, StrictLoader) if document is not None]
    except OSError as error:
        raise UsageError(f"{path}: cannot read the config: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{path}: {explained(error, data)}") from None
    except yaml.reader.ReaderError as error:
        raise UsageError(f"{path}: byte {error.position}: {error.reason}: save it as UTF-8 text") from None
    except ValueError as error:
        raise UsageError(f"{path}: a value is not what YAML takes it for ({error}): quote it") from None
    if len(documents) > 1:
        raise UsageError(f"{path}: a config is one YAML document, not {len(documents)}: remove the '---'")
    return documents[0] if documents else None
