"""Trees and pairs of trees up to a renaming of the leaves, which leaves curvature unchanged."""

import math
from collections.abc import Callable

import numpy as np

from treecli.api import Ints, inline, kernel, spans
from treecli_curvature.moves import arrange, as_bytes, copy, neighbourhoods, scratch_for, store
from treecli_curvature.spaces import Layout, Space

_ROWS_A_CALL = 1 << 13


def all_trees(space: Space) -> Ints:
    """Every vertex of the graph."""
    return _reachable(space, lambda trees: trees)


def all_shapes(space: Space) -> Ints:
    """One tree of each shape, in its standard labelling."""
    return _reachable(space, lambda trees: _standardised(space, trees, trees[:, :0])[0])


def pair_classes(space: Space, shapes: Ints, owners: Ints, others: Ints) -> tuple[Ints, Ints]:
    """Choose one pair (`shapes[owners[p]]`, `others[p]`) of each class; count the class's pairs.

    A class of unordered pairs is met from both of its trees' shapes and is chosen from only one.
    """
    firsts = shapes[owners]
    forward, symmetries = _standardised(space, firsts, others)
    ahead, back = as_bytes(forward), as_bytes(_standardised(space, others, firsts)[0])
    kept = np.flatnonzero(ahead <= back)
    _, chosen, repeats = np.unique(ahead[kept], return_index=True, return_counts=True)
    order = np.argsort(chosen)
    chosen, repeats = kept[chosen[order]], repeats[order]
    labellings = math.factorial(space.taxa) >> symmetries[chosen].astype(object)
    return chosen, labellings * repeats // np.where(ahead[chosen] == back[chosen], 2, 1)


def _reachable(space: Space, simplify: Callable[[Ints], Ints]) -> Ints:
    """Breadth-first search. NNIs reach the same trees as regrafts, and there are fewer."""
    moves = space if space.timed else Space("nni", space.taxa)
    levels = [simplify(space.ladder())] * 2
    while len(levels[-1]):
        found = simplify(neighbourhoods(moves, levels[-1])[0])
        candidates = np.concatenate([*levels[-2:], found])
        _, first_seen = np.unique(as_bytes(candidates), return_index=True)
        levels.append(candidates[first_seen[first_seen >= len(candidates) - len(found)]])
    return np.concatenate(levels[1:])


def _standardised(space: Space, firsts: Ints, seconds: Ints) -> tuple[Ints, Ints]:
    """Both trees side by side, renamed alike for all pairs of a class; the first's symmetries."""
    pairs = np.concatenate([firsts, seconds], axis=1)
    symmetries = np.empty(len(pairs), np.int64)
    scratch, codes = scratch_for(space, 9), np.empty(space.nodes, np.int64)
    for part in spans(len(pairs), _ROWS_A_CALL):
        _standardise(space.layout, pairs[part], symmetries[part], scratch, codes)
    return pairs, symmetries


@kernel
def _standardise(layout: Layout, pairs: Ints, symmetries: Ints, scratch: Ints, codes: Ints) -> None:
    """Name the leaves from left to right, in the drawing that makes the second row least."""
    width = scratch.shape[1] - 1
    position, candidate, original = scratch[4], scratch[5, :width], scratch[6, :width]
    for index in range(len(pairs)):
        first, second = pairs[index, :width], pairs[index, width:]
        arrange(layout, first, scratch[0], scratch[1])
        symmetries[index] = _compare_siblings(layout, first, scratch, codes)
        copy(second, original, len(second))
        for flips in range(1 << symmetries[index] if len(second) else 1):
            _draw(layout, first, flips, scratch, codes)
            if len(second):
                _rename(layout, original, position, candidate, scratch)
                if flips == 0 or _precedes(candidate, second):
                    copy(candidate, second, width)
        _rename(layout, first, position, first, scratch)


@inline
def _compare_siblings(layout: Layout, tree: Ints, scratch: Ints, codes: Ints) -> int:
    """Give siblings equal codes if they have the same shape, and number the nodes where they do.

    An untimed subtree's code spells its shape in a bit a node; a timed one's is its rank.
    """
    sibling, order, size, tie = scratch[0], scratch[1], scratch[2], scratch[3]
    for node in range(layout.nodes):
        size[node] = node < layout.taxa
        codes[node] = tree[layout.nodes + node] if layout.intervals else 0
    ties = 0
    for place in range(layout.nodes - 1):
        node = order[place]
        other, parent = sibling[node], tree[node]
        if size[parent] and not layout.intervals:
            left, right = (node, other) if codes[node] > codes[other] else (other, node)
            body = (codes[left] << (2 * size[right] - 1)) | codes[right]
            codes[parent] = (1 << (2 * (size[node] + size[other]) - 2)) | body
        if size[parent] and codes[node] == codes[other]:
            tie[parent] = ties
            ties += 1
        size[parent] += size[node]
    return ties


@inline
def _draw(layout: Layout, tree: Ints, flips: int, scratch: Ints, codes: Ints) -> None:
    """Place each subtree's leftmost leaf: greater codes first, and ties as `flips` says."""
    sibling, order, size, tie, position = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    position[order[layout.nodes - 1]] = 0
    for place in range(layout.nodes - 2, -1, -1):
        node = order[place]
        other, parent = sibling[node], tree[node]
        second = codes[node] < codes[other]
        if codes[node] == codes[other]:
            second = (node > other) != ((flips >> tie[parent]) & 1)
        position[node] = position[parent] + (size[other] if second else 0)


@inline
def _rename(layout: Layout, tree: Ints, names: Ints, out: Ints, scratch: Ints) -> None:
    work = scratch[7]
    copy(tree, work, len(tree))
    for leaf in range(layout.taxa):
        work[names[leaf]] = tree[leaf]
        if layout.intervals:
            work[layout.nodes + names[leaf]] = tree[layout.nodes + leaf]
    store(layout, work, out, scratch[8])


@inline
def _precedes(row: Ints, other: Ints) -> bool:
    for index in range(len(row)):
        if row[index] != other[index]:
            return bool(row[index] < other[index])
    return False
