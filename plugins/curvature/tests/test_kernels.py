"""The fast code against plain transcriptions of the definitions."""

import itertools
import random

import networkx as nx
import numpy as np
import pytest

from treecli_curvature import adjacent, packing
from treecli_curvature.distances import distances
from treecli_curvature.graph import Graph
from treecli_curvature.moves import neighbourhoods
from treecli_curvature.regrafts import regraft_edges
from treecli_curvature.sample_edges import one_move_apart
from treecli_curvature.spaces import Space
from treecli_curvature.symmetry import all_shapes, all_trees
from treecli_curvature.transport import transport_costs
from treecli_curvature.walks import Walk


def plain_transport(costs, supply, demand):
    graph = nx.DiGraph()
    graph.add_nodes_from((("from", i), {"demand": -mass}) for i, mass in enumerate(supply))
    graph.add_nodes_from((("to", j), {"demand": mass}) for j, mass in enumerate(demand))
    for (i, j), cost in np.ndenumerate(costs):
        graph.add_edge(("from", i), ("to", j), weight=int(cost))
    return nx.network_simplex(graph)[0]


@pytest.mark.parametrize("bits", [4, 55, 57, 97, 300])
def test_transport_is_exact_at_any_size(bits):
    generator = random.Random(bits)
    for size in (1, 2, 5, 9, 35):
        # Near ties, which only the last digits break.
        supply = [(generator.randrange(3) << bits) + generator.randrange(3) for _ in range(size)]
        supply[0] += generator.getrandbits(bits)
        demand = generator.sample(supply, size)
        costs = np.random.default_rng(size).integers(5, size=(2, size, size))
        found = transport_costs(costs, *np.array([[supply] * 2, [demand] * 2], object))
        assert found.tolist() == [plain_transport(each, supply, demand) for each in costs]


@pytest.mark.parametrize(
    "space",
    [
        Space("rspr", 7),
        Space("nni", 6),
        Space("rnni", 4),
        Space("rnniu", 6),
        Space("dtt", 3, 3),
        Space("dttu", 4, 3),
    ],
    ids=str,
)
def test_distances_are_shortest_paths(space):
    graph, shapes = Graph(space), all_shapes(space)
    assert (len(graph.trees), len(shapes)) == (space.tree_count(), space.shape_count())
    expected = graph.distances(graph.find(shapes))
    pairs = np.argwhere(expected >= 0)
    assert np.array_equal(distances(space, graph.trees, shapes, pairs), expected.ravel())


def test_graph_distances_match_networkx():
    graph = Graph(Space("rnniu", 5))
    plain = nx.Graph((v, w) for v, *others in graph.around.tolist() for w in others)
    expected = nx.floyd_warshall_numpy(plain, range(len(plain)))
    assert np.array_equal(graph.distances(np.arange(len(plain))), expected)


def wander(space, moves, generator):
    tree = space.ladder()
    for _ in range(moves):
        around = neighbourhoods(space, tree)[0]
        tree = around[[generator.randrange(len(around))]]
    return tree


def with_marker(tree):
    """Parents as `packing` wants them: a marker leaf beside the root, parents numbered last."""
    taxa = (len(tree) + 1) // 2
    edges = [(node, parent) for node, parent in enumerate(tree.tolist())] + [("marker", -1)]
    inner = [node for node in nx.topological_sort(nx.DiGraph(edges)) if node not in range(taxa)]
    order = [*range(taxa), "marker", *(node for node in inner if node != "marker")]
    return [order.index(dict(edges)[node]) for node in order[:-1]] + [-1]


@pytest.mark.parametrize("rounds", [1, packing._MOST_ROUNDS])
def test_packing_agrees_with_the_search(rounds, monkeypatch):
    """After one round the prices are poor, so the proof must come from listing blocks."""
    monkeypatch.setattr(packing, "_MOST_ROUNDS", rounds)
    generator = random.Random(1)
    for taxa in (4, 6, 7, 8) if rounds == 1 else range(10, 26, 2):
        space = Space("rspr", taxa)
        trees = np.vstack([wander(space, 30, generator) for _ in range(2)])
        found = packing.fewest_cuts(np.array([with_marker(tree) for tree in trees]))
        assert found == distances(space, trees, trees, np.array([[0, 1]]))[0]


def test_comparing_walks_in_parts_changes_nothing(monkeypatch):
    space = Space("rspr", 8)
    around = neighbourhoods(space, space.ladder())[0]
    arguments = space, Walk("mh"), around[:1], np.zeros(5, np.int64), around[1:6]
    whole = adjacent.edge_curvatures(*arguments)
    monkeypatch.setattr(adjacent, "_TABLE_BITS", 11)
    assert np.array_equal(adjacent.edge_curvatures(*arguments), whole)


def test_regraft_edges_are_those_of_the_graph():
    graph = Graph(Space("rspr", 6))
    expected = {(v, w) for v, *others in graph.around.tolist() for w in others if v < w}
    assert regraft_edges(graph.trees, 6, rooted=True).keys() == expected


@pytest.mark.parametrize(
    "space", [Space("nni", 6), Space("rnni", 4), Space("rnniu", 5), Space("dtt", 3, 3)]
)
def test_the_edges_of_a_sample_are_those_of_the_graph(space):
    graph = Graph(space)
    expected = {(v, w) for v, *others in graph.around.tolist() for w in others if v < w}
    found, shapes = one_move_apart(space, graph.trees), graph.trees[:, : space.nodes].tolist()
    assert found.keys() == expected
    assert all(bool(moved) == (shapes[a] != shapes[b]) for (a, b), moved in found.items())


def test_unrooted_regrafts_have_the_known_degree():
    """Allen & Steel: a tree on N taxa has 2(N - 3)(2N - 7) neighbours."""
    edges = regraft_edges(all_trees(Space("nni", 6)), 6, rooted=False)
    assert set(np.bincount(list(itertools.chain(*edges)))) == {2 * 4 * 7}
