"""The step `quartet-tree`."""

from typing import TYPE_CHECKING

import numpy as np

from treecli.api import Context, Plot, Result, Table, TreeSet, counted, draw_tree, tree_height
from treecli_genes.lengths import with_fitted_lengths
from treecli_genes.species import Comparison, compare
from treecli_genes.wording import branch_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summarise(
    context: Context, genes: TreeSet, species_tree: TreeSet | None, cladogram: bool
) -> Result:
    """The tree with fitted lengths and supports, and tables of its splits and their rivals."""
    found = compare(context, genes, species_tree)
    support = found.tally.frequencies[:, 0]
    tree = with_fitted_lengths(context, found.branches.tree, found.genes, found.topologies)
    tree = tree.with_support(support)
    which = "quartet summary tree" if species_tree is None else f"tree {species_tree.title}"
    finding = (
        f"Of the {branch_count(len(support))} of the {which} of "
        f"{counted(len(genes), 'tree')} on {len(tree.taxa):,} taxa, {(support > 0.5).sum():,} are "
        "in most of the trees that have the taxa to decide them."
    )

    def draw(figure: "Figure") -> None:
        draw_tree(figure.subplots(), tree, "support", cladogram=cladogram)

    caption = (
        "The summary tree, unrooted, with least-squares lengths. Numbers are the percentage of "
        "decisive trees that have each branch."
    )
    outputs = {"tree": tree, "splits": _table(found, [0]), "alternatives": _table(found, [1, 2])}
    plots = {"tree": Plot(caption, draw, (6.4, tree_height(tree)))}
    return Result({}, outputs, [finding], plots)


def _table(found: Comparison, topologies: list[int]) -> Table:
    """A row for each branch, in the order of the tree's edges, and each of `topologies`."""
    rows = [
        (branch, topology)
        for branch, binary in enumerate(found.branches.binary)
        for topology in topologies
        if binary or not topology
    ]
    branch, topology = np.array(rows, np.int64).reshape(-1, 2).T
    clades = [found.branches.clade(*row) for row in rows]
    decisive = found.tally.decisive[branch]
    return Table(
        {
            "split": [",".join(clade) for clade in clades],
            "size": np.array([len(clade) for clade in clades], np.int64),
            "frequency": found.tally.frequencies[branch, topology],
            "decisive": decisive if found.genes.weighted else decisive.round().astype(np.int64),
            "quartet_share": found.tally.support[branch, topology],
            "branch": branch + 1,
        }
    )
