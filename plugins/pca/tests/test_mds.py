import re

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import treecli
from treecli.api import Distances, Labels, TreeSet
from treecli.testing import StepTests, random_trees, run_cli
from treecli_pca.maps import mapping
from treecli_pca.plots import groups_of


class TestMds(StepTests):
    step = "mds"

    def arguments(self):
        return {"trees": random_trees(30, 8), "groups": np.arange(30) % 12, "landmarks": 10}


@pytest.mark.parametrize(("count", "metric"), [(20, "gtp"), (20, "rf"), (450, "gtp")])
def test_against_double_centring(count, metric):
    trees, centre = random_trees(count, 8, moves=4), np.eye(count) - 1 / count
    d = np.asarray(treecli.distance(trees, metric=metric))
    values, vectors = np.linalg.eigh(-centre @ d**2 @ centre / 2)
    expected = (vectors * np.sqrt(abs(values)))[:, :-4:-1]
    found = treecli.mds(trees, metric=metric, dimensions=3)
    np.testing.assert_allclose(abs(np.asarray(found)), abs(expected), atol=1e-8)
    if count == 20:
        true, mapped = squareform(d), pdist(expected)
        assert found["stress"] ** 2 == pytest.approx(((true - mapped) ** 2).sum() / (true**2).sum())
        assert found["correlation"] == pytest.approx(np.corrcoef(true, mapped)[0, 1])


@pytest.mark.parametrize("scale", [1e-70, 1, 1e70])
def test_a_plane_is_recovered_from_every_kind_of_input(scale):
    plane = scale * (1 + np.random.default_rng(0).random((60, 2)))
    trees, names = [f"(A:{x!r},B:{y!r},C:0);" for x, y in plane.tolist()], list(map(str, range(60)))
    matrix = Distances(squareform(pdist(plane)), names, names)
    for given, landmarks in [(plane, None), (matrix, None), (matrix, 5), (trees, None), (trees, 5)]:
        found = treecli.mds(given, landmarks=landmarks, dimensions=3)
        np.testing.assert_allclose(pdist(np.asarray(found)), pdist(plane), rtol=1e-7)
        assert found["stress"] < 1e-9
        assert not np.asarray(found)[:, 2].any()


@pytest.mark.parametrize("landmarks", [None, 15])
def test_equal_trees_get_equal_coordinates(landmarks):
    chain = random_trees(37, 12)
    found = np.asarray(treecli.mds([chain, chain], landmarks=landmarks))
    assert (found[:37] == found[37:]).all()


@pytest.mark.parametrize("copies", [1, 100])
def test_no_variance(write, copies):
    name = write("same", ["(A:1,B:1,(C:1,D:1):1);"] * copies)
    found = run_cli("mds", name, name, "--json").json()
    assert (found["stress"], found["correlation"]) == (0, None)
    assert not np.any(found["points"]["values"])


@pytest.mark.parametrize("name", ["d.tsv", "d.npy"])
def test_a_saved_matrix_is_taken_as_distances(write, name):
    trees = random_trees(12, 6)
    run_cli("distance", write("trees", trees.newick()), "-o", name)
    np.testing.assert_allclose(np.asarray(treecli.mds(name)), treecli.mds(trees)["lengths"].values)


def test_lengths_of_very_large_trees_are_mapped_by_the_branch_score(monkeypatch):
    monkeypatch.setattr(mapping, "_MOST_TAXA_FOR_GEODESICS", 7)
    trees = random_trees(9, 8)
    found, plain = treecli.mds(trees), treecli.mds(trees, metric="kf")
    assert found["views"]["lengths"]["measure"] == "branch score"
    assert found["views"]["lengths"]["stress"] == pytest.approx(plain["stress"])
    np.testing.assert_allclose(pdist(found["lengths"].values), pdist(np.asarray(plain)))


def test_many_trees_need_no_matrix():
    trees = random_trees(50, 6)[np.arange(20_000) % 50]
    few, many = (treecli.mds(each, metric="rf") for each in (trees[:50], trees))
    assert many["sampled"] is None  # Each topology is measured once, so it is exact.
    np.testing.assert_allclose(abs(np.asarray(many)[:50]), abs(np.asarray(few)), atol=1e-9)


