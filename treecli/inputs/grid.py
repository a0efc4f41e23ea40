"""The one reader of text tables: cells, and what the file's shape says about them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from treecli.errors import InputError
from treecli.system.messages import Messages
from treecli.system.source import Source
from treecli.wording import counted, listing

LONGEST_ROW = 1 << 25

_SAMPLED = 60
_NUMBER = re.compile(r"[-+−]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][-+−]?\d+)?")
_BLANK = re.compile(r"""[\s,;|"]*$|```\w*$|"?sep=.?"?\s*$""")
_REMARK = re.compile(r"""\s*"?(#|\[.*\]\s*$)""")


class Row(NamedTuple):
    """The cells of one line, trailing empty ones left off."""

    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any locale."""
    return bool(_NUMBER.fullmatch(cell))


class Grid:
    """A table's `separator` and usual `width`, a `sample` of its first rows, and all its `rows`."""

    def __init__(self, source: Source, separators: str = "\t;|, ") -> None:
        if "\0" in source.head:
            raise InputError(f"{source.name} is not text; save the table as CSV or .npy")
        self.source, self.name, self.left_out = source, source.name, list[Row]()
        lines = [*islice((x for x in self._lines() if not _REMARK.match(x[1])), _SAMPLED)]
        if not (lines := lines or [*islice(self._lines(), _SAMPLED)]):
            raise InputError(f"{source.name} is empty")
        body = [line[:2000] for _, line in lines[len(lines) // 2 :]]
        self.separator = max(separators, key=lambda candidate: _fit(body, candidate))
        self.sample = [self._row(*line) for line in lines]
        self.width = Counter(len(row.cells) for row in self.sample[::-1]).most_common(1)[0][0]

    def lines(self) -> Iterator[Row]:
        """All rows but comments, whatever their width."""
        return (self._row(*line) for line in self._lines() if not _REMARK.match(line[1]))

    def rows(self) -> Iterator[Row]:
        """The table proper: titles above it, and comments unlike its rows, go to `left_out`."""
        started, self.left_out = False, []
        for number, line in self._lines():
            row = self._row(number, line)
            is_comment = _REMARK.match(line) and (len(row.cells) != self.width or self.width == 1)
            if is_comment or not (started or self._starts_table(row, line)):
                self.left_out.append(row)
            else:
                started = True
                yield row

    def require_width(self, row: Row) -> None:
        """Refuse a row with too few or too many cells."""
        if len(row.cells) != self.width:
            raise InputError(
                f"{self.name}, line {row.line}: {counted(len(row.cells), 'cell')} where other rows "
                f"have {self.width}; a value is missing, or a separator is out of place"
            )

    def report(self, messages: Messages) -> None:
        """Name whatever was not read as part of the table."""
        texts = [(row.line, " ".join(row.cells).strip()[:40]) for row in self.left_out]
        if shown := [f"line {line} ({text!r})" for line, text in texts]:
            messages.warn(f"{self.name}: left out {listing(shown)}")

    def _starts_table(self, row: Row, line: str) -> bool:
        """Whether a row is data, even if short, or has the shape of a header and not a title's."""
        filled = [cell for cell in row.cells if cell]
        if all(map(is_number, filled[len(filled) > 1 :])):
            return True
        below = next((each for each in self.sample if each.line > row.line), row)
        if any(map(is_number, below.cells)):  # No header follows, so empty cells may be missing.
            is_padded = line.count(self.separator) == self.width - 1 and self.separator != " "
            if is_padded and not is_number(below.cells[0]):
                return True
        elif _REMARK.match(line) or (below.line > row.line + 1 and not self._is_double_spaced()):
            return len(below.cells) != self.width
        return len(row.cells) == self.width or len(filled) == self.width - 1 > 1  # R's is short.

    def _is_double_spaced(self) -> bool:
        return self.sample[-1].line - self.sample[0].line >= 2 * (len(self.sample) - 1)

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = enumerate(self.source.lines(LONGEST_ROW), 1)
        return (line for line in lines if not _BLANK.match(line[1]))

    def _row(self, number: int, line: str) -> Row:
        if line.count('"') % 2 and re.search(rf'(^|{re.escape(self.separator)})"[^"]*$', line):
            raise InputError(f"{self.name}, line {number}: a quoted cell must end on its own line")
        return Row(number, _split(line, self.separator))


def _fit(lines: list[str], separator: str) -> float:
    """0 unless the separator is in most lines; then more, the more numbers it gives."""
    if 2 * sum(separator in line.strip(" ") for line in lines) <= len(lines):
        return 0
    if separator in "\t;|":  # Unlike commas and spaces, these are not part of names or numbers.
        return 3
    cells = [cell for line in lines for cell in _split(line, separator)]
    numbers = sum(is_number(cell) and " " not in cell and cell.count(",") < 2 for cell in cells)
    return 1 + numbers / max(1, len(cells))


def _split(line: str, separator: str) -> list[str]:
    csv.field_size_limit(LONGEST_ROW)
    line = " ".join(line.split()) if separator == " " else line
    cells = [*map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]
    while cells and not cells[-1]:
        cells.pop()
    return cells
