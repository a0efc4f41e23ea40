"""Blocks of geodesic distances."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Cut,
    Floats,
    InputError,
    Ints,
    TreeArrays,
    TreeSet,
    cut_block,
    cut_paired,
    frozen,
    inline,
    rolled_kernel,
    squared_gap,
)
from treecli_gtp.conflicts import classify_splits, set_base
from treecli_gtp.scratch import Scratch, most_edges, new_scratch
from treecli_gtp.support import squared_length


class _Wanted(NamedTuple):
    """Which pairs to compare.

    Attributes:
        firsts: Row i meets the columns from `firsts[i]` on.
        widths: It meets `widths[i]` of them.
        new_offsets: Column j owns `new_ids[new_offsets[j]:new_offsets[j + 1]]`.
        new_ids: Its splits, less any that its row has met in an earlier column.
        same_table: See `set_base`.
    """

    firsts: Ints
    widths: Ints
    new_offsets: Ints
    new_ids: Ints
    same_table: bool


def block(a: TreeSet, b: TreeSet, widths: Ints | None, pendant: bool) -> Floats:
    """See `Metric.block`."""
    whole, cut = partial(_whole, pendant=pendant), partial(_of_cut, pendant=pendant)
    return cut_block(a, b, widths, whole, cut)


def paired(a: TreeSet, b: TreeSet, pendant: bool) -> Floats:
    """See `Metric.paired`."""
    if a.complete and b.complete and len(a) == len(b):
        tips = padded_tips(a, pendant), padded_tips(b, pendant)
        return _diagonal(a.arrays, b.arrays, *tips, scratch_for(a, b))
    return cut_paired(a, b, partial(_of_cut, pendant=pendant))


def _whole(a: TreeSet, b: TreeSet, widths: Ints | None, pendant: bool) -> Floats:
    widths = np.full(len(a), len(b)) if widths is None else widths
    wanted = _Wanted(
        np.zeros(len(a), np.int64),
        np.minimum(widths, len(b), dtype=np.int64),
        *b.derived(_new_splits),
        False,
    )
    out = np.zeros((len(a), wanted.widths.max(initial=0)))
    tips = padded_tips(a, pendant), padded_tips(b, pendant)
    _fill_block(a.arrays, b.arrays, *tips, wanted, scratch_for(a, b), out)
    return out


def _new_splits(trees: TreeSet) -> tuple[Ints, Ints]:
    firsts = np.full(len(trees.splits), len(trees.ids))
    np.minimum.at(firsts, trees.ids, np.arange(len(trees.ids)))
    firsts = np.sort(firsts[firsts < len(trees.ids)])
    return frozen(np.searchsorted(firsts, trees.offsets)), frozen(trees.ids[firsts])


def _of_cut(cut: Cut, pendant: bool) -> Floats:
    a, b = cut.trees()
    work = new_scratch(most_edges(a), b, most_edges(b))
    return _diagonal(a, b, tips_of(a, pendant), tips_of(b, pendant), work)


def _diagonal(
    a: TreeArrays, b: TreeArrays, a_tips: Floats, b_tips: Floats, work: Scratch
) -> Floats:
    out = np.empty((len(a_tips), 1))
    wanted = _Wanted(
        np.arange(len(out)), np.ones(len(out), np.int64), b.offsets, b.ids, a.splits is b.splits
    )
    _fill_block(a, b, a_tips, b_tips, wanted, work, out)
    return out[:, 0]


def require_one_space(*sets: TreeSet) -> None:
    """Refuse trees between which no geodesic runs."""
    for trees in sets:
        if not trees.complete or trees.taxa != sets[0].taxa:
            lacking = trees.place(int(trees.present.all(axis=1).argmin()))
            raise InputError(
                f"{lacking} and the other trees differ in taxa, and a geodesic needs one set of "
                "taxa; cut them to those they share with --taxa shared"
            )
        if (trees.rooting, trees.dimension) != (sets[0].rooting, sets[0].dimension):
            raise InputError("a geodesic needs trees alike in rooting and in the size of edges")


def scratch_for(bases: TreeSet, others: TreeSet, blended: int = 1) -> Scratch:
    """Room to compare any of `bases` with a tree made of the edges of `blended` of `others`."""
    require_one_space(bases, others)
    edges = blended * others.derived(most_edges)
    return new_scratch(bases.derived(most_edges), others.arrays, edges)


def tips_of(trees: TreeSet | TreeArrays, pendant: bool) -> Floats:
    """Each tree's pendant edges as one vector, which is empty if they do not count."""
    return frozen(trees.pendant.reshape(len(trees.pendant), -1)[:, : None if pendant else 0])


def padded_tips(trees: TreeSet, pendant: bool) -> Floats:
    """`tips_of` with zeros added, so that `squared_gap` has no remainder to do slowly."""
    return trees.derived(_padded) if pendant else tips_of(trees, False)


def _padded(trees: TreeSet) -> Floats:
    tips = tips_of(trees, True)
    padded = np.zeros((len(trees), tips.shape[1] + -tips.shape[1] % 32))
    padded[:, : tips.shape[1]] = tips
    return frozen(padded)


@inline
def use_as_base(work: Scratch, trees: TreeArrays, tree: int, same_table: bool) -> None:
    """Make one tree of a set the base."""
    edges = edges_of(trees, tree)
    set_base(
        work.base, work.clades, trees.splits, trees.ids[edges], trees.lengths[edges], same_table
    )


@inline
def edges_of(trees: TreeArrays, tree: int) -> slice:
    """The rows of `ids` and `lengths` that one tree owns."""
    return slice(trees.offsets[tree], trees.offsets[tree + 1])


@rolled_kernel
def _fill_block(
    a: TreeArrays,
    b: TreeArrays,
    a_tips: Floats,
    b_tips: Floats,
    wanted: _Wanted,
    work: Scratch,
    out: Floats,
) -> None:
    for row in range(len(out)):
        use_as_base(work, a, row, wanted.same_table)
        first, width = wanted.firsts[row], wanted.widths[row]
        new = wanted.new_ids[wanted.new_offsets[first] : wanted.new_offsets[first + width]]
        classify_splits(work.base, work.clades, b.splits, new)
        for index in range(width):
            column = int(np.uint32(first + index))
            edges = edges_of(b, column)
            inner = squared_length(work, work.wide, b.ids[edges], b.lengths[edges], False)
            out[row, index] = math.sqrt(inner + squared_gap(a_tips[row], b_tips[column]))
