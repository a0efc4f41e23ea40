"""Between a TreeSet and the rows of a space. Unrooted trees hang from their first taxon."""

import numpy as np

from treecli.api import (
    Floats,
    InputError,
    Ints,
    TreeSet,
    Words,
    bit,
    kernel,
    listing,
    lowest_bit,
    popcount,
    without_lowest,
)
from treecli_curvature import MOST_TAXA
from treecli_curvature.spaces import NODE, Space

# Shares of a tree's height. Written lengths are rounded, so leaves of one date never agree exactly.
_SAME_TIME = 1e-12
_ULTRAMETRIC = 1e-3
_ULTRAMETRIC_IF_LEAVES_YOUNGEST = 1e-2


class Encoder:
    """Reads the trees of one set as vertices, and names the node at fault when they are none."""

    def __init__(self, trees: TreeSet) -> None:
        self.trees = trees
        self.names = trees.taxa[not trees.rooted :]
        self.taxa = taxa = len(self.names)
        if taxa > MOST_TAXA:  # A metric's `block` can be called without the host's checks.
            raise InputError(f"{trees.place(0)} has {taxa:,} taxa; the limit is {MOST_TAXA:,}")
        self.parents = np.full((len(trees), 2 * taxa - 1), -1, NODE)
        self._inner_nodes = np.empty((len(trees), taxa - 1), NODE)
        everything = np.full(trees.splits.shape[1], ~np.uint64(0))
        scratch = np.empty_like(everything), np.empty(taxa, NODE)
        columns = trees.splits, trees.offsets, trees.ids, int(not trees.rooted), everything
        tree, edge = _link(*columns, self.parents, self._inner_nodes, *scratch)
        if tree >= 0:
            inner = edge < trees.offsets[tree + 1]
            node = f"the node above {self._taxa_below(edge)}" if inner else "the root"
            if not (inner or trees.rooted):
                node = f"the node next to {trees.taxa[0]}"
            raise InputError(
                f"{trees.place(tree)}: {node} is a polytomy, and moves are defined only on "
                "binary trees; resolve it, or leave this tree out"
            )

    def rows(self, space: Space, tied_leaves: bool = False) -> Ints:
        """The vertices. With `tied_leaves`, leaves of one date are ranked by name."""
        if not space.timed:
            return self.parents
        lengths, taxa = self._lengths(), self.taxa
        times = self._times(lengths)
        heights = times.max(axis=1, keepdims=True)
        if space.name in ("dtt", "dttu"):
            self._refuse(abs(times - times.round()) > 1e-6, times, _NOT_WHOLE)
            times = times.round()
        else:
            _merge_dates(times[:, :taxa], times[:, taxa:], heights, _last_digit(lengths))
        if space.ultrametric:
            self._refuse(times[:, :taxa] > 0, times, _NOT_ULTRAMETRIC)
        order = np.argsort(times, axis=1, kind="stable")
        gaps = np.diff(np.take_along_axis(times, order, axis=1), prepend=-np.inf)
        tied = gaps <= _SAME_TIME * heights
        if tied_leaves or space.ultrametric:
            tied &= np.maximum(order, np.roll(order, 1, axis=1)) >= taxa
        self._refuse_ties(tied, order, space)
        ranks = np.argsort(order, axis=1)
        if space.name in ("dtt", "dttu"):
            too_long = np.take_along_axis(np.isfinite(gaps) & (gaps > space.longest), ranks, axis=1)
            self._refuse(too_long, times, _TOO_LONG.format(space.longest))
        first = space.nodes - 1 - space.intervals  # Ultrametric leaves share rank 0.
        gaps[:, first] = 0
        columns = [self.parents, (ranks - first).clip(0), gaps[:, first:]]
        return np.hstack(columns[: 2 + (space.longest > 1)]).astype(NODE)

    def _node_name(self, tree: int, node: int) -> str:
        """A leaf's taxon, or an inner node by the taxa below it."""
        if node < self.taxa:
            return f"the leaf {self.names[node]}"
        if self.parents[tree, node] < 0:
            return "the root"
        edge = self.trees.offsets[tree] + self._inner_nodes[tree].tolist().index(node)
        return f"the node above {self._taxa_below(edge)}"

    def _taxa_below(self, edge: int) -> str:
        members = self.trees.members(self.trees.ids[edge])[0]
        return listing([self.trees.taxa[taxon] for taxon in np.flatnonzero(members)])

    def _lengths(self) -> Floats:
        """The length of the edge above each node; 0 at the root."""
        trees, inner = self.trees, self._inner_nodes[:, :-1]
        if trees.dimension > 1:
            raise InputError(f"{trees.place(0)} has vectors on its edges; times need plain lengths")
        lengths = np.zeros(self.parents.shape)
        lengths[:, : self.taxa] = trees.pendant[:, :, 0]
        np.put_along_axis(lengths, inner, trees.lengths.reshape(inner.shape), axis=1)
        self._refuse(np.isnan(lengths), lengths, _NO_LENGTH)
        self._refuse((lengths <= 0) & (self.parents >= 0), lengths, _NOT_POSITIVE)
        extreme = (lengths > 1e150) | (lengths < 1e-150)
        self._refuse(extreme & (self.parents >= 0), lengths, _EXTREME)
        return lengths

    def _times(self, lengths: Floats) -> Floats:
        """Each node's time before the youngest leaf."""
        depths, every = lengths.copy(), np.arange(len(lengths))
        for node in self._inner_nodes[:, :-1].T[::-1]:
            depths[every, node] += depths[every, self.parents[every, node]]
        depths[:, : self.taxa] += depths[every[:, None], self.parents[:, : self.taxa]]
        return np.asarray(depths.max(axis=1, keepdims=True) - depths)

    def _refuse(self, faults: np.ndarray, values: Floats, cause: str) -> None:
        if faults.any():
            tree, node = np.argwhere(faults)[0]
            cause = cause.replace("VALUE", f"{values[tree, node]:.10g}")
            raise InputError(f"{self.trees.place(tree)}: {self._node_name(tree, node)} {cause}")

    def _refuse_ties(self, tied: np.ndarray, order: Ints, space: Space) -> None:
        if tied.any():
            tree, rank = np.argwhere(tied)[0]
            lower, upper = order[tree, rank - 1 : rank + 1]
            remedy = "give each a time of its own"
            if max(lower, upper) < self.taxa:
                remedy += f", or use --space {space.name}u if all leaves are at time 0"
            raise InputError(
                f"{self.trees.place(tree)}: {self._node_name(tree, lower)} and "
                f"{self._node_name(tree, upper)} are at the same time; {remedy}"
            )


