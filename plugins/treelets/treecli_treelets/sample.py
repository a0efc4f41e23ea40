"""The rows, variables, response and blocks that an analysis works on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

import numpy as np

from treecli.api import (
    Context,
    InputError,
    Ints,
    Labels,
    Points,
    TreeSet,
    clade_names,
    counted,
    listing,
    order_of,
    require_memory,
    spans,
)
from treecli_treelets.chance import Chance
from treecli_treelets.fitting import Response, varying_columns
from treecli_treelets.model import lacks_response, read_response

_FEWEST_BLOCKS = 10
_MOST_TREES = 10_000
_CELLS_AT_ONCE = 1 << 24
_MOST_NAMES = 100_000_000  # Of taxa, in all the variables' names: one ladder of 20,000 taxa.


class Sample(NamedTuple):
    """The `fitted` rows of the `table` and its `columns` that vary in them grow the tree.

    `response` and `blocks` are of the fitted rows. `chances` has the main reading of their order
    first, and then the other one if it is in doubt, each under the words that introduce it.
    """

    table: Points
    fitted: Ints
    columns: Ints
    response: Response | None
    blocks: Ints
    chances: dict[str, Chance]
    noun: str
    are_clades: bool
    is_sampled: bool

    def names(self, columns: Ints) -> Sequence[str]:
        return [self.table.columns[column] for column in columns]

    def short_names(self, columns: Ints) -> Sequence[str]:
        """For sentences and plots."""
        names = self.names(columns)
        return clade_names([name.split(",") for name in names]) if self.are_clades else names


def prepare(
    context: Context, data: TreeSet | Points, min_frequency: float, response: Labels | None,
    learner: Literal["auto", "least-squares", "lda"], blocks: Labels | None, exact: bool,
) -> Sample:  # fmt: skip
    """Check the inputs, and match the response and blocks to the rows."""
    if len(data) < 2:
        raise InputError("treelets need at least 2 rows or trees to find what varies together")
    is_trees = isinstance(data, TreeSet)
    values = None if response is None else response.as_given(data)
    fitted = np.arange(len(data)) if values is None else _with_a_response(context, values, is_trees)
    is_sampled = is_trees and len(fitted) > _MOST_TREES and not exact
    if is_sampled:
        fitted = np.sort(context.rng("sample").choice(fitted, _MOST_TREES, replace=False))
    table = data if isinstance(data, Points) else _tree_table(context, data, min_frequency)
    is_whole = len(fitted) == len(data)
    columns = varying_columns(table.values if is_whole else table.values[fitted], table.columns)
    if not len(columns):
        raise InputError(
            "the trees agree wherever they share taxa, so no split comes and goes"
            if is_trees
            else f"every column of {table.source or 'the table'} is constant"
        )
    constant = [table.columns[at] for at in np.setdiff1d(np.arange(len(table.columns)), columns)]
    if constant and not is_trees:
        context.warn(
            f"dropped {counted(len(constant), 'constant column')}: {listing(constant, 10)}"
        )
    if blocks is None:
        block, chances = _from_order(context, data if is_whole else data[fitted])
    else:
        block = blocks.of(data)[fitted]
        chances = {"": Chance(len(np.unique(block)), is_trees)}
    target = None
    if values is not None:
        target = read_response(values[fitted], learner, [table.rows[at] for at in fitted.tolist()])
    noun = "split" if is_trees else "variable"
    are_clades = isinstance(data, TreeSet) and data.complete
    return Sample(table, fitted, columns, target, block, chances, noun, are_clades, is_sampled)


def _with_a_response(context: Context, values: np.ndarray, is_trees: bool) -> Ints:
    rows, noun = np.flatnonzero(~lacks_response(values)), "tree" if is_trees else "row"
    if len(rows) < 2:
        raise InputError(f"fewer than 2 {noun}s have a response; check its file")
    if len(rows) < len(values):
        context.warn(
            f"{len(values) - len(rows):,} of {counted(len(values), noun)} have no response; they "
            "get scores, but take no part in the fit"
        )
    return rows


def _tree_table(context: Context, trees: TreeSet, min_frequency: float) -> Points:
    """1 where a tree has a split, for the splits that come and go; if taxa differ, profiles."""
    if not trees.complete:
        return cast(Points, context.run("profiles", trees=trees).outputs["points"])
    trees = trees.unrooted() if trees.root_is_guessed else trees
    counts = np.bincount(trees.ids, minlength=len(trees.splits))
    rarer = np.minimum(counts, len(trees) - counts)
    is_kept = (rarer > 0) & (rarer / len(trees) >= min_frequency)
    if not len(kept := np.flatnonzero(is_kept)):
        raise InputError(
            f"no split is both present in and absent from {min_frequency:.1%} of the trees; "
            "lower --min-frequency"
            if rarer.any()
            else "all the trees have the same topology, so no split comes and goes"
        )
    if (spelt := int(trees.split_sizes(kept).sum())) > _MOST_NAMES:
        raise InputError(
            f"each split is named by its taxa, and these {len(kept):,} would take {spelt:,} names, "
            f"where the limit is {_MOST_NAMES:,}; choose some taxa with --keep-taxa"
        )
    context.note(
        f"using {len(kept):,} of {counted(len(counts), 'split')}: {(rarer == 0).sum():,} are in "
        f"every tree, and {(rarer > 0).sum() - len(kept):,} fall under --min-frequency"
    )
    require_memory(16 * len(trees) * len(kept), "the table of splits", "raise --min-frequency")
    values, used = np.zeros((len(trees), len(kept))), is_kept[trees.ids]
    values[trees.edge_trees[used], (np.cumsum(is_kept) - 1)[trees.ids[used]]] = 1
    parts = spans(len(kept), _CELLS_AT_ONCE / len(trees.taxa))
    names = [",".join(clade) for part in parts for clade in trees.clades(kept[part])]
    return Points(values, trees.labels, names)


def _from_order(context: Context, data: TreeSet | Points) -> tuple[Ints, dict[str, Chance]]:
    """Blocks that keep correlated neighbours on one side of a fold, and each reading.

    Blocks do no harm if the order means nothing. Where that is in doubt, trees are first taken
    for a chain, and a table's rows for sorted.
    """
    readings, is_trees = order_of(context, data).readings, isinstance(data, TreeSet)
    blocks = readings[0].blocks()
    if (count := int(blocks.max()) + 1) < min(_FEWEST_BLOCKS, len(data)):
        context.warn(
            f"neighbouring {'trees' if is_trees else 'rows'} are alike, and make only "
            f"{counted(count, 'independent block')}; using {_FEWEST_BLOCKS} stretches instead, so "
            "cross-validation and support are optimistic, unless the order means nothing "
            "(--sampling independent)"
        )
        blocks = np.arange(len(data)) * _FEWEST_BLOCKS // len(data)
    elif readings[0].block_size > 1:
        context.note(f"neighbours are alike, so {count:,} whole blocks are held out and resampled")
    ordered = readings if is_trees else readings[::-1]
    return blocks, {each.clause: Chance.of(each, is_trees) for each in ordered}
