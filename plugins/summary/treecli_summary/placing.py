"""The lengths of a summary tree: from the heights of its nodes, or edge by edge."""

import calendar
import datetime
import math

import numpy as np

from treecli.api import Context, Floats, InputError, Ints, TreeSet, counted, frozen, kernel
from treecli_summary.annotations import Columns, numeric_columns, pairs
from treecli_summary.holders import Holders, common_ancestor_heights
from treecli_summary.parents import parents_of
from treecli_summary.statistics import Statistics, describe, in_blocks

HEIGHTS = {
    "ca": "common-ancestor heights",
    "mean": "mean heights",
    "median": "median heights",
    "keep": "its own heights",
}
_NEGLIGIBLE = 1e-9  # Of the root's height.
_NOTABLE_PULL = 0.01  # Of the tree's length.


def require_ages(context: Context, trees: TreeSet, instead: str) -> None:
    """Refuse heights of undated trees, unless they are said to be rooted; advise `instead`."""
    if trees.dated:
        return
    if not trees.rooted:
        problem, remedy = "is unrooted", "if these are time trees, add --rooted"
    elif not trees.has_lengths or trees.dimension > 1:
        problem, remedy = "does not have one length on each edge", "ages need time trees"
    else:
        tips = trees.heights().tips
        gaps = np.abs(tips - (np.median(tips, axis=0) if len(trees) > 1 else 0))
        tree, taxon = divmod(int(gaps.argmax()), len(trees.taxa))
        seen = (
            f"{trees.place(tree)} does not look dated: the tip '{trees.taxa[taxon]}' lies "
            f"{gaps.max():.3g} from its usual height, so its lengths seem not to be times"
        )
        if not trees.root_is_guessed:
            context.warn(f"{seen}; read the heights as ages only if they are")
            return
        raise InputError(f"{seen}. {instead}; --rooted takes the heights as they are")
    raise InputError(
        f"{trees.place(0)} {problem}, so it is not dated and has no heights ({remedy}). {instead}"
    )


def decimal_year(date: float | str) -> float:
    """From 2004.5 or '2004-07-02'; a day counts from its middle."""
    try:
        year = float(date)
    except ValueError:
        try:
            day = datetime.date.fromisoformat(str(date))
            year = day.year + (day.timetuple().tm_yday - 0.5) / (365 + calendar.isleap(day.year))
        except ValueError:
            year = math.nan
    if not math.isfinite(year):
        raise InputError(f"'youngest_tip' must be like 2004.5 or 2004-07-02, not {date!r}")
    return year


def by_heights(
    context: Context,
    holders: Holders,
    tree: TreeSet,
    mode: str,
    ancestors: Ints | None,
    asked: bool,
) -> tuple[TreeSet, Columns]:
    """`tree` with its nodes at the heights of `mode`, which the column `age` repeats.

    `height` and its like are TreeAnnotator's, over the trees that hold the clade. Under 'ca' a
    node can lie outside that interval, so `age_95%_HPD` is the one to draw.
    """
    trees, tips = holders.trees, len(tree.taxa)
    heights = trees.heights()
    heights.tips[heights.tips < _NEGLIGIBLE * heights.root[:, None]] = 0  # Sums round.
    held = holders.describe(*heights)
    columns = numeric_columns("height", held)
    ages, intervals = (held.median if mode == "median" else held.mean), columns["height_95%_HPD"]
    if mode == "keep":
        own = tree.heights()
        ages = np.concatenate([own.tips[0], own.inner, own.root])
    elif mode == "ca" or not holders.counts.all():
        series = common_ancestor_heights(trees, heights, tree)
        common = describe(
            context, [*in_blocks(heights.tips.T), *in_blocks(series)], holders.weights
        )
        columns |= numeric_columns("CAheight", common, "_mean")
        uses_common = np.isnan(ages) | (mode == "ca")
        ages = np.where(uses_common, common.mean, ages)
        intervals = np.where(uses_common, columns["CAheight_95%_HPD"], intervals)
        if mode != "ca":
            context.note("clades that no tree holds are at their common-ancestor heights")
    parents = parents_of(tree)
    above = tips + np.append(parents.tips, parents.inner)
    if ancestors is not None:  # They stay on their nodes.
        nodes, ages, intervals = np.flatnonzero(ancestors >= 0), ages.copy(), intervals.copy()
        ages[ancestors[nodes]] = ages[tips + nodes]
        if not asked and (ages[above] - ages[:-1] < -_NEGLIGIBLE * ages[-1]).any():
            # Tips first, then the nodes that fossils date, then by support.
            order = np.lexsort((-holders.support, ancestors < 0))
            ages = _in_order(context, ages, above, np.append(np.arange(tips), tips + order))
        for values in (ages, intervals):
            values[ancestors[nodes]] = values[tips + nodes]
    lengths = ages[above] - ages[:-1]
    lengths[np.abs(lengths) < _NEGLIGIBLE * ages[-1]] = 0
    columns |= {"age": ages, "age_95%_HPD": intervals}
    columns |= numeric_columns("length", _edge_statistics(holders, 0))
    return _with_lengths(tree, lengths[:, None]), columns


