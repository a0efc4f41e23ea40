"""The inner branches of a species tree, each with its four subtrees."""

from functools import cached_property

import numpy as np

from treecli.api import Bools, Bytes, Ints, TreeSet
from treecli_genes.layout import lay_out

A, B, C, D = range(4)
SISTERS = (B, C, D)  # Of A, in AB|CD, AC|BD and AD|BC.


class Branches:
    """The branches of one unrooted tree, in the order of its inner edges.

    The smaller side of a branch is A and B; A and C hold the first name of their side.

    Attributes:
        tree: The tree.
        ends: (branches, 2) the nodes that each branch joins.
        binary: Whether a branch has four subtrees, which next to a polytomy it has not.
        subtrees: (branches, taxa) each taxon's subtree, A to D; only A and C if not binary.
    """

    def __init__(self, tree: TreeSet) -> None:
        forest, edges = lay_out(tree)
        lower = np.flatnonzero(edges >= 0)[np.argsort(edges[edges >= 0])]
        upper = forest.parents[lower]
        degrees = (forest.levels > 0) - forest.codes
        self.tree = tree
        self.ends = np.stack([lower, upper], axis=1)
        self.binary: Bools = (degrees[lower] == 3) & (degrees[upper] == 3)

        is_tip = forest.codes >= 0
        places, stops = np.argsort(forest.codes[is_tip]), np.cumsum(is_tip)

        def below(nodes: Ints) -> Bools:
            return (forest.firsts[nodes, None] <= places) & (places < stops[nodes, None])

        # In postorder a node's last child is just before it.
        first_children = np.flatnonzero(forest.firsts == forest.firsts[forest.parents])[:-1]
        first_child = np.zeros(len(edges), np.int64)
        first_child[forest.parents[first_children]] = first_children
        sibling = np.where(upper - 1 == lower, first_child[upper], upper - 1)
        inside = below(lower)
        halves = (below(lower - 1) | below(sibling)) & self.binary[:, None]
        far = inside ^ (2 * inside.sum(axis=1, keepdims=True) <= len(places))
        rows = np.arange(len(lower))[:, None]
        first_near, first_far = (halves[rows, side.argmax(axis=1)[:, None]] for side in (~far, far))
        second = halves ^ np.where(far, first_far, first_near)
        self.subtrees: Bytes = (2 * far.view(np.uint8) + second).astype(np.uint8)

    def __len__(self) -> int:
        return len(self.ends)

    def members(self, branches: Ints | slice, topologies: Ints | int) -> Bools:
        """A and its sister in each branch's topology: 0 is the tree's, 1 and 2 the alternatives."""
        subtrees = self.subtrees[branches]
        sisters = np.array(SISTERS, np.uint8)[np.reshape(topologies, (-1, 1))]
        return (subtrees == A) | (subtrees == sisters)  # type: ignore[no-any-return]

    def clade(self, branch: int, topology: int = 0) -> tuple[str, ...]:
        """The smaller side of a branch or of an alternative; on a tie, without the first taxon."""
        side = self.members(np.array([branch]), topology)[0]
        excess = 2 * side.sum() - len(side)
        return self._named(~side if excess > 0 or (excess == 0 and side[0]) else side)

    @cached_property
    def sizes(self) -> Ints:
        """(branches, 3) the number of taxa in each `clade`."""
        sizes = np.stack([self.members(slice(None), each).sum(axis=1) for each in range(3)], axis=1)
        return np.asarray(np.minimum(sizes, len(self.tree.taxa) - sizes))

    @cached_property
    def clades(self) -> list[tuple[str, ...]]:
        """The smaller side of each branch."""
        return [self._named(row) for row in self.subtrees <= B]

    @cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.tree.taxa, object)

    def _named(self, members: Bools) -> tuple[str, ...]:
        return tuple(self._names[members])
