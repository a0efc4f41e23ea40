"""Which taxa are missing from which trees, and which of them cost the most complete trees."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treecli.data.plots import Plot
from treecli.data.results import Result
from treecli.data.treeset import TreeSet
from treecli.data.values import FEWEST_SHARED, Table
from treecli.kernels import bitsets
from treecli.kernels.arrays import Bools, Ints
from treecli.wording import counted, listing, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STEPS, _CANDIDATES = 100, 16
_MOST_NAMED = 25
_LONGEST_NAME = 32


class Drop(NamedTuple):
    """Taxa to drop, the earlier drops' first, and the trees that are complete without them."""

    taxa: list[int]
    complete: int


def drops(present: Bools) -> list[Drop]:
    """Ever larger sets of taxa to drop, from none.

    Each step adds the taxa that some tree lacks: those that complete most trees for each taxon.
    It is a greedy search; the best set of a given size is NP-hard to find.
    """
    taxa = present.shape[1]
    lacking, which = bitsets.distinct(bitsets.pack(~present))
    counts, found = np.bincount(which), [Drop([], 0)]
    for _ in range(_MOST_STEPS):
        sizes = bitsets.member_counts(lacking)
        found[-1] = Drop(found[-1].taxa, found[-1].complete + int(counts[sizes == 0].sum()))
        lacking, counts, sizes = lacking[sizes > 0], counts[sizes > 0], sizes[sizes > 0]
        allowed = np.flatnonzero(sizes <= taxa - len(found[-1].taxa) - FEWEST_SHARED)
        if not len(allowed) or len(found) == _MOST_STEPS:
            break
        promise = np.argsort(-counts[allowed] / sizes[allowed], kind="stable")
        candidates = allowed[promise[:_CANDIDATES]]
        gains = [counts[~(lacking & ~lacking[each]).any(axis=1)].sum() for each in candidates]
        best = lacking[[candidates[np.argmax(gains / sizes[candidates])]]]
        more = np.flatnonzero(bitsets.unpack(best, taxa)).tolist()
        found.append(Drop(found[-1].taxa + more, found[-1].complete))
        lacking = lacking & ~best
    return found


def occupancy(trees: TreeSet) -> Result:
    """For trees that differ in taxa."""
    names, by_taxon, by_tree = trees.taxa, trees.present.sum(axis=0), trees.present.sum(axis=1)
    order, path = np.argsort(by_taxon, kind="stable"), drops(trees.present)
    few = [drop for drop in path if len(drop.taxa) <= max(3, len(names) // 10)]
    advised = max(few, key=lambda drop: drop.complete - len(trees) * len(drop.taxa) / len(names))
    costly = [names[taxon] for taxon in advised.taxa]
    rarest = [
        f"{names[taxon]} ({by_taxon[taxon]:,})" for taxon in order[by_taxon[order] < len(trees)][:5]
    ]
    everywhere = int((by_taxon == len(trees)).sum())
    whole = {0: "None", 1: "One"}.get(path[0].complete, f"{path[0].complete:,}")
    findings = [
        f"{whole} of the {len(trees):,} trees {'has' if path[0].complete < 2 else 'have'} "
        f"all {len(names):,} taxa. They have from {by_tree.min():,} to {by_tree.max():,}, and "
        f"the rarest taxon, {names[order[0]]}, is in {counted(int(by_taxon.min()), 'tree')}.",
        f"{1 - trees.present.mean():.1%} of the cells of trees by taxa are empty, and "
        f"{counted(everywhere, 'taxon is', 'taxa are') if everywhere else 'no taxon is'} in "
        "every tree.",
        _advice(costly, advised, path, trees),
        f"The taxa in fewest trees: {', '.join(rarest)}.",
    ]
    tables = {
        "by_taxon": Table(
            {"taxon": [names[taxon] for taxon in order], "trees": by_taxon[order]}
            | {"share": by_taxon[order] / len(trees)}
        ),
        "by_tree": trees.table(taxa=by_tree, share=by_tree / len(names)),
        "dropping": Table(
            {
                "also_drop": [
                    ",".join(names[taxon] for taxon in drop.taxa[len(before.taxa) :])
                    for before, drop in zip([path[0], *path], path, strict=False)
                ],
                "taxa_left": [len(names) - len(drop.taxa) for drop in path],
                "complete_trees": [drop.complete for drop in path],
            }
        ),
    }
    plot = Plot(
        "Left: the taxa that are in fewest trees. Top right: how many taxa the trees have. Bottom "
        "right: the trees that are complete once the costliest taxa are dropped.",
        partial(_draw, names, by_taxon, by_tree, path),
        (7.2, 4.4),
    )
    data = {"costly_taxa": costly, "complete_without_them": advised.complete}
    return Result(data, tables, findings, {"occupancy": plot})


def _advice(costly: list[str], advised: Drop, path: list[Drop], trees: TreeSet) -> str:
    if costly:
        return (
            f"Without {listing(costly, 10)}, {advised.complete:,} trees would be complete "
            "(--drop-taxa, with --taxa complete to keep only those trees)."
        )
    half = next((drop for drop in path if 2 * drop.complete >= len(trees)), path[-1])
    example = (
        f": {len(half.taxa):,} must go for {counted(half.complete, 'tree')} to be complete"
        * bool(half.taxa)
    )
    return f"No few taxa are to blame{example}. Most steps take such trees as they are."


def _draw(
    names: tuple[str, ...], by_taxon: Ints, by_tree: Ints, path: list[Drop], figure: "Figure"
) -> None:
    axes = figure.subplot_mosaic([["taxa", "trees"], ["taxa", "drops"]])
    shown = np.argsort(by_taxon, kind="stable")[:_MOST_NAMED]
    labels = [shortened(names[taxon], _LONGEST_NAME) for taxon in shown]
    axes["taxa"].barh(range(len(shown)), 100 * by_taxon[shown] / len(by_tree))
    axes["taxa"].set_yticks(range(len(shown)), labels, fontsize=7)
    axes["taxa"].set(
        xlabel="trees that have the taxon (%)", xlim=(0, 100), ylim=(len(shown) - 0.4, -0.6)
    )
    width = 1 + np.ptp(by_tree) // 40
    axes["trees"].hist(
        by_tree, (np.arange(by_tree.min(), by_tree.max() + width + 1, width) - 0.5).tolist()
    )
    axes["trees"].set(xlabel=f"taxa in the tree (of {len(names):,})", ylabel="trees")
    dropped, complete = [len(drop.taxa) for drop in path], [drop.complete for drop in path]
    axes["drops"].step(dropped, complete, ".-", where="post", clip_on=False)
    axes["drops"].set(xlabel="taxa dropped", ylabel="complete trees", ylim=(0, len(by_tree)))
    for name in ("trees", "drops"):
        axes[name].locator_params(integer=True, nbins=5)
