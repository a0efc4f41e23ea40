"""Split frequencies."""

from typing import Any

import numpy as np

from treecli.api import Context, Floats, Ints, Result, Table, TreeSet, counted, edge_sizes
from treecli_splits.spelling import needs_references, spelled

# Sums of weights round: a split in exactly half must not count as a majority.
ROUNDING = 1e-10
_MOST_CHAIN_COLUMNS = 32


def split_table(context: Context, trees: TreeSet, min_frequency: float) -> Result:
    """The splits with at least `min_frequency`, the most frequent first."""
    if not trees.complete:
        return _among_decisive(context, trees, min_frequency)
    frequencies = trees.split_frequencies()
    table = frequency_table(trees, np.flatnonzero(frequencies >= min_frequency - ROUNDING))
    finding = (
        f"{counted(len(trees), 'tree')} with {counted(len(frequencies), 'different split')}; "
        f"{(frequencies > 0.5 + ROUNDING).sum():,} in a majority of the trees and "
        f"{(frequencies >= 0.95).sum():,} in at least 95%."
    )
    if "row" in table.columns:
        context.note("to keep the table small, [row N] stands for the taxa of the split in row N")
    return Result(outputs={"splits": table}, findings=[finding])


def _among_decisive(context: Context, trees: TreeSet, min_frequency: float) -> Result:
    """Only a split with four subtrees around it has decisive trees: one of a summary tree's."""
    if trees.rooted:
        context.note("the trees differ in taxa, so their splits are counted unrooted")
    summary = context.run("quartet-tree", trees=trees)
    own, rivals = summary["splits"], summary["alternatives"]
    columns = {
        name: np.concatenate(
            [np.array(table[name], object if name == "split" else None) for table in (own, rivals)]
        )
        for name in own.columns
    }
    columns["in_summary"] = np.arange(len(own) + len(rivals)) < len(own)
    frequencies = np.nan_to_num(columns["frequency"])
    rows = np.argsort(-frequencies, kind="stable")
    rows = rows[frequencies[rows] >= min_frequency - ROUNDING]
    finding = (
        f"{counted(len(trees), 'tree')} that differ in taxa; of the {counted(len(own), 'split')} "
        f"of their summary tree, {(own['frequency'] > 0.5 + ROUNDING).sum():,} are in a majority "
        f"of the trees that have the taxa to decide them, and {(own['frequency'] >= 0.95).sum():,} "
        "in at least 95%. The table also has the two alternatives to each."
    )
    table = Table({name: column[rows] for name, column in columns.items()})
    return Result(outputs={"splits": table}, findings=[finding])


def mean_lengths(trees: TreeSet) -> Floats:
    """Each split's mean attribute in the trees that have it."""
    return group_means(trees.ids, trees.lengths, trees.weights[trees.edge_trees])


def group_means(groups: Ints, attributes: Floats, weights: Floats) -> Floats:
    """The weighted mean of the known attributes in each group; NaN where there are none."""
    weights = weights * ~np.isnan(attributes[:, 0])
    sums = [np.bincount(groups, weights * np.nan_to_num(column)) for column in attributes.T]
    with np.errstate(invalid="ignore"):
        return np.transpose(sums / np.bincount(groups, weights))


def frequency_table(trees: TreeSet, ids: Ints) -> Table:
    """The splits `ids` with their frequencies, the most frequent first."""
    frequencies = trees.split_frequencies()
    ids = ids[np.argsort(-frequencies[ids], kind="stable")]
    sizes = trees.split_sizes(ids)
    columns: dict[str, Any] = {
        "split": spelled(trees, ids, sizes),
        "size": sizes,
        "frequency": frequencies[ids],
    }
    if not np.isnan(trees.lengths).all():
        columns["mean_length"] = edge_sizes(mean_lengths(trees))[ids]
    chains = np.unique(trees.chains[trees.weights > 0])
    for chain in chains if 1 < len(chains) <= _MOST_CHAIN_COLUMNS else ():
        own = trees.with_records(weight=trees.weights * (trees.chains == chain))
        columns[f"chain_{chain}"] = own.split_frequencies()[ids]
    if needs_references(sizes):
        columns["row"] = np.arange(1, len(ids) + 1)
    return Table(columns)
