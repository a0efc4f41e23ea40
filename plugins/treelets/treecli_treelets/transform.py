"""The treelet transform: a tree of rotations, and the bases and scores that it gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from treecli.api import Bools, Floats, Ints, offsets_of, require_memory, spans
from treecli_treelets import kernels

if TYPE_CHECKING:
    from scipy.sparse import csc_array

TIE = 1e-12
_BLOCK = 256
_NO_HISTORY = np.empty((0, 0))


@dataclass(frozen=True)
class Tree:
    """All p - 1 merges, or the first few. Level L is the basis after L of them."""

    sums: Ints
    differences: Ints
    correlations: Floats
    angles: Floats
    variances: Floats
    """Of every vector: the p variables, then the two that each merge makes."""

    @classmethod
    def of_covariance(cls, covariance: Floats, absolute: bool = False) -> "Tree":
        return _grow(np.diag(covariance), covariance.__getitem__, absolute, len(covariance))

    @classmethod
    def of_centred(cls, rows: Floats, absolute: bool = False, merges: int | None = None) -> "Tree":
        """The tree of the sample covariance, of which only one triangle is ever formed.

        Copies of a column merge first, and constant columns last, so neither needs a covariance:
        the many splits of a few trees make few distinct columns. With `merges` it stops there.
        """
        scaled = rows / np.sqrt(len(rows) - 1)
        variances = np.einsum("ij,ij->j", scaled, scaled)
        originals, signs, ranks = _copies(scaled, absolute)
        is_constant = variances == 0
        is_constant[0] &= not is_constant.all()
        distinct = np.flatnonzero((ranks == 0) & ~is_constant)
        copies, constant = np.flatnonzero((ranks > 0) & ~is_constant), np.flatnonzero(is_constant)
        counts = np.bincount(originals[~is_constant])[distinct]
        sums = scaled[:, distinct] * np.sqrt(counts)
        merges = len(variances) - 1 if merges is None else merges
        core = _grow(
            variances[distinct] * counts, lambda part: sums[:, part].T @ sums[:, : part.stop],
            absolute, merges - len(copies),
        )  # fmt: skip
        # The sum of m copies, √m x, takes in one more at the angle atan(1 / √m).
        made = np.column_stack([variances * (ranks + 1), 0 * variances])[copies]
        root = distinct[core.sums[-1] if len(core.sums) else 0]
        total = core.variances[-2:].max()
        last = np.where((root < constant)[:, None], [total, 0], [0, total])
        return cls(
            np.concatenate([originals[copies], distinct[core.sums], np.full(len(constant), root)]),
            np.concatenate([copies, distinct[core.differences], constant]),
            np.concatenate([signs[copies], core.correlations, 0.0 * constant]),
            np.concatenate(
                [signs[copies] * np.arctan(ranks[copies] ** -0.5), core.angles, 0.0 * constant]
            ),
            np.concatenate([variances, made.ravel(), core.variances[core.size :], last.ravel()]),
        )._first(merges)

    @property
    def size(self) -> int:
        return len(self.variances) - 2 * len(self.sums)

    @property
    def pairs(self) -> Ints:
        """The variables a < b of each merge."""
        return np.sort(np.column_stack([self.sums, self.differences]), axis=1)

    @property
    def places(self) -> Ints:
        """The place in the basis of each vector in `variances`."""
        return np.concatenate([np.arange(self.size), self.pairs.ravel()])

    def inputs(self) -> Ints:
        """The two vectors that each merge rotates, as indices into `variances`."""
        size, current, inputs = self.size, list(range(self.size)), []
        for step, (a, b) in enumerate(self.pairs.tolist()):
            inputs.append((current[a], current[b]))
            current[a], current[b] = size + 2 * step, size + 2 * step + 1
        return np.array(inputs, np.int64).reshape(-1, 2)

    def scores(self, rows: Floats, level: int) -> Floats:
        """`rows @ B`, for the basis B of the level."""
        return _rotated(rows.T, self.pairs[:level], self.angles[:level]).T

    def restore(self, scores: Floats, level: int) -> Floats:
        """`scores @ B.T`, the inverse of `scores`."""
        return _rotated(scores.T, self.pairs[:level][::-1].copy(), -self.angles[:level][::-1]).T

    def all_scores(self, rows: Floats) -> Floats:
        """The scores of `rows` on each vector in `variances`, one row a vector."""
        scores = np.empty((len(self.variances), len(rows)))
        scores[: self.size] = rows.T
        _rotated(rows.T, self.pairs, self.angles, scores[self.size :])
        return scores

    def vectors(self, level: int, places: Ints) -> Floats:
        """Some basis vectors of the level, as rows."""
        return self.restore(np.equal(places[:, None], np.arange(self.size)), level)

    def basis(self, level: int, places: Ints | None = None) -> "csc_array[np.float64]":
        """The level's orthonormal basis, or some `places` of it, a vector a column."""
        from scipy import sparse

        places = np.arange(self.size) if places is None else places
        blocks = (self.vectors(level, places[part]).T for part in spans(len(places), _BLOCK))
        return sparse.hstack(list(map(sparse.csc_array, blocks)), "csc")

    def covariance(self, original: Floats, level: int) -> Floats:
        """The `original` covariance in the level's basis."""
        return self.scores(self.scores(original, level).T, level)

    def smooth(self, original: Floats, level: int, threshold: float) -> Floats:
        """The covariance without its entries below `threshold` in the level's basis."""
        rotated = self.covariance(original, level)
        rotated[np.abs(rotated) < threshold] = 0
        return self.restore(self.restore(rotated, level).T, level)

    def leaders(self, dimension: int) -> Ints:
        """For each level, the vectors of most energy, as indices into `variances`."""
        energy = self._tied_energy()
        order = np.argsort(-energy[: self.size], kind="stable")
        levels = len(self.sums) + 1
        require_memory(24 * levels * dimension, "ranking the bases", "lower --dimension")
        leaders = np.empty((levels, dimension), np.int64)
        kernels.rank(self.places, energy, order, np.empty_like(order), leaders)
        return leaders

    def leaders_at(self, level: int, dimension: int) -> Ints:
        """One row of `leaders`."""
        current, made = np.arange(self.size), np.arange(self.size, self.size + 2 * level)
        np.maximum.at(current, self.places[made], made)
        return current[np.argsort(-self._tied_energy()[current], kind="stable")[:dimension]]

    def energy(self, dimension: int) -> Floats:
        """The share of variance in the best K vectors: a row a level, a column for K = 1, 2, ..."""
        total = self.variances[: self.size].sum()
        return np.cumsum(self.variances[self.leaders(dimension)] / total, axis=1)

    def best_level(self, dimension: int) -> int:
        """The lowest level whose best `dimension` vectors hold the most energy."""
        return first_best(self.energy(dimension)[:, -1])

    def clusters(self, level: int, skipped: Bools | None = None) -> Ints:
        """Each variable's cluster, numbered by first member, without the `skipped` merges."""
        root = np.arange(self.size)
        for step in reversed(range(level)):
            if skipped is None or not skipped[step]:
                root[self.differences[step]] = root[self.sums[step]]
        _, first, labels = np.unique(root, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[labels]

    def spans(self) -> tuple[Ints, Ints]:
        """The variables in the order of a drawing, and the slice of it that each merge joins."""
        sizes, joined = [1] * self.size, []
        for kept, gone in self._merges():
            joined.append((sizes[kept], sizes[gone]))
            sizes[kept] += sizes[gone]
        starts, slices = [0] * self.size, []
        for (kept, gone), (left, right) in zip([*self._merges()][::-1], joined[::-1], strict=True):
            starts[gone] = starts[kept] + left
            slices.append((starts[kept], starts[gone] + right))
        return np.argsort(starts), np.array(slices[::-1], np.int64).reshape(-1, 2)

    def _first(self, merges: int) -> "Tree":
        return Tree(
            self.sums[:merges], self.differences[:merges], self.correlations[:merges],
            self.angles[:merges], self.variances[: self.size + 2 * merges],
        )  # fmt: skip

    def _tied_energy(self) -> Floats:
        """The variances without their last few bits, so that rounding does not rank them."""
        fractions, exponents = np.frexp(self.variances)
        return np.ldexp(np.round(fractions, 12), exponents)

    def _merges(self) -> Iterator[tuple[int, int]]:
        return zip(self.sums.tolist(), self.differences.tolist(), strict=True)


def first_best(scores: Floats) -> int:
    """The first index of the highest score; long plateaus, equal but for rounding, are normal."""
    return int(np.argmax(scores >= scores.max() - TIE * abs(scores.max())))


def _copies(columns: Floats, absolute: bool) -> tuple[Ints, Floats, Ints]:
    """Each column's first copy, their correlation of ±1, and how many copies come before it."""
    size = columns.shape[1]
    scales = abs(columns).max(axis=0)
    signs = np.sign(columns[(columns != 0).argmax(axis=0), np.arange(size)]) if absolute else 1.0
    shapes = (columns * signs / np.where(scales > 0, scales, 1)).T.round(13) + 0.0
    fractions, exponents = np.frexp(scales)
    keys = np.ascontiguousarray(np.column_stack([shapes, np.ldexp(fractions.round(13), exponents)]))
    _, firsts, kinds, counts = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), True, True, True)
    originals, ranks = firsts[kinds], np.empty(size, np.int64)
    ranks[np.argsort(kinds, kind="stable")] = np.arange(size) - offsets_of(counts)[:-1].repeat(
        counts
    )
    return originals, np.sign(np.einsum("ij,ij->j", columns, columns[:, originals])), ranks