def test_copies_of_a_topology_weigh_as_they_do_in_the_whole_matrix():
    trees = random_trees(15, 8, moves=3)[np.random.default_rng(0).integers(15, size=60) ** 2 // 15]
    whole = treecli.mds(treecli.distance(trees, metric="rf")["distances"])
    np.testing.assert_allclose(
        pdist(np.asarray(treecli.mds(trees, metric="rf"))), pdist(np.asarray(whole)), atol=1e-8
    )


def test_the_topology_map_is_the_scaling_of_the_root_of_rf():
    trees = random_trees(40, 10, moves=3)
    matrix = treecli.distance(trees, metric="rf")["distances"]
    expected = treecli.mds(Distances(np.sqrt(matrix.values), matrix.rows, matrix.rows))
    found = treecli.mds(trees)
    assert found["view"] == "topology"
    np.testing.assert_allclose(abs(np.asarray(found)), abs(np.asarray(expected)), atol=1e-8)
    assert found["stress"] == pytest.approx(expected["stress"])


def test_trees_without_lengths_have_one_map():
    found = treecli.mds(["((a,b),c,(d,e));", "((a,c),b,(d,e));", "((a,c),d,(b,e));"])
    assert list(found["views"]) == ["topology"]
    assert found["stress"] < 1e-9


def test_a_large_set_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(mapping, "_MOST_FOR_ALL_PAIRS", 50)
    monkeypatch.setattr(mapping, "_MOST_FITTED_ROWS", 100)
    trees = TreeSet.concat([random_trees(100, 12, seed, moves=1) for seed in (0, 1)])
    found, exact = treecli.mds(trees), treecli.mds(trees, exact=True)
    assert (found["sampled"], exact["sampled"]) == (100, None)
    assert "a random 100" in found.findings[0]
    for view in "topology", "lengths":
        assert abs(np.corrcoef(found[view].values[:, 0], exact[view].values[:, 0])[0, 1]) > 0.97


def test_an_outlier_is_named_and_leaves_room_for_the_rest():
    plane = 1 + np.random.default_rng(0).random((60, 2))
    trees = [f"(A:{x!r},B:{y!r},C:1);" for x, y in plane.tolist()] + ["(A:1,B:1,C:500);"]
    found = treecli.mds(trees)
    assert (found["view"], found["outliers"]) == ("lengths", ["60"])
    assert found["stress"] < 0.02
    radii = np.linalg.norm(np.asarray(found), axis=1)
    assert radii[:60].max() < radii[60] < 2


def test_swapping_two_mammals_separates_the_halves(shared):
    lines = treecli.read(shared / "corpus/sets/mammals/song_424_genes.tre.gz").newick()
    swap = {"Human": "Cow", "Cow": "Human"}
    lines[1::2] = [re.sub("Human|Cow", lambda name: swap[name[0]], each) for each in lines[1::2]]
    assert treecli.mds(lines, groups=np.arange(424) % 2)["explained_by_groups"] > 0.8


def test_trees_that_lack_taxa_are_mapped_by_what_they_show():
    trees = TreeSet.concat([random_trees(40, 16, seed, moves=1) for seed in (0, 1)])
    trees = trees.masked(np.random.default_rng(0).random((80, 16)) > 0.2)
    found = treecli.mds(trees)
    assert found["explained_by_groups"] > 0.6
    missing = (~trees.present).sum(axis=1)
    expected = [np.corrcoef(axis, missing)[0, 1] for axis in np.asarray(found).T]
    assert found["missingness"] == pytest.approx(expected)


def test_pairs_without_a_distance_are_counted():
    trees = ["((a,b),c,(d,e));", "((a,c),b,(d,e));", "((a,f),g,(d,h));", "((a,g),f,(d,h));"]
    found = treecli.mds(trees, metric="rf")
    assert np.isfinite(np.asarray(found)).all()
    assert any("4 pairs" in note for note in found.notes)


def test_colours_follow_groups_then_files_then_chains():
    one = random_trees(2, 5)
    chains = TreeSet.concat([one, one])
    files = chains.with_records(source=["x", "y", "x", "y"])
    assert groups_of(chains, None).tolist() == ["chain 0", "chain 0", "chain 1", "chain 1"]
    assert groups_of(files, None).tolist() == ["x", "y", "x", "y"]
    assert groups_of(files, Labels([1, 1, 1, 2])).tolist() == ["1", "1", "1", "2"]


def test_a_table_takes_no_tree_metric():
    with pytest.raises(treecli.InputError, match="'rf' is for trees"):
        treecli.mds(np.eye(4, 3), metric="rf")
