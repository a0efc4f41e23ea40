"""The clades of binary trees, and the ways to divide each in two (Berling et al. 2025)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treecli.api import (
    NO_BITS,
    Context,
    Floats,
    Ints,
    TreeSet,
    Words,
    bit,
    first_members,
    inline,
    kernel,
    member_counts,
    offsets_of,
    pack,
    spans,
    stable_order,
)
from treecli_summary.parents import parents_of

_NODES_AT_ONCE = _WORDS_AT_ONCE = 1 << 20
_MOST_TESTS = 150_000_000  # Pairs of clades.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Clades:
    """The tips, then the sample's clades by size, then the root.

    Unrooted trees are rooted at taxon 0, which is then in no clade but its own.

    Attributes:
        sizes: The number of taxa in each.
        firsts: Its first taxon.
        shares: f(C), the share of the trees that hold it.
        keys: Hashes that add up: key(C) = key(A) + key(C - A).
    """

    def __init__(self, trees: TreeSet) -> None:
        self.trees, self.tips = trees, len(trees.taxa)
        tips, splits = np.arange(self.tips), trees.splits
        self.root: Words = pack(np.atleast_2d(tips >= (not trees.rooted)))
        self.sizes, self.firsts = (
            np.concatenate([of_tips, measure(splits), measure(self.root)])
            for of_tips, measure in ((np.ones_like(tips), member_counts), (tips, first_members))
        )
        self.shares: Floats = np.concatenate([np.ones(self.tips), trees.split_frequencies(), [1]])
        halves = np.random.default_rng(0).integers(1 << 63, size=self.root.size, dtype=np.uint64)
        factors: Words = np.asarray(2 * halves + 1)
        self.keys: Words = np.concatenate(
            [factors[tips >> 6] * _bit_of(tips), splits @ factors, self.root @ factors]
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def bits(self, clades: Ints) -> Words:
        """The taxa of some clades. All at once would be a second copy of the sample's splits."""
        bits = self.trees.splits.take(clades - self.tips, axis=0, mode="clip")
        rows = np.flatnonzero(clades < self.tips)
        bits[rows], bits[clades == len(self) - 1] = 0, self.root
        bits[rows, clades[rows] >> 6] = _bit_of(clades[rows])
        return bits

    def batches(self, count: int) -> list[slice]:
        """Slices of `count` clades, whose `bits` take little memory."""
        return spans(count, _WORDS_AT_ONCE / self.root.size)

    def pairs_in(self, trees: TreeSet) -> Iterator[Ints]:
        """(some trees, inner nodes) the two children of each node, as one number.

        `trees` are binary. A pair with a clade that the sample lacks is negative.
        """
        parents, skipped = parents_of(trees), int(not trees.rooted)
        found = self.trees.find(trees.splits).astype(np.int64)
        numbers = np.where(found < 0, -(len(self) ** 2), found + self.tips)
        ids, inner = (each.reshape(len(trees), -1) for each in (trees.ids, parents.inner))
        for some in spans(len(trees), _NODES_AT_ONCE / self.tips):
            above = np.hstack([parents.tips[some, skipped:], inner[some]])
            tips = np.tile(np.arange(skipped, self.tips), (len(above), 1))
            order = above.astype(np.min_scalar_type(self.tips)).argsort(axis=1, kind="stable")
            nodes = np.take_along_axis(np.hstack([tips, numbers[ids[some]]]), order, axis=1)
            yield nodes[:, ::2].clip(-1) * len(self) + nodes[:, 1::2]


def _bit_of(taxa: Ints) -> Words:
    return np.uint64(1) << (taxa & 63).astype(np.uint64)


class Level(NamedTuple):
    """The divisions of all clades of one size, which rest on smaller clades alone.

    Attributes:
        rows: Those divisions.
        clades: Those clades.
        starts: Where each clade's divisions start among the rows.
    """

    rows: slice
    clades: slice
    starts: Ints


@dataclass(frozen=True, eq=False)
class Divisions:
    """Divisions of `parent` into `left` and `right`, by parent and then in an order set by names.

    Attributes:
        shares: The share of the trees with each division, if they are the sample's own.
        sampled: The number of clades that were recombined, if not all.
    """

    clades: Clades
    parent: Ints
    left: Ints
    right: Ints
    shares: Floats
    sampled: int | None = None

    @cached_property
    def offsets(self) -> Ints:
        """Clade c has the divisions `offsets[c]:offsets[c + 1]`."""
        return offsets_of(np.bincount(self.parent, minlength=len(self.clades)))

    @cached_property
    def levels(self) -> list[Level]:
        """The divisions by the size of their clade, the smallest first."""
        changes = np.flatnonzero(np.diff(self.clades.sizes)) + 1
        at = self.offsets
        return [
            Level(slice(at[first], at[stop]), slice(first, stop), at[first:stop] - at[first])
            for first, stop in pairwise([*changes.tolist(), len(self.clades)])
        ]


def seen_divisions(clades: Clades) -> Divisions:
    """The divisions that occur in some tree."""
    pairs, totals, weights = [], [], clades.trees.weights
    for block in clades.pairs_in(clades.trees):
        own, weights = weights[: len(block)], weights[len(block) :]
        if np.ptp(own):
            distinct, which = np.unique(block.ravel(), return_inverse=True)
            totals.append(np.bincount(which, own.repeat(block.shape[1])))
        else:  # Counting needs only a sort, which is several times faster.
            distinct, counts = np.unique(block, return_counts=True)
            totals.append(counts * own[0])
        pairs.append(distinct)
    distinct, which = np.unique(np.concatenate(pairs), return_inverse=True)
    shares = np.bincount(which, np.concatenate(totals)) / clades.trees.weights.sum()
    return _divisions(clades, distinct, shares)


