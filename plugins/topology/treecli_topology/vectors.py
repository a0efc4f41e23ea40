"""Path difference and Kendall-Colijn: Euclidean distances between vectors over pairs of taxa.

Complete trees go through matrix products, |x - y|² = |x|² + |y|² - 2 x·y. Long vectors are taken
in pieces, each with the entries of a range of taxa.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints, Outline, TreeSet, inline, kernel, outline, spans
from treecli_topology.lanes import LANES, Lanes, lesser, load, signed, spread, store, where_equal

_ENTRIES_AT_ONCE, _ENTRIES_IN_CACHE, _ROWS_AT_ONCE = 1 << 25, 1 << 18, 96
_EXACT_IN_FLOAT32 = 2**24
# A result below this share of what was subtracted from has lost digits: redo it plainly.
_CANCELLED = 1e-4


class Form(NamedTuple):
    """An edge weighs (1 - λ) + λ times its length. `paths` is False for Kendall-Colijn."""

    length_weight: float
    paths: bool
    rooted: bool


class _Depths(NamedTuple):
    """For one tree, the weights of paths from the root, and where its taxa are.

    Attributes:
        gaps: To the last common ancestor of the tips before and at each position.
        tips: To each taxon.
        own: Each taxon's entry with itself: its pendant edge, or its path to the root's leaf.
        has: 1 for each taxon of the tree, else 0.
        positions: Of each taxon.
        ramp: `LANES` ones, then zeros.
        ancestors: For each position, to its last common ancestor with the taxon of each lane.
    """

    gaps: Floats
    tips: Floats
    own: Floats
    has: Floats
    positions: Floats
    ramp: Floats
    ancestors: Floats


@dataclass(frozen=True)
class _Piece:
    """For each `LANES` taxa from `first` to `stop`, their entries with themselves and all later."""

    form: Form
    first: int
    stop: int

    def vectors(self, trees: Outline, some: slice = slice(None)) -> Floats:
        dtype = np.float64 if self.form.length_weight else np.float32
        chosen, taxa = range(len(trees.sizes))[some], trees.tips.shape[1]
        size = LANES * sum(taxa - start for start in range(self.first, self.stop, LANES))
        out = np.empty((len(chosen), size), dtype)
        work = _Depths._make(
            [*np.zeros((6, taxa + 2 * LANES), dtype), np.zeros(taxa * LANES, dtype)]
        )
        work.ramp[:LANES] = 1
        _write(trees, chosen.start, self.form, self.first, self.stop, work, out)
        return out

    def __call__(self, trees: TreeSet, count: int | None = None) -> tuple[Floats, Floats, Floats]:
        """The first `count` vectors less the very first, their squared norms, and that first."""
        vectors = self.vectors(outline(trees), slice(count))
        centre = vectors[0].copy()
        vectors -= centre
        return vectors, _squares(vectors), centre


def block(a: TreeSet, b: TreeSet, widths: Ints | None, form: Form) -> Floats:
    """The distances between complete trees."""
    widths = np.full(len(a), len(b)) if widths is None else np.minimum(widths, len(b))
    out = np.zeros((len(a), widths.max(initial=0)))
    pieces = list(_pieces(form, len(b.taxa), max(len(a), len(b)))) if out.size else []
    for piece in pieces:
        columns, squares, centre = piece(b, out.shape[1]) if pieces[1:] else b.derived(piece)
        for some in spans(len(a), _ROWS_AT_ONCE):
            if a is b and not pieces[1:]:
                rows, own = columns[some], squares[some]
            else:
                rows = piece.vectors(outline(a), some)
                rows -= centre
                own = _squares(rows)
            wanted = slice(widths[some].max())
            out[some, wanted] += _squared_gaps(rows, own, columns[wanted], squares[wanted])
    return np.sqrt(out, out=out)


def paired(a: Outline, b: Outline, form: Form) -> Floats:
    """The distance between the trees at each position, which have the same taxa."""
    out, taxa = np.zeros(len(a.sizes)), a.tips.shape[1]
    for piece in _pieces(form, taxa, 2):
        for some in spans(len(out), _ENTRIES_IN_CACHE / _entries(taxa)):
            gaps = piece.vectors(a, some)
            gaps -= piece.vectors(b, some)
            out[some] += _squares(gaps)
    return np.sqrt(out)


def _entries(taxa: int) -> int:
    return math.comb(taxa + 1, 2)


def _pieces(form: Form, taxa: int, trees: int) -> Iterator[_Piece]:
    count = math.ceil(_entries(taxa) * trees / _ENTRIES_AT_ONCE)
    ends = taxa - np.linspace(taxa**2, 0, count + 1)[1:-1] ** 0.5
    for first, stop in pairwise(sorted({0, *(int(end) & -LANES for end in ends), taxa})):
        yield _Piece(form, first, stop)


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.vecdot(vectors, vectors).astype(np.float64)
    if vectors.dtype == np.float32 and squares.max() >= _EXACT_IN_FLOAT32:
        squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
    return squares


def _squared_gaps(rows: Floats, own: Floats, columns: Floats, squares: Floats) -> Floats:
    """Between two sets of vectors, given with their squared norms.

    Whole numbers come as float32, and stay exact: no partial sum of x·y exceeds |x| |y|.
    """
    is_whole = rows.dtype == np.float32
    if max(own.max(), squares.max(initial=0)) >= _EXACT_IN_FLOAT32:
        rows = rows.astype(np.float64, copy=False)
    sums = own[:, None] + squares
    out: Floats = sums - 2 * (rows @ columns.T)
    if not is_whole:
        near = out < _CANCELLED * sums
        for row in np.flatnonzero(near.any(axis=1)):
            out[row, near[row]] = _squares(columns[near[row]] - rows[row])
    return out


@kernel
def _write(
    trees: Outline, first_tree: int, form: Form, first: int, stop: int, work: _Depths, out: Floats
) -> None:
    """Fill in a piece for each tree from `first_tree` on."""
    taxa = trees.tips.shape[1]
    for index in range(len(out)):
        tips, vector = trees.tips[first_tree + index][: trees.sizes[first_tree + index]], out[index]
        _set_depths(trees, first_tree + index, tips, form, work)
        for start in range(first, stop, LANES):
            _find_ancestors(work, load(work.positions, start), len(tips))
            _write_entries(work, start, taxa, form.paths, vector)
            vector = vector[(taxa - start) * LANES :]


@inline
def _set_depths(trees: Outline, tree: int, tips: Ints, form: Form, out: _Depths) -> None:
    weight = form.length_weight
    out.gaps[:], out.has[:], out.positions[:] = 0.0, 0.0, 0.0
    for edge in range(trees.offsets[tree + 1] - 1, trees.offsets[tree] - 1, -1):
        inside = out.gaps[trees.starts[edge] + 1 : trees.stops[edge]]
        inside[:] = inside[0] + (1 - weight + (weight * trees.lengths[edge, 0] if weight else 0.0))
    for position, taxon in enumerate(tips):
        pendant = 1 - weight + (weight * trees.pendant[tree, taxon, 0] if weight else 0.0)
        depth = max(out.gaps[position], out.gaps[position + 1]) + pendant
        out.tips[taxon], out.has[taxon], out.positions[taxon] = depth, 1.0, position
        out.own[taxon] = (depth + (1 - weight)) * form.rooted if form.paths else pendant


@inline
def _find_ancestors(work: _Depths, positions: Lanes, tips: int) -> None:
    """The depth of two tips' last common ancestor is the least of the gaps between them."""
    out = work.ancestors
    zero, one, endless = spread(out, 0), spread(out, 1), spread(out, math.inf)
    least, here = zero, zero
    for position in range(tips):
        least = lesser(least, spread(out, work.gaps[position]))
        store(out, position * LANES, least)
        least, here = where_equal(here, positions, endless, least), here + one
    least = zero
    for step in range(tips):
        position, here = tips - 1 - step, here - one
        least = lesser(least, spread(out, work.gaps[np.uint64(position + 1)]))
        store(out, position * LANES, load(out, position * LANES) + least)
        least = where_equal(here, positions, endless, least)


@inline
def _write_entries(work: _Depths, start: int, taxa: int, paths: bool, out: Floats) -> None:
    """For each taxon from `start` on, its entries with the `LANES` taxa there that precede it."""
    depths, has = load(work.tips, start), load(work.has, start)
    for index in range(taxa - start):
        taxon = np.uint64(start + index)
        entry = load(work.ancestors, signed(work.positions[taxon]) * LANES)
        if paths:
            entry = depths - entry + (spread(out, work.tips[taxon]) - entry)
        store(out, index * LANES, entry * has * spread(out, work.has[taxon]))
    for index in range(min(LANES, taxa - start)):
        store(out, index * LANES, load(out, index * LANES) * load(work.ramp, LANES - index))
        out[index * LANES + index] = work.own[start + index] * work.has[start + index]
