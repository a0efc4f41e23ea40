"""The trees' columns: joining a table to them, and choosing trees by them."""

import contextlib
import operator
import re
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from treecli.data.joining import has_names, names_of, rows_by_name, rows_by_position, spellings
from treecli.data.treeset import TreeSet
from treecli.data.values import Labels, Table, unguarded
from treecli.errors import InputError, unknown
from treecli.inputs import tables
from treecli.inputs.points import KEY
from treecli.kernels.arrays import Bools
from treecli.system.messages import Messages
from treecli.system.source import Source, title_of
from treecli.wording import counted, listing

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def joined_columns(source: Source, items: Any, messages: Messages) -> dict[str, np.ndarray]:
    """The columns of a table, with a value for each of the trees or rows `items`."""
    table = tables.as_table(source.name, tables.read_text(source, messages))
    key = _key_column(table, items)
    if key is None:
        rows = np.array(rows_by_position(len(table), items, source.name))
    else:
        rows = np.array(rows_by_name(table[key], items, source.name))
    count_unmatched(rows, items, source.name, messages)
    return {name: _typed(table, name, rows) for name in table.columns if name != key}


def count_unmatched(rows: Any, items: Any, source: str, messages: Messages) -> None:
    """Say which of `items` have no row."""
    if absent := list(compress(names_of(items), np.asarray(rows) < 0)):
        share = f"{len(absent):,} of {counted(len(items), 'item')}"
        messages.warn(f"{source} has no row for {share}: {listing(absent)}")


def labels_of(name: str, columns: Mapping[str, Any], items: Any) -> Labels:
    """The column that `--groups` names."""
    if isinstance(items, TreeSet):
        return Labels(column_of(items, name, "file or column"), names_of(items), name)
    if name not in columns:
        raise unknown("file or column of --metadata", name, columns)
    return Labels(columns[name], names_of(items), name)


def column_of(trees: TreeSet, name: str, what: str = "column") -> np.ndarray:
    """One of the trees' own columns, or else their name, file or chain."""
    own = {key.lower(): key for key in trees.columns} | {key: key for key in trees.columns}
    if key := own.get(name, own.get(name.lower())):
        return trees.columns[key]
    if name == "file":
        titles = {source: title_of([source]) for source in trees.sources}
        titles = titles if len(set(titles.values())) == len(titles) else {}
        return np.array([titles.get(source, source) for source in trees.records["source"]])
    if name not in ("name", "chain"):
        raise unknown(what, name, [*trees.columns, "name", "file", "chain"])
    return np.array(trees.labels) if name == "name" else trees.chains


def where(trees: TreeSet, condition: str, files: Mapping[str, Source], messages: Messages) -> Bools:
    """Which trees meet a condition such as 'chromosome=X' or 'position>1e6'."""
    if not (match := _CONDITION.fullmatch(condition.strip())):
        raise InputError(f"'where' must be like COLUMN=VALUE or COLUMN>NUMBER, not '{condition}'")
    name, relation, text = match.groups()
    column = column_of(trees, name)
    values = names_in(files[text]) if text in files else [text, *text.split(",")]
    if column.dtype.kind in "fi":
        numbers = [_number(value) for value in values]
        if relation in _ORDERS and not np.isnan(numbers[0]):
            return np.asarray(_ORDERS[relation](column, numbers[0]))
        chosen = np.isin(column, numbers)
    else:
        wanted = {value.strip() for value in values}
        ways = spellings(trees) if name == "name" else [column.tolist()]
        chosen = np.any([[each in wanted for each in way] for way in ways], axis=0)
    if relation in _ORDERS:
        raise InputError(
            f"--where {condition}: {relation} compares a column of numbers with a number"
        )
    if not chosen.any() and relation == "!=":
        messages.warn(f"--where {condition} leaves out nothing: no tree has that value")
    return np.asarray(chosen ^ (relation == "!="))


def names_in(source: Source) -> list[str]:
    """The names in a file: one a line, or the first column of a table."""
    lines = (re.split(r"[\t,;]", line)[0].strip().strip('"') for line in source.lines())
    return [unguarded(name) for name in lines if name]


def _key_column(table: Table, items: Any) -> str | None:
    """The column that names the most of `items`; None if neither side has names."""
    if not has_names(items):
        return next((n for n in table.columns if KEY.fullmatch(n) or n.lower() == "tree"), None)
    known = set().union(*spellings(items))
    return max(
        table.columns,
        key=lambda name: (len(known.intersection(table[name])), bool(KEY.fullmatch(name))),
    )


def _typed(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Numbers if all cells are; row -1 is missing."""
    with contextlib.suppress(InputError):
        return np.append(table.numbers(name), np.nan).take(rows)
    return np.array([*table[name], ""], object).take(rows)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
