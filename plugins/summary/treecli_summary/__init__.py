"""Summary trees, node ages, support, credible sets and rogue taxa."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import Context, Labels, Option, Result, Step, hookimpl, step

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1

_HELED = (
    "Heled and Bouckaert (2013). Looking for trees in the forest: summary tree from posterior "
    "samples. BMC Evolutionary Biology 13:221."
)
_BERLING = (
    "Berling, Klawitter et al. (2025). Accurate Bayesian phylogenetic point estimation using a "
    "tree distribution parameterized by clade probabilities. PLoS Computational Biology."
)
_LARGET = (
    "Larget (2013). The estimation of tree posterior probabilities using conditional clade "
    "probability distributions. Systematic Biology 62:501-511."
)
_BAELE = (
    "Baele et al. (2025). HIPSTR: highest independent posterior subtree reconstruction in "
    "TreeAnnotator X. Bioinformatics."
)
_LEMOINE = (
    "Lemoine et al. (2018). Renewing Felsenstein's phylogenetic bootstrap in the era of big data. "
    "Nature 556:452-456."
)
_SMITH = (
    "Smith (2022). Using information theory to detect rogue taxa and improve consensus trees. "
    "Systematic Biology 71:1088-1094."
)

Method = Literal["ccd0", "ccd1", "mcc", "hipstr", "mrhipstr", "majority", "greedy", "quartet"]


@step(
    gives={"tree": "trees", "nodes": "table"},
    prints=True,
    weights=True,
    differing_taxa=True,
    unroots=True,
    carries="all",
    uses=("quartet-tree",),
    topic="typical",
    citations=(_HELED, _BERLING, _BAELE),
)
def summary(
    context: Context,
    trees: TreeSet,
    *,
    method: Method | None = None,
    heights: Literal["ca", "mean", "median", "keep"] | None = None,
    lengths: Literal["mean", "median"] | None = None,
    target: Annotated[TreeSet | None, Option(whole=True)] = None,
    threshold: Annotated[float, Option(minimum=0.5, maximum=1)] = 0.5,
    youngest_tip: float | str | None = None,
    discrete: list[str] | None = None,
    cladogram: bool = False,
    exact: bool = False,
    brief: bool = False,
) -> Result:
    """One tree for a sample, with supports, ages and annotations.

    A folder gets it as Newick and as annotated NEXUS, with a table of nodes and a figure.

    Args:
        trees: Tree files. Several runs are pooled, each after its burn-in.
        method: By default ccd0 for rooted binary trees, mcc if they have sampled ancestors,
            quartet if they differ in taxa, and otherwise majority.
        heights: Put a node at the mean height of its taxa's common ancestor (ca), at its clade's
            mean or median height, or where the sampled or target tree has it (keep). By default
            ca, or median with sampled ancestors.
        lengths: Summarise each edge's length, in place of heights. By default undated trees get
            means, or medians if a few trees pull a mean far.
        target: Annotate this tree instead of building one.
        threshold: For majority, keep the clades in more than this share of the trees.
        youngest_tip: Its date, as 2004.5 or 2004-07-02, to turn ages in years into dates.
        discrete: An annotation whose numbers are the names of states.
        cladogram: Draw the tree without its lengths.
        exact: Let ccd0 recombine every clade, however many there are.
        brief: Leave out the lists and the table of nodes.
    """
    from treecli_summary.summarising import Request, summarise

    options = method, heights, lengths, target, threshold, youngest_tip, discrete or [], exact
    return summarise(context, trees, Request(*options), cladogram, brief)


@step(gives={"ages": "table"}, topic="differences")
def ages(
    context: Context,
    a: TreeSet,
    b: TreeSet | None = None,
    *,
    groups: Labels | None = None,
    between: list[str | int] | None = None,
) -> Result:
    """Whether two sets of dated trees differ in the ages of the root and of their clades.

    Args:
        a: Dated trees.
        b: Others, on the same taxa.
        groups: A group for each tree of A, in place of B.
        between: The two groups to compare; by default the largest.
    """
    from treecli_summary.comparing import compare_ages

    return compare_ages(context, context.groups(a, b, groups, between, two=True))


@step(
    gives={"tree": "trees", "branches": "table"},
    prints=True,
    weights=True,
    unroots=True,
    topic="typical",
    citations=(_LEMOINE,),
)
def support(
    context: Context,
    tree: Annotated[TreeSet, Option(whole=True)],
    replicates: TreeSet,
    *,
    measure: Literal["fbp", "tbe"] = "fbp",
    cladogram: bool = False,
) -> Result:
    """Felsenstein and transfer bootstrap supports for the branches of a tree.

    Args:
        tree: One tree.
        replicates: Bootstrap replicates, or any sample on the same taxa.
        measure: Which support labels the tree: Felsenstein's (fbp) or transfer (tbe).
        cladogram: Draw the tree without its lengths.
    """
    from treecli_summary.transfer import support_of

    return support_of(context, tree, replicates, measure, cladogram)


@step(
    gives={"trees": "table", "clades": "table", "topologies": "table"},
    weights=True,
    unroots=True,
    topic="typical",
    citations=(_LARGET, _BERLING),
)
def credible(
    context: Context,
    trees: TreeSet,
    *,
    tree: Annotated[TreeSet | None, Option(whole=True)] = None,
    clade: list[str] | None = None,
    model: Literal["ccd0", "ccd1"] = "ccd0",
    exact: bool = False,
) -> Result:
    """The 95% credible set of topologies; whether a tree is in it; how probable a clade is.

    Args:
        trees: A posterior sample.
        tree: Trees to look for in the set.
        clade: Taxa with commas between, whose probability as a clade is wanted.
        model: The conditional clade distribution that gives trees their probabilities.
        exact: Let ccd0 recombine every clade, however many there are.
    """
    from treecli_summary.credibility import assess

    return assess(context, trees, tree, clade or [], model, exact)


@step(
    gives={"rogues": "table", "instability": "table"},
    weights=True,
    unroots=True,
    most_taxa=5000,
    topic="typical",
    citations=(_SMITH,),
)
def rogues(context: Context, trees: TreeSet, *, exact: bool = False) -> Result:
    """The taxa whose removal most improves the majority tree. It takes up to 5,000 taxa.

    Args:
        trees: A posterior sample or bootstrap replicates; roots are ignored.
        exact: Use every tree, and rank the taxa anew after each one dropped; up to 1,000 taxa.
    """
    from treecli_summary.pruning import find_rogues

    return find_rogues(context, trees, exact)


@hookimpl
def treecli_analyses() -> list[Step]:
    return [summary, ages, support, credible, rogues]
