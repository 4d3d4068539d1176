"""Printing a list as it arrives, so that memory does not grow with it."""

import json
import textwrap
from collections.abc import Callable, Sequence

from hubsync.cli.output import Format, print_document, table
from hubsync.model.json import Json

# A table is aligned this many rows at a time, as kubectl's is.
_CHUNK = 500


class Stream:
    """A table of `columns`, or a Kubernetes List of what `document` makes of each row."""

    def __init__(self, output: Format, columns: Sequence[str], document: Callable[[Json], Json]) -> None:
        self.count = 0
        self._output = output
        self._columns = columns
        self._document = document
        self._rows: list[Json] = []

    def add(self, row: Json) -> None:
        self.count += 1
        if self._output is Format.TABLE:
            self._rows.append(row)
            if len(self._rows) == _CHUNK:
                self._flush()
        elif self._output is Format.JSON:
            opening = '{\n  "apiVersion": "v1",\n  "kind": "List",\n  "items": [' if self.count == 1 else ","
            print(
                opening, textwrap.indent(json.dumps(self._document(row), indent=2), "    "), sep="\n", end=""
            )
        else:
            if self.count == 1:
                print("apiVersion: v1\nkind: List\nitems:")
            print_document([self._document(row)], self._output)

    def close(self) -> None:
        if self._output is Format.TABLE:
            self._flush()
        elif not self.count:
            print_document({"apiVersion": "v1", "kind": "List", "items": []}, self._output)
        elif self._output is Format.JSON:
            print("\n  ]\n}")

    def _flush(self) -> None:
        if self._rows:
            text = table(self._rows, self._columns)
            print(text if self.count <= _CHUNK else text.partition("\n")[2])
            self._rows.clear()
