"""Parents numbered within each tree, as the kernels want them."""

from typing import NamedTuple

import numpy as np

from treecli.api import Ints, TreeSet, frozen


class Parents(NamedTuple):
    """Parents among each tree's inner nodes: node k lies below its edge k, and the root is last.

    Attributes:
        inner: (edges,) of the node below each inner edge.
        tips: (trees, taxa).
    """

    inner: Ints
    tips: Ints


def parents_of(trees: TreeSet) -> Parents:
    """The parents in complete trees. An unrooted tree hangs from the neighbour of taxon 0."""
    return trees.derived(_parents)


def _parents(trees: TreeSet) -> Parents:
    inner, tips = trees.parents()
    starts, counts = trees.offsets[:-1].astype(np.int32), np.diff(trees.offsets).astype(np.int32)
    inner -= starts.repeat(counts)  # In place: there can be a hundred million.
    tips -= starts[:, None]
    np.copyto(inner, counts.repeat(counts), where=inner < 0)
    np.copyto(tips, counts[:, None], where=tips < 0)
    return Parents(frozen(inner, np.int32), frozen(tips, np.int32))
