"""Partitioning around medoids and split silhouettes, remembered for each set of items."""

import math
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints, spans
from treecli_hopach import kernels

TIE = 1e-12
_CELLS_PER_CALL = 1 << 26  # Keeps each kernel call short enough for Ctrl-C.
_SMALL_STORE = 1 << 21


class Group(NamedTuple):
    """A cluster: its members in increasing order, and its medoid."""

    members: Ints
    medoid: int


class Partitions(NamedTuple):
    """PAM of one set for k = 2, 3, ...: row k - 2 of each array belongs to k."""

    members: Ints
    labels: Ints
    medoids: Ints
    best_k: int
    """The smallest k with the highest mean silhouette; 1 if the members are all alike."""
    split_silhouette: float

    @property
    def counts(self) -> range:
        return range(2, len(self.labels) + 2)

    def groups(self, k: int) -> list[Group]:
        labels, medoids = self.labels[k - 2], self.medoids[k - 2, :k].tolist()
        return [Group(self.members[labels == at], medoid) for at, medoid in enumerate(medoids)]


class Splitter:
    """The questions that HOPACH asks of a distance matrix. It asks most of them many times."""

    def __init__(self, matrix: Floats, max_children: int = 9, mean: bool = False) -> None:
        self.matrix = np.ascontiguousarray(matrix, dtype=np.float64).view()
        self.matrix.flags.writeable = False  # One array type, so one compilation.
        self.everything = np.arange(len(matrix))
        self.max_children = max_children
        self.average: Callable[[list[float]], float] = (
            statistics.fmean if mean else statistics.median
        )
        self._farthest = self.matrix.max(axis=1)
        self._store = np.empty(max(_SMALL_STORE, matrix.size // 8))
        self._known: dict[bytes, Partitions] = {}

    def partitions(self, members: Ints) -> Partitions:
        """PAM of three or more `members`. Copies of an item are never put apart."""
        key = members.tobytes()
        if key not in self._known:
            self._known[key] = self._run_pam(members)
        return self._known[key]

    def split_silhouette(self, members: Ints) -> float | None:
        """How well the set divides, at best; undefined for fewer than three items."""
        return self.partitions(members).split_silhouette if len(members) > 2 else None

    def average_defined(self, scores: Iterator[float | None]) -> float | None:
        defined = [score for score in scores if score is not None]
        return self.average(defined) if defined else None

    def sums(self, rows: Ints, columns: Ints, squared: bool = False) -> Floats:
        """For each of `columns`, the sum of its distances to `rows`."""
        out = np.zeros(len(columns))
        for part in spans(len(rows), _CELLS_PER_CALL / len(columns)):
            kernels.add_rows(self.matrix, rows[part], columns, squared, out)
        return out

    def group(self, members: Ints) -> Group:
        """The members with their medoid, the first on a tie."""
        sums = self.sums(members, members)
        return Group(members, int(members[np.argmax(sums <= sums.min() * (1 + TIE))]))

    def silhouettes(self, labels: Ints) -> Floats:
        """Every item's silhouette, for labels 0, 1, ... of all the items."""
        sizes, out = np.bincount(labels), np.empty(len(labels))
        sums = np.empty(len(sizes))
        for rows in spans(len(labels), _CELLS_PER_CALL / len(labels)):
            kernels.level_silhouettes(
                self.matrix[rows], labels[rows], labels, sizes, sums, out[rows]
            )
        return out

    def _run_pam(self, members: Ints) -> Partitions:
        size = len(members)
        most = min(self.max_children, size - 1)
        # Adding and subtracting this rounds to the finest grid that keeps sums of `size` exact.
        rounder = math.ldexp(2.0, math.frexp(size * self._farthest[members].max())[1])
        state, marks = np.zeros(4, np.int64), np.zeros((4, size), np.int64)
        work, silhouettes = np.zeros((kernels.LOSS + 2 * most, size)), np.empty((most - 1, size))
        labels, medoids = np.empty((most - 1, size), np.int8), np.empty((most - 1, most), np.int64)
        passes = max(1, _CELLS_PER_CALL // size**2)
        while not kernels.run_pam(
            self.matrix, members, rounder, passes, state, self._store, work, marks,
            labels, medoids, silhouettes,
        ):  # fmt: skip
            pass
        found = state[kernels.BUILT_COUNT] - 1
        if found < 1:
            return Partitions(members, labels[:0], medoids[:0], 1, 0.0)
        totals = silhouettes[:found].sum(axis=1).tolist()
        enough = max(totals) - TIE * size
        best = [row for row, total in enumerate(totals) if total >= enough]
        score = self.average(silhouettes[best[-1]].tolist())
        return Partitions(members, labels[:found], medoids[:found], best[0] + 2, score)
