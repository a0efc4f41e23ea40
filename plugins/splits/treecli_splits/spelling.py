"""Splits as text, in a size that grows with the trees and not with their square."""

import numpy as np

from treecli.api import Ints, TreeSet, require_memory, spans

_LARGE = 100
_MOST_NAMES = 5_000_000  # In large splits. One ladder of 20,000 taxa has 100 million.
_SPLITS_AT_ONCE = 1 << 16


def needs_references(sizes: Ints) -> bool:
    """Whether splits of these sizes are too long to spell out."""
    return bool(sizes[sizes > _LARGE].sum() > _MOST_NAMES)


def spelled(trees: TreeSet, ids: Ints, sizes: Ints) -> list[str]:
    """Each split's taxa, with commas.

    If that is too long, a large split has '[row 7]' for the taxa of the seventh of `ids`.
    """
    large = (sizes > _LARGE) & needs_references(sizes)
    name_length = 1 + sum(map(len, trees.taxa)) / len(trees.taxa)
    size = 200 * len(ids) + 2 * name_length * sizes[~large].sum()
    require_memory(size, f"a table of {len(ids):,} splits", "raise --min-frequency")
    texts = np.empty(len(ids), object)
    small = np.flatnonzero(~large)
    for some in spans(len(small), _SPLITS_AT_ONCE):
        texts[small[some]] = [",".join(clade) for clade in trees.clades(ids[small[some]])]
    if large.any():
        row_of = np.full(len(trees.splits), -1)
        row_of[ids[large]] = np.flatnonzero(large)
        edges = np.flatnonzero(row_of[trees.ids] >= 0)
        firsts = edges[np.unique(trees.ids[edges], return_index=True)[1]]
        for tree in np.unique(trees.edge_trees[firsts]):
            rows = row_of[trees.ids[trees.offsets[tree] : trees.offsets[tree + 1]]]
            rows = rows[rows >= 0]
            _spell_nested(trees, ids, rows[np.argsort(sizes[rows], kind="stable")], texts)
    return list(texts)


def _spell_nested(trees: TreeSet, ids: Ints, rows: Ints, texts: np.ndarray) -> None:
    """Spell splits of one tree, smallest first. Any two are nested or apart."""
    everyone = (1 << len(trees.taxa)) - 1
    outermost: dict[int, int] = {}
    for row in rows.tolist():
        members = int.from_bytes(trees.splits[ids[row]].tobytes(), "little")
        if not trees.rooted and 2 * members.bit_count() > len(trees.taxa):
            members ^= everyone
        inside = [other for other, theirs in outermost.items() if theirs & members]
        rest = members
        for other in inside:
            rest ^= outermost.pop(other)
        outermost[row] = members
        if texts[row] is None:
            names = []
            while rest:
                names.append(trees.taxa[rest.bit_length() - 1])
                rest ^= 1 << (rest.bit_length() - 1)
            texts[row] = ",".join([f"[row {other + 1}]" for other in inside] + names[::-1])
