"""Pairs of trees cut to the taxa that they share, for metrics that take differing taxa.

With a tree's tips in drawing order, each clade is a run of them. So running sums over the shared
tips give each cut clade's size, and the sum of its taxa's random 64-bit keys, in constant time.
Splits with equal sums are the same; two that differ agree by chance once in 2⁶³.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treecli.data.store import TreeArrays
from treecli.data.treeset import TreeSet
from treecli.data.values import FEWEST_SHARED
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Floats, Ints, Words, frozen
from treecli.kernels.bits import NO_BITS, lowest_bit, popcount
from treecli.kernels.jit import inline, kernel
from treecli.system.spans import spans

_WORDS_A_BATCH = 1 << 16  # Stays in cache.
_SLOTS_A_TAXON = 32  # So sparse a hash table that probes seldom collide.


class Outline(NamedTuple):
    """Trees with their tips in drawing order, so that each clade is a run of them.

    Attributes:
        offsets: As in `TreeSet`; an edge comes after those below it.
        ids: Each inner edge's split.
        starts: Edge e of tree i has `tips[i, starts[e]:stops[e]]` below it.
        stops: See `starts`.
        tips: (trees, taxa) the taxa in order. Only the first `sizes[i]` are in tree i.
        sizes: (trees,) the number of tips.
        lengths: As in `TreeSet`.
        pendant: As in `TreeSet`.
    """

    offsets: Ints
    ids: Ints
    starts: Ints
    stops: Ints
    tips: Ints
    sizes: Ints
    lengths: Floats
    pendant: Floats


class Joined(NamedTuple):
    """The distinct inner splits of each pair of cut trees. Side 0 is the first tree.

    Attributes:
        offsets: Pair i owns splits `offsets[i]:offsets[i + 1]`.
        sides: For each split: 1 if only the first tree has it, 2 if only the second, 3 if both.
        lengths: (2, splits, dimension) the merged edges' sums; 0 in a tree that lacks the split.
        pendant: (2, pairs, taxa, dimension) likewise; 0 for a taxon that is not shared.
        edge_offsets: (2, pairs + 1) which edges each cut tree owns.
        ids: (2, edges) the split of each.
        sources: (2, edges) one of the uncut edges that merged into it.
        starts: (2, edges) as in `Outline`, if that was asked for; likewise `stops`.
        stops: See `starts`.
        tips: (2, pairs, taxa) as in `Outline`.
        sizes: (pairs,) the number of shared taxa.
    """

    offsets: Ints
    sides: Ints
    lengths: Floats
    pendant: Floats
    edge_offsets: Ints
    ids: Ints
    sources: Ints
    starts: Ints
    stops: Ints
    tips: Ints
    sizes: Ints


class _Scratch(NamedTuple):
    """For one tree, the running sums and what is left of its edges; for the pair, a hash table."""

    keys: Words
    ranks: Ints
    sums: Words
    kept_edges: Ints
    kept_keys: Words
    table: Ints
    split_keys: Words


@dataclass(frozen=True)
class Cut:
    """A batch of pairs, `a[rows[i]]` and `b[columns[i]]`, to be cut to their shared taxa.

    Edges that come to cut off the same taxa merge, and their lengths add. The root of a rooted
    tree moves to the last common ancestor of the shared taxa.
    """

    a: TreeSet
    b: TreeSet
    rows: Ints
    columns: Ints

    def joined(self, *, lengths: bool, runs: bool = False) -> Joined:
        """The splits of the pairs. Without `lengths`, edge attributes have dimension 0."""
        pairs, taxa, dimension = len(self.rows), len(self.a.taxa), self.a.dimension * lengths
        a, b = outline(self.a), outline(self.b)
        edges = np.diff(a.offsets)[self.rows] + np.diff(b.offsets)[self.columns]
        room = int(edges.sum()) + 2
        out = Joined(
            offsets=np.ones(pairs + 1, np.int64),  # Split 0 is what an empty slot points to.
            sides=np.zeros(room, np.uint8),
            lengths=np.zeros((2, room, dimension)),
            pendant=np.zeros((2, pairs, taxa, dimension)),
            edge_offsets=np.zeros((2, pairs + 1), np.int64),
            ids=np.empty((2, room), np.int32),
            sources=np.empty((2, room), np.uint32),
            starts=np.empty((2, room * runs), np.uint32),
            stops=np.empty((2, room * runs), np.uint32),
            tips=np.zeros((2, pairs, taxa), np.uint32),
            sizes=np.empty(pairs, np.int64),
        )
        work = _Scratch(
            keys=_keys(taxa),
            ranks=np.zeros(taxa + 1, np.uint32),
            sums=np.zeros(taxa + 1, np.uint64),
            kept_edges=np.empty(taxa + 1, np.uint32),
            kept_keys=np.empty(taxa + 1, np.uint64),
            table=np.zeros(1 << (_SLOTS_A_TAXON * taxa).bit_length(), np.uint32),
            split_keys=np.empty(room, np.uint64),
        )
        present, trees = (self.a.present, self.b.present), (self.rows, self.columns)
        _join((a, b), present, trees, self.a.rooted, work, out)
        return out

    def outlines(self, *, lengths: bool) -> tuple[Outline, Outline]:
        """The first trees and the second. A split that a pair shares has one id in both."""
        joined = self.joined(lengths=lengths, runs=True)

        def side_of(side: int) -> Outline:
            edges = side, slice(joined.edge_offsets[side, -1])
            ids, runs = joined.ids[edges], (joined.starts[edges], joined.stops[edges])
            merged = joined.lengths[side].take(ids, axis=0), joined.pendant[side]
            columns = joined.edge_offsets[side], ids, *runs, joined.tips[side], joined.sizes
            return Outline._make(map(frozen, (*columns, *merged)))

        return side_of(0), side_of(1)

    def trees(self) -> tuple[TreeArrays, TreeArrays]:
        """The first trees and the second, with one table of splits, as in `outlines`.

        A tree's edges run from small clades to large, but its `ids` need not ascend.
        """
        joined, rooted = self.joined(lengths=True), self.a.rooted
        shared = self.a.derived(_present)[self.rows] & self.b.derived(_present)[self.columns]
        splits = np.zeros((joined.offsets[-1], shared.shape[1]), np.uint64)
        table, scratch = frozen(splits), np.empty((3, len(self.a.taxa) + 1), np.uint32)

        def side_of(side: int, uncut: TreeSet) -> TreeArrays:
            offsets = joined.edge_offsets[side]
            ids = joined.ids[side, : offsets[-1]]
            sources = joined.sources[side]
            _cut_clades(uncut.arrays, sources, offsets, shared, rooted, scratch, ids, splits)
            lengths = joined.lengths[side].take(ids, axis=0)
            return TreeArrays(table, *map(frozen, (offsets, ids, lengths, joined.pendant[side])))

        return side_of(0, self.a), side_of(1, self.b)


def outline(trees: TreeSet) -> Outline:
    """The trees as runs of tips, computed once for a set."""
    return trees.derived(_outline)


def cut_block(
    a: TreeSet,
    b: TreeSet,
    widths: Ints | None,
    whole: Callable[[TreeSet, TreeSet, Ints | None], Floats],
    measure: Callable[[Cut], Floats],
) -> Floats:
    """`Metric.block` for trees that may lack taxa; NaN for a pair that shares under four.

    `whole` is the block for complete trees, and `measure` gives the distances of other pairs.
    """
    if a.complete and b.complete:
        return whole(a, b, widths)
    widths = np.full(len(a), len(b)) if widths is None else widths
    out, wanted = np.zeros((len(a), len(b))), np.arange(len(b)) < widths[:, None]
    rows, columns = (np.flatnonzero(trees.present.all(axis=1)) for trees in (a, b))
    if len(rows) and len(columns):
        complete = a.derived(_complete_trees), b.derived(_complete_trees)
        found = whole(*complete, np.searchsorted(columns, widths[rows]))
        out[np.ix_(rows, columns[: found.shape[1]])] = found
        wanted[np.ix_(rows, columns)] = False
    rows, columns = np.nonzero(wanted)
    out[wanted] = _measure_pairs(a, b, rows, columns, measure)
    return out


def cut_paired(a: TreeSet, b: TreeSet, measure: Callable[[Cut], Floats]) -> Floats:
    """`Metric.paired` for trees that may lack taxa, as in `cut_block`."""
    if len(a) != len(b):
        raise ValueError("pairing needs sets of equal size")
    return _measure_pairs(a, b, np.arange(len(a)), np.arange(len(b)), measure)


def _measure_pairs(
    a: TreeSet, b: TreeSet, rows: Ints, columns: Ints, measure: Callable[[Cut], Floats]
) -> Floats:
    words = bitsets.word_count(len(a.taxa))
    size = _WORDS_A_BATCH // (len(a.taxa) * max(words // 4, a.dimension))
    shared = np.zeros(len(rows), np.int64)
    for first, second in zip(a.derived(_present).T, b.derived(_present).T, strict=True):
        shared += np.bitwise_count(first[rows] & second[columns])
    out = np.full(len(rows), np.nan)
    defined = np.flatnonzero(shared >= min(FEWEST_SHARED, len(a.taxa)))
    for batch in spans(len(defined), size):
        some = defined[batch]
        out[some] = measure(Cut(a, b, frozen(rows[some]), frozen(columns[some])))
    return out


def _complete_trees(trees: TreeSet) -> TreeSet:
    return trees[trees.present.all(axis=1)]


def _present(trees: TreeSet) -> Words:
    return bitsets.pack(trees.present)


@functools.lru_cache(maxsize=8)
def _keys(taxa: int) -> Words:
    return frozen(np.random.default_rng(0).bit_generator.random_raw(taxa))


def _outline(trees: TreeSet) -> Outline:
    nodes, edges = trees.nodes()
    is_tip, sizes = nodes.codes >= 0, trees.present.sum(axis=1, dtype=np.int64)
    tips = np.zeros(trees.present.shape, np.uint32)
    tips[np.arange(len(trees.taxa)) < sizes[:, None]] = nodes.codes[is_tip]
    stops = np.empty(len(trees.ids), np.int64)
    stops[edges[edges >= 0]] = np.cumsum(is_tip)[edges >= 0]
    stops -= (np.cumsum(sizes) - sizes)[trees.edge_trees]
    starts = stops - bitsets.member_counts(trees.splits)[trees.ids]
    runs = frozen(starts, np.uint32), frozen(stops, np.uint32), frozen(tips), frozen(sizes)
    return Outline(trees.offsets, trees.ids, *runs, trees.lengths, trees.pendant)


@kernel
def _join(
    sets: tuple[Outline, Outline],
    present: tuple[Bools, Bools],
    trees: tuple[Ints, Ints],
    rooted: bool,
    work: _Scratch,
    out: Joined,
) -> None:
    for pair in range(len(out.sizes)):
        out.offsets[pair + 1] = out.offsets[pair]
        for side in range(2):
            own, tree, tips = sets[side], trees[side][pair], out.tips[side, pair]
            wanted = present[1 - side][trees[1 - side][pair]]
            size = _sum_shared_tips(own.tips[tree][: own.sizes[tree]], wanted, work, tips)
            out.sizes[pair] = size
            kept = _keep_inner_edges(own, tree, size, rooted, work)
            _enter_splits(own.lengths, kept, side, pair, work, out)
            if out.starts.size:
                _rank_runs(own, side, pair, work.ranks, out)
            _merge_pendant(own, tree, tips[:size], rooted, work.ranks, out.pendant[side, pair])


@inline
def _sum_shared_tips(tips: Ints, wanted: Bools, work: _Scratch, out: Ints) -> int:
    """Fill in the running sums, list the shared tips, and return their number."""
    rank, total = NO_BITS, NO_BITS
    for position in range(len(tips)):
        out[rank] = taxon = tips[position]
        rank += np.uint64(wanted[taxon])
        total += work.keys[taxon] * np.uint64(wanted[taxon])
        work.ranks[position + 1], work.sums[position + 1] = rank, total
    return int(np.int64(rank))


@inline
def _keep_inner_edges(own: Outline, tree: int, taxa: int, rooted: bool, work: _Scratch) -> int:
    """List the edges that stay inner edges. Unrooted, a split's key is the lesser side's sum."""
    largest, total, kept = taxa - 2 + rooted, work.sums[own.sizes[tree]], NO_BITS
    for edge in range(np.uint64(own.offsets[tree]), np.uint64(own.offsets[tree + 1])):
        start, stop = own.starts[edge], own.stops[edge]
        size = np.int64(work.ranks[stop]) - np.int64(work.ranks[start])
        key = work.sums[stop] - work.sums[start]
        work.kept_edges[kept], work.kept_keys[kept] = edge, key if rooted else min(key, total - key)
        kept += np.uint64((size > 1) & (size <= largest))
    return int(np.int64(kept))


@inline
def _enter_splits(
    lengths: Floats, kept: int, side: int, pair: int, work: _Scratch, out: Joined
) -> None:
    """Find or add each kept edge's split. Slots that point before this pair count as empty."""
    first, end = np.uint64(out.offsets[pair]), np.uint64(out.offsets[pair + 1])
    mask, flag = np.uint64(len(work.table) - 1), np.uint8(1 << side)
    ids, sources = out.ids[side], out.sources[side]
    written = np.uint64(out.edge_offsets[side, pair])
    for index in range(kept):
        key, edge = work.kept_keys[index], work.kept_edges[index]
        slot = key & mask
        while (work.table[slot] >= first) & (work.split_keys[work.table[slot]] != key):
            slot = (slot + np.uint64(1)) & mask
        is_new = work.table[slot] < first
        split = end if is_new else np.uint64(work.table[slot])
        work.table[slot], work.split_keys[end] = split, key
        end += np.uint64(is_new)
        ids[written], sources[written] = split, edge
        written += np.uint64(out.sides[split] < flag)
        out.sides[split] |= flag
        for component in range(out.lengths.shape[2]):
            out.lengths[side, split, component] += lengths[edge, component]
    out.offsets[pair + 1], out.edge_offsets[side, pair + 1] = end, written