def _rotated(rows: Floats, pairs: Ints, angles: Floats, history: Floats = _NO_HISTORY) -> Floats:
    rows = np.array(rows, dtype=np.float64, order="C")
    kernels.replay(rows, pairs, np.array(angles), history)
    return rows


def _grow(variances: Floats, rows: Callable[[slice], Floats], absolute: bool, most: int) -> Tree:
    """The first `most` merges. `rows` gives those of the covariance, at least to the diagonal."""
    size, count = len(variances), int(np.clip(most, 0, len(variances) - 1))
    held = size if count else 0
    require_memory(4 * held**2, f"the covariance of {size:,} variables", "keep fewer with --keep")
    packed = np.empty(held * (held - 1) // 2)
    for part in spans(held, _BLOCK):
        for b, row in enumerate(rows(part), part.start):
            packed[b * (b - 1) // 2 :][:b] = row[:b]
    work = np.zeros((4, size))
    work[kernels.VARIANCE], work[kernels.BOUND] = variances, np.inf
    np.divide(1, np.sqrt(variances), out=work[kernels.SCALE], where=variances > 0)
    active, partner = np.arange(size), np.full(size, kernels.STALE)
    (sums, differences), record = np.empty((2, count), np.int64), np.empty((count, 4))
    for part in spans(count, _BLOCK):
        kernels.merge(
            packed,
            part.start,
            part.stop,
            absolute,
            work,
            active,
            partner,
            sums,
            differences,
            record,
        )
    variances = np.concatenate([variances, record[:, kernels.FIRST_VARIANCE :].ravel()])
    return Tree(
        sums, differences, record[:, kernels.CORRELATION], record[:, kernels.ANGLE], variances
    )
