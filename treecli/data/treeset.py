"""The immutable, columnar set of trees that all methods share."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from treecli.data import editing, heights, sketch
from treecli.data.building import Draft, Edges, assemble, draft_of
from treecli.data.columns import (
    EdgeColumn,
    Heights,
    checked_edge_column,
    is_support,
    support_among,
    tree_column,
)
from treecli.data.layout import parents, to_nodes
from treecli.data.newick import newick_lines, nexus_lines
from treecli.data.nodes import Nodes
from treecli.data.records import Records, labels_of, make_records
from treecli.data.store import TreeStore, joined, taken
from treecli.data.values import Table
from treecli.errors import InputError, unknown
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Floats, Ints, Words, frozen, offsets_of, owners
from treecli.system.source import title_of
from treecli.system.spans import spans
from treecli.wording import counted

Derived = TypeVar("Derived")

_TREES_AT_ONCE = 4096  # Keeps temporaries small.


@dataclass(frozen=True, eq=False, repr=False)
class TreeSet(TreeStore):
    """Trees as columns; `TreeStore` lists them. Indexing, by position or name, gives a TreeSet."""

    _derived: dict[Any, Any] = field(default_factory=dict, init=False)

    @staticmethod
    def from_nodes(nodes: Nodes, records: Records) -> TreeSet:
        """The trees of `nodes`, rooted as their records say."""
        return assemble(TreeSet, draft_of(nodes, records))

    @staticmethod
    def concat(sets: Sequence[TreeSet], *, new_chains: bool = True) -> TreeSet:
        """All trees of `sets` in order. Each set's chains stay apart from the others'."""
        trees = joined(list(sets))
        if not new_chains or len(sets) == 1:
            return trees
        firsts = offsets_of([each.chains.max(initial=-1) + 1 for each in sets])[:-1]
        return trees.with_records(chain=trees.chains + np.repeat(firsts, [*map(len, sets)]))

    def __repr__(self) -> str:
        taxa = counted(len(self.taxa), "taxon", "taxa")
        return f"<TreeSet: {counted(len(self), 'tree')}, {taxa}, {self.rooting}>"

    def _repr_svg_(self) -> str | None:
        return sketch.svg(self.nodes()[0]) if len(self) == 1 else None

    def _repr_html_(self) -> str | None:
        if not len(self):
            return None
        which = f"; the first is {self.labels[0]}" if len(self) > 1 else f"; {self.labels[0]}"
        return f"<div><p>{escape(repr(self)[1:-1] + which)}</p>{self[0]._repr_svg_()}</div>"

    def __iter__(self) -> Iterator[TreeSet]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, which: int | str | slice | ArrayLike) -> TreeSet:
        if isinstance(which, slice):
            return taken(self, np.arange(*which.indices(len(self))))
        rows = np.atleast_1d(which)
        if rows.dtype.kind in "UO" and all(isinstance(name, str) for name in rows):
            rows = np.array([self._row_named(name) for name in rows.tolist()], np.int64)
        if rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        return taken(self, rows.astype(np.int64))

    def _row_named(self, name: str) -> int:
        """By label; or else by name or by a part of one, as GOT1 in ENSG120053_GOT1, if unique."""
        if name in (rows := self.derived(_rows_by_label)):
            return rows[name]
        spaced = [f"_{label.replace(':', '_')}_" for label in self.labels]
        found = [row for row, label in enumerate(spaced) if f"_{name}_" in label]
        if len(found) != 1:
            raise unknown("tree", name, [self.labels[row] for row in found] or self.labels)
        return found[0]

    # What kind of trees these are.

    @cached_property
    def rooting(self) -> str:
        """'rooted' or 'unrooted'; 'mixed' only outside analyses."""
        rooted = self.records["rooted"]
        return "rooted" if rooted.all() else "mixed" if rooted.any() else "unrooted"

    @property
    def rooted(self) -> bool:
        """Whether the splits are clades of rooted trees."""
        return self.rooting == "rooted"

    @property
    def root_is_guessed(self) -> bool:
        """Whether only their shape says that these undated trees of plain lengths are rooted."""
        settled = (self.records["marker"] == "R") | self.records["root_asked"]
        return self.rooted and self.dimension == 1 and not settled.all() and not self.dated

    @cached_property
    def complete(self) -> bool:
        """Whether every tree has all the taxa."""
        return bool(self.present.all())

    @cached_property
    def has_lengths(self) -> bool:
        """Whether every edge has a length."""
        return not (np.isnan(self.lengths.sum()) or np.isnan(self.pendant.sum()))

    @cached_property
    def dated(self) -> bool:
        """Whether a clock program wrote the trees, or their tips keep their heights in them all."""
        return self.has_lengths and heights.is_dated(self)

    @cached_property
    def sampling(self) -> str:
        """'chain', 'independent' or 'unknown': what the order of the trees means."""
        asked = self.records["sampling"]
        if (asked == "c").any() or ((asked == "") & (self.records["generation"] >= 0)).any():
            return "chain"
        same_taxa = self.complete or (self.present == self.present[0]).all()
        one_to_a_file = len(self.sources) == len(self) > 1
        return (
            "independent" if (asked == "i").all() or one_to_a_file or not same_taxa else "unknown"
        )

    @cached_property
    def digest(self) -> str:
        """A hash of the splits and lengths, whatever else the trees carry."""
        digest = hashlib.sha256(repr((self.taxa, self.rooting, self.pendant.shape)).encode())
        for array in (*self.arrays, self.present):
            digest.update(cast(Any, array))
        return digest.hexdigest()

    # Facts about each tree.

    @cached_property
    def sources(self) -> list[str]:
        """The files that the trees came from."""
        return list(dict.fromkeys(self.records["source"].tolist()))

    @property
    def title(self) -> str:
        """What sentences call the set."""
        return title_of(self.sources)

    @cached_property
    def topologies(self) -> tuple[Ints, Ints]:
        """The first tree with each topology and taxon set, and each tree's number among them."""
        rng = np.random.default_rng(0)  # Sums of random 128-bit keys: no two will ever collide.
        absent, keys = bitsets.pack(~self.present), np.empty((len(self), 2), np.uint64)
        for half in keys.T:
            sums = np.zeros(len(self.ids) + 1, np.uint64)
            np.cumsum(rng.integers(0, 1 << 64, len(self.splits), np.uint64)[self.ids], out=sums[1:])
            half[:] = np.diff(sums[self.offsets])
        firsts = bitsets.SplitIndex(np.hstack([keys, absent])).firsts
        is_first = firsts == np.arange(len(self))
        return frozen(np.flatnonzero(is_first)), frozen((np.cumsum(is_first) - 1)[firsts])

    @cached_property
    def labels(self) -> list[str]:
        """A distinct label for each tree, for the rows of tables."""
        return labels_of(self.records)

    @property
    def weights(self) -> Floats:
        """Each tree's weight; 1 where its source gave none."""
        return self.records["weight"].copy()

    @property
    def chains(self) -> Ints:
        """Each tree's chain, from 0. Every file starts a new one."""
        return self.records["chain"].copy()

    def table(self, **columns: Any) -> Table:
        """A row for each tree: its `name`, these columns, and then its own."""
        table = {"name": self.labels, **columns}
        for name, values in self.columns.items():
            table[f"tree_{name}" if name in table else name] = values
        return Table(table)

    def shared_taxa(self, other: TreeSet) -> Ints:
        """(trees, other's trees) the number of taxa that each pair has in common."""
        a, b = self.aligned(other)
        return (a.present.astype(np.float32) @ b.present.astype(np.float32).T).astype(np.int32)

    def sum_over_edges(self, measure: Callable[[Floats], Floats]) -> Floats:
        """Per tree, the sum of `measure(attributes)` over the edges that have attributes."""
        totals = np.empty(len(self))
        for some in spans(len(self), _TREES_AT_ONCE):
            offsets = self.offsets[some.start : some.stop + 1]
            inner = np.nan_to_num(measure(self.lengths[offsets[0] : offsets[-1]]))
            totals[some] = np.nansum(measure(self.pendant[some]), axis=1)
            totals[some] += np.bincount(owners(offsets), inner, len(offsets) - 1)
        return totals

    def total_lengths(self) -> Floats:
        """Each tree's sum of lengths; for vector edges, of norms."""
        return self.sum_over_edges(edge_sizes)

    def derived(self, compute: Callable[[TreeSet], Derived]) -> Derived:
        """`compute(self)`, remembered for as long as this set lives."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(Derived, self._derived[compute])

    # Splits and nodes.

    def members(self, split_ids: ArrayLike | slice = slice(None)) -> Bools:
        """(splits, taxa) booleans: the taxa in each of the splits, by default all."""
        return bitsets.unpack(np.atleast_2d(self.splits[cast(Any, split_ids)]), len(self.taxa))

    def clade(self, split_id: int) -> tuple[str, ...]:
        """The taxa of a split: the clade if rooted, else the smaller side."""
        return self.clades([split_id])[0]

    def clades(self, split_ids: ArrayLike) -> list[tuple[str, ...]]:
        """`clade` for many splits."""
        taxa, clades = np.array(self.taxa, object), list[tuple[str, ...]]()
        ids, everyone = np.asarray(split_ids, np.int64).reshape(-1), np.ones((1, len(taxa)), bool)
        for piece in bitsets.pieces(self.splits, len(ids)):
            sides = self.splits.take(ids[piece], axis=0)
            if not self.rooted:
                sides[2 * bitsets.member_counts(sides) > len(taxa)] ^= bitsets.pack(everyone)
            names = tuple(taxa[bitsets.all_members(sides)])
            bounds = offsets_of(bitsets.member_counts(sides)).tolist()
            clades += [names[start:stop] for start, stop in pairwise(bounds)]
        return clades

    def split_sizes(self, split_ids: ArrayLike | slice = slice(None)) -> Ints:
        """The number of taxa that `clade` gives for each of the splits, by default all."""
        sizes: Ints = self.derived(_member_counts)[cast(Any, split_ids)]
        return sizes if self.rooted else np.minimum(sizes, len(self.taxa) - sizes)

    def find(self, splits: Words) -> Ints:
        """The id in this set of each bitset over the same taxa, or -1."""
        return self.derived(_index_splits).find(splits)

    def split_frequencies(self) -> Floats:
        """The weighted share of trees that have each split."""
        weights = self.weights
        totals = np.bincount(self.ids, np.repeat(weights, np.diff(self.offsets)), len(self.splits))
        return cast(Floats, np.minimum(totals / weights.sum(), 1.0))

    def nodes(self) -> tuple[Nodes, Ints]:
        """The trees in postorder, and the inner edge above each node, or -1."""
        return to_nodes(self)

    def parents(self) -> tuple[Ints, Ints]:
        """For inner edges and for (trees, taxa) tips, the inner edge above; -1 below the root."""
        return parents(self)

    def root_degrees(self) -> Ints:
        """The number of children of each root."""
        inner, tips = self.parents()
        at_root = np.bincount(self.edge_trees[inner < 0], minlength=len(self))
        return cast(Ints, at_root + ((tips < 0) & self.present).sum(axis=1))

    @cached_property
    def support(self) -> Floats:
        """Each inner edge's support, on the scale of its file; NaN where it has none."""
        columns = {name: column.inner for name, column in self.edge_columns.items()}
        return frozen(support_among(columns, len(self.ids)))

    def heights(self) -> Heights:
        """The height of every node above its tree's youngest tip: its age, if `dated`."""
        if not (self.rooted and self.has_lengths) or self.dimension > 1:
            raise InputError(f"{self.title}: heights need rooted trees with a length on every edge")
        return heights.heights(self)

    def sampled_ancestors(self) -> Bools:
        """(trees, taxa) which tips are ancestors of others; they are held as tips of length 0."""
        return heights.sampled_ancestors(self) if self.dated else np.zeros_like(self.present)

    # Other trees.

    def with_lengths(self, lengths: Floats, pendant: Floats) -> TreeSet:
        """The same topologies with other edge attributes."""
        return replace(self, lengths=lengths, pendant=pendant)

    def with_columns(self, columns: Mapping[str, ArrayLike | None]) -> TreeSet:
        """The same trees with these per-tree columns added or replaced; None removes one."""
        given = {name: tree_column(each) for name, each in columns.items() if each is not None}
        if any(values.shape != (len(self),) for values in given.values()):
            raise ValueError(f"a column needs a value for each of the {len(self)} trees")
        kept = {name: values for name, values in self.columns.items() if name not in columns}
        return replace(self, columns=kept | given)

    def with_edge_columns(self, columns: Mapping[str, EdgeColumn | None]) -> TreeSet:
        """The same trees with these edge columns added or replaced; None removes one."""
        given = {
            name: checked_edge_column(column, len(self.ids), self.present.shape)
            for name, column in columns.items()
            if column is not None
        }
        kept = {name: column for name, column in self.edge_columns.items() if name not in columns}
        return replace(self, edge_columns=kept | given)

    def with_support(self, values: ArrayLike, name: str = "support") -> TreeSet:
        """The same trees with this support on each inner edge, in place of any that they had."""
        tips, root = np.full(self.present.shape, np.nan), np.full(len(self), np.nan)
        column = EdgeColumn(np.asarray(values, np.float64), tips, root)
        old = dict.fromkeys(filter(is_support, self.edge_columns))
        return self.with_edge_columns({**old, name: column})

    def new(
        self, splits: Words, lengths: Floats, pendant: Floats, edge_trees: Ints | None = None
    ) -> TreeSet:
        """Other trees on this set's taxa and rooting, from one bitset and attribute an edge.

        `pendant` is (trees, taxa, dimension). `edge_trees` says which tree each edge belongs to,
        by default the first. The splits of one tree must be compatible.
        """
        records = make_records(
            len(pendant), rooted=self.rooted, root_asked=not self.root_is_guessed
        )
        trees = np.zeros(len(splits), np.int64) if edge_trees is None else edge_trees
        present, edges = np.ones(pendant.shape[:2], np.bool_), Edges(trees, splits.copy(), lengths)
        return assemble(TreeSet, Draft(self.taxa, records, present, pendant.copy(), edges))

    def aligned(self, other: TreeSet) -> tuple[TreeSet, TreeSet]:
        """This set and `other`, both over all the taxa of either."""
        if self.taxa is other.taxa or self.taxa == other.taxa:
            return self, other
        taxa = {*self.taxa, *other.taxa}
        return self.restricted(taxa), other.restricted(taxa)

    def restricted(self, taxa: Iterable[str]) -> TreeSet:
        """The same trees over exactly these taxa, pruned of all others."""
        return editing.on_taxa(self, tuple(sorted(set(taxa))))

    def masked(self, keep: ArrayLike) -> TreeSet:
        """Each tree pruned to its row of the (trees, taxa) mask. The set keeps its `taxa`."""
        return editing.masked(self, np.asarray(keep, np.bool_))

    def renamed(self, mapping: Mapping[str, str]) -> TreeSet:
        """The same trees with new names for the taxa in `mapping`."""
        return editing.renamed(self, mapping)

    def unrooted(self) -> TreeSet:
        """The trees without their roots; the two edges at a root become one."""
        return self.derived(editing.unrooted) if self.records["rooted"].any() else self

    def rooted_at(self, outgroup: str | Sequence[str]) -> TreeSet:
        """Each tree rooted in the middle of the edge between `outgroup` and the other taxa."""
        return editing.root_at(self, [outgroup] if isinstance(outgroup, str) else list(outgroup))

    def collapsed(self, edges: ArrayLike) -> TreeSet:
        """The trees without the inner edges that are True in `edges`."""
        return editing.collapsed(self, np.asarray(edges, np.bool_))

    def newick(self) -> list[str]:
        """Each tree as Newick text that reads back as the same tree, with supports as labels."""
        return list(newick_lines(self))

    def nexus(self) -> str:
        """All trees as the text of a NEXUS file, with their names, columns and annotations."""
        return "".join(f"{line}\n" for line in nexus_lines(self))


def edge_sizes(attributes: Floats) -> Floats:
    """The length of each edge, sign kept; for vector edges, the norm."""
    if attributes.shape[-1] == 1:
        return attributes[..., 0]
    return cast(Floats, np.linalg.norm(attributes, axis=-1))


def _member_counts(trees: TreeSet) -> Ints:
    return frozen(bitsets.member_counts(trees.splits))


def _index_splits(trees: TreeSet) -> bitsets.SplitIndex:
    return bitsets.SplitIndex(trees.splits)


def _rows_by_label(trees: TreeSet) -> dict[str, int]:
    return {label: row for row, label in enumerate(trees.labels)}