def _in_order(context: Context, ages: Floats, above: Ints, order: Ints) -> Floats:
    """Ages with no node older than its parent. Each yields only to those before it in `order`."""
    settled = np.full(len(ages), np.inf)
    _settle(frozen(ages), frozen(above, np.int64), order, np.zeros(len(ages)), settled)
    moves = np.abs(settled - ages)
    context.note(
        f"{counted(int(np.count_nonzero(moves)), 'node')} moved from the median height, by at most "
        f"{moves.max():.3g}, so that no branch is negative (--heights median moves none)"
    )
    return settled


@kernel
def _settle(ages: Floats, above: Ints, order: Ints, floors: Floats, settled: Floats) -> None:
    """A node lies between the settled nodes below it, which set its floor, and those above it."""
    for node in order:
        age, ancestor = max(ages[node], floors[node]), node
        while ancestor < len(above):
            ancestor = above[ancestor]
            age = min(age, settled[ancestor])
        settled[node], ancestor = age, node
        while ancestor < len(above):
            ancestor = above[ancestor]
            floors[ancestor] = max(floors[ancestor], age)


def with_dates(columns: Columns, youngest: float) -> Columns:
    """Calendar dates for ages in years."""
    ends = np.array([pair or (np.nan, np.nan) for pair in columns["age_95%_HPD"]])
    dates = {"date": youngest - columns["age"], "date_95%_HPD": pairs(*(youngest - ends.T[::-1]))}
    return columns | dates


def by_edges(
    context: Context, holders: Holders, tree: TreeSet, mode: str | None
) -> tuple[TreeSet, Columns, str]:
    """`tree` with each edge's mean or median length in the trees that have it, and which.

    Means are usual. Where a few trees pull one beyond its own 95% interval, medians are taken.
    """
    trees = holders.trees
    found = [_edge_statistics(holders, axis) for axis in range(trees.dimension)]
    first = found[0]
    pulled = (first.mean - first.high > _NOTABLE_PULL * np.nansum(first.median)).sum()
    if mode is None and trees.dimension == 1 and pulled:
        mode = "median"
        context.note(
            f"lengths are medians, as a few trees pull the mean of {counted(int(pulled), 'edge')} "
            "beyond 95% of its values (--lengths mean gives means)"
        )
    lengths = np.stack([each.median if mode == "median" else each.mean for each in found], axis=1)
    if np.isnan(lengths).all():
        return _with_lengths(tree, lengths[:-1]), {}, ""
    lengths[len(tree.taxa) :][holders.counts == 0] = 0
    columns = numeric_columns("length", first) if trees.dimension == 1 else {}
    return _with_lengths(tree, lengths[:-1]), columns, mode or "mean"


def _edge_statistics(holders: Holders, axis: int) -> Statistics:
    trees = holders.trees
    at_root = np.full(len(trees), np.nan)
    return holders.describe(trees.lengths[:, axis], trees.pendant[..., axis], at_root)


def _with_lengths(tree: TreeSet, lengths: Floats) -> TreeSet:
    """A new tree, so that it keeps neither the name nor the annotations of a sampled one."""
    tips = len(tree.taxa)
    return tree.new(tree.splits, lengths[tips:], lengths[None, :tips])