@inline
def _rank_runs(own: Outline, side: int, pair: int, ranks: Ints, out: Joined) -> None:
    offsets = out.edge_offsets[side]
    for edge in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
        out.starts[side, edge] = ranks[own.starts[out.sources[side, edge]]]
        out.stops[side, edge] = ranks[own.stops[out.sources[side, edge]]]


@inline
def _merge_pendant(
    own: Outline, tree: int, tips: Ints, rooted: bool, ranks: Ints, out: Floats
) -> None:
    """The pendant edges of `tips`, with the inner edges that have come to cut off one of them."""
    last = len(tips) - 1
    for component in range(out.shape[1]):
        for taxon in tips:
            out[taxon, component] = own.pendant[tree, taxon, component]
        for edge in range(np.uint64(own.offsets[tree]), np.uint64(own.offsets[tree + 1])):
            rank = np.int64(ranks[own.starts[edge]])
            size = np.int64(ranks[own.stops[edge]]) - rank
            if size == 1 or (size == last and not rooted):
                taxon = tips[np.uint64(rank if size == 1 else (1 - rank) * last)]
                out[taxon, component] += own.lengths[edge, component]


@kernel
def _cut_clades(
    uncut: TreeArrays,
    sources: Ints,
    offsets: Ints,
    shared: Words,
    rooted: bool,
    scratch: Ints,
    ids: Ints,
    splits: Words,
) -> None:
    """Write the bitset of each edge of one side, and sort each tree's `ids` by size."""
    sizes, places, unsorted = scratch[0], scratch[1], scratch[2]
    for pair in range(len(shared)):
        own, edges = ids[offsets[pair] : offsets[pair + 1]], sources[offsets[pair] :]
        places[:] = 0
        for index in range(len(own)):
            clade, unsorted[index] = uncut.splits[np.uint32(uncut.ids[edges[index]])], own[index]
            sizes[index] = _cut_clade(clade, shared[pair], rooted, splits[unsorted[index]])
            places[sizes[index]] += 1
        total = 0
        for size in range(len(places)):
            places[size], total = total, total + places[size]
        for index in range(len(own)):
            own[places[sizes[index]]] = unsorted[index]
            places[sizes[index]] += 1


@inline
def _cut_clade(clade: Words, shared: Words, rooted: bool, out: Words) -> int:
    """Write the shared taxa of a clade, if unrooted the side without the first, and count them."""
    word, size = 0, 0
    while shared[word] == NO_BITS:
        word += 1
    holds_first = clade[word] >> np.uint64(lowest_bit(shared[word])) & np.uint64(not rooted)
    for word in range(len(out)):
        out[word] = (clade[word] ^ (NO_BITS - holds_first)) & shared[word]
        size += popcount(out[word])
    return size
