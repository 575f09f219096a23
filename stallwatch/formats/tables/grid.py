"""Text to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from stallwatch.formats.context import Context
from stallwatch.formats.limits import MAX_COLUMNS, MAX_RECORD_BYTES, BadRecordError

HEADER_WITHIN = 50  # rows
_SEPARATORS = "\t;|,"  # a comma is the likeliest to mean something else, so it loses a tie
_DECORATION = re.compile(r"sep=.?|```\w*|[-+=:]{3,}|\(\d+ rows?\)")
_FOOTER = re.compile(r"(grand )?(totals?|sum|average|mean)\b.*", re.IGNORECASE)

csv.field_size_limit(MAX_RECORD_BYTES)  # a job's payload may be large


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def is_footer(self) -> bool:
        return any(map(_FOOTER.fullmatch, self.cells))

    def check_width(self, width: int) -> None:
        if any(self.cells[width:]):
            raise BadRecordError(
                f"{len(self.cells)} cells under {width} columns: is a separator in a cell unquoted?"
            )


def separator_of(text: str) -> str:
    """The one that cuts most rows into one number of cells. A title must not sway it."""

    def agreement(separator: str) -> int:
        reader = csv.reader(io.StringIO(text[:200_000], newline=None), delimiter=separator)
        widths = Counter(len(cells) for cells in islice(reader, 200) if len(cells) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreement)


def rows_of(text: str, separator: str, context: Context) -> Iterator[Row]:
    """The rows that hold anything."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if len(raw) > MAX_COLUMNS:
                raise BadRecordError(f"over the limit of {MAX_COLUMNS:,} columns")
            cells = [cell.strip() for cell in raw]
            if (first := next(filter(None, cells), "")) and not _DECORATION.fullmatch(first):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        context.line = line
        raise BadRecordError("a quoted cell does not end where the cell does") from None
