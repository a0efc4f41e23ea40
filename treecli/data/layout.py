"""From splits back to parents and nodes, without recursion."""

from typing import NamedTuple

import numpy as np

from treecli.data.nodes import Nodes
from treecli.data.store import TreeArrays, TreeStore
from treecli.errors import InputError
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Ints, Words, offsets_of
from treecli.kernels.bits import NO_BITS, bit, lowest_bit, without_lowest
from treecli.kernels.jit import kernel


class _Scratch(NamedTuple):
    """For each node of one tree: taxon t is node t, inner edge k is `taxa + k`, the root is last.

    Attributes:
        parents: Its parent.
        children: Its number of children.
        sizes: The number of nodes in its subtree.
        free: Where in the postorder its next child's subtree starts; -1 before its first child.
    """

    parents: Ints
    children: Ints
    sizes: Ints
    free: Ints


def parents(trees: TreeStore) -> tuple[Ints, Ints]:
    """The inner edge above each inner edge and each tip; -1 below the root, and for absent taxa."""
    inner, tips = np.full(len(trees.ids), -1, np.int32), np.full(trees.present.shape, -1, np.int32)
    tops = np.empty(len(trees.taxa), np.int32)
    _adopt(trees.arrays, bitsets.pack(trees.present), tops, inner, tips)
    return inner, tips


def to_nodes(trees: TreeStore) -> tuple[Nodes, Ints]:
    """The trees in postorder, children sorted by first taxon, and each node's inner edge or -1."""
    tips = trees.present.sum(axis=1)
    if not tips.all():
        raise InputError(f"{trees.place(int(tips.argmin()))} has no taxa left")
    offsets = offsets_of(tips + np.diff(trees.offsets) + 1)
    codes, origins = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    origins[offsets[1:] - 1] = len(trees.ids) + trees.present.size + np.arange(len(trees))
    work = _Scratch(*np.empty((4, 2 * len(trees.taxa) + 1), np.int64))
    _lay_out(trees.offsets, trees.present, *parents(trees), work, codes, origins)
    pendant, roots = trees.pendant.reshape(-1, trees.dimension), (len(trees), trees.dimension)
    lengths = np.concatenate([trees.lengths, pendant, np.full(roots, np.nan)]).take(origins, axis=0)
    notes = {name: column.flat()[origins] for name, column in trees.edge_columns.items()}
    origins[origins >= len(trees.ids)] = -1
    return Nodes(trees.taxa, codes, lengths, offsets, notes, trees.columns), origins


@kernel
def _adopt(trees: TreeArrays, firsts: Words, tops: Ints, inner: Ints, tips: Ints) -> None:
    """Each clade, small ones first, adopts the finished subtrees within it.

    A subtree is known by its first taxon: a bit of `firsts`, and in `tops` its top edge or -1.
    """
    for tree in range(len(tips)):
        for taxon in range(len(tops)):
            tops[taxon] = -1
        for edge in range(trees.offsets[tree], trees.offsets[tree + 1]):
            first = -1
            for word in range(firsts.shape[1]):
                members = firsts[tree, word] & trees.splits[trees.ids[edge], word]
                firsts[tree, word] ^= members
                while members != NO_BITS:
                    taxon = 64 * word + lowest_bit(members)
                    members, first = without_lowest(members), taxon if first < 0 else first
                    if tops[taxon] < 0:
                        tips[tree, taxon] = edge
                    else:
                        inner[tops[taxon]] = edge
            tops[first] = edge
            firsts[tree, first >> 6] |= bit(first)


@kernel
def _lay_out(
    offsets: Ints,
    present: Bools,
    inner: Ints,
    tips: Ints,
    work: _Scratch,
    codes: Ints,
    origins: Ints,
) -> None:
    """Each taxon in turn places the subtrees of which it is the first: they all start with it.

    A node's origin is its place among all inner edges, then all tips, then the roots.
    """
    taxa, written = present.shape[1], 0
    for tree in range(len(present)):
        first_edge, first_tip = offsets[tree], len(inner) + tree * taxa
        root = taxa + offsets[tree + 1] - first_edge
        for node in range(root + 1):
            work.children[node], work.sizes[node], work.free[node] = 0, 1, -1
        for node in range(root):
            if node >= taxa or present[tree, node]:
                above = tips[tree, node] if node < taxa else inner[first_edge + node - taxa]
                work.parents[node] = parent = root if above < 0 else taxa + above - first_edge
                work.children[parent] += 1
                work.sizes[parent] += work.sizes[node]
        work.free[root] = written
        for taxon in range(taxa):
            if not present[tree, taxon]:
                continue
            top = work.parents[taxon]
            while work.free[top] < 0:
                top = work.parents[top]
            start, node = work.free[top], work.parents[taxon]
            codes[start], origins[start], work.free[node] = taxon, first_tip + taxon, start + 1
            while node != top:
                place = start + work.sizes[node] - 1
                codes[place], origins[place] = -work.children[node], first_edge + node - taxa
                node = work.parents[node]
                work.free[node] = place + 1
        written += work.sizes[root]
        codes[written - 1] = -work.children[root]
