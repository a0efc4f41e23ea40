"""Smith's (2022) instability of a taxon: how much its paths to the others vary among trees.

A path's length is its number of edges, in the tree that is left once the dropped taxa are pruned.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    Ints,
    TreeSet,
    frozen,
    inline,
    kernel,
    member_counts,
    require_memory,
)
from treecli_summary.parents import Parents, parents_of
from treecli_summary.statistics import describe, in_blocks

_MAD_TO_SD = 1.4826  # 1 / Φ⁻¹(3/4), as in R.
_WEIGHT_UNITS = 1 << 30  # Whole numbers can be added without drift.


class _Pruned(NamedTuple):
    """Unrooted trees that lose taxa. Nodes stay, and are numbered as in `Parents`.

    Attributes:
        offsets: Tree i owns `offsets[i]:offsets[i + 1]` of `parents.inner`.
        parents: See `Parents`.
        below: (trees, nodes) the number of kept taxa below each node.
        children: (trees, nodes) how many of its children have any.
        to_node: For one tree, the forks on the path from one tip to each node, that node included.
        side: For one tree, the second of those forks. It names a subtree around the first.
    """

    offsets: Ints
    parents: Parents
    below: Ints
    children: Ints
    to_node: Ints
    side: Ints


class _Loss(NamedTuple):
    """The paths that lose an edge with a taxon: from its sister subtree to the rest of the tree.

    Attributes:
        lengths: (trees, kept taxa) of the paths to the dropped taxon.
        is_near: (kept taxa, trees) whether a taxon is in the smaller of those two parts.
        far: (trees, kept taxa) the `far_counts` taxa of the larger.
        far_counts: (trees,).
    """

    lengths: Ints
    is_near: Bools
    far: Ints
    far_counts: Ints


class Instability:
    """The instabilities of the taxa of unrooted trees, kept up to date as taxa are dropped.

    Attributes:
        kept: The taxa that are left.
    """

    def __init__(self, trees: TreeSet) -> None:
        taxa = len(trees.taxa)
        self.kept: Ints = np.arange(taxa)
        self._trees = _unpruned(trees)
        weights = trees.weights * (_WEIGHT_UNITS / trees.weights.sum() if trees.weighted else 0)
        self._weights = weights.round().clip(1).astype(np.int32)
        # A tip that is farthest from any other is an end of its tree's longest path.
        ends = _lengths(self._trees, np.zeros(len(trees), np.int64), self.kept).argmax(axis=1)
        longest = int(_lengths(self._trees, ends, self.kept).max())
        self._logs = np.log(np.arange(longest + 1).clip(1))
        pairs = taxa * (taxa - 1) // 2
        require_memory(4 * pairs * longest, "counting paths", "choose taxa with --keep-taxa")
        # For each `_pair` and length, the weight of the trees in which the path is no longer.
        self._within = np.zeros((pairs, longest + 1), np.int32)
        self._medians = np.full(pairs, longest, np.int64)
        for taxon in range(1, taxa):
            lengths = _lengths(self._trees, np.full(len(trees), taxon), self.kept[:taxon])
            _tally(lengths, self._weights, self._within[taxon * (taxon - 1) // 2 :])

    def scores(self) -> Floats:
        """For each kept taxon: its mean MAD of log path lengths, over the pairs' mean median."""
        spreads = np.zeros(len(self.kept))
        medians = _spreads(self._within, self._medians, self._logs, self.kept, spreads)
        pairs = len(self.kept) * (len(self.kept) - 1) / 2
        return _MAD_TO_SD * spreads / len(self.kept) / (medians / pairs)

    def drop(self, taxon: int) -> None:
        """Prune one taxon from every tree."""
        self.kept = self.kept[self.kept != taxon]
        trees, taxa = len(self._weights), len(self.kept)
        loss = _Loss(
            lengths=np.empty((trees, taxa), np.uint16),
            is_near=np.zeros((taxa, trees), np.bool_),
            far=np.empty((trees, taxa), np.uint16),
            far_counts=np.zeros(trees, np.int64),
        )
        _prune(self._trees, int(taxon), self.kept, np.empty(taxa, np.int64), loss)
        _shorten(loss, self._weights, self.kept, np.empty(taxa, np.uint64), self._within)


