"""How the splits of other trees relate to one base tree.

Each split is classified once for a base, however many trees have it. Sets of base edges are
bitsets over the edges' positions ("slots"), which run from small clades to large. One more slot,
`root`, stands for the clade of all taxa.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import (
    NO_BITS,
    Floats,
    Ints,
    TreeArrays,
    Words,
    bit,
    inline,
    lowest_bit,
    without_lowest,
)
from treecli_gtp.clades import Clades, clear_links, link_clade, relate
from treecli_gtp.instructions import transpose


class Base(NamedTuple):
    """The base tree, and what is known of the other trees' splits.

    Attributes:
        attributes: Each edge's in turn, then zeros for the two values of a match that are no edge.
        weights: The squared norm of each edge, and 0 for the root.
        edges: The set of edges that are not zero, and the root.
        epoch: One number, raised for each new base.
        matches: For each other split, `epoch` plus its match, which is the slot of the equal
            edge or else as `root_slot` says; less than `epoch` if it is not yet classified.
        crossed: For each other split that has conflicts, the set of edges that it conflicts with.
        holders: For the same splits, the set of edges whose clades hold it, and the root.
    """

    attributes: Floats
    weights: Floats
    edges: Words
    epoch: Ints
    matches: Ints
    crossed: Words
    holders: Words


def new_base(slots: int, others: TreeArrays) -> Base:
    """Room for a base of up to `slots` inner edges, to be compared with `others`."""
    words, splits = slots // 64 + 1, len(others.splits)
    return Base(
        attributes=np.zeros((slots + 2) * others.lengths.shape[1]),
        weights=np.zeros(slots + 1),
        edges=np.empty(words, np.uint64),
        epoch=np.zeros(1, np.int64),
        matches=np.zeros(splits, np.int64),
        crossed=np.empty((splits, words), np.uint64),
        holders=np.empty((splits, words), np.uint64),
    )


@inline
def root_slot(base: Base) -> int:
    """The match of a split that is compatible with the base but not in it. One more: conflict."""
    return len(base.weights) - 1


@inline
def set_base(
    base: Base, clades: Clades, splits: Words, ids: Ints, attributes: Floats, same_table: bool
) -> None:
    """Make the tree with these edges the base. `same_table` if `splits` are the others' too."""
    root = root_slot(base)
    base.epoch[0] += root + 2
    base.edges[:] = NO_BITS
    base.edges[root >> 6], base.weights[root] = bit(root), 0.0
    clear_links(clades, root)
    for slot in range(len(ids)):
        weight = 0.0
        for component in range(attributes.shape[1]):
            base.attributes[slot * attributes.shape[1] + component] = attributes[slot, component]
            weight += attributes[slot, component] ** 2
        base.weights[slot] = weight
        if weight > 0:
            base.edges[slot >> 6] |= bit(slot)
            link_clade(clades, slot, splits[np.uint32(ids[slot])])
            if same_table:
                base.matches[np.uint32(ids[slot])] = base.epoch[0] + slot


@inline
def classify_splits(base: Base, clades: Clades, splits: Words, ids: Ints) -> None:
    """Fill in `matches`, `crossed` and `holders` for those of `ids` that are new to this base."""
    epoch, index = base.epoch[0], 0
    while index < len(ids):
        count = 0
        while count < 64 and index < len(ids):
            clades.batch[np.uint32(count)] = split = np.uint32(ids[np.uint32(index)])
            is_new = base.matches[split] < epoch
            base.matches[split] = epoch + root_slot(base) if is_new else base.matches[split]
            count, index = count + int(is_new), index + 1
        if count > 0:
            relate(clades, splits, count, root_slot(base))
            _enter_batch(base, clades, 64 * splits.shape[1])


@inline
def _enter_batch(base: Base, clades: Clades, tips: int) -> None:
    """An edge conflicts with a split that holds some but not all of it, and something else."""
    root, batch, conflicting = root_slot(base), clades.batch, NO_BITS
    crossed, every, within = clades.some[tips:], clades.every[tips:], clades.within[tips:]
    for slot in range(root):
        if every[slot] & within[slot] != NO_BITS:
            base.matches[batch[lowest_bit(every[slot] & within[slot])]] = base.epoch[0] + slot
        crossed[slot] &= ~(every[slot] | within[slot])
        conflicting |= crossed[slot]
    crossed[root] = NO_BITS
    for word in range(len(base.edges)):
        transpose(crossed, 64 * word)
        transpose(within, 64 * word)
    while conflicting != NO_BITS:
        index, conflicting = lowest_bit(conflicting), without_lowest(conflicting)
        split = batch[index]
        base.matches[split] += 1
        for word in range(len(base.edges)):
            base.crossed[split, word] = crossed[np.uint32(64 * word + index)]
            base.holders[split, word] = within[np.uint32(64 * word + index)]


@inline
def first_common(first: Words, second: Words, words: int) -> int:
    """The lowest member of two sets that are known to share one."""
    word = 0
    while word < words - 1 and first[word] & second[word] == NO_BITS:
        word += 1
    return int(64 * word + lowest_bit(first[word] & second[word]))
