"""Pruning, renaming, unrooting, rerooting and collapsing, with all that the edges carry."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from treecli.data.building import Draft, Edges, assemble, draft_of
from treecli.data.columns import EdgeColumn, gaps
from treecli.data.heights import heights, is_dated
from treecli.data.layout import parents, to_nodes
from treecli.data.store import Trees, TreeStore, piecewise, relabelled, with_edges
from treecli.errors import InputError
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Ints, offsets_of
from treecli.system.memory import require_memory
from treecli.wording import listing


def on_taxa(trees: Trees, taxa: tuple[str, ...]) -> Trees:
    """The same trees over other sorted taxa, pruned of those that `taxa` lacks."""
    if set(taxa).issuperset(trees.taxa):
        return relabelled(trees, taxa)
    return _reassembled(trees, taxa)


def renamed(trees: Trees, mapping: Mapping[str, str]) -> Trees:
    """The same trees with other names for the taxa in `mapping`."""
    names = [mapping.get(taxon, taxon) for taxon in trees.taxa]
    if "" in names:
        raise InputError(f"the new name of '{trees.taxa[names.index('')]}' is empty")
    taxa = tuple(sorted(set(names)))
    if len(taxa) == len(names):
        return _reassembled(trees, taxa, names)
    # Two spellings may become one taxon, as long as no tree has both.
    for name in (name for name, count in Counter(names).items() if count > 1):
        spellings = np.flatnonzero(np.array(names, object) == name)
        if (both := trees.present[:, spellings].sum(axis=1) > 1).any():
            old = [trees.taxa[each] for each in spellings if trees.present[both.argmax(), each]]
            raise InputError(
                f"{trees.place(int(both.argmax()))}: {listing(old)} would all be called '{name}'; "
                "give each its own name, or drop all but one"
            )
    return piecewise(trees, lambda _, some: _with_labels(some, names))


def masked(trees: Trees, keep: Bools) -> Trees:
    """Prune each tree to the taxa in its row of `keep`."""
    keep = np.broadcast_to(keep, trees.present.shape)

    def pruned(rows: slice, some: Trees) -> Trees:
        draft = _draft(some)
        draft.present = some.present & keep[rows]
        draft.pendant[~draft.present] = 0
        clades, kept = draft.edges.clades, bitsets.pack(draft.present)
        for piece in bitsets.pieces(clades):
            clades[piece] &= kept.take(some.edge_trees[piece], axis=0)
        for column in draft.edge_columns.values():
            column.tips[~draft.present] = gaps(1, column.tips.dtype)
        return assemble(type(some), draft)

    return piecewise(trees, pruned)


def unrooted(trees: Trees) -> Trees:
    """The trees without their roots, the two root edges added up."""
    if not trees.records["rooted"].any():
        return trees
    return _reassembled(trees.with_records(rooted=False, clock=False), trees.taxa)


def root_at(trees: Trees, outgroup: Sequence[str]) -> Trees:
    """Root every tree in the middle of the edge between `outgroup` and the other taxa."""
    return piecewise(unrooted(trees), lambda _, some: _rooted_at(some, outgroup))


def collapsed(trees: Trees, edges: Bools) -> Trees:
    """Remove inner edges. Children keep their lengths or, in a clock program's trees, ages."""
    kept = np.flatnonzero(~edges)
    offsets = offsets_of(np.bincount(trees.edge_trees[kept], minlength=len(trees)))
    result = with_edges(trees, kept, offsets, slice(None))
    if not (trees.records["clock"].all() and is_dated(trees)):
        return result
    (inner, tips, root), (above_inner, above_tips) = heights(trees), parents(result)
    ages = np.append(inner[kept], np.nan)  # The last stands for any root.
    lengths = np.where(above_inner < 0, root[result.edge_trees], ages[above_inner]) - ages[:-1]
    pendant = np.nan_to_num(np.where(above_tips < 0, root[:, None], ages[above_tips]) - tips)
    return replace(result, lengths=lengths[:, None], pendant=pendant[..., None])


