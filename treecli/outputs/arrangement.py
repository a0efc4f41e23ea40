"""Where the nodes of a drawn tree go: its root, the order of its tips, and their coordinates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecli.data.layout import to_nodes
from treecli.data.treeset import TreeSet
from treecli.kernels.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Arrangement:
    """One tree's nodes, children before parents.

    Attributes:
        parents: Each node's parent; the root comes last and is its own.
        taxa: Each node's taxon, or -1.
        edges: The inner edge above each node, or -1.
        lengths: (nodes, dimension) attributes of the edge above each node; 0 where missing.
    """

    parents: Ints
    taxa: Ints
    edges: Ints
    lengths: Floats

    @staticmethod
    def of(tree: TreeSet) -> Arrangement:
        """The nodes of a set of one tree."""
        nodes, edges = to_nodes(tree)
        taxa, lengths = np.maximum(nodes.codes, -1), np.nan_to_num(nodes.lengths)
        return Arrangement(nodes.parents(), taxa, edges, lengths)

    @cached_property
    def sizes(self) -> Floats:
        """The number of tips below each node."""
        return self.upwards(self.taxa >= 0)

    def upwards(
        self, values: Floats | Bools, join: Callable[[float, float], float] = float.__add__
    ) -> Floats:
        """Each node's value joined with those of all nodes below it; by default their sum."""
        joined = values.astype(np.float64).tolist()
        for node, parent in enumerate(self.parents[:-1].tolist()):
            joined[parent] = join(joined[parent], joined[node])
        return np.array(joined)

    def depths(self, steps: Floats) -> Floats:
        """The sum of `steps` from the root to each node."""
        depths = np.zeros(steps.shape)
        for node in reversed(range(len(steps) - 1)):
            depths[node] = depths[self.parents[node]] + steps[node]
        return depths

    def levels(self) -> Floats:
        """Depths for a cladogram: the tips in line, each node one step before its last child."""
        depths = self.depths(np.ones(len(self.parents)))
        ranks = self.upwards(depths, max) - depths
        return np.asarray(ranks[-1] - ranks)

    def rows(self, keys: Floats) -> Floats:
        """Each node's row, with the children of a node in the order of their `keys`."""
        children = np.lexsort((keys[:-1], self.parents[:-1]))
        firsts = np.flatnonzero(np.diff(self.parents[children], prepend=-1))
        counts = np.diff(firsts, append=len(children))
        before = np.cumsum(self.sizes[children]) - self.sizes[children]
        steps = np.zeros(len(self.parents))
        steps[children] = before - np.repeat(before[firsts], counts)
        rows = self.depths(steps)
        for first, last in zip(children[firsts], children[firsts + counts - 1], strict=True):
            rows[self.parents[first]] = (rows[first] + rows[last]) / 2
        return rows

    def middle(self, steps: Floats) -> int:
        """The inner node whose farthest tip is nearest. That tip ends the longest path."""
        farthest = np.zeros(len(steps))
        depths = self.depths(steps)
        end = int(depths.argmax())
        for _ in range(2):
            fork = np.zeros(len(steps))  # Steps that the paths from the root share with end's.
            fork[self._path(end)] = steps[self._path(end)]
            distances = depths + depths[end] - 2 * self.depths(fork)
            farthest, end = np.maximum(farthest, distances), int(distances.argmax())
        return int(np.where(self.taxa < 0, farthest, np.inf).argmin())

    def fork_of(self, branches: Ints) -> int:
        """The inner node that best parts the taxa as another tree's root parts them.

        `branches` has each taxon's branch of that root, or -1. The node lies on the best edge for
        each of the largest branches, if the trees agree there.
        """
        own = np.where(self.taxa >= 0, branches[self.taxa], -1)
        known = self.upwards(own >= 0)
        misplaced = np.zeros(len(own))
        for branch in np.argsort(-np.bincount(own[own >= 0]), kind="stable")[:3]:
            inside = self.upwards(own == branch)
            differing = known + inside[-1] - 2 * inside
            best = (known[-1] - differing).astype(np.float64)  # Seen from below the edge.
            np.minimum.at(best, self.parents[:-1], differing[:-1])
            misplaced += best
        return int(np.where(self.taxa < 0, misplaced, np.inf).argmin())

    def rooted_at(self, root: int) -> Arrangement:
        """The same unrooted tree, hanging from another of its inner nodes."""
        path = self._path(root)
        parents, carried = self.parents.copy(), np.arange(len(self.parents))
        parents[path], carried[path] = [root, *path[:-1]], np.roll(path, 1)
        order = np.concatenate([np.setdiff1d(carried, path), path[::-1]])
        carried = carried[order]
        parents = np.argsort(order)[parents[order]]
        return Arrangement(parents, self.taxa[order], self.edges[carried], self.lengths[carried])

    def branches(self, taxa: int) -> Ints:
        """For each of `taxa`, the child of the root that it lies below, or -1."""
        nodes = np.arange(len(self.parents))
        below = self.depths(np.where(self.parents == nodes[-1], nodes, 0.0))
        branches = np.full(taxa, -1)
        branches[self.taxa[self.taxa >= 0]] = below[self.taxa >= 0]
        return branches

    def _path(self, node: int) -> list[int]:
        path = [node]
        while path[-1] != len(self.parents) - 1:
            path.append(int(self.parents[path[-1]]))
        return path
