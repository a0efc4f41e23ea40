"""The tree that genes are measured against: the user's, or the quartet summary tree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecli.api import Context, Floats, InputError, TreeSet, clade_names, counted, listing
from treecli_genes.branches import Branches
from treecli_genes.layout import Topologies, unrooted_genes
from treecli_genes.quartets import Quartets, count_quartets
from treecli_genes.search import climbed, joined_tree


@dataclass(frozen=True)
class Tally:
    """Sums over some genes, for each branch and, on a last axis, each of its three topologies.

    Attributes:
        decisive: The genes with a taxon in all four subtrees.
        with_split: The decisive genes that have the topology as a split.
        votes: f1, f2, f3: each gene's shares of the quartets, summed.
    """

    decisive: Floats
    with_split: Floats
    votes: Floats

    @staticmethod
    def of(quartets: Quartets, weights: Floats) -> "Tally":
        """The sums over genes with these quartets."""
        parts = quartets.possible > 0, quartets.splits(), quartets.shares()
        return Tally(*(np.einsum("g,g...->...", weights, part) for part in parts))

    @property
    def frequencies(self) -> Floats:
        """`with_split` as shares of the decisive genes; NaN if there are none."""
        return ratio(self.with_split, self.decisive[..., None])

    @property
    def support(self) -> Floats:
        """q1, q2, q3; NaN where no gene resolves a quartet."""
        return ratio(self.votes, self.votes.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Comparison:
    """Unrooted genes, and the quartets of each of their topologies around each branch."""

    genes: TreeSet
    topologies: Topologies
    branches: Branches
    quartets: Quartets

    @cached_property
    def tally(self) -> Tally:
        """The sums over all genes."""
        return Tally.of(self.quartets, self.topologies.weights)

    def of(self, members: np.ndarray) -> tuple[Quartets, Floats]:
        """The quartets of the topologies of some genes, and how many of the genes have each."""
        used, copies = np.unique(self.topologies.of_tree[members], return_counts=True)
        return Quartets(*(part[used] for part in self.quartets)), copies.astype(np.float64)

    @cached_property
    def names(self) -> np.ndarray:
        """(branches, 3) a short name for each branch and its alternatives, no two alike."""
        clades = [self.branches.clade(*each) for each in np.ndindex(len(self.branches), 3)]
        return np.array(clade_names(clades), object).reshape(-1, 3)

    def name(self, branch: int, topology: int = 0) -> str:
        """One of `names`, without the cost of all: only clades of one size could print alike."""
        sizes = self.branches.sizes
        alike = np.argwhere(sizes == sizes[branch, topology]).tolist()
        names = clade_names([self.branches.clade(*each) for each in alike])
        return names[alike.index([branch, topology])]


def ratio(part: np.ndarray, whole: np.ndarray) -> Floats:
    """`part / whole`, with NaN for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return part / whole  # type: ignore[no-any-return]


def compare(context: Context, genes: TreeSet, species_tree: TreeSet | None) -> Comparison:
    """Count the genes' quartets around the branches of `species_tree`, or of their summary tree."""
    if genes.present.sum(axis=1).max() < 4:
        raise InputError(
            f"{genes.title}: no tree has four taxa, so they have no unrooted branch to compare"
        )
    if species_tree is None:
        genes = unrooted_genes(genes)
        topologies = Topologies(genes)
        branches, quartets = climbed(context, topologies, joined_tree(context, topologies))
    else:
        genes, species_tree = _on_species(context, genes, species_tree)
        topologies, branches = Topologies(genes), Branches(species_tree)
        quartets = count_quartets(context, topologies, branches.subtrees)
    return Comparison(genes, topologies, branches, quartets)


def _on_species(context: Context, genes: TreeSet, tree: TreeSet) -> tuple[TreeSet, TreeSet]:
    """Both unrooted, and on the taxa of the species tree."""
    if len(tree) != 1:
        raise InputError(
            f"{tree.title}: {counted(len(tree), 'tree')}, and a species tree is one; put the one "
            "you mean in a file of its own, or leave out --species-tree to use the genes' summary"
        )
    tree = unrooted_genes(tree)
    if not len(tree.ids):
        raise InputError(
            f"{tree.title}: the species tree has no inner branch; give a resolved tree, or omit "
            "--species-tree to use the genes' summary"
        )
    in_genes = np.array(genes.taxa, object)[genes.present.any(axis=0)].tolist()
    if lacking := sorted(set(in_genes) - set(tree.taxa)):
        first = genes.place(int(genes.present[:, genes.taxa.index(lacking[0])].argmax()))
        raise InputError(
            f"the species tree ({tree.title}) lacks {counted(len(lacking), 'taxon', 'taxa')} of "
            f"the genes: {listing(lacking, 10)}; {lacking[0]} is in {first}. Leave them out with "
            "--drop-taxa, match the names with --rename FILE, or omit --species-tree"
        )
    if spare := sorted(set(tree.taxa) - set(in_genes)):
        context.warn(
            f"no gene has {listing(spare)}, so none is decisive for the branches beside "
            f"{'it' if len(spare) == 1 else 'them'}; --drop-taxa prunes the species tree"
        )
    return genes.restricted(tree.taxa).unrooted(), tree
