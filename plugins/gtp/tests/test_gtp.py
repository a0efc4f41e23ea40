import csv
import math
from fractions import Fraction
from pathlib import Path

import networkx as nx
import numba
import numpy as np
import pytest

import treecli
from treecli.api import Context
from treecli.testing import (
    GeodesicMetricTests,
    PluginTests,
    StepTests,
    random_newick,
    random_trees,
    run_cli,
)
from treecli_gtp import Gtp
from treecli_gtp.instructions import compress, compress_plainly, transpose


def rows_of(path):
    with path.open() as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def edges_of(tree):
    clades = (frozenset(np.flatnonzero(members)) for members in tree.members(tree.ids))
    return {clade: x for clade, x in zip(clades, tree.lengths, strict=True) if x.any()}


def conflict(e, f):
    return e & f and not e <= f and not f <= e


def plain_distance(first, second):
    """Owen and Provan's algorithm as printed, with minimum cuts in exact fractions."""
    x, y = edges_of(first), edges_of(second)
    weight = {("a", e): Fraction(v @ v) for e, v in x.items() if any(conflict(e, f) for f in y)}
    weight |= {("b", f): Fraction(v @ v) for f, v in y.items() if any(conflict(e, f) for e in x)}
    calm = (x.keys() | y.keys()) - {edge for _, edge in weight}
    total = sum(np.sum((x.get(e, 0) - y.get(e, 0)) ** 2) for e in calm)
    parts = [set(weight)] if weight else []
    while parts:
        part = parts.pop()
        a, b = ([v for v in part if v[0] == side] for side in "ab")
        a_sum, b_sum = sum(map(weight.get, a)), sum(map(weight.get, b))
        graph = nx.DiGraph([(e, f) for e in a for f in b if conflict(e[1], f[1])])
        graph.add_weighted_edges_from((("s", e, weight[e] / a_sum) for e in a), "capacity")
        graph.add_weighted_edges_from(((f, "t", weight[f] / b_sum) for f in b), "capacity")
        cover, (near, far) = nx.minimum_cut(graph, "s", "t")
        if cover < 1:
            parts += [part & near, part & far]
        else:
            total += (math.sqrt(a_sum) + math.sqrt(b_sum)) ** 2
    return math.sqrt(total + np.sum((first.pendant - second.pendant) ** 2))


class TestPlugin(PluginTests):
    package = "treecli_gtp"


class TestGtp(GeodesicMetricTests):
    metric = Gtp()


class TestGtpWithoutPendantEdges(GeodesicMetricTests):
    metric = Gtp(pendant=False)


class TestGeodesicStep(StepTests):
    step = "geodesic"

    def arguments(self):
        return {"pair": random_trees(2, 8), "at": [0.25, 0.5]}


@pytest.mark.parametrize("row", rows_of(Path(__file__).with_name("pairs.tsv")))
def test_reference_pairs(row):
    trees = treecli.read([row["tree1"], row["tree2"]], rooted=row["rooting"] == "rooted")
    d = Gtp().block(trees, trees)
    assert [d[0, 1], d[1, 0]] == pytest.approx([float(row["distance"])] * 2, rel=1e-12)


def test_reference_sets(shared):
    for row in rows_of(shared / "reference/bhv/sets.tsv"):
        options = {"burnin": row["burnin"], "rooted": row["rooting"] == "rooted"}
        d = np.asarray(treecli.distance(shared / "corpus/sets" / row["file"], **options))
        assert len(d) == int(row["trees"])
        expected = [float(row[key]) for key in ("first_pair", "sum_of_pairs", "largest")]
        assert [d[0, 1], d.sum() / 2, d.max()] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_against_plain_minimum_cuts(seed):
    trees = random_trees(
        3,
        [5, 8, 13, 21, 34][seed % 5],
        seed,
        rooted=seed % 2 == 0,
        moves=[None, 12][seed % 3 == 0],
        polytomies=0.2 * (seed % 4 == 1),
        zeros=0.2 * (seed % 4 == 2),
        dimension=1 + 2 * (seed % 7 == 0),
    )
    if seed % 4 == 3:  # Over twelve orders of magnitude, or all tied.
        wide = 10 ** np.random.default_rng(seed).uniform(-9, 3, trees.lengths.shape)
        trees = trees.with_lengths(wide if seed % 8 == 3 else wide**0, 0 * trees.pendant)
    expected = [plain_distance(trees[0], tree) for tree in trees]
    assert Gtp().block(trees[0], trees)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("taxa", "moves"), [(66, None), (67, None), (68, None), (140, 500)])
