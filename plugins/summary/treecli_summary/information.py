"""The information in the majority tree of a sample that is pruned of some taxa (Smith 2022)."""

from collections.abc import Sequence

import numpy as np

from treecli.api import (
    Bools,
    Floats,
    Ints,
    TreeSet,
    Words,
    kernel,
    member_counts,
    offsets_of,
    outline,
    stable_order,
)
from treecli_summary.topology import passes

_BUCKETS_A_TAXON = 16


class Consensus:
    """The majority trees of unrooted trees without some taxa. Similar sets in a row are fastest.

    A split is known by the sum of random 64-bit keys over its side, so it loses a taxon by one
    subtraction. Pruned splits are the same if the lesser of their two sides' sums is.
    """

    def __init__(self, trees: TreeSet) -> None:
        self._taxa, self._shares = len(trees.taxa), trees.split_frequencies()
        self._weights = trees.weights / trees.weights.sum()
        self._holders = trees.edge_trees[stable_order(trees.ids)]  # Split by split.
        self._offsets = offsets_of(np.bincount(trees.ids))
        self._words = np.ascontiguousarray(trees.splits.T)
        self._taxon_keys = np.random.default_rng(0).integers(1 << 64, size=self._taxa, dtype="u8")
        self._kept = np.ones(self._taxa, np.bool_)
        self._sizes, self._keys = member_counts(trees.splits), np.empty(len(trees.splits), "u8")
        runs, rows = outline(trees), trees.edge_trees
        sums = np.pad(self._taxon_keys[runs.tips].cumsum(axis=1), [(0, 0), (1, 0)])
        self._keys[trees.ids] = sums[rows, runs.stops] - sums[rows, runs.starts]
        # log2 of (2k - 3)!!, the number of rooted trees on k taxa.
        self._log_trees = np.cumsum(np.log2((2 * np.arange(self._taxa + 1) - 3).clip(1)))

    def majority(self, dropped: Sequence[int]) -> tuple[Floats, Ints]:
        """The frequency of each majority split, and the size of one of its sides."""
        self._prune_of(dropped)
        total, taxa = self._taxon_keys[self._kept].sum(), self._taxa - len(dropped)
        buckets = np.zeros(1 << (_BUCKETS_A_TAXON * taxa).bit_length())
        ids = np.empty(len(self._keys), np.int64)
        ids = ids[: _candidates(self._keys, total, self._sizes, taxa, self._shares, buckets, ids)]
        keys = np.minimum(self._keys[ids], total - self._keys[ids])
        _, firsts, merged, parts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        shares = np.bincount(merged, self._shares[ids]).astype(np.float64)
        # Splits that merge within one tree count once; only those near a majority need recounting.
        doubtful = passes(shares) & (parts > 1)
        among = doubtful[merged]
        shares[doubtful] = self._shares_with_any(ids[among], doubtful.cumsum()[merged[among]] - 1)
        return shares[passes(shares)].clip(max=1), self._sizes[ids[firsts[passes(shares)]]]

    def information(self, dropped: Sequence[int]) -> float:
        """Σ f log2(f / P) + (1 - f) log2((1 - f) / (1 - P)) over the majority's splits: bits."""
        f, sizes = self.majority(dropped)
        log_p = self._log_chances(sizes, self._taxa - len(dropped))
        absent = np.log2((1 - f).clip(1e-300)) - np.log1p(-np.exp2(log_p)) / np.log(2)
        return float((f * (np.log2(f) - log_p) + (1 - f) * absent).sum())

    def ceiling(self, taxa: int) -> float:
        """The most information that a tree on this many taxa can have: a ladder's."""
        return float(-self._log_chances(np.arange(2, taxa - 1), taxa).sum())

    def _prune_of(self, dropped: Sequence[int]) -> None:
        kept = np.ones(self._taxa, np.bool_)
        kept[list(dropped)] = False
        for taxon in np.flatnonzero(kept != self._kept).tolist():
            words, key = self._words[taxon >> 6], self._taxon_keys[taxon]
            _change(words, taxon & 63, key, 1 if kept[taxon] else -1, self._keys, self._sizes)
        self._kept = kept

    def _shares_with_any(self, ids: Ints, groups: Ints) -> Floats:
        """For each group of splits, the share of the trees that have any of them."""
        held = np.zeros((groups.max(initial=-1) + 1, len(self._weights)), np.bool_)
        _mark_holders(self._offsets, self._holders, ids, groups, held)
        return np.asarray(np.einsum("gt,t->g", held, self._weights))

    def _log_chances(self, sizes: Ints, taxa: int) -> Floats:
        """log2 P, where P = (2a - 3)!! (2b - 3)!! / (2n - 5)!! of all trees have the split."""
        log_trees = self._log_trees
        return np.asarray(log_trees[sizes] + log_trees[taxa - sizes] - log_trees[taxa - 1])


@kernel
def _change(words: Words, shift: int, key: np.uint64, sign: int, keys: Words, sizes: Ints) -> None:
    """Add a taxon to the splits that have its bit in `words`, or take it from them."""
    step = key * np.uint64(sign)
    for split in range(len(words)):
        has = (words[split] >> np.uint64(shift)) & np.uint64(1)
        keys[split] += has * step
        sizes[split] += np.int64(has) * sign


@kernel
def _candidates(
    keys: Words,
    total: np.uint64,
    sizes: Ints,
    taxa: int,
    shares: Floats,
    buckets: Floats,
    out: Ints,
) -> int:
    """List and count the inner splits whose hash bucket holds over half a tree's worth."""
    mask, count = np.uint64(len(buckets) - 1), 0
    for split in range(len(keys)):
        is_inner = (sizes[split] > 1) & (sizes[split] < taxa - 1)
        buckets[min(keys[split], total - keys[split]) & mask] += is_inner * shares[split]
    for split in range(len(keys)):
        is_inner = (sizes[split] > 1) & (sizes[split] < taxa - 1)
        out[np.uint64(count)] = split
        count += is_inner & (buckets[min(keys[split], total - keys[split]) & mask] > 0.5)
    return count


@kernel
def _mark_holders(offsets: Ints, holders: Ints, ids: Ints, groups: Ints, held: Bools) -> None:
    for index, split in enumerate(ids):
        for tree in holders[offsets[split] : offsets[split + 1]]:
            held[groups[index], tree] = True
