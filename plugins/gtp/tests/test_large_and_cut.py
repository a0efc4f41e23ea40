import itertools

import numpy as np
import pytest

import treecli
from treecli.testing import GeodesicMetricTests, random_trees
from treecli_gtp import Gtp, scratch


class TestWithTheMethodsForLargeTrees(GeodesicMetricTests):
    metric = Gtp()

    @pytest.fixture(autouse=True)
    def _all_trees_are_large(self, monkeypatch):
        monkeypatch.setattr(scratch, "_MOST_EDGES_WHEN_SMALL", 0)


def ladders(taxa):
    rng, order = np.random.default_rng(0), np.arange(taxa)
    text = "(" * (taxa - 1) + "t{}" + ",t{})" * (taxa - 1) + ";"
    orders = order, np.roll(order, 1), order[::-1], rng.permutation(taxa)
    trees = treecli.read([text.format(*each) for each in orders], rooted=True)
    return trees.with_lengths(rng.random(trees.lengths.shape), rng.random(trees.pendant.shape))


@pytest.mark.parametrize("shape", ["unrelated", "similar", "ladders"])
def test_large_trees_get_the_same_distances_by_either_method(shape, monkeypatch):
    moves = 1500 if shape == "similar" else None
    options = {"moves": moves, "polytomies": 0.02, "zeros": 0.02}
    trees = ladders(1000) if shape == "ladders" else random_trees(3, 1000, **options)
    small = Gtp().block(trees, trees)
    monkeypatch.setattr(scratch, "_MOST_EDGES_WHEN_SMALL", 0)
    np.testing.assert_allclose(Gtp().block(trees, trees), small, rtol=1e-12)


@pytest.mark.parametrize(("taxa", "dimension"), [(8, 1), (20, 2), (90, 1)])
@pytest.mark.parametrize("rooted", [False, True])
def test_each_pair_is_cut_to_its_shared_taxa(taxa, dimension, rooted):
    options = {"moves": taxa, "polytomies": 0.1, "zeros": 0.1, "dimension": dimension}
    trees = random_trees(6, taxa, rooted=rooted, **options)
    keep = np.random.default_rng(taxa).random((6, taxa)) < [[1], [0.8], [1], [0.7], [0.5], [0.9]]
    masked = trees.masked(keep)
    found = Gtp().block(masked, masked)
    np.testing.assert_allclose(Gtp().paired(masked[1:], masked[:-1]), found.diagonal(1))
    for i, j in itertools.combinations(range(6), 2):
        shared = np.array(trees.taxa)[keep[i] & keep[j]].tolist()
        expected = Gtp().block(*trees[[i, j]].restricted(shared))[0, 0] if shared[3:] else np.nan
        np.testing.assert_allclose([found[i, j], found[j, i]], expected, rtol=1e-12)


def test_geodesics_need_one_set_of_taxa():
    trees, half = random_trees(2, 8), np.array([0.5])
    for other in trees[1].restricted(trees.taxa[1:]), trees[1].masked(np.arange(8)[None] > 0):
        for refused in (
            lambda end: Gtp().points(trees[0], end, half),
            lambda end: Gtp().log(trees[0], end),
            lambda end: Gtp().walk(trees[0], end, np.array([0]), half),
            lambda end: Gtp().project(trees, np.array([[0, 1]]), end),
        ):
            with pytest.raises(treecli.InputError, match="one set of taxa"):
                refused(other)


def test_distances_do_not_depend_on_the_block():
    trees = random_trees(20, 30, moves=20)
    whole = Gtp().block(trees, trees)
    assert (Gtp().block(trees[5:9], trees[11:]) == whole[5:9, 11:]).all()
