"""Conditional clade distributions (Larget 2013; Berling et al. 2025), and their best trees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from treecli.api import Bools, Floats, Ints, TreeSet, kernel, spans
from treecli_summary.divisions import Divisions

TIE = 1e-9  # Scores this close are equal.
_UNIFORMS_AT_ONCE = 1 << 19


def best_clades(divisions: Divisions, gains: Floats, wanted: Bools | None = None) -> Ints:
    """The ids of the splits of the tree whose divisions have the highest sum of `gains`.

    Before that sum comes the number of `wanted` clades, if any are given.
    """
    clades, left, right = divisions.clades, divisions.left, divisions.right
    best, held, choice = np.zeros(len(clades)), *np.zeros((2, len(clades)), np.int64)
    for rows, level, starts in divisions.levels:
        parent = divisions.parent[rows]
        scores = gains[rows] + best[left[rows]] + best[right[rows]]
        if wanted is not None:
            counts = wanted[parent] + held[left[rows]] + held[right[rows]]
            held[level] = np.maximum.reduceat(counts, starts)
            scores[counts < held[parent]] = -np.inf
        best[level] = np.maximum.reduceat(scores, starts)
        tied = np.flatnonzero(scores >= best[parent] - TIE)
        choice[level] = rows.start + tied[np.searchsorted(tied, starts)]
    found = [len(clades) - 1]
    for clade in found:
        children = left[choice[clade]], right[choice[clade]]
        found += [int(child) for child in children if child >= clades.tips]
    return np.array(found[1:], np.int64) - clades.tips


@dataclass(frozen=True, eq=False)
class Distribution:
    """A tree's probability is the product of p(A | C) over its divisions.

    Attributes:
        divisions: Those with a positive probability.
        log_p: log p(A | C) for each.
        log_z: For CCD0, log Z(root); None for CCD1.
    """

    divisions: Divisions
    log_p: Floats
    log_z: float | None

    @staticmethod
    def ccd0(divisions: Divisions) -> Distribution:
        """p(A | C) = f(C) Z(A) Z(C - A) / Z(C), where Z(C) = f(C) Σ Z(A) Z(C - A)."""
        log_f = np.log(divisions.clades.shares)[divisions.parent]
        log_z = _log_sums(divisions, log_f)
        log_p = log_f + log_z[divisions.left] + log_z[divisions.right] - log_z[divisions.parent]
        return Distribution(divisions, log_p, float(log_z[-1]))

    @staticmethod
    def ccd1(seen: Divisions) -> Distribution:
        """p(A | C) is the share of the trees with C that divide it so."""
        return Distribution(seen, np.log(seen.shares / seen.clades.shares[seen.parent]), None)

    def entropy(self) -> float:
        """In nats: H(C) = Σ p (-log p + H(A) + H(C - A))."""
        divisions = self.divisions
        entropy = np.zeros(len(divisions.clades))
        for rows, level, starts in divisions.levels:
            below = entropy[divisions.left[rows]] + entropy[divisions.right[rows]]
            terms = np.exp(self.log_p[rows]) * (below - self.log_p[rows])
            entropy[level] = np.add.reduceat(terms, starts)
        return max(0.0, float(entropy[-1]))

    def log_topologies(self) -> float:
        """The log of the number of trees with a positive probability."""
        return float(_log_sums(self.divisions, np.zeros(len(self.log_p)))[-1])

    def log_probabilities(self, trees: TreeSet) -> Floats:
        """Of binary trees; -inf for those with a clade or division that the model lacks."""
        if self.log_z is None:
            return np.concatenate([block.sum(axis=1) for block in self.of_divisions(trees)])
        sample = self.divisions.clades.trees
        log_f = np.append(np.log(sample.split_frequencies()), -np.inf)[sample.find(trees.splits)]
        return np.asarray(log_f[trees.ids].reshape(len(trees), -1).sum(axis=1) - self.log_z)

    def of_divisions(self, trees: TreeSet) -> list[Floats]:
        """Blocks of (trees, inner nodes): log p of the division at each node, the root's last."""
        clades = self.divisions.clades
        pairs = self.divisions.left * len(clades) + self.divisions.right
        order = pairs.argsort()
        pairs, log_p = pairs[order], self.log_p[order]
        blocks = []
        for block in clades.pairs_in(trees):
            at = np.searchsorted(pairs, block).clip(max=len(pairs) - 1)
            blocks.append(np.where(pairs[at] == block, log_p[at], -np.inf))
        return blocks

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """The log probabilities of `count` trees drawn from the root down."""
        divisions, out = self.divisions, np.zeros(count)
        tips, ends = divisions.clades.tips, np.append(0, np.cumsum(np.exp(self.log_p)))
        arrays = divisions.offsets, divisions.left, divisions.right, self.log_p, ends
        for some in spans(count, _UNIFORMS_AT_ONCE / tips):
            _draw(*arrays, rng.random((len(out[some]), tips)), np.empty(tips, np.int64), out[some])
        return out


def _log_sums(divisions: Divisions, terms: Floats) -> Floats:
    """For each clade, the log of the sum over its subtrees of exp(Σ terms)."""
    sums = np.zeros(len(divisions.clades))
    for rows, level, starts in divisions.levels:
        below = sums[divisions.left[rows]] + sums[divisions.right[rows]]
        sums[level] = np.logaddexp.reduceat(terms[rows] + below, starts)
    return sums


@kernel
def _draw(
    offsets: Ints,
    left: Ints,
    right: Ints,
    log_p: Floats,
    ends: Floats,
    uniforms: Floats,
    queue: Ints,
    out: Floats,
) -> None:
    """Division d takes the stretch `ends[d]:ends[d + 1]` of its clade's unit of probability."""
    for draw in range(len(out)):
        queue[0], done, queued = len(offsets) - 2, 0, 1
        while done < queued:
            low, high = offsets[queue[done]], offsets[queue[done] + 1]
            target = ends[low] + uniforms[draw, done]
            while high - low > 1:
                middle = (low + high) >> 1
                low, high = (middle, high) if ends[middle] <= target else (low, middle)
            out[draw] += log_p[low]
            done += 1
            for child in (left[low], right[low]):
                queue[queued] = child
                queued += child >= len(queue)  # Tips are not divided.