def test_conflicts_wider_than_a_word(taxa, moves):
    first, second = random_trees(2, taxa, taxa, moves=moves)
    assert Gtp().block(first, second)[0, 0] == pytest.approx(plain_distance(first, second), 1e-12)


def test_compressing_bits_with_and_without_the_instruction():
    both = numba.njit(lambda word, mask: (compress(word, mask), compress_plainly(word, mask)))
    for word, mask in np.random.default_rng(0).integers(2**64, size=(50, 2), dtype=np.uint64):
        kept = [x for x, m in zip(f"{word:064b}", f"{mask:064b}", strict=True) if m == "1"]
        assert both(word, mask) == (int("".join(kept), 2),) * 2


def test_transposing_a_square_of_bits():
    bits = np.random.default_rng(0).random((66, 64)) < 0.5
    words = np.packbits(bits, axis=1, bitorder="little").view(np.uint64).ravel()
    numba.njit(lambda words: transpose(words, 1))(words)
    bits[1:65] = bits[1:65].T.copy()
    assert np.array_equal(np.unpackbits(words.view(np.uint8), bitorder="little"), bits.ravel())


def test_lies_between_the_branch_score_and_root_two_times_it():
    trees = random_trees(12, 300, moves=900)
    d, k = (np.asarray(treecli.distance(trees, metric=name)) for name in ("gtp", "kf"))
    assert (k <= d * (1 + 1e-12)).all()
    assert (d <= math.sqrt(2) * k).all()


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_scales_with_the_lengths(scale):
    trees = random_trees(6, 15)
    scaled = np.asarray(treecli.distance(trees, rescale=scale))
    np.testing.assert_allclose(scaled, scale * Context().distances(Gtp(), trees), rtol=1e-12)


def test_space_is_not_positively_curved():
    trees = random_trees(30, 10, moves=6)
    d = Gtp().block(trees, trees) ** 2
    middle = Gtp().block(Gtp().points(trees[0], trees[1], np.array([0.5])), trees)[0] ** 2
    assert (middle <= (d[0] + d[1]) / 2 - d[0, 1] / 4 + 1e-12).all()


def test_geodesic_through_the_star_tree(write):
    write("pair.nwk", ["((A:1,B:1):3,C:1,D:1);", "((A:1,C:1):3,B:1,D:1);"])
    result = run_cli("geodesic", "pair.nwk", "--at", "0.5,0.75", "--json").json()
    assert (result["distance"], result["orthants"]) == (6, 2)
    assert result["trees"] == ["(A:1.0,B:1.0,C:1.0,D:1.0);", "(A:1.0,(B:1.0,D:1.0):1.5,C:1.0);"]
    assert result["support"] == [{"position": 0.5, "dropped": [["C", "D"]], "added": [["B", "D"]]}]
    assert run_cli("geodesic", "pair.nwk").out == result["trees"][0] + "\n"


@pytest.mark.parametrize(("length", "orthants"), [(2, 2), (3, 3)])
def test_changes_at_one_position_cross_one_boundary(length, orthants):
    pair = ["(((A,B):1,C):1,((D,E):2,F):1);", f"((A,(B,C):1):1,(D,(E,F):{length}):1);"]
    assert treecli.geodesic(pair, missing_length=1)["orthants"] == orthants


def test_a_rooted_star_reads_back_rooted():
    middle = treecli.geodesic(["((A:1,B:1):1,C:2);", "((A:1,C:1):1,B:2);"]).outputs["trees"]
    assert middle.newick() == ["[&R] (A:1.0,B:1.5,C:1.5);"]
    assert treecli.read(middle.newick()).digest == middle.digest


def test_geodesic_needs_two_trees_and_positions_on_it(write):
    assert "needs two" in run_cli("geodesic", write("one.nwk", random_newick(1, 5))).err
    outcome = run_cli("geodesic", write("two.nwk", random_newick(2, 5)), "--at", 1.5)
    assert outcome.status == 2
    assert "at most 1" in outcome.err
