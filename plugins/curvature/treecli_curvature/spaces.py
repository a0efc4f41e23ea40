"""The six graphs of rooted binary trees: how a vertex is stored, and how many there are.

A tree is one row of 16-bit integers. Leaves are nodes 0..n-1. The row holds each node's parent
(-1 at the root); in a timed space then each node's rank; and, where intervals may be longer than
1, then the length of the interval below each rank. Inner nodes are numbered by `moves.store`, so
equal trees have equal rows.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treecli.api import Ints

NODE = np.int16


class Layout(NamedTuple):
    """What kernels need to know of a space."""

    taxa: int
    nodes: int
    intervals: int
    longest: int
    regrafts: bool


@dataclass(frozen=True)
class Space:
    """A graph of trees on `taxa` leaves, with intervals of length 1 to `longest` if it is timed."""

    name: str
    taxa: int
    longest: int = 1
    rooted: bool = True  # If not, trees hang from one more taxon.

    def __str__(self) -> str:
        intervals = f" with intervals up to {self.longest}" if self.longest > 1 else ""
        name = self.name if self.rooted else f"unrooted {self.name.removeprefix('r').upper()}"
        return f"the {name} graph on {self.taxa + (not self.rooted):,} taxa{intervals}"

    @property
    def timed(self) -> bool:
        return self.name not in ("rspr", "nni")

    @property
    def ultrametric(self) -> bool:
        return self.name in ("rnniu", "dttu")

    @property
    def nodes(self) -> int:
        return 2 * self.taxa - 1

    @property
    def intervals(self) -> int:
        return (self.taxa - 1) * (1 if self.ultrametric else 2) if self.timed else 0

    @property
    def width(self) -> int:
        """The length of a tree's row."""
        return self.nodes * (1 + self.timed) + (self.intervals + 1) * (self.longest > 1)

    @property
    def layout(self) -> Layout:
        return Layout(self.taxa, self.nodes, self.intervals, self.longest, self.name == "rspr")

    @property
    def degree_bound(self) -> int:
        """No tree has more neighbours than this."""
        if self.name == "rspr":
            return 4 * (self.taxa - 2) ** 2
        if not self.timed:
            return 2 * (self.taxa - 2)
        return self.taxa - 2 + self.intervals * min(self.longest, 2)

    def tree_count(self) -> int:
        """The number of vertices."""
        n = self.taxa
        if not self.timed:
            return math.prod(range(1, 2 * n - 2, 2))
        rankings = math.factorial(n - 1) if self.ultrametric else _zigzag(2 * n - 1)
        return int(math.factorial(n) * rankings // 2 ** (n - 1) * self.longest**self.intervals)

    def shape_count(self) -> int:
        """The number of trees that differ by more than their leaves' names."""
        if not self.timed:
            return _unlabelled_trees(self.taxa)
        if self.ultrametric:
            return int(_zigzag(self.taxa - 1) * self.longest**self.intervals)
        return self.tree_count() // math.factorial(self.taxa)

    def ladder(self) -> Ints:
        """One vertex, as a table of one row: the tree (((0,1),2),...)."""
        n = self.taxa
        parents = [n, *range(n, 2 * n - 1), *range(n + 1, 2 * n - 1), -1]
        ranks = [0] * n + list(range(1, n)) if self.ultrametric else list(range(self.nodes))
        return np.array([(parents + ranks + [0] + [1] * self.intervals)[: self.width]], NODE)


def _zigzag(n: int) -> int:
    """Euler's number of alternating permutations, by Seidel's triangle."""
    row = [1]
    for _ in range(n):
        row = [0, *itertools.accumulate(reversed(row))]
    return row[-1]


def _unlabelled_trees(leaves: int) -> int:
    """The Wedderburn-Etherington number."""
    counts = [0, 1]
    for n in range(2, leaves + 1):
        ordered = sum(counts[left] * counts[n - left] for left in range(1, n))
        counts.append((ordered + (0 if n % 2 else counts[n // 2])) // 2)
    return counts[leaves]