def sampled_instability(context: Context, trees: TreeSet, partners: Ints) -> Floats:
    """`Instability.scores` from the paths to some taxa only, so in linear time."""
    whole, taxa = _unpruned(trees), np.arange(len(trees.taxa))
    spreads, medians = np.zeros((2, len(taxa)))
    for partner in partners:
        logs = np.log(_lengths(whole, np.full(len(trees), partner), taxa).T.copy())
        logs[partner] = 0
        median = describe(context, in_blocks(logs), trees.weights).median
        spreads += describe(context, in_blocks(abs(logs - median[:, None])), trees.weights).median
        medians += median
    return np.asarray(_MAD_TO_SD * spreads / (medians.sum() / (len(taxa) - 1)))


def _unpruned(trees: TreeSet) -> _Pruned:
    parents, taxa, rows = parents_of(trees), len(trees.taxa), np.arange(len(trees))
    below, children = np.full((len(trees), taxa), taxa, np.int32), np.zeros_like(parents.tips)
    nodes = np.arange(len(trees.ids)) - trees.offsets[trees.edge_trees]
    below[trees.edge_trees, nodes] = member_counts(trees.splits)[trees.ids]
    np.add.at(children, (trees.edge_trees, parents.inner), 1)
    np.add.at(children, (rows[:, None], parents.tips), 1)
    return _Pruned(frozen(trees.offsets), parents, below, children, *np.empty((2, taxa), np.int32))


def _lengths(trees: _Pruned, origins: Ints, taxa: Ints) -> Ints:
    """(trees, taxa) the paths from each tree's origin, before any pruning."""
    lengths = np.empty((len(origins), len(taxa)), np.uint32)
    _measure(trees, origins, taxa, lengths)
    return lengths


@inline
def _pair(one: int, other: int) -> int:
    high = max(one, other)
    return (high * (high - 1) >> 1) + min(one, other)


@inline
def _walk_from(trees: _Pruned, tree: int, origin: int, taxa: int) -> None:
    """Fill in `to_node` and `side`: up from the origin to the root, then down to all other nodes.

    A node is a fork if the `taxa` that are kept lie in three or more directions from it.
    """
    above = trees.parents.inner[trees.offsets[tree] : trees.offsets[tree + 1]]
    below, children = trees.below[tree], trees.children[tree]
    to_node, side, root = trees.to_node, trees.side, len(above)
    to_node[:root] = -1
    node, forks, second = trees.parents.tips[tree, origin], 0, 0
    while True:
        second = second if forks > 1 else node
        forks += children[node] + (below[node] < taxa) > 2
        to_node[node], side[node] = forks, second
        if node == root:
            break
        node = above[node]
    for step in range(root):
        down = np.uint64(root - 1 - step)
        if to_node[down] < 0:
            parent = np.uint32(above[down])
            to_node[down] = to_node[parent] + (children[down] > 1)
            side[down] = side[parent] if to_node[parent] > 1 else np.int32(down)


@kernel
def _measure(trees: _Pruned, origins: Ints, taxa: Ints, lengths: Ints) -> None:
    for tree in range(len(origins)):
        tips = trees.parents.tips[tree]
        _walk_from(trees, tree, origins[tree], len(tips))
        for index, taxon in enumerate(taxa):
            lengths[tree, index] = trees.to_node[np.uint32(tips[np.uint64(taxon)])] + 1


@kernel
def _tally(lengths: Ints, weights: Ints, within: Ints) -> None:
    for tree in range(len(lengths)):
        for pair in range(lengths.shape[1]):
            within[pair, lengths[tree, pair]] += weights[tree]
    for pair in range(lengths.shape[1]):
        for length in range(1, within.shape[1]):
            within[pair, length] += within[pair, length - 1]


