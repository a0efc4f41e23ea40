"""From nodes to splits. Pruning, unrooting and single-child nodes all reduce to merging edges."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treecli.data.columns import Column, EdgeColumn, gaps, merged, tree_column
from treecli.data.nodes import MAX_TAXA, Nodes
from treecli.data.records import Records, place
from treecli.data.store import Trees
from treecli.errors import InputError
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Floats, Ints, Words, frozen, owners
from treecli.kernels.bits import bit
from treecli.kernels.jit import kernel
from treecli.kernels.sorting import stable_order
from treecli.wording import listing


class Edges(NamedTuple):
    """Edges in any order but children first: the tree of each, the taxa below it, its attribute."""

    trees: Ints
    clades: Words
    lengths: Floats


@dataclass
class Draft:
    """Trees whose edges may repeat or be trivial; `edge_columns` follow the order of `edges`.

    `assemble` overwrites the clades, `pendant`, and the tips and roots of the edge columns.
    """

    taxa: tuple[str, ...]
    records: Records
    present: Bools
    pendant: Floats
    edges: Edges
    columns: Mapping[str, Column] = field(default_factory=dict)
    edge_columns: Mapping[str, EdgeColumn] = field(default_factory=dict)


def draft_of(nodes: Nodes, records: Records) -> Draft:
    """The trees of `nodes`, rooted as their records say."""
    node_trees = owners(nodes.offsets)
    tips, inner = np.flatnonzero(nodes.codes >= 0), np.flatnonzero(nodes.codes < 0)
    if "" in nodes.labels:
        tree = node_trees[np.argmax(nodes.codes == nodes.labels.index(""))]
        raise InputError(f"{place(records[tree])}: a tip has no name; name every tip")
    taxa = tuple(sorted(set(nodes.labels)))
    if len(taxa) > MAX_TAXA:
        raise InputError(
            f"{records['source'][0]}: {len(taxa):,} different taxa, and the limit is {MAX_TAXA:,}"
        )
    index = {name: position for position, name in enumerate(taxa)}
    label_taxa = np.array([index[label] for label in nodes.labels], np.int32)
    cells = node_trees[tips] * len(taxa) + label_taxa[nodes.codes[tips]]
    present = np.zeros((len(records), len(taxa)), np.bool_)
    present.reshape(-1)[cells] = True
    if np.count_nonzero(present) != len(cells):
        copies = np.bincount(cells, minlength=present.size).reshape(present.shape) > 1
        tree = int(copies.any(axis=1).argmax())
        names = [f"'{taxa[taxon]}'" for taxon in np.flatnonzero(copies[tree])]
        tips_occur = f"tips {listing(names, 20)} occur" if names[1:] else f"tip {names[0]} occurs"
        raise InputError(
            f"{place(records[tree])}: the {tips_occur} more than once; keep one copy of each taxon "
            "(DISCO splits gene families into single-copy trees), or give each copy its own name"
        )
    pendant = np.zeros((*present.shape, nodes.lengths.shape[1]))
    pendant.reshape(-1, pendant.shape[2])[cells] = nodes.lengths.take(tips, axis=0)
    notes = {}
    for name, values in nodes.annotations.items():
        dtype = values.dtype
        notes[name] = EdgeColumn(
            values[inner], gaps(present.shape, dtype), gaps(len(records), dtype)
        )
        notes[name].tips.reshape(-1)[cells] = values[tips]

    clades = np.zeros((len(inner), bitsets.word_count(len(taxa))), np.uint64)
    stack = np.empty(np.diff(nodes.offsets).max(initial=0), np.int32)
    _collect_clades(frozen(nodes.codes, np.int32), frozen(nodes.offsets), label_taxa, stack, clades)
    edges = Edges(node_trees[inner], clades, nodes.lengths.take(inner, axis=0))
    columns = {name: tree_column(values) for name, values in nodes.columns.items()}
    return Draft(taxa, records, present, pendant, edges, columns, notes)


def assemble(kind: type[Trees], draft: Draft) -> Trees:
    """Put edges in standard form: those that cut off one taxon join its pendant edge, those that
    cut off none are dropped, and those with the same split merge."""
    edges, rooted = draft.edges, draft.records["rooted"]
    counts, sizes = draft.present.sum(axis=1)[edges.trees], bitsets.member_counts(edges.clades)
    if draft.edge_columns:
        _annotate_roots(draft, np.flatnonzero(sizes == counts))
    if not rooted.all():
        sizes = _face_away_from_first_taxon(edges, sizes, counts, draft.present, rooted)
    proper = sizes < counts
    if len(single := np.flatnonzero(proper & (sizes == 1))):
        _join_pendant_edges(draft, single)

    rows = np.flatnonzero(proper & (sizes > 1))
    splits, ids = bitsets.distinct(bitsets.compacted(edges.clades, rows))
    order = stable_order(ids, edges.trees[rows])
    ids, rows = ids[order], rows[order]
    trees, lengths = edges.trees[rows], edges.lengths.take(rows, axis=0)
    notes = {
        name: each._replace(inner=each.inner[rows]) for name, each in draft.edge_columns.items()
    }
    repeats = np.flatnonzero((ids[1:] == ids[:-1]) & (trees[1:] == trees[:-1])) + 1
    if len(repeats):
        starts = np.delete(np.arange(len(ids)), repeats)
        for name, each in notes.items():
            inner = merged(each.rule(name), each.inner, lengths[:, 0], starts)
            notes[name] = each._replace(inner=inner)
        extra, ids, trees, lengths = lengths[repeats], ids[starts], trees[starts], lengths[starts]
        _add_known(lengths, repeats - np.arange(len(repeats)) - 1, extra)
    offsets = np.searchsorted(trees, np.arange(len(rooted) + 1))
    arrays = splits, offsets, ids, lengths, draft.pendant, draft.present, draft.records
    return kind(draft.taxa, *arrays, draft.columns, notes)


def _annotate_roots(draft: Draft, whole: Ints) -> None:
    """The root is the lowest node that holds all of a tree's taxa."""
    trees, first = np.unique(draft.edges.trees[whole], return_index=True)
    for column in draft.edge_columns.values():
        column.root[trees] = column.inner[whole[first]]