def possible_divisions(context: Context, clades: Clades, exact: bool) -> Divisions:
    """CCD0's: every division into two clades that were each seen, in whatever trees.

    Listing them is quadratic in the clades. Past a budget, the rare clades keep only the
    divisions that the trees give them.
    """
    firsts, chosen = clades.firsts, np.arange(len(clades))
    is_tip, least = chosen < clades.tips, 0.0
    while not exact and (np.bincount(firsts[chosen]) ** 2).sum() > 2 * _MOST_TESTS:
        least = float(np.quantile(clades.shares[chosen[clades.tips :]], 0.25))
        chosen = np.flatnonzero(is_tip | (clades.shares > least))
    pairs = _recombined(clades, chosen, firsts[chosen])
    if not least:
        return _divisions(clades, pairs, np.zeros(len(pairs)))
    used, seen = len(chosen) - clades.tips, seen_divisions(clades)
    context.note(
        f"CCD0 recombined the {used:,} commonest of {len(clades) - clades.tips:,} clades; the "
        "others are divided only as in the sampled trees (--exact recombines all)"
    )
    pairs = np.sort(np.concatenate([pairs, seen.left * len(clades) + seen.right]))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return _divisions(clades, pairs, np.zeros(len(pairs)), used)


def _divisions(
    clades: Clades, pairs: Ints, shares: Floats, sampled: int | None = None
) -> Divisions:
    left, right = np.divmod(pairs, len(clades))
    found = np.empty(len(pairs), np.int64)
    for some in clades.batches(len(pairs)):
        found[some] = clades.trees.find(clades.bits(left[some]) | clades.bits(right[some]))
    parent = np.where(found < 0, len(clades) - 1, found + clades.tips)
    order = stable_order(clades.keys.argsort(kind="stable").argsort()[left], parent)
    return Divisions(clades, parent[order], left[order], right[order], shares[order], sampled)


class _Index(NamedTuple):
    """Clades by key: those of bucket b are `members[starts[b]:starts[b + 1]]`.

    Attributes:
        splits: The sample's.
        root: The taxa of the root.
        tips: Their number.
        clades: Each one's number in `Clades`.
        folded: (2, clades) the OR of the even and of the odd words, for a quick test of subsets.
    """

    splits: Words
    root: Words
    tips: int
    clades: Ints
    folded: Words
    keys: Words
    starts: Ints
    members: Ints
    shift: np.uint64


def _recombined(clades: Clades, chosen: Ints, firsts: Ints) -> Ints:
    """One child of a clade has its first taxon, so only clades that share it are compared."""
    grouped, groups = chosen[firsts.argsort(kind="stable")], offsets_of(np.bincount(firsts))
    keys, width = clades.keys[grouped], len(chosen).bit_length() + 3
    folded = np.empty((2, len(chosen)), np.uint64)
    for some in clades.batches(len(chosen)):
        bits = clades.bits(grouped[some])
        folded[:, some] = [np.bitwise_or.reduce(bits[:, odd::2], axis=1) for odd in (0, 1)]
    shift = np.uint64(64 - width)
    buckets = ((keys * _GOLDEN_RATIO) >> shift).astype(np.int64)
    starts = offsets_of(np.bincount(buckets, minlength=1 << width)).astype(np.int32)
    taxa = clades.trees.splits, clades.root[0], clades.tips, grouped
    index = _Index(*taxa, folded, keys, starts, buckets.argsort(), shift)
    pairs = np.empty((128 * len(chosen), 2), np.int32)  # Untouched memory costs nothing.
    while (count := _divide(index, groups, np.empty_like(grouped), pairs)) > len(pairs):
        pairs = np.empty((count, 2), np.int32)
    one, other = grouped[pairs[:count].T]
    return np.asarray(np.minimum(one, other) * len(clades) + np.maximum(one, other))


@kernel
def _divide(index: _Index, groups: Ints, parts: Ints, pairs: Ints) -> int:
    """Count the divisions, and write as many as fit. A group's smaller clades come first."""
    count, evens, odds = 0, index.folded[0], index.folded[1]
    for group in range(len(groups) - 1):
        for whole in range(groups[group], groups[group + 1]):
            subsets, even, odd = np.uint64(0), ~evens[whole], ~odds[whole]
            for part in range(np.uint64(groups[group]), np.uint64(whole)):
                parts[subsets] = part  # A branch here would mostly be mispredicted.
                subsets += np.uint64((evens[part] & even) | (odds[part] & odd) == NO_BITS)
            for child in parts[:subsets]:
                rest = _remainder(index, whole, child)
                if rest >= 0 and count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = child, rest
                count += rest >= 0
    return count


@inline
def _remainder(index: _Index, whole: int, part: int) -> int:
    """The clade that completes `part` to `whole`, or -1."""
    key = index.keys[whole] - index.keys[part]
    bucket = np.int64((key * _GOLDEN_RATIO) >> index.shift)
    for slot in range(index.starts[bucket], index.starts[bucket + 1]):
        rest = index.members[slot]
        if index.keys[rest] == key:
            wrong = NO_BITS
            for word in range(len(index.root)):
                one, other = _word(index, part, word), _word(index, rest, word)
                wrong |= (one & other) | ((one | other) ^ _word(index, whole, word))
            if wrong == NO_BITS:
                return int(rest)
    return -1


@inline
def _word(index: _Index, member: int, word: int) -> np.uint64:
    """One word of a clade's bitset."""
    clade = index.clades[member]
    if clade < index.tips:
        return bit(clade) if clade >> 6 == word else NO_BITS
    split = clade - index.tips
    return np.uint64(index.splits[split, word] if split < len(index.splits) else index.root[word])
