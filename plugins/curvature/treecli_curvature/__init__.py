"""Ollivier-Ricci curvature of walks on tree graphs, and the distances of those graphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from treecli.api import Context, InputError, Metric, Option, Result, Step, hookimpl, step, unknown

if TYPE_CHECKING:
    import networkx as nx

    from treecli.api import Floats, Ints, TreeSet

TREECLI_API = 1

MOST_TAXA = 16_000  # Nodes are numbered in 16 bits.

SpaceName = Literal["rspr", "nni", "rnni", "dtt", "rnniu", "dttu"]


@step(
    gives=dict.fromkeys(["edges", "peaks", "topologies", "distribution", "extremes"], "table"),
    weights=True,
    most_taxa=MOST_TAXA,
    topic="convergence",
    citations=[
        "Whidden and Matsen (2017). Ricci-Ollivier curvature of the rooted phylogenetic "
        "subtree-prune-regraft graph. Theoretical Computer Science 699:1-20.",
        "Gavryushkin, Whidden and Matsen (2018). The combinatorics of discrete time-trees: "
        "theory and open problems. Journal of Mathematical Biology 76:1101-1121.",
    ],
)
def curvature(
    context: Context,
    trees: TreeSet | None = None,
    *,
    space: SpaceName = "rspr",
    walk: Literal["uniform", "lazy", "asymptotic", "mh"] | None = None,
    move_probability: float | str | None = None,
    max_interval: Annotated[int | None, Option(minimum=1, maximum=30_000)] = None,
    taxa_count: Annotated[int | None, Option(minimum=3)] = None,
    all_pairs: bool = False,
    topologies: Annotated[int, Option(minimum=2, maximum=5000)] = 1000,
    graph: bool = False,
) -> Result:
    """Exact curvature of a random walk on trees: for a pair, your chains, or a whole space.

    Two trees give their distance and curvature. More than two, such as MCMC runs, give the graph
    of their most frequent topologies, its separate peaks and its bottlenecks. With no trees,
    --taxa-count gives the distribution over a whole space.

    Args:
        trees: Two trees, or a sample of them.
        space: The moves. rspr and nni change topologies. rnni changes ranked trees, and dtt also
            whole-number times; rnniu and dttu are their ultrametric forms.
        walk: The random walk; mh is Metropolis-Hastings. By default mh for a sample, with its
            frequencies as the target, and otherwise uniform.
        move_probability: The chance that the lazy walk moves, such as 0.75 or 3/4. By default 1/2.
        max_interval: The longest time between consecutive nodes in dtt and dttu. By default 2.
        taxa_count: Analyse the whole space on this many taxa.
        all_pairs: In a whole space, take all pairs of trees and not only adjacent ones.
        topologies: How many of a sample's most frequent topologies make its graph.
        graph: Also write the graph of the space or sample, as graph.graphml.
    """
    from treecli_curvature.options import choose_space, choose_walk

    sample = trees is not None and len(trees) > 2
    chosen = choose_walk(walk, move_probability, "mh" if sample else "uniform")
    if trees is None and taxa_count is not None:
        from treecli_curvature.whole import analyse_space

        within = choose_space(space, max_interval, taxa_count)
        result = analyse_space(context, within, chosen, all_pairs, graph)
    elif trees is None or taxa_count is not None or all_pairs:
        raise InputError(
            "give either trees (a pair, or your chains) or, for a whole space, --taxa-count N "
            "with or without --all-pairs"
        )
    elif len(trees) < 2:
        raise InputError(f"{trees.place(0)} is the only tree; curvature needs two, or a sample")
    elif sample:
        from treecli_curvature.chains import analyse_sample

        within = choose_space(space, max_interval, trees)
        result = analyse_sample(context, trees, within, chosen, topologies, graph)
    elif graph:
        raise InputError("--graph needs a sample or --taxa-count; a pair of trees has no graph")
    else:
        from treecli_curvature.pairs import analyse_pair

        result = analyse_pair(context, trees, choose_space(space, max_interval, trees), chosen)
    result.data |= {"space": space, "walk": chosen.name}
    return result


def tree_graph(space: SpaceName, taxa_count: int, max_interval: int | None = None) -> nx.Graph[int]:
    """A whole space as a networkx graph; each vertex has its Newick text as `tree`."""
    from treecli_curvature.export import to_networkx
    from treecli_curvature.options import choose_space

    if space not in get_args(SpaceName):
        raise unknown("space", space, get_args(SpaceName))
    if taxa_count < 3 or (max_interval is not None and max_interval < 1):
        raise InputError("a tree graph needs at least 3 taxa, and intervals of at least 1")
    return to_networkx(choose_space(space, max_interval, taxa_count))


class _MoveCount(Metric):
    """The fewest moves that turn one binary tree into another."""

    most_taxa = MOST_TAXA

    @property
    def uses_lengths(self) -> bool:
        return False

    def cost(self, trees: TreeSet) -> float:
        from treecli_curvature.blocks import Cost

        return trees.derived(Cost(self.name))

    def check(self, trees: TreeSet) -> None:
        from treecli_curvature.blocks import Vertices

        super().check(trees)
        trees.derived(Vertices(self.name))

    def block(self, a: TreeSet, b: TreeSet, widths: Ints | None = None) -> Floats:
        from treecli_curvature.blocks import block

        return block(self.name, a, b, widths)


@dataclass(frozen=True)
class RootedSpr(_MoveCount):
    """The fewest subtree prunes and regrafts between rooted binary trees; exact or refused."""

    name = "rspr"
    needs_rooted = True


@dataclass(frozen=True)
class Nni(_MoveCount):
    """The fewest nearest-neighbour interchanges between binary trees; exact or refused."""

    name = "nni"


@dataclass(frozen=True)
class RankedNni(_MoveCount):
    """The fewest interchanges and swaps of rank between binary time trees, by FindPath."""

    name = "rnni"
    needs_rooted = True
    citations = (
        "Collienne and Gavryushkin (2021). Computing nearest neighbour interchange distances "
        "between ranked phylogenetic trees. Journal of Mathematical Biology 82:8.",
    )

    @property
    def uses_lengths(self) -> bool:
        return True


@hookimpl
def treecli_analyses() -> list[Step]:
    return [curvature]


@hookimpl
def treecli_metrics() -> list[type[Metric]]:
    return [RootedSpr, Nni, RankedNni]
