"""The one judge of whether numbers are points or distances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treecli.contracts.lengths import LONGEST, SHORTEST
from treecli.data.values import Distances, Points
from treecli.errors import InputError
from treecli.system.messages import Messages
from treecli.system.spans import spans

# Of the largest value. A distance from float32 dot products is off by the root of their error.
_ROUNDING = 1e-3
_ROWS_AT_ONCE = 256
_AS_POINTS = "If its rows are points, say --read-as points"
_FAULTS = {
    "sign": "is negative",
    "diagonal": "is on the diagonal and not 0",
    "mirror": "differs from its mirror image, so the matrix is not symmetric",
}


def judged(
    table: Points | Distances, kinds: Sequence[str], read_as: str | None, messages: Messages
) -> Points | Distances:
    """`table`, checked and named, as whichever of `kinds` it is or is said to be."""
    same_names = bool(table.rows) and sorted(table.rows) == sorted(table.columns)
    source, (height, width) = table.source or "the distances", table.values.shape
    given, kinds = table, [kind for kind in kinds if kind == read_as] or kinds
    table = replace(
        table, rows=table.rows or _numerals(height), columns=table.columns or _numerals(width)
    )
    _require_finite(table)
    is_open = "points" in kinds and isinstance(table, Points)
    if is_open and (read_as == "points" or height != width or height < 3):
        return table
    if height != width:
        raise InputError(f"{source} is not square: {height} rows and {width} columns")
    values, names = table.values, given.rows or table.columns
    if same_names and list(table.rows) != list(table.columns):
        position = {column: index for index, column in enumerate(table.columns)}
        values = values[:, [position[row] for row in table.rows]]
    matrix = Distances(values, names, names, table.source, sampling=table.sampling)
    faults = _faults(matrix, _ROUNDING * values.max())
    if is_open and {"diagonal", "mirror"} <= faults.keys() and not same_names:
        return table
    if faults:
        doubt = f"; so it is no distance matrix, yet shaped like one. {_AS_POINTS}" * is_open
        raise InputError(next(iter(faults.values())) + doubt)
    if "distances" not in kinds:
        raise InputError(f"{source} is a distance matrix, and this step takes points. {_AS_POINTS}")
    if is_open:
        messages.note(f"{source} is symmetric with a zero diagonal, so it is taken as distances")
    if _faults(matrix, 0):
        values = np.maximum((values + values.T) / 2, 0)
        np.fill_diagonal(values, 0)
    return replace(matrix, values=values)


def _numerals(size: int) -> list[str]:
    return [str(index) for index in range(size)]


def _faults(matrix: Distances, tolerance: float) -> dict[str, str]:
    """The first cell that breaks each rule of distances."""
    values, found = matrix.values, dict[str, str]()
    for rows in spans(len(values), _ROWS_AT_ONCE):
        band, mirror = values[rows], values[:, rows].T
        broken = {
            "sign": band < -tolerance,
            "diagonal": np.eye(len(band), len(values), rows.start, bool) & (abs(band) > tolerance),
            "mirror": abs(band - mirror) > tolerance,
        }
        for rule, cells in broken.items():
            if rule not in found and cells.any():
                row, column = np.argwhere(cells)[0] + (rows.start, 0)
                value = values[row, column]
                found[rule] = f"{_cell(matrix, row, column)}: {value:g} {_FAULTS[rule]}"
    return found


def _require_finite(table: Points | Distances) -> None:
    values = table.values
    if not np.isfinite(largest := np.abs([values.min(), values.max()]).max()):
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"{_cell(table, row, column)}: the value is missing or infinite")
    if largest > LONGEST or 0 < largest < SHORTEST:
        raise InputError(
            f"{table.source}: the largest value, {largest:g}, is outside {SHORTEST:g} to "
            f"{LONGEST:g}; rescale the values"
        )


def _cell(matrix: Points | Distances, row: int, column: int) -> str:
    names = f"{matrix.rows[row]}, {matrix.columns[column]}"
    return f"{matrix.source or 'the matrix'}, row {row + 1}, column {column + 1} ({names})"
