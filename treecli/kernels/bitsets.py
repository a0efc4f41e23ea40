"""Tables of splits as bitsets: taxon i is bit i % 64 of word i // 64."""

import numpy as np

from treecli.kernels.arrays import Bools, Ints, Words, frozen
from treecli.kernels.bits import NO_BITS, bit, lowest_bit, popcount, without_lowest
from treecli.kernels.jit import inline, kernel
from treecli.kernels.sorting import stable_order
from treecli.system.spans import spans

_WORDS_AT_ONCE = 1 << 17  # Keeps temporaries small.
_MOST_NARROW_WORDS = 32
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)


def word_count(taxa: int) -> int:
    """Words in a bitset over this many taxa."""
    return max(1, -(-taxa // 64))


def pack(members: Bools) -> Words:
    """Rows of booleans as bitsets."""
    packed = np.zeros((len(members), 8 * word_count(members.shape[1])), np.uint8)
    packed[:, : -(-members.shape[1] // 8)] = np.packbits(members, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(bitsets: Words, taxa: int) -> Bools:
    """Bitsets as rows of booleans."""
    as_bytes = np.ascontiguousarray(bitsets).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=taxa, bitorder="little").view(np.bool_)


def all_members(bitsets: Words) -> Ints:
    """The members of each bitset in turn, ascending. Empty words cost next to nothing."""
    words = np.flatnonzero(bitsets)
    bits = np.flatnonzero(unpack(bitsets.take(words)[:, None], 64))
    return np.asarray(64 * (words % bitsets.shape[1])[bits >> 6] + (bits & 63))


def member_counts(bitsets: Words) -> Ints:
    """The number of members of each bitset."""
    counts = np.empty(len(bitsets), np.int64)
    _count_members(frozen(bitsets), counts)
    return counts


def first_members(bitsets: Words) -> Ints:
    """The lowest member of each non-empty bitset."""
    firsts = np.empty(len(bitsets), np.int64)
    _find_first_members(frozen(bitsets), firsts)
    return firsts


def distinct(bitsets: Words) -> tuple[Words, Ints]:
    """The distinct rows, and the index of each row among them. `bitsets` may be overwritten.

    They are ordered by size and then first member. No two splits of one tree agree in both, so a
    tree's edges have one order, children before parents, whatever other trees share its table.
    """
    firsts = SplitIndex(bitsets).firsts
    kept: Ints = np.arange(len(firsts), dtype=np.int32)
    kept = _in_order(bitsets, kept[firsts == kept])
    rank = np.empty(len(firsts), np.int32)
    rank[kept] = np.arange(len(kept), dtype=np.int32)
    rows = rank[firsts]
    del rank, firsts
    if not _is_wide(bitsets):
        return bitsets.take(kept, axis=0), rows
    # A second table of wide rows might not fit.
    _gather_in_place(bitsets, kept, np.tile(np.arange(len(bitsets), dtype=np.int32), (2, 1)))
    table = bitsets[: len(kept)]
    whole = bitsets if bitsets.base is None else bitsets.base
    return table if 4 * table.nbytes > 3 * whole.nbytes else table.copy(), rows


def _is_wide(bitsets: Words) -> bool:
    return bool(bitsets.shape[1] > _MOST_NARROW_WORDS)


def _in_order(bitsets: Words, rows: Ints) -> Ints:
    first, size = np.empty((2, len(rows)), np.uint32)
    for piece in pieces(bitsets, len(rows)):
        some = bitsets.take(rows[piece], axis=0)
        first[piece], size[piece] = first_members(some), member_counts(some)
    return rows[stable_order(first, size)]


def compacted(bitsets: Words, rows: Ints) -> Words:
    """`bitsets[rows]` for ascending rows, written over `bitsets`."""
    kept = bitsets[: len(rows)]
    for piece in pieces(kept):
        kept[piece] = bitsets.take(rows[piece], axis=0)
    return kept


def complement(bitsets: Words, rows: Ints, wholes: Words, owners: Ints) -> None:
    """Replace each of `rows` by the rest of its owner's row in `wholes`."""
    for piece in pieces(bitsets, len(rows)):
        bitsets[rows[piece]] ^= wholes[owners[rows[piece]]]


def renumbered(bitsets: Words, targets: Ints, count: int) -> Words:
    """Bitsets over `count` members, in which member i has become `targets[i]`, or left if -1."""
    out = np.zeros((len(bitsets), word_count(count)), np.uint64)
    _move_members(frozen(bitsets), pack(targets[None] >= 0)[0], frozen(targets, np.int64), out)
    return out


def pieces(table: np.ndarray, count: int | None = None) -> list[slice]:
    """Slices over `count` rows like those of `table`, by default all, each of about a megabyte."""
    return spans(len(table) if count is None else count, _WORDS_AT_ONCE // table.shape[1])


class SplitIndex:
    """A hash table over bitsets. `firsts[i]` is the first row equal to row i."""

    def __init__(self, bitsets: Words) -> None:
        self._rows = frozen(bitsets)
        slots_a_row = 32 if _is_wide(bitsets) else 2  # A collision compares two whole rows.
        self._table = np.full(slots_a_row << len(bitsets).bit_length(), -1, np.int32)
        self.firsts = self._probe(bitsets, insert=True)

    def find(self, bitsets: Words) -> Ints:
        """The row that equals each of `bitsets`, or -1."""
        return self._probe(bitsets, insert=False)

    def _probe(self, bitsets: Words, insert: bool) -> Ints:
        found = np.empty(len(bitsets), np.int32)
        _locate(self._rows, self._table, frozen(bitsets), insert, found)
        return found


@kernel
def _count_members(bitsets: Words, counts: Ints) -> None:
    for row in range(len(bitsets)):
        count = 0
        for word in bitsets[row]:
            count += popcount(word)
        counts[row] = count


@kernel
def _find_first_members(bitsets: Words, firsts: Ints) -> None:
    for row in range(len(bitsets)):
        word = 0
        while word < bitsets.shape[1] - 1 and bitsets[row, word] == NO_BITS:
            word += 1
        firsts[row] = 64 * word + lowest_bit(bitsets[row, word])


@kernel
def _gather_in_place(bitsets: Words, rows: Ints, tracks: Ints) -> None:
    """Swap the distinct `rows` to the top. `tracks` has each row's place, and each place's row."""
    places, occupants = tracks[0], tracks[1]
    for place in range(len(rows)):
        other, displaced = places[rows[place]], occupants[place]
        places[displaced], occupants[other] = other, displaced
        upper, lower = bitsets[place], bitsets[other]
        for word in range(len(upper)):
            upper[word], lower[word] = lower[word], upper[word]


@kernel
def _move_members(bitsets: Words, kept: Words, targets: Ints, out: Words) -> None:
    for row in range(len(bitsets)):
        for word in range(bitsets.shape[1]):
            members = bitsets[row, word] & kept[word]
            while members != NO_BITS:
                target = targets[np.uint64(64 * word + lowest_bit(members))]
                members = without_lowest(members)
                out[row, np.uint64(target >> 6)] |= bit(target)


@kernel
def _locate(rows: Words, table: Ints, queries: Words, insert: bool, found: Ints) -> None:
    mask = len(table) - 1
    for query in range(len(queries)):  # Hashing apart lets the probes' cache misses overlap.
        found[query] = _hash(queries[query]) & mask
    for query in range(len(queries)):
        slot = np.int64(found[query])
        while table[slot] >= 0 and not _equal(rows[table[slot]], queries[query]):
            slot = (slot + 1) & mask
        if insert and table[slot] < 0:
            table[slot] = query
        found[query] = table[slot]


@inline
def _hash(bitset: Words) -> np.int64:
    """A sum of mixed words, so that no multiplication waits for another."""
    total, salt = NO_BITS, NO_BITS
    for word in bitset:
        salt += _GOLDEN_RATIO
        mixed = (word ^ salt) * _GOLDEN_RATIO
        total += (mixed ^ (mixed >> _HALF_WORD)) * _GOLDEN_RATIO
    return np.int64(total >> _HALF_WORD)


@inline
def _equal(first: Words, second: Words) -> bool:
    difference = NO_BITS
    for word in range(len(first)):
        difference |= first[word] ^ second[word]
    return bool(difference == NO_BITS)
