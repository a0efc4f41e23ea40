"""The greedy, or extended majority, consensus."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treecli.api import (
    NO_BITS,
    Bools,
    Ints,
    TreeSet,
    Words,
    first_members,
    inline,
    kernel,
    lowest_bit,
    member_counts,
    offsets_of,
    without_lowest,
)
from treecli_summary.parents import parents_of

_DIGITS = 10  # Frequencies that agree in these are tied.
# A byte whose lowest taxa are present sorts first.
_BY_NAMES = np.array([255 - int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


class _Growing(NamedTuple):
    """A tree that gains clades. The tips come first, then the inner nodes as they come.

    Attributes:
        filled: How many of each node's taxa are in the clade on trial.
        touched: The nodes for which that is not 0.
    """

    parents: Ints
    sizes: Ints
    filled: Ints
    touched: Ints


def greedy_clades(trees: TreeSet, majority: TreeSet) -> Ints:
    """Each split, by falling frequency and then by names, that fits all those kept before it.

    Those of the `majority` tree always do, so the search starts from it.
    """
    kept = majority.find(trees.splits) >= 0
    order = _by_names(trees.splits, np.flatnonzero(~kept))
    order = order[np.argsort(-trees.split_frequencies()[order].round(_DIGITS), kind="stable")]
    taxa, parents = len(trees.taxa), parents_of(majority)
    root = taxa + len(majority.ids)
    tree = _Growing(*np.zeros((4, 2 * taxa + 1), np.int64))
    tree.parents[:root] = taxa + np.append(parents.tips, parents.inner)
    tree.sizes[: root + 1] = np.r_[np.ones(taxa), member_counts(majority.splits), taxa]
    _keep_what_fits(trees.splits, order, root + 1, 2 * taxa - 2 + trees.rooted, tree, kept)
    return np.flatnonzero(kept)


def _by_names(splits: Words, ids: Ints) -> Ints:
    """Sort by first taxon, and then each such group as text, which never copies all splits."""
    firsts = first_members(splits)[ids]
    ids = ids[firsts.argsort(kind="stable")]
    for start, stop in pairwise(np.unique(offsets_of(np.bincount(firsts)))):
        texts = _BY_NAMES[splits[ids[start:stop]].view(np.uint8)]
        ids[start:stop] = ids[start:stop][texts.view(f"S{texts.shape[1]}")[:, 0].argsort()]
    return ids


@kernel
def _keep_what_fits(
    splits: Words, order: Ints, new: int, most_nodes: int, tree: _Growing, kept: Bools
) -> None:
    """A clade fits if it is a union of children of one node: the only node that it part-fills."""
    for split in order:
        if new == most_nodes:
            break
        count = _fill(tree, splits[split])
        partial, host = 0, 0
        for node in tree.touched[:count]:
            if tree.filled[node] < tree.sizes[node]:
                partial, host = partial + 1, node
        if partial == 1:
            for node in tree.touched[:count]:
                if node != host and tree.parents[node] == host:
                    tree.parents[node] = new
            tree.parents[new], tree.sizes[new] = host, tree.filled[host]
            kept[split], new = True, new + 1
        for node in tree.touched[:count]:
            tree.filled[node] = 0


@inline
def _fill(tree: _Growing, clade: Words) -> int:
    """Pour in the clade's taxa; a full node spills into its parent. Return the nodes touched."""
    count = 0
    for word in range(len(clade)):
        members = clade[word]
        while members != NO_BITS:
            node, amount = 64 * word + lowest_bit(members), 1
            members = without_lowest(members)
            while amount > 0:
                tree.touched[count] = node
                count += tree.filled[node] == 0
                tree.filled[node] += amount
                amount = tree.sizes[node] if tree.filled[node] == tree.sizes[node] else 0
                node = tree.parents[node]
    return count