def _face_away_from_first_taxon(
    edges: Edges, sizes: Ints, counts: Ints, present: Bools, rooted: Bools
) -> Ints:
    """In unrooted trees, swap clades for their other side where needed; return the new sizes.

    An edge that cuts off one taxon always faces that taxon.
    """
    first = present.argmax(axis=1)[edges.trees]
    words = edges.clades.take(np.arange(len(sizes)) * edges.clades.shape[1] + (first >> 6))
    holds_first = (words.view(np.int64) >> (first & 63)) & 1 == 1
    flip = (holds_first | (sizes == counts - 1)) & (sizes > 1) & ~rooted[edges.trees]
    bitsets.complement(edges.clades, np.flatnonzero(flip), bitsets.pack(present), edges.trees)
    return np.where(flip, counts - sizes, sizes)


def _join_pendant_edges(draft: Draft, single: Ints) -> None:
    """A tip keeps its own annotations, but for sums and means along its edge."""
    edges, pendant = draft.edges, draft.pendant.reshape(-1, draft.pendant.shape[2])
    cells = edges.trees[single] * len(draft.taxa) + bitsets.first_members(edges.clades[single])
    for name, column in draft.edge_columns.items():
        if (rule := column.rule(name)) in ("sum", "mean"):
            tips, own = column.tips.reshape(-1), np.unique(cells)
            order = np.argsort(owner := np.append(own, cells), kind="stable")
            values = np.append(tips[own], column.inner[single])[order]
            lengths = np.append(pendant[own, 0], edges.lengths[single, 0])[order]
            tips[own] = merged(rule, values, lengths, np.searchsorted(owner[order], own))
    _add_known(pendant, cells, edges.lengths[single])


def _add_known(totals: Floats, rows: Ints, lengths: Floats) -> None:
    """Add `lengths` to rows of `totals`; a sum is missing only if all its terms are."""
    known = ~np.isnan(lengths[:, 0])
    totals[rows[known]] = np.nan_to_num(totals[rows[known]])
    np.add.at(totals, rows[known], lengths[known])


@kernel
def _collect_clades(codes: Ints, offsets: Ints, label_taxa: Ints, stack: Ints, out: Words) -> None:
    """Fill a row of `out` for each inner node. The stack holds taxon + 1, or -(row + 1)."""
    row = 0
    for tree in range(len(offsets) - 1):
        depth = 0
        for code in codes[offsets[tree] : offsets[tree + 1]]:
            if code >= 0:
                stack[depth] = label_taxa[code] + 1
            else:
                for child in stack[depth + code : depth]:
                    if child > 0:
                        out[row, (child - 1) >> 6] |= bit(child - 1)
                    else:
                        for word in range(out.shape[1]):
                            out[row, word] |= out[-child - 1, word]
                depth += code
                row += 1
                stack[depth] = -row
            depth += 1
