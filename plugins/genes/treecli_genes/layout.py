"""Gene trees as the kernels walk them: blocks of nodes in postorder, equal topologies once."""

from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints, TreeSet, edge_sizes, frozen, kernel, spans

_NODES_A_BLOCK = 100_000


class Forest(NamedTuple):
    """The nodes of some trees in postorder. Nodes and tips are counted within their own tree.

    Attributes:
        offsets: Tree i owns nodes `offsets[i]:offsets[i + 1]`.
        codes: A tip's taxon; for an inner node, minus its number of children.
        parents: The root is its own parent.
        firsts: The number of tips before the first one below the node.
        levels: The number of edges up to the root.
        lengths: Of the edge above the node, at least 0; NaN where missing.
    """

    offsets: Ints
    codes: Ints
    parents: Ints
    firsts: Ints
    levels: Ints
    lengths: Floats


def lay_out(trees: TreeSet) -> tuple[Forest, Ints]:
    """The trees' nodes, and the inner edge above each or -1."""
    nodes, edges = trees.nodes()
    offsets, codes = frozen(nodes.offsets, np.int64), frozen(nodes.codes, np.int32)
    parents, firsts, levels, stack = np.empty((4, len(codes)), np.int32)
    _link(offsets, codes, stack, parents, firsts, levels)
    lengths = np.maximum(edge_sizes(nodes.lengths), 0)
    lengths[offsets[1:] - 1] = 0
    return Forest(offsets, codes, *map(frozen, (parents, firsts, levels, lengths))), edges


def blocks_of(trees: TreeSet) -> list[slice]:
    """Runs of trees that each make a block of work."""
    return spans(len(trees), _NODES_A_BLOCK / (2 * len(trees.taxa)))


class Topologies:
    """The distinct topologies of some unrooted trees.

    Attributes:
        trees: The first tree with each topology.
        of_tree: Each tree's topology.
        weights: The total weight of each topology's trees.
        forests: `trees`, laid out in `blocks`.
    """

    def __init__(self, trees: TreeSet) -> None:
        firsts, self.of_tree = trees.topologies
        self.trees = trees if len(firsts) == len(trees) else trees[firsts]
        self.weights: Floats = np.bincount(self.of_tree, trees.weights).astype(np.float64)
        self.blocks = blocks_of(self.trees)
        self.forests = [lay_out(self.trees[block])[0] for block in self.blocks]


def unrooted_genes(trees: TreeSet) -> TreeSet:
    """The trees without roots, on the taxa that some tree has."""
    found = trees.present.any(axis=0)
    if not found.all():
        trees = trees.restricted([trees.taxa[taxon] for taxon in np.flatnonzero(found)])
    return trees.unrooted()


@kernel
def _link(
    offsets: Ints, codes: Ints, stack: Ints, parents: Ints, firsts: Ints, levels: Ints
) -> None:
    for tree in range(len(offsets) - 1):
        start, size = offsets[tree], offsets[tree + 1] - offsets[tree]
        depth = tips = 0
        for node in range(size):
            parents[start + node], firsts[start + node] = node, tips
            if codes[start + node] >= 0:
                tips += 1
            else:
                for _ in range(-codes[start + node]):
                    depth -= 1
                    parents[start + stack[depth]] = node
                    firsts[start + node] = firsts[start + stack[depth]]
            stack[depth] = node
            depth += 1
        levels[start + size - 1] = 0
        for node in range(start + size - 2, start - 1, -1):
            levels[node] = levels[start + parents[node]] + 1
