"""Concordance, edge profiles, the quartet summary tree and outliers among gene trees."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from treecli.api import Context, Labels, Option, Result, Step, hookimpl, step

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1

MOST_TAXA = 5000  # For a species tree: memory is quadratic, and fitting its lengths cubic.

_GCF = (
    "Minh, Hahn and Lanfear (2020). New methods to calculate concordance factors for phylogenomic "
    "datasets. Molecular Biology and Evolution 37:2727-2733."
)
_ASTRID = (
    "Vachaspati and Warnow (2015). ASTRID: Accurate Species TRees from Internode Distances. "
    "BMC Genomics 16:S3."
)


@step(
    gives={"tree": "trees", "splits": "table", "alternatives": "table"},
    prints=True,
    weights=True,
    differing_taxa=True,
    unroots=True,
    most_taxa=MOST_TAXA,
    topic="genes",
    citations=(_ASTRID, _GCF),
)
def quartet_tree(
    context: Context,
    trees: TreeSet,
    *,
    species_tree: Annotated[TreeSet | None, Option(whole=True)] = None,
    cladogram: bool = False,
) -> Result:
    """A summary tree of genes that may lack taxa, with least-squares lengths.

    Neighbour joining gives a start, and NNIs then add quartets shared with the genes. A branch's
    support is its frequency among the genes that have the taxa to decide it.

    Args:
        trees: Gene trees.
        species_tree: Give this tree lengths and supports, in place of searching for one.
        cladogram: Draw the tree without its lengths.
    """
    from treecli_genes.summary import summarise

    return summarise(context, trees, species_tree, cladogram)


@step(
    gives={"points": "points", "loadings": "table"},
    weights=True,
    differing_taxa=True,
    unroots=True,
    most_taxa=MOST_TAXA,
    topic="genes",
)
def profiles(
    context: Context,
    trees: TreeSet,
    *,
    species_tree: Annotated[TreeSet | None, Option(whole=True)] = None,
) -> Result:
    """Edge profiles: coordinates for maps and clusters of trees that lack taxa.

    Each branch of the summary tree gives three columns: the tree's shares of the quartets around
    it that agree with it and with its two alternatives, less their means.

    Args:
        trees: Gene trees.
        species_tree: Use this tree's branches, in place of the summary tree's.
    """
    from treecli_genes.profiling import profile

    return profile(context, trees, species_tree)


@step(
    gives={
        "branches": "table",
        "tree": "trees",
        "groups": "table",
        "differences": "table",
        "group_trees": "trees",
        "along": "table",
    },
    differing_taxa=True,
    unroots=True,
    most_taxa=MOST_TAXA,
    topic="genes",
    citations=(
        _GCF,
        "Sayyari and Mirarab (2016). Fast coalescent-based computation of local branch support "
        "from quartet frequencies. Molecular Biology and Evolution 33:1654-1668.",
        "Salichos, Stamatakis and Rokas (2014). Novel information theory-based measures for "
        "quantifying incongruence among phylogenetic trees. Molecular Biology and Evolution "
        "31:1261-1271.",
    ),
)
def concordance(
    context: Context,
    trees: TreeSet,
    *,
    species_tree: Annotated[TreeSet | None, Option(whole=True)] = None,
    groups: Labels | None = None,
    along: str | None = None,
    bins: Annotated[int | None, Option(minimum=2)] = None,
    groups_only: bool = False,
) -> Result:
    """Where gene trees disagree with the species tree, branch by branch.

    Gives gene concordance and discordance factors, quartet support, local posterior, coalescent
    length, internode certainty, and a test that a branch's two alternatives are equally common.

    Args:
        trees: Gene trees. They may lack taxa and lengths, and have polytomies.
        species_tree: By default the genes' quartet summary tree.
        groups: Each gene's group, to find the branches on which groups differ.
        along: A numeric column, such as position, to follow support along; within each group.
        bins: Into how many runs of genes to cut that column. By default one for each 30 genes, and
            at most 50, or 200 with groups.
        groups_only: Give only the comparison of the groups.
    """
    from treecli_genes.discord import concordance_of, groups_alone

    if groups_only:
        return groups_alone(context, trees, species_tree, groups)
    return concordance_of(context, trees, species_tree, groups, along, bins)


@step(
    gives={"trees": "table", "tips": "table", "cleaned": "trees", "removed": "table"},
    weights=True,
    differing_taxa=True,
    unroots=True,
    carries="all",
    most_taxa=40_000,  # Each gene is tried against each usual split.
    topic="genes",
    citations=(
        "Mai and Mirarab (2018). TreeShrink: fast and accurate detection of outlier long branches "
        "in collections of phylogenetic trees. BMC Genomics 19:272.",
        "Weyenberg, Huggins, Schardl, Howe and Yoshida (2014). kdetrees: non-parametric estimation "
        "of phylogenetic tree distributions. Bioinformatics 30:2280-2287.",
    ),
)
def outliers(
    context: Context,
    trees: TreeSet,
    *,
    clean: bool = False,
    whole_genes: bool = False,
    brief: bool = False,
) -> Result:
    """The genes that stand apart in lengths or topology, and the tip or edge to blame.

    A gene that is only faster or slower is no outlier. Nothing is removed unless you ask. It
    takes up to 40,000 taxa, or 5,000 if genes lack some.

    Args:
        trees: Gene trees. They may lack taxa and lengths, and have polytomies.
        clean: Also give the trees without the taxa to blame, or without the gene where no few
            taxa are, and the list of what went.
        whole_genes: Like --clean, but drop every outlying gene whole.
        brief: Leave out TreeShrink's ratios and kdetrees' densities. They flag nothing, and take
            most of the time.
    """
    from treecli_genes.outlying import find_outliers

    return find_outliers(context, trees, clean=clean, whole_genes=whole_genes, brief=brief)


@hookimpl
def treecli_analyses() -> list[Step]:
    return [concordance, outliers, quartet_tree]


@hookimpl
def treecli_projectors() -> list[Step]:
    return [profiles]
