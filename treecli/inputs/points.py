"""The numbers of a text table, its header and its row names. What may be either is refused."""

import re
from collections.abc import Callable
from itertools import chain, islice, pairwise, takewhile
from typing import Any

import numpy as np

from treecli.data.values import Points, is_missing, unguarded
from treecli.errors import InputError, unknown
from treecli.inputs.grid import Grid, Row, is_number
from treecli.inputs.numbers import Numbers
from treecli.inputs.options import ReadOptions
from treecli.kernels.arrays import Floats
from treecli.system.memory import require_memory
from treecli.wording import listing

# Headings that say outright that a column identifies rows.
KEY = re.compile(r"|name|unnamed: 0|sample|subject|(.*[ _.])?id|(?-i:.*[a-z]I[Dd])", re.IGNORECASE)

_SUMMARIES: dict[str, Callable[..., Any]] = {
    "(grand )?totals?|sum": np.sum,
    "mean|average|avg": np.mean,
    "median": np.median,
    "min(imum)?": np.min,
    "max(imum)?": np.max,
    "sd|std|stdev|std\\.? ?dev|standard deviation": lambda rows, axis: rows.std(axis, ddof=1),
}


def read_points(grid: Grid, options: ReadOptions) -> Points:
    """The table in `grid`. Rows and columns without names have none here."""
    rows = grid.rows()
    first, *body = [*islice(rows, max(200, grid.width + 2))] or grid.sample
    has_header = _has_header(grid, first, body) if options.header is None else options.header
    header = [""] * (grid.width - len(first.cells)) + first.cells if has_header else []
    body = body if has_header else [first, *body]
    if not body:
        raise InputError(f"{grid.name} has a header and no rows")
    if header:
        grid.require_width(Row(first.line, header))
    named = _has_names(grid, header, body) if options.row_names is None else options.row_names
    is_open, named = named is None and not options.columns, bool(named)
    columns = _columns(grid, header, named, options.columns)
    numbers, names, values, last = Numbers(grid), [], list[Floats](), list[Row]()
    for row in chain(body, rows):
        grid.require_width(row)
        if row.cells[0].startswith("# ") and not options.row_names:
            raise InputError(
                f"{grid.name}, line {row.line}: '{row.cells[0]}' may be a row or a comment; "
                "--row-names takes it as a row; if it is none, delete the line"
            )
        names.append(unguarded(row.cells[0]))
        values.append(numbers.read(row, columns, "" if values else _advice(body, header, named)))
        last = [*last[-len(_SUMMARIES) :], row]
        if len(values) % 4096 == 0:
            require_memory(8 * grid.width * len(values), grid.name, "use a smaller table")
    if is_open:
        column = f"'{header[0]}'" if header else f"({listing(names, 3)})"
        raise InputError(
            f"{grid.name}: the first column {column} holds distinct whole numbers, which may be "
            "names or data; say which with --row-names or --no-row-names"
        )
    if not header and options.header is None:
        _refuse_one_column_of_decimal_commas(grid, body)
    matrix = np.array(values)
    summaries = _summary_rows(matrix, last, columns) if named else []
    grid.left_out += summaries
    size = len(matrix) - len(summaries)
    headings = [unguarded(header[column]) for column in columns] if header else []
    return Points(matrix[:size], names[:size] if named else [], headings, grid.name)


def _is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not (is_number(cell) or is_missing(cell))


def _are_whole(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells))


def _has_header(grid: Grid, first: Row, body: list[Row]) -> bool:
    """A row of words is a header. One of numbers is so only where the shape proves it."""
    corner, *rest = first.cells
    below = [row.cells[0] for row in body]
    if not rest and grid.width > 1:
        return False
    if all(map(_is_word, rest or [corner])) and not is_number(corner):
        return len(set(rest)) > 1 or len(rest) < 2
    if not body or not all(map(is_number, rest)):
        return bool(body) and corner in ("", "name") and all(rest)
    if len(first.cells) == grid.width - 1:
        return all(map(_is_word, below)) and is_number(corner)
    if KEY.fullmatch(corner) or (_is_word(corner) and all(map(is_number, below))):
        return not any(map(is_number, below)) or _are_whole(below) or bool(corner)
    if (rest == below and not is_number(corner)) or _has_zero_diagonal(body):
        return True
    skip = not is_number(corner)
    counts_from_zero = first.cells == [str(column) for column in range(grid.width)]
    if (skip or counts_from_zero) and _ascends(first.cells[skip:]):
        others = [row.cells[skip:] for row in body]
        are_years = int(rest[0]) > 1800 and int(rest[-1]) < 2200
        if are_years or (len(body) > 2 and not any(map(_ascends if skip else _are_whole, others))):
            raise InputError(
                f"{grid.name}, line {first.line}: the row '{corner}' may be a header or data; "
                "say which with --header or --no-header"
            )
    return False


