"""The arrays that hold a set of trees, and taking and joining their rows.

The functions that build, edit and write trees work on a `TreeStore`; `TreeSet` gathers them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from treecli.data.columns import Column, EdgeColumn, as_objects, gaps, joined_tree_columns
from treecli.data.records import Records, place
from treecli.errors import InputError
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Floats, Ints, Words, frozen, offsets_of, owners
from treecli.system.memory import require_memory
from treecli.system.spans import spans
from treecli.wording import counted

_BYTES_AT_ONCE = 1 << 23  # Keeps temporaries small.
_BYTES_IN_SMALL_ARRAYS = 1 << 25
_SPARE_FOR_JOINING = 1.3  # Joining copies the parts, and needs a hash table besides.
_MOST_NEW_TO_BORROW = 0.75  # Unrelated trees gain nothing from a copy of their new splits.
_DTYPES = {
    "splits": np.uint64,
    "offsets": np.int64,
    "ids": np.int32,
    "lengths": np.float64,
    "pendant": np.float64,
    "present": np.bool_,
    "records": None,
}


class TreeArrays(NamedTuple):
    """The columns of a TreeSet in a form that kernels accept."""

    splits: Words
    offsets: Ints
    ids: Ints
    lengths: Floats
    pendant: Floats


@dataclass(frozen=True, eq=False, repr=False)
class TreeStore:
    """Trees as columns.

    Attributes:
        taxa: Names, sorted.
        splits: (splits, words) bitsets of the distinct inner splits, smallest first. A rooted
            tree stores clades; an unrooted one, the side without its first taxon.
        offsets: Tree i owns rows `offsets[i]:offsets[i + 1]` of `ids` and `lengths`.
        ids: Each inner edge's row in `splits`, ascending within a tree.
        lengths: (edges, dimension) attributes of inner edges; NaN where the source gave none.
        pendant: (trees, taxa, dimension) attributes of pendant edges; 0 for absent taxa.
        present: (trees, taxa) which taxa each tree has.
        records: Each tree's name, source, number, line, chain, generation, weight and rooting.
        columns: Other facts about each tree, by name: numbers with NaN, or text with "".
        edge_columns: Supports and annotations, by name.
    """

    taxa: tuple[str, ...]
    splits: Words
    offsets: Ints
    ids: Ints
    lengths: Floats
    pendant: Floats
    present: Bools
    records: Records
    columns: Mapping[str, Column] = field(default_factory=dict)
    edge_columns: Mapping[str, EdgeColumn] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, dtype in _DTYPES.items():
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def arrays(self) -> TreeArrays:
        """The columns, for kernels."""
        return TreeArrays(self.splits, self.offsets, self.ids, self.lengths, self.pendant)

    @cached_property
    def edge_trees(self) -> Ints:
        """The tree that each inner edge belongs to."""
        return frozen(owners(self.offsets))

    @property
    def dimension(self) -> int:
        """Numbers on each edge: 1 for ordinary lengths."""
        return int(self.pendant.shape[2])

    @property
    def weighted(self) -> bool:
        """Whether the weights differ."""
        return bool((self.records["weight"] != self.records["weight"][:1]).any())

    def place(self, index: int) -> str:
        """The file, number and line of a tree, for messages."""
        return place(self.records[index])

    def with_records(self, **columns: Any) -> Self:
        """The same trees with some columns of `records` replaced, such as `weight` or `name`."""
        records = self.records.copy()
        for name, values in columns.items():
            records[name] = values
        return replace(self, records=records)


Trees = TypeVar("Trees", bound=TreeStore)


def taken(trees: Trees, rows: Ints) -> Trees:
    """The trees at `rows`, with a table of their own splits."""
    starts = trees.offsets[:-1][rows]
    counts = trees.offsets[1:][rows] - starts
    offsets = offsets_of(counts)
    edges = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
    return with_edges(trees, edges, offsets, rows)


def with_edges(trees: Trees, edges: Ints, offsets: Ints, rows: Ints | slice) -> Trees:
    """The trees at `rows`, with only the inner `edges`, which `offsets` shares among them."""
    used, ids = _renumber(trees.ids[edges], len(trees.splits))
    splits = trees.splits
    if len(used) < len(splits):
        what = f"copying trees of {len(trees.taxa):,} taxa"
        require_memory(8 * len(used) * splits.shape[1], what, "use fewer taxa (--keep-taxa)")
        splits = splits.take(used, axis=0)
    return type(trees)(
        trees.taxa,
        splits,
        offsets,
        ids,
        trees.lengths.take(edges, axis=0),
        trees.pendant[rows],
        trees.present[rows],
        trees.records[rows],
        {name: values[rows] for name, values in trees.columns.items()},
        {
            name: EdgeColumn(inner[edges], tips[rows], root[rows], merge)
            for name, (inner, tips, root, merge) in trees.edge_columns.items()
        },
    )


def pieces(trees: Trees) -> Iterator[tuple[slice, Trees]]:
    """Runs of trees so short that a bitset for each of their edges takes little memory."""
    bytes_a_tree = 8 * max(1, len(trees.taxa)) * (trees.splits.shape[1] + 4)
    runs = spans(len(trees), _BYTES_AT_ONCE / bytes_a_tree) or [slice(0, 0)]
    for rows in runs:
        yield rows, taken(trees, np.arange(rows.start, rows.stop)) if runs[1:] else trees


def piecewise(trees: Trees, edit: Callable[[slice, Trees], Trees]) -> Trees:
    """`edit(rows, trees[rows])` for each of the `pieces`, joined."""
    pile: Pile[Trees] = Pile(f"editing {counted(len(trees), 'tree')}")
    for rows, some in pieces(trees):
        pile.add(edit(rows, some))
        del some
    return pile.joined()


class Pile(Generic[Trees]):
    """Sets that wait to be joined. Some are joined early, to keep the peak of memory low.

    Large trees tend to share most of their splits, which are wide. So a later part drops those
    that the first has too, and refers to row r of the first by the id `~r`.
    `job` names what is refused if there would be no room to join the parts.
    """

    def __init__(self, job: str) -> None:
        self.parts: list[Trees] = []
        self._job = job
        self._bytes = self._settled = self._settled_bytes = 0
        self._first_splits: bitsets.SplitIndex | None = None
        self._borrows = False

    def add(self, part: Trees) -> None:
        """Put `part` last."""
        is_wide = bool(self.parts) and self.parts[0].splits.nbytes > _BYTES_AT_ONCE
        if is_wide and part.taxa == self.parts[0].taxa:
            part = self._borrowing(part)
        self.parts.append(part)
        self._bytes += _bytes_held(part)
        del part
        if len(self.parts) == 1:
            self._settled, self._settled_bytes = 1, self._bytes
            return
        require_memory(_SPARE_FOR_JOINING * self._bytes, self._job, "read fewer with --thin")
        fresh = self._bytes - self._settled_bytes
        if self._borrows and fresh > self._settled_bytes:
            self._join_from(0)
        elif not is_wide and fresh > _BYTES_IN_SMALL_ARRAYS:
            self._join_from(self._settled)  # Only large arrays go back to the system when freed.

    def joined(self) -> Trees:
        """All parts as one set."""
        self._join_from(0)
        return self.parts.pop()

    def _borrowing(self, part: Trees) -> Trees:
        self._first_splits = self._first_splits or bitsets.SplitIndex(self.parts[0].splits)
        rows = self._first_splits.find(part.splits)
        if np.count_nonzero(is_new := rows < 0) >= _MOST_NEW_TO_BORROW * len(rows):
            return part
        self._borrows = True
        ids = np.where(is_new, np.cumsum(is_new) - 1, ~rows)[part.ids]
        return replace(part, splits=part.splits[is_new], ids=ids)

    def _join_from(self, start: int) -> None:
        self._first_splits, self._borrows = None, False
        tail, self.parts[start:] = self.parts[start:], []
        self.parts.append(joined(tail))
        self._settled = len(self.parts)
        self._bytes = self._settled_bytes = sum(map(_bytes_held, self.parts))


def _bytes_held(trees: TreeStore) -> int:
    columns = (part for column in trees.edge_columns.values() for part in column[:3])
    return sum(array.nbytes for array in (*trees.arrays, trees.records, *columns))


def joined(sets: list[Trees]) -> Trees:
    """The trees of all `sets`, on all their taxa. The list is emptied, to free them early."""
    if len(sets) == 1:
        return sets.pop()
    require_one_dimension(sets)
    kind = type(sets[0])
    taxa = tuple(sorted(set().union(*{trees.taxa for trees in sets})))
    sizes = [(len(trees), len(trees.ids), len(trees.splits)) for trees in sets]
    rows, edges, table = (offsets_of(counts) for counts in zip(*sizes, strict=True))
    columns = joined_tree_columns([trees.columns for trees in sets], np.diff(rows).tolist())
    records = np.concatenate([trees.records for trees in sets])
    offsets = offsets_of(np.concatenate([np.diff(trees.offsets) for trees in sets]))

    # Untouched pages take no memory, so these grow as the sets are freed.
    splits = np.empty((table[-1], bitsets.word_count(len(taxa))), np.uint64)
    ids, lengths = np.empty(edges[-1], np.int32), np.empty((edges[-1], sets[0].dimension))
    present = np.empty((rows[-1], len(taxa)), np.bool_)
    pendant = np.empty((*present.shape, lengths.shape[1]))
    notes = _empty_edge_columns(sets, len(ids), present.shape)
    for index in reversed(range(len(sets))):
        trees = relabelled(sets.pop(), taxa)
        own_rows, own_edges = slice(*rows[index : index + 2]), slice(*edges[index : index + 2])
        splits[table[index] : table[index + 1]] = trees.splits
        # A negative id is a row of the first set: see `Pile`.
        ids[own_edges] = np.where(trees.ids < 0, ~trees.ids, trees.ids + int(table[index]))
        lengths[own_edges] = trees.lengths
        pendant[own_rows], present[own_rows] = trees.pendant, trees.present
        for name, column in notes.items():
            _fill(column, own_edges, own_rows, trees.edge_columns.get(name))
    del trees
    splits, renumbered = bitsets.distinct(splits)
    for piece in bitsets.pieces(ids[:, None]):
        ids[piece] = renumbered[ids[piece]]
    arrays = splits, offsets, ids, lengths, pendant, present
    return kind(taxa, *arrays, records, columns, notes)


def relabelled(trees: Trees, taxa: tuple[str, ...], names: Sequence[str] = ()) -> Trees:
    """Move each taxon, or its new name among `names`, to its place in `taxa`, if it has one.

    The splits stay in standard form only if no taxon is lost and their order is kept.
    """
    if tuple(names or trees.taxa) == taxa:
        return replace(trees, taxa=taxa) if names else trees
    index = {name: position for position, name in enumerate(names or trees.taxa)}
    origins = np.array([index.get(name, -1) for name in taxa], np.int64)

    def moved(values: Column, gap: Any) -> Column:
        values = values.take(origins, axis=1)
        values[:, origins < 0] = gap
        return values

    targets = np.full(len(trees.taxa), -1)
    targets[origins[origins >= 0]] = np.flatnonzero(origins >= 0)
    splits = bitsets.renumbered(trees.splits, targets, len(taxa))
    notes = {
        name: column._replace(tips=moved(column.tips, gaps(1, column.tips.dtype)))
        for name, column in trees.edge_columns.items()
    }
    tips = {"pendant": moved(trees.pendant, 0), "present": moved(trees.present, False)}
    return replace(trees, taxa=taxa, splits=splits, edge_columns=notes, **tips)  # type: ignore[arg-type]


def require_one_dimension(sets: Sequence[TreeStore]) -> None:
    """Refuse sets whose edges carry different numbers of values."""
    for trees in sets:
        if trees.dimension != sets[0].dimension:
            raise InputError(
                f"{trees.place(0)} has {counted(trees.dimension, 'number')} on each edge and "
                f"{sets[0].place(0)} has {sets[0].dimension}; all edges must have the same size"
            )


def _empty_edge_columns(
    sets: Sequence[TreeStore], edges: int, tips: tuple[int, ...]
) -> dict[str, EdgeColumn]:
    """Room for every edge column of `sets`: for objects if any set has those, else for numbers."""
    kinds: dict[str, tuple[Any, str]] = {}
    for trees in sets:
        for name, column in trees.edge_columns.items():
            if name not in kinds or column.inner.dtype == object:
                kinds[name] = column.inner.dtype, column.merge
    return {
        name: EdgeColumn(
            np.empty(edges, dtype), np.empty(tips, dtype), np.empty(tips[0], dtype), rule
        )
        for name, (dtype, rule) in kinds.items()
    }


def _fill(whole: EdgeColumn, edges: slice, rows: slice, part: EdgeColumn | None) -> None:
    for index, (target, where) in enumerate(zip(whole[:3], (edges, rows, rows), strict=True)):
        values = gaps(1, target.dtype) if part is None else part[:3][index]
        target[where] = as_objects(values) if target.dtype == object else values


def _renumber(ids: Ints, table_size: int) -> tuple[Ints, Ints]:
    """The distinct ids, ascending, and `ids` as positions among them."""
    if 16 * len(ids) < table_size:  # Sorting a few ids beats sweeping a long table.
        return np.unique(ids, return_inverse=True)
    used = np.zeros(table_size, np.bool_)
    used[ids] = True
    distinct, positions = np.flatnonzero(used), np.empty(table_size, np.int32)
    positions[distinct] = np.arange(len(distinct))
    return distinct, positions[ids]
