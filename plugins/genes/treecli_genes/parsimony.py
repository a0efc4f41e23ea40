"""Which splits a gene conflicts with, and which of its edges is to blame.

Each split is a character with states 0 and 1, and Fitch's algorithm takes 64 at a time through the
gene. The gene conflicts with those that need two changes or more; absent taxa and polytomies cost
none. An edge is to blame for such a split if cutting it would save a change, which is when the
Fitch sets on its two sides are disjoint.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import (
    NO_BITS,
    Floats,
    Words,
    frozen,
    inline,
    kernel,
    lowest_bit,
    spans,
    unpack,
    without_lowest,
)
from treecli_genes.layout import Forest

# For each node and state, the characters in which the state is the only one in the Fitch set of
# one of its neighbours; of two of them; and of the node's own subtree.
_ONCE, _TWICE, _OWN = range(3)
_BITS = 1 << np.arange(8, dtype=np.uint8)


class Characters(NamedTuple):
    """`states[word, taxon]` holds a taxon's states in 64 splits, which have `weights`."""

    states: Words
    weights: Floats

    @staticmethod
    def of(splits: Words, taxa: int) -> "Characters":
        """The characters of some bitsets, each of weight 0."""
        states = np.zeros((-(-len(splits) // 64), taxa), np.uint64)
        as_bytes = states.view(np.uint8).reshape(len(states), taxa, 8)
        for number, eight in enumerate(spans(len(splits), 8)):
            members = unpack(splits[eight], taxa).view(np.uint8)
            as_bytes[number // 8, :, number % 8] = np.einsum("s,st", _BITS[: len(members)], members)
        return Characters(frozen(states), frozen(np.zeros(len(splits))))


def conflicts(characters: Characters, forest: Forest) -> tuple[np.ndarray, Floats]:
    """(genes, splits) conflicts, and the weight of those that each node's edge is to blame for."""
    found = np.zeros((len(forest.offsets) - 1, len(characters.states)), np.uint64)
    blame = np.zeros(len(forest.codes))
    sets = np.zeros((np.diff(forest.offsets).max(), 2, 3), np.uint64)
    _fitch(forest, Characters(*map(frozen, characters)), sets, found, blame)
    return unpack(found, len(characters.weights)), blame


@kernel
def _fitch(
    forest: Forest, characters: Characters, sets: Words, found: Words, blame: Floats
) -> None:
    for gene in range(len(found)):
        start, stop = forest.offsets[gene], forest.offsets[gene + 1]
        codes, parents = forest.codes[start:stop], forest.parents[start:stop]
        for word in range(len(characters.states)):
            changed = conflicting = NO_BITS
            for node in range(len(codes)):
                if codes[node] >= 0:
                    one = characters.states[word, codes[node]]
                    zero = ~one
                else:
                    zero, one = sets[node, 0, _ONCE], sets[node, 1, _ONCE]
                    conflicting |= changed & zero & one
                    changed |= zero & one
                sets[node, 0, _OWN], sets[node, 1, _OWN] = zero & ~one, one & ~zero
                if parents[node] != node:
                    _add_neighbour(sets, parents[node], zero & ~one, one & ~zero)
            found[gene, word] = conflicting
            for node in range(len(codes) - 2 if conflicting else -1, -1, -1):
                saved = conflicting & _disjoint_at(sets, node, parents[node])
                while saved:
                    blame[start + node] += characters.weights[64 * word + lowest_bit(saved)]
                    saved = without_lowest(saved)
            for node in range(len(codes)):
                for state in range(2):
                    sets[node, state, _ONCE] = sets[node, state, _TWICE] = NO_BITS


@inline
def _add_neighbour(sets: Words, node: int, zero: np.uint64, one: np.uint64) -> None:
    sets[node, 0, _TWICE] |= sets[node, 0, _ONCE] & zero
    sets[node, 1, _TWICE] |= sets[node, 1, _ONCE] & one
    sets[node, 0, _ONCE] |= zero
    sets[node, 1, _ONCE] |= one


@inline
def _disjoint_at(sets: Words, node: int, parent: int) -> np.uint64:
    """Hand a node the set of all beyond its edge; return where that is disjoint from its own."""
    own_zero, own_one = sets[node, 0, _OWN], sets[node, 1, _OWN]
    zero = sets[parent, 0, _TWICE] | (sets[parent, 0, _ONCE] & ~own_zero)
    one = sets[parent, 1, _TWICE] | (sets[parent, 1, _ONCE] & ~own_one)
    _add_neighbour(sets, node, zero & ~one, one & ~zero)
    return (zero & ~one & own_one) | (one & ~zero & own_zero)  # type: ignore[no-any-return]
