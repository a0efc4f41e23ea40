"""Values as Newick, TSV, CSV, .npy or JSON."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from treecli.data.newick import newick_lines, nexus_lines
from treecli.data.results import Result
from treecli.data.treeset import TreeSet
from treecli.data.values import Distances, Labels, Points, Table
from treecli.errors import InputError
from treecli.system.files import Chunks
from treecli.system.spans import spans

NEXUS_SUFFIXES = (".nex", ".nexus")

_NEGATIVE_FRACTION = re.compile(r"-\d+(/\d+)?")
_SCALARS = {str, int, float, bool, type(None)}
_ROWS_AT_ONCE = 1 << 16
_BYTES_AT_ONCE = 1 << 26  # So that Ctrl-C is heard.
_FORMULA_STARTS = tuple("=+-@\t\r")


def encode(value: Any, suffix: str = "") -> Chunks:
    """A value's bytes: `.npy`, `.csv` or `.nex` if the suffix says so, else Newick or TSV."""
    if suffix == ".npy":
        return _npy(value)
    if isinstance(value, TreeSet):
        is_nexus = suffix in NEXUS_SUFFIXES
        lines = nexus_lines(value) if is_nexus else newick_lines(value, _has_stated_root(value))
        return (line.encode() + b"\n" for line in lines)
    if suffix in NEXUS_SUFFIXES:
        raise InputError("only trees can be written as NEXUS; name the output FILE.tsv")
    separator = "," if suffix == ".csv" else "\t"
    if isinstance(value, Points | Distances) and not value.about:
        return _matrix(value, separator)
    return _table(_as_table(value), separator)


def written_to(value: Any) -> Path | None:
    """The finished `.npy` file that already holds a value and only needs its final name."""
    file = value.file if isinstance(value, Distances) else None
    return file if file and file.exists() else None


def to_json(value: Any) -> bytes:
    """Indented JSON; NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(_plain(value), enc_hook=_plain)) + b"\n"


def summary(result: Result) -> dict[str, Any]:
    """What `--json` prints: the data, the outputs that it does not already hold, and the rest."""
    outputs = {name: value for name, value in result.outputs.items() if name not in result.data}
    rest = {"findings": result.findings, "notes": result.notes, "conventions": result.conventions}
    return result.data | outputs | rest


def as_text(cell: Any) -> Any:
    """Guard text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky and not _NEGATIVE_FRACTION.fullmatch(cell) else cell


def _has_stated_root(trees: TreeSet) -> bool:
    """Whether these are a user's trees, known to be rooted only by their marks or an option."""
    is_stated = trees.rooted and trees.dimension == 1 and all(trees.sources)
    return is_stated and not (trees.root_is_guessed or trees.dated)


def _plain(value: Any) -> Any:
    """`value` in JSON's types. msgspec would spell out a dataclass's fields without asking."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return value if set(map(type, value)) <= _SCALARS else [_plain(each) for each in value]
    if isinstance(value, TreeSet):
        return value.newick()[0] if len(value) == 1 else value.newick()
    if isinstance(value, Points | Distances):
        return {"rows": value.rows, "columns": value.columns, "values": value.values.tolist()}
    if isinstance(value, Labels | Table):
        return _listed(value.values) if isinstance(value, Labels) else _plain(dict(value.columns))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Path | Fraction) else value


def _listed(column: Sequence[Any] | np.ndarray) -> list[Any]:
    return list(_plain(column if isinstance(column, np.ndarray) else list(column)))


def _as_table(value: Labels | Points | Distances | Table) -> Table:
    if isinstance(value, Table):
        return value
    if isinstance(value, Labels):
        own: dict[str, Any] = {"label": value.values}
    else:
        own = dict(zip(value.columns, value.values.T, strict=True))
    return Table({"name": value.rows or range(len(value)), **own, **value.about})


def _table(table: Table, separator: str) -> Iterator[bytes]:
    yield _rows([_guarded(list(table.columns))], separator)
    for rows in spans(len(table), _ROWS_AT_ONCE):
        parts = (column[rows] for column in table.columns.values())
        yield _rows(zip(*map(_guarded, parts), strict=True), separator)


def _guarded(column: Sequence[Any] | np.ndarray) -> list[Any]:
    cells = _listed(column)
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
    return cells if is_numeric else [*map(as_text, cells)]


def _rows(rows: Iterable[Sequence[Any]], separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _matrix(matrix: Points | Distances, separator: str) -> Iterator[bytes]:
    yield _rows([_guarded(["name", *matrix.columns])], separator)
    to_cells = bytes.maketrans(b"[,]", f"{separator}{separator}\n".encode())
    for name, row in zip(matrix.rows, matrix.values, strict=True):
        cells = msgspec.json.encode(row.tolist()).translate(to_cells).replace(b"null", b"nan")
        yield _rows([[as_text(name)]], separator)[:-1] + cells


def _npy(value: Any) -> Iterator[bytes | memoryview]:
    if isinstance(value, TreeSet):
        raise InputError("trees cannot be written as .npy; name the output FILE.nwk")
    if isinstance(value, Table):
        columns = {name: np.array(_listed(column)) for name, column in value.columns.items()}
        types = [(name, column.dtype) for name, column in columns.items()]
        value = np.rec.fromarrays(list(columns.values()), dtype=types)
    array = np.ascontiguousarray(value)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    yield header.getvalue()
    content = array.reshape(-1).view(np.uint8).data
    yield from (content[piece] for piece in spans(len(content), _BYTES_AT_ONCE))