def _draft(trees: TreeStore) -> Draft:
    require_memory(
        8 * len(trees.ids) * trees.splits.shape[1],
        f"editing a tree of {len(trees.taxa):,} taxa",
        "prune the file to fewer taxa, or use a machine with more memory",
    )
    edges = Edges(trees.edge_trees, trees.splits.take(trees.ids, axis=0), trees.lengths)
    notes = {
        name: EdgeColumn(inner, tips.copy(), root.copy(), merge)
        for name, (inner, tips, root, merge) in trees.edge_columns.items()
    }
    per_tree = trees.records, trees.present, trees.pendant.copy()
    return Draft(trees.taxa, *per_tree, edges, trees.columns, notes)


def _reassembled(trees: Trees, taxa: tuple[str, ...], names: Sequence[str] = ()) -> Trees:
    """The trees, `relabelled`, in standard form."""
    kind = type(trees)
    return piecewise(trees, lambda _, some: assemble(kind, _draft(relabelled(some, taxa, names))))


def _with_labels(trees: Trees, names: Sequence[str]) -> Trees:
    draft = draft_of(replace(to_nodes(trees)[0], labels=names), trees.records)
    return assemble(type(trees), draft)


def _rooted_at(trees: Trees, outgroup: Sequence[str]) -> Trees:
    in_outgroup = np.isin(trees.taxa, outgroup)
    sides = [bitsets.pack(trees.present & members) for members in (in_outgroup, ~in_outgroup)]
    draft = _draft(trees.with_records(rooted=True, root_asked=True))
    owner, clades, lengths = draft.edges
    out = np.empty(len(clades), np.int64)  # Each clade's taxa in the outgroup, and its others.
    for piece in bitsets.pieces(clades):
        out[piece] = bitsets.member_counts(clades[piece] & sides[0].take(owner[piece], axis=0))
    rest = bitsets.member_counts(clades) - out
    all_out, all_rest = (bitsets.member_counts(side)[owner] for side in sides)
    is_root = ((out == all_out) & (rest == 0)) | ((out == 0) & (rest == all_rest))
    bitsets.complement(clades, np.flatnonzero((out > 0) & (rest > 0)), sides[0] | sides[1], owner)
    clades[is_root] = 0  # That edge is dropped, and its two halves are added below.

    whole = np.zeros((len(trees), trees.dimension))
    root_edges = np.full(len(trees), -1)  # Stays -1 where the root falls on a pendant edge.
    whole[owner[is_root]], root_edges[owner[is_root]] = lengths[is_root], np.flatnonzero(is_root)
    found, root_tips = root_edges >= 0, np.zeros(len(trees), np.int64)
    for side in sides:
        alone = np.flatnonzero(bitsets.member_counts(side) == 1)
        root_tips[alone] = bitsets.first_members(side[alone])
        whole[alone] += draft.pendant[alone, root_tips[alone]]
        found[alone], draft.pendant[alone, root_tips[alone]] = True, np.nan
    found &= sides[0].any(axis=1) & sides[1].any(axis=1)
    if not found.all():
        raise InputError(
            f"{trees.place(int(found.argmin()))}: no edge separates the outgroup "
            f"({listing(outgroup)}) from the other taxa; name a single taxon that every tree has"
        )
    each = np.arange(len(trees))
    draft.edges = Edges(
        np.concatenate([owner, each, each]),
        np.concatenate([clades, *sides]),
        np.concatenate([lengths, whole / 2, whole / 2]),
    )
    del clades
    draft.edge_columns = {
        name: _halved(column, column.rule(name), root_edges, root_tips)
        for name, column in draft.edge_columns.items()
    }
    return assemble(type(trees), draft)


def _halved(column: EdgeColumn, rule: str, edges: Ints, tips: Ints) -> EdgeColumn:
    """Give both halves of each tree's root edge its value. The new root has none."""
    dtype = column.inner.dtype
    half = np.append(column.inner, gaps(1, dtype))[edges]
    if rule in ("sum", "mean"):
        pendant = np.flatnonzero(edges < 0)
        half[pendant] = column.tips[pendant, tips[pendant]]
        column.tips[pendant, tips[pendant]] = np.nan  # It gets its half back as the edges join.
        half /= 2 if rule == "sum" else 1
    inner = np.concatenate([column.inner, half, half])
    return column._replace(inner=inner, root=gaps(len(half), dtype))