@kernel
def _prune(trees: _Pruned, dropped: int, kept: Ints, sides: Ints, loss: _Loss) -> None:
    """Fill in `loss` and take a taxon out. Paths shorten only if its fork had two other sides."""
    for tree in range(len(loss.lengths)):
        _walk_from(trees, tree, dropped, len(kept) + 1)
        tips, in_first, in_second, second = trees.parents.tips[tree], 0, 0, 0
        for index, taxon in enumerate(kept):
            node = np.uint32(tips[np.uint64(taxon)])
            loss.lengths[tree, index] = trees.to_node[node] + 1
            sides[index] = trees.side[node] if trees.to_node[node] > 1 else -1 - taxon
            in_first += sides[index] == sides[0]
            second = second if sides[index] == sides[0] else sides[index]
        for side in sides:
            in_second += side == second
        if in_first + in_second == len(kept):
            near, count = sides[0] if in_first < in_second else second, np.uint64(0)
            for index, side in enumerate(sides):
                loss.far[tree, count] = index
                count += np.uint64(side != near)
                if side == near:
                    loss.is_near[index, tree] = True
            loss.far_counts[tree] = count
        _remove(trees, tree, dropped)


@inline
def _remove(trees: _Pruned, tree: int, taxon: int) -> None:
    above = trees.parents.inner[trees.offsets[tree] : trees.offsets[tree + 1]]
    node, lost_a_child = trees.parents.tips[tree, taxon], True
    while True:
        trees.children[tree, node] -= lost_a_child
        trees.below[tree, node] -= 1
        if node == len(above):
            break
        node, lost_a_child = above[node], trees.below[tree, node] == 0


@kernel
def _shorten(loss: _Loss, weights: Ints, kept: Ints, pairs: Ints, within: Ints) -> None:
    """One taxon at a time, so that its pairs stay in the cache for all trees."""
    for near in range(len(kept)):
        for other in range(len(kept)):
            pairs[other] = _pair(kept[near], kept[other])
        for tree in range(len(weights)):
            if loss.is_near[near, tree]:
                lengths, weight = loss.lengths[tree], weights[tree]
                # Both paths to the dropped taxon end in its own edge, and its fork goes.
                shorter = np.int64(lengths[near]) - 3
                for far in loss.far[tree, : loss.far_counts[tree]]:
                    within[pairs[far], np.uint64(shorter + lengths[far])] += weight


@kernel
def _spreads(within: Ints, lows: Ints, logs: Floats, kept: Ints, spreads: Floats) -> float:
    """Add each pair's MAD to both its taxa, and return the sum of the pairs' medians.

    `lows` holds each pair's lower median from the last call. It can only have fallen.
    """
    medians, total = 0.0, within[0, -1]
    for one in range(len(kept)):
        for other in range(one):
            pair = np.uint64(_pair(kept[one], kept[other]))
            weights, low = within[pair], int(lows[pair])
            while 2 * weights[low - 1] >= total:
                low -= 1
            lows[pair] = high = low
            while 2 * weights[high] <= total:
                high += 1
            median = (logs[low] + logs[high]) / 2
            deviation = _median_deviation(weights, logs, total, median, low)
            spreads[one] += deviation
            spreads[other] += deviation
            medians += median
    return medians


@inline
def _median_deviation(within: Ints, logs: Floats, total: int, median: float, low: int) -> float:
    """Take in path lengths outwards from the median, until more than half are inside."""
    high, at_half = low + 1, -1.0
    while True:
        down = median - logs[np.uint64(low)] if low > 0 else np.inf
        up = logs[np.uint64(high)] - median if high < len(logs) else np.inf
        low, high = low - (down <= up), high + (down > up)
        inside = within[np.uint64(high - 1)] - within[np.uint64(low)]
        if 2 * inside >= total and at_half < 0:
            at_half = min(down, up)
        if 2 * inside > total:
            return float((at_half + min(down, up)) / 2)
