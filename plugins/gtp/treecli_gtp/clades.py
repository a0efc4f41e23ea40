"""How the base tree's clades relate to 64 splits at once: one bit of a word for each split.

A pass up the base's nodes and one down take time linear in its taxa, whatever its shape. Node t is
taxon t. Tips fill whole words, and the inner edges follow in slot order, the root last.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import ALL_BITS, NO_BITS, Ints, Words, bit, inline, lowest_bit, without_lowest
from treecli_gtp.instructions import transpose


class Clades(NamedTuple):
    """The base's nodes, and for each the splits of a batch to which it relates.

    Attributes:
        parents: Each node's parent; an edge of length zero has no children.
        delegates: While linking, a set of taxa: one from each of the subtrees so far.
        tops: For each of those taxa, the top node of its subtree.
        batch: The ids of the splits.
        some: The splits that hold some taxon below the node.
        every: Those that hold every one.
        forked: Those that hold taxa below two of its children.
        within: Those whose taxa are all below it.
    """

    parents: Ints
    delegates: Words
    tops: Ints
    batch: Ints
    some: Words
    every: Words
    forked: Words
    within: Words


def new_clades(slots: int, taxa: int, taxon_words: int) -> Clades:
    """Room for a base of up to `slots` inner edges."""
    nodes = 64 * (taxon_words + slots // 64 + 1)
    links = np.zeros(nodes, np.uint32), np.zeros(taxon_words, np.uint64), np.zeros(taxa, np.uint32)
    return Clades(*links, np.zeros(64, np.uint32), *np.zeros((4, nodes), np.uint64))


@inline
def clear_links(clades: Clades, root_slot: int) -> None:
    """Make the base a star."""
    clades.parents[:] = 64 * len(clades.delegates) + root_slot
    clades.delegates[:] = ALL_BITS
    for taxon in range(len(clades.tops)):
        clades.tops[taxon] = taxon


@inline
def link_clade(clades: Clades, slot: int, clade: Words) -> None:
    """Hang the subtrees within `clade` below the edge in `slot`."""
    node, taxon = 64 * len(clade) + slot, 0
    for word in range(len(clade)):
        members = clades.delegates[word] & clade[word]
        clades.delegates[word] ^= members
        while members != NO_BITS:
            taxon, members = 64 * word + lowest_bit(members), without_lowest(members)
            clades.parents[clades.tops[taxon]] = node
    clades.delegates[taxon >> 6] |= bit(taxon)
    clades.tops[taxon] = node


@inline
def relate(clades: Clades, splits: Words, count: int, root_slot: int) -> None:
    """Fill in `some`, `every` and `within` for the first `count` splits of the batch."""
    parents, _, tops, batch, some, every, forked, within = clades
    tips = np.uint32(64 * splits.shape[1])
    for index in range(len(some)):
        some[index], every[index], forked[index] = NO_BITS, ALL_BITS, NO_BITS
    for word in range(splits.shape[1]):
        for index in range(count):
            some[np.uint32(64 * word + index)] = splits[batch[index], word]
        transpose(some, 64 * word)
    for index in range(len(tops) + root_slot):
        is_tip = index < len(tops)
        node = np.uint32(index if is_tip else tips + index - len(tops))
        parent, below = parents[node], some[node]
        forked[parent] |= some[parent] & below
        some[parent] |= below
        every[parent] &= below if is_tip else every[node]
    within[tips + root_slot] = ALL_BITS
    for step in range(root_slot):
        node = np.uint32(tips + root_slot - 1 - step)
        within[node] = within[parents[node]] & some[node] & ~forked[parents[node]]
