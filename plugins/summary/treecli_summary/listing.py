"""Clades and nodes for tables, JSON and sentences."""

from typing import Any

import numpy as np

from treecli.api import Context, Ints, Table, TreeSet, clade_names
from treecli_summary.annotations import Columns
from treecli_summary.parents import parents_of

_MOST_NAMES = 3_000_000  # The clades of a ladder of n taxa hold n² / 2.


def spelled(context: Context, tree: TreeSet) -> list[list[str] | None]:
    """The taxa of each clade of one tree; None for the largest, if they are too many to list."""
    sizes = tree.split_sizes()
    order = sizes.argsort(kind="stable")
    listed = order[np.cumsum(sizes[order]) <= _MOST_NAMES]
    if len(listed) < len(sizes):
        context.note(
            f"the taxa of the {len(sizes) - len(listed):,} largest clades, of "
            f"{sizes[order[len(listed)]]:,} or more, are not listed; the tree itself has them"
        )
    clades: list[list[str] | None] = [None] * len(sizes)
    for edge, clade in zip(listed.tolist(), tree.clades(listed), strict=True):
        clades[edge] = list(clade)
    return clades


def joined(clades: list[list[str] | None]) -> list[str]:
    """Clades as cells of a table."""
    return [",".join(clade or ()) for clade in clades]


def brief(trees: TreeSet, ids: Ints) -> list[str]:
    """Short, distinct names of some splits."""
    return clade_names(trees.clades(ids))


def node_listing(
    context: Context, tree: TreeSet, columns: Columns
) -> tuple[dict[str, list[dict[str, Any]]], Table]:
    """The records of the inner nodes and of the tips, and a table of both.

    `height` and `hpd` are where the node lies, and the interval that belongs to that.
    """
    tips, parents = len(tree.taxa), parents_of(tree)
    clades = [*([taxon] for taxon in tree.taxa), *spelled(context, tree), list(tree.taxa)]
    renamed = {"height": "height_mean", "age": "height", "age_95%_HPD": "hpd"}
    values = {renamed.get(key, key): column for key, column in columns.items()}
    values.pop("posterior", None)
    nothing = {"height": np.full(len(clades), np.nan), "hpd": np.full(len(clades), None)}
    values = {"support": values["support"], **nothing, **values}
    cells = {key: [None if x != x else x for x in each.tolist()] for key, each in values.items()}
    records = [
        {"clade": clade, **dict(zip(cells, row, strict=True))}
        for clade, row in zip(clades, zip(*cells.values(), strict=True), strict=True)
    ]
    table: dict[str, Any] = {
        "node": np.arange(len(clades)),
        "parent": np.concatenate([tips + parents.tips[0], tips + parents.inner, [-1]]),
        "clade": joined(clades),
        "size": np.concatenate([np.ones(tips, np.int64), tree.split_sizes(), [tips]]),
    }
    for key, column in values.items():
        if any(cell is not None for cell in cells[key]):
            table |= _flat(key, column)
    nodes = records[tips:] if tree.rooted else records[tips:-1]
    return {"nodes": nodes, "tips": records[:tips]}, Table(table)


def _flat(key: str, column: np.ndarray) -> dict[str, Any]:
    """An interval as two columns; a set as text."""
    if column.dtype != object:
        return {key: column}
    if key.endswith(("hpd", "_HPD", "_range")) and not any(isinstance(x, str) for x in column):
        low, high = np.array([pair or (np.nan, np.nan) for pair in column], np.float64).T
        key = key.replace("_95%_HPD", "_hpd")
        return {f"{key}_low": low, f"{key}_high": high}
    return {key: [",".join(map(str, x)) if isinstance(x, tuple) else x or "" for x in column]}
