"""The values that a sample gives to the nodes of one tree: its tips, inner nodes and root."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecli.api import (
    NO_BITS,
    Context,
    Floats,
    Heights,
    Ints,
    TreeArrays,
    TreeSet,
    bit,
    first_members,
    frozen,
    kernel,
)
from treecli_summary.ancestors import Ancestors
from treecli_summary.parents import Parents, parents_of
from treecli_summary.statistics import Statistics, describe, in_blocks


class Holders:
    """The trees of a sample that hold each clade of a tree.

    Attributes:
        edges: (the tree's inner edges, trees) the same edge in each tree of the sample, or -1.
        roots: Whether each tree's root counts as the tree's.
        support: The share of the sample that holds each inner node, the root last.
        counts: The same as a number of trees.
    """

    def __init__(
        self,
        context: Context,
        trees: TreeSet,
        tree: TreeSet,
        ancestors: Ancestors | None = None,
        own_ancestors: Ints | None = None,
    ) -> None:
        self._context, self.trees, self.weights = context, trees, trees.weights
        nodes = tree.find(trees.splits).astype(np.int32)[trees.ids]  # One tree's ids count up.
        self.roots = np.ones(len(trees), np.bool_)
        if ancestors is not None and own_ancestors is not None:
            nodes[own_ancestors[nodes] != ancestors.inner] = -1
            self.roots = ancestors.root == own_ancestors[-1]
        edges = np.full((len(tree.ids) + 1, len(trees)), -1, np.int32)
        owners = np.arange(len(trees), dtype=np.int32).repeat(np.diff(trees.offsets))
        edges[nodes, owners] = np.arange(len(nodes), dtype=np.int32)
        self.edges = edges[:-1]
        held = np.vstack([self.edges >= 0, self.roots])
        self.counts: Ints = held.sum(axis=1)
        totals = np.einsum("ij,j", held, self.weights) if trees.weighted else self.counts
        whole = self.weights.sum() if trees.weighted else len(trees)
        self.support: Floats = np.where(self.counts == len(trees), 1.0, totals / whole)

    def blocks(self, inner: NDArray[Any], tips: NDArray[Any], root: NDArray[Any]) -> Iterator[Any]:
        """Blocks of (nodes, trees): a column's values; NaN or None where a tree lacks the node."""
        gap: Any = None if inner.dtype == object else np.nan
        yield from (np.ascontiguousarray(block) for block in in_blocks(tips.T))
        yield from (np.where(block < 0, gap, inner[block]) for block in in_blocks(self.edges))
        yield np.where(self.roots, root, gap)[None]

    def describe(self, inner: Floats, tips: Floats, root: Floats) -> Statistics:
        """Statistics for each node, over the trees that hold it."""
        inner = inner if len(inner) else np.full(1, np.nan)
        return describe(self._context, self.blocks(inner, tips, root), self.weights)


def common_ancestor_heights(trees: TreeSet, heights: Heights, tree: TreeSet) -> Floats:
    """(inner nodes of `tree`, trees) the height of each clade's most recent common ancestor."""
    own, tips = parents_of(tree), np.arange(len(tree.taxa))
    above, firsts = np.append(own.tips, own.inner), np.append(tips, first_members(tree.splits))
    out = np.empty((len(tree.ids) + 1, len(trees)))
    scratch = np.empty((2, len(out)), np.int64)
    inner, root = frozen(heights.inner), frozen(heights.root)
    _common_ancestors(trees.arrays, parents_of(trees), inner, root, above, firsts, scratch, out)
    return out


@kernel
def _common_ancestors(
    trees: TreeArrays,
    parents: Parents,
    inner: Floats,
    root: Floats,
    above: Ints,
    firsts: Ints,
    scratch: Ints,
    out: Floats,
) -> None:
    """Walk the summary tree upwards: ancestor(C) = LCA(ancestor(A), ancestor(C - A)).

    Its node k has the parent `above[k]` and holds the taxon `firsts[k]`. Of two nodes of a sampled
    tree the later is no smaller, so their LCA is the first above it with a taxon of the other.
    """
    taxa, found, witness = parents.tips.shape[1], scratch[0], scratch[1]
    for tree in range(len(root)):
        start, top = trees.offsets[tree], trees.offsets[tree + 1] - trees.offsets[tree]
        for node in range(len(found)):
            found[node] = -1
        for child in range(len(above)):
            node, taxon = above[child], firsts[child]
            upper = parents.tips[tree, child] if child < taxa else found[child - taxa]
            if found[node] >= 0:
                upper, taxon = (
                    (found[node], taxon) if found[node] > upper else (upper, witness[node])
                )
                word, mask = taxon >> 6, bit(taxon)
                while (
                    upper < top and trees.splits[trees.ids[start + upper], word] & mask == NO_BITS
                ):
                    upper = parents.inner[start + upper]
            found[node], witness[node] = upper, firsts[child]
        for node in range(len(found)):
            out[node, tree] = inner[start + found[node]] if found[node] < top else root[tree]