def _has_zero_diagonal(rows: list[Row], skip: int = 0) -> bool:
    """Whether these rows, less their first `skip` cells, have the shape of a distance matrix."""
    return all(
        len(row.cells) == len(rows) + skip and re.fullmatch(r"0[.,]?0*", row.cells[index + skip])
        for index, row in enumerate(rows)
    )


def _ascends(cells: list[str]) -> bool:
    return len(cells) > 1 and _are_whole(cells) and all(int(a) < int(b) for a, b in pairwise(cells))


def _has_names(grid: Grid, header: list[str], body: list[Row]) -> bool | None:
    """Text names rows; fractions and repeated numbers are data; distinct whole ones may be both."""
    firsts = [row.cells[0] for row in body]
    numbers = [cell for cell in firsts if is_number(cell)]
    if grid.width == 1 or (header and header[0] in ("", "name")):
        return grid.width > 1
    if not _are_whole(numbers):
        return False
    if header and (KEY.fullmatch(header[0]) or header[1:] == firsts):
        return True
    if len(numbers) < len(firsts):
        return 2 * sum(map(_is_word, firsts)) > len(firsts)
    if len(set(numbers)) < len(numbers) or len(body) < 3:
        return False
    if (after_names := _has_zero_diagonal(body, 1)) or _has_zero_diagonal(body):
        return after_names
    return None


def _refuse_one_column_of_decimal_commas(grid: Grid, body: list[Row]) -> None:
    """Under a one-word heading, or with a leading zero, '1,05' is hardly two numbers."""
    text = "\n".join(grid.separator.join(row.cells) for row in body)
    if re.fullmatch(r"(-?\d++,\d++\n?)+", text) and (grid.left_out or re.search(r",0\d", text)):
        raise InputError(
            f"{grid.name}, line {body[0].line}: '{text.split()[0]}' may be two numbers or one with "
            "a decimal comma; use a decimal point, or say --no-header if it is two"
        )


def _columns(
    grid: Grid, header: list[str], named: bool, wanted: list[str] | None
) -> range | list[int]:
    if not wanted:
        return range(named, grid.width)
    names = [name for item in wanted for name in ([item] if item in header else item.split(","))]
    for name in set(names) - set(header):
        raise unknown(f"column of {grid.name}:", name, header)
    return [header.index(name) for name in names]


def _advice(body: list[Row], header: list[str], named: bool) -> str:
    """What would let the first row of data be read."""
    row, last = body[0], body[-1]
    if not header:
        return "; if this row is the header, say --header"
    if not any(map(is_number, row.cells)):
        return "; if this row is the header, delete the title above it"
    if all(map(is_number, last.cells[named:])):
        return ""
    numeric = [*takewhile(lambda column: is_number(row.cells[column]), range(named, len(header)))]
    example = f" {','.join(header[column] for column in numeric[:6])}" if numeric else ""
    return f"; if its column is no data, name the others, as in --columns{example}"


def _summary_rows(matrix: Floats, last: list[Row], columns: range | list[int]) -> list[Row]:
    """The last rows, where each is, to its printed digits, a statistic of all rows above them."""
    for count in range(min(len(last), len(matrix) - 2), 0, -1):
        pairs = zip(last[-count:], matrix[-count:], strict=True)
        if all(_summarises(row, columns, values, matrix[:-count]) for row, values in pairs):
            return last[-count:]
    return []


def _summarises(row: Row, columns: range | list[int], values: Floats, data: Floats) -> bool:
    name = row.cells[0].lower().strip(": ")
    statistics = [each for words, each in _SUMMARIES.items() if re.fullmatch(words, name)]
    if not statistics and name.isalpha() and len(data) > 4 and len(set(values)) > 2:
        statistics = [np.sum, np.mean]  # So many values prove it in any language.
    decimals = [len(re.sub(r"^.*?([.,]|$)", "", row.cells[column])) for column in columns]
    rounding = np.minimum(0.51 * 0.1 ** np.array(decimals), 0.02 * abs(values) + 0.005)
    return any(
        (abs(each(data, axis=0) - values) <= rounding + 1e-9 * abs(values)).all()
        for each in statistics
    )