_NO_LENGTH = "has no branch length, so no time; give time trees, or use rspr or nni"
_NOT_POSITIVE = "has branch length VALUE, and must be younger than its parent; make it positive"
_EXTREME = "has branch length VALUE, outside 1e-150 to 1e150; use --rescale"
_NOT_WHOLE = "is at time VALUE, not a whole number; --space rnni and rnniu take any times"
_NOT_ULTRAMETRIC = "is at time VALUE, not 0; for trees that are not ultrametric use rnni or dtt"
_TOO_LONG = "is at time VALUE, more than {} above the node before it; raise --max-interval"


def _last_digit(lengths: Floats) -> Floats:
    """The unit to which each tree's longest edges were rounded; 0 if all are whole numbers."""
    decades = 10.0 ** np.floor(np.log10(np.where(lengths > 0, lengths, 1)))
    unit = np.full((len(lengths), 1), 1e-10)
    for decimals in range(9, -1, -1):
        digits = lengths / decades * 10**decimals
        unit[abs(digits - digits.round()).max(axis=1) <= 1e-14 * 10**decimals] = 10.0**-decimals
    whole = (lengths == lengths.round()).all(axis=1, keepdims=True)
    return np.where(whole, 0, unit * np.where(lengths > 0, decades, 0).max(axis=1, keepdims=True))


def _merge_dates(leaves: Floats, inner: Floats, heights: Floats, unit: Floats) -> None:
    """Give leaves that differ only by rounding the same time, in place."""
    order = np.argsort(leaves, axis=1)
    dates = np.take_along_axis(leaves, order, axis=1)
    youngest = dates[:, -1:] < inner.min(axis=1, keepdims=True, initial=np.inf)
    slack = np.where(youngest, _ULTRAMETRIC_IF_LEAVES_YOUNGEST, _ULTRAMETRIC) * heights
    noise = np.minimum(unit * np.sqrt(leaves.shape[1]), _ULTRAMETRIC * heights)
    distinct = (np.diff(dates, prepend=0) > noise) & (dates[:, -1:] > slack)
    np.put_along_axis(leaves, order, np.maximum.accumulate(dates * distinct, axis=1), axis=1)


@kernel
def _link(
    splits: Words,
    offsets: Ints,
    ids: Ints,
    skipped: int,
    everything: Words,
    parents: Ints,
    inner_nodes: Ints,
    firsts: Words,
    tops: Ints,
) -> tuple[int, int]:
    """Join subtrees, known by their first taxa. Returns the tree and edge of any polytomy."""
    taxa = len(tops)
    for tree in range(len(parents)):
        for word in range(len(firsts)):
            firsts[word] = 0
        for leaf in range(taxa):
            tops[leaf] = leaf
            firsts[(leaf + skipped) >> 6] |= bit(leaf + skipped)
        for edge in range(offsets[tree], offsets[tree + 1] + (taxa > 1)):
            left = right = count = 0
            for word in range(len(firsts)):
                clade = splits[ids[edge], word] if edge < offsets[tree + 1] else everything[word]
                members = firsts[word] & clade
                count += popcount(members)
                while members:
                    left, right = right, 64 * word + lowest_bit(members) - skipped
                    members = without_lowest(members)
            if count != 2:
                return tree, edge
            node = taxa + right - 1
            parents[tree, tops[left]] = parents[tree, tops[right]] = node
            inner_nodes[tree, edge - offsets[tree]] = tops[left] = node
            firsts[(right + skipped) >> 6] ^= bit(right + skipped)
    return -1, -1


def newick(space: Space, tree: Ints) -> str:
    """A vertex as Newick on the taxa 1..n, with lengths if it is timed."""
    row, taxa, nodes = tree.tolist(), space.taxa, space.nodes
    gaps = row[2 * nodes :] or [0] + [1] * space.intervals
    times = [sum(gaps[: rank + 1]) for rank in row[nodes : 2 * nodes]]
    children: dict[int, list[int]] = {}
    for node in range(nodes):
        children.setdefault(row[node], []).append(node)

    def text(node: int) -> str:
        label = str(node + 1) if node < taxa else f"({','.join(map(text, children[node]))})"
        return f"{label}:{times[row[node]] - times[node]}" if times and row[node] >= 0 else label

    return text(children[-1][0]) + ";"
