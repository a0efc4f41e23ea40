"""The step on tables and trees, and its refusals."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import treecli
from treecli.api import InputError, Labels
from treecli.testing import PluginTests, StepTests, random_trees, run_cli
from treecli_treelets import sample

DATA = Path(__file__).with_name("data")
X = np.loadtxt(DATA / "blocks12_X.csv", delimiter=",")


class TestPlugin(PluginTests):
    package = "treecli_treelets"


class TestStep(StepTests):
    step = "treelets"

    def arguments(self):
        return {"data": X, "bootstrap": 10, "restore": True, "smooth": 1}


def test_a_constant_column_is_dropped_by_name_and_the_others_keep_their_numbers(tmp_path):
    header = "flat," + ",".join("abcdefghijkl")
    np.savetxt(
        tmp_path / "x.csv", np.insert(X, 0, 0.1, axis=1), "%g", ",", header=header, comments=""
    )
    outcome = run_cli("treelets", tmp_path / "x.csv", "--json")
    expected = np.loadtxt(DATA / "blocks12_merges.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert outcome.json()["merges"] == expected.tolist()
    assert "constant column: flat" in outcome.err


def test_a_response_chooses_level_and_dimension():
    result = treecli.treelets(X, response=DATA / "blocks12_y.csv")
    assert (result["level"], result["dimension"]) == (4, 5)
    assert result["risk"] == pytest.approx(1.44182, abs=1e-5)
    assert result["risk"] < result["nested_risk"] < 2


def test_all_scores_restore_the_rows_and_smoothing_equals_r():
    result = treecli.treelets(X, level="top", dimension=12, restore=True, smooth=1)
    expected = np.loadtxt(DATA / "blocks12_tcs_lambda1.csv", delimiter=",")
    np.testing.assert_allclose(result["restored"].values, X, atol=1e-9)
    np.testing.assert_allclose(result["covariance"].values, expected, atol=1e-9)
    assert treecli.treelets(X, level="best", dimension=3)["level"] == 10


def test_the_defaults_find_the_blocks_of_a_wide_noisy_table():
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=600)
    result = treecli.treelets(2 * rng.normal(size=(50, 6))[:, truth] + rng.normal(size=(50, 600)))
    assert result["dimension"] == 6
    assert adjusted_rand_score(truth, result["labels"].values) == 1


def test_clades_that_come_and_go_together_are_one_cluster():
    left, right = ("((a,b),(c,d))", "((a,c),(b,d))"), ("((e,f),(g,h))", "((e,g),(f,h))")
    choices = np.random.default_rng(0).integers(2, size=(100, 2))
    result = treecli.treelets([f"({left[i]},{right[j]},z);" for i, j in choices], absolute=False)
    cluster = dict(zip(result["labels"].rows, result["labels"].values, strict=True))
    together = ("a,b", "c,d"), ("a,c", "b,d"), ("e,f", "g,h"), ("e,g", "f,h")
    assert len(cluster) == 8
    assert len({cluster[a] for a, b in together if cluster[a] == cluster[b]}) == 4


def test_a_sticky_chain_is_cut_into_blocks():
    trees = np.array(["((a,b),c,(d,e));", "((a,c),b,(d,e));", "((a,c),d,(b,e));"])
    result = treecli.treelets(
        trees[np.random.default_rng(0).integers(3, size=200).repeat(5)].tolist()
    )
    assert any("whole blocks" in note for note in result.notes)


def test_blocks_are_held_out_whole():
    rng = np.random.default_rng(1)
    blocks = np.repeat(range(15), 10)
    rows, response = rng.normal(size=(15, 40))[blocks], rng.normal(size=15)[blocks]
    # Each row's copies give it away, unless their order or the blocks keep them together.
    assert treecli.treelets(rows, response=response, sampling="independent")["risk"] < 1e-6
    assert treecli.treelets(rows, response=response)["risk"] > 0.1
    assert treecli.treelets(rows, response=response, blocks=blocks)["risk"] > 0.1


@pytest.mark.parametrize("shape", [(3, 1), (3, 2), (4, 50), (7, 3)])
def test_tiny_tables_give_finite_answers(shape):
    rows = np.random.default_rng(2).integers(3, size=shape) + np.eye(*shape)
    result = treecli.treelets(rows, bootstrap=30, standardise=True, folds=2)
    assert len(result["merges"]) == len(result["used"]) - 1
    assert np.isfinite(result["scores"].values).all()
    assert np.isfinite(result["vectors"]["support"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": X[:1]}, "at least 2 rows"),
        ({"data": X[:2]}, "set --level and --dimension"),
        ({"data": np.ones((5, 3))}, "every column"),
        ({"data": X * np.r_[1e-200, np.ones(11)]}, "column 0 spans"),
        ({"data": ["((a,b),c,(d,e));"] * 4}, "same topology"),
        ({"level": 12}, "level is at most 11"),
        ({"keep": 4, "dimension": 5}, "dimension is at most 4"),
        ({"keep": [4, 8]}, "--response"),
        ({"response": np.ones(60)}, "nothing to predict"),
        ({"response": [*X[1:, 0].astype(str), "1,5"]}, "row '59' is '1,5'"),
        ({"response": X[1:, 0]}, "59 labels for 60"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        treecli.treelets(**{"data": X} | arguments)


def test_a_single_variable_is_spoken_of_as_one():
    assert "1 variable forms 1 cluster" in treecli.treelets(X[:, :1]).findings[0]


def triples(choices):
    """A tree for each row; each column chooses one of three resolutions of its own three taxa."""
    forms = "((a{0},b{0}),c{0})", "((a{0},c{0}),b{0})", "((b{0},c{0}),a{0})"
    return [f"({','.join(forms[c].format(at) for at, c in enumerate(row))});" for row in choices]


@pytest.mark.parametrize("ways", [2, 3])
def test_conflicting_splits_join_and_independent_nodes_do_not(ways):
    result = treecli.treelets(triples(np.random.default_rng(0).integers(ways, size=(200, 12))))
    node = [name[1:].split(",")[0] for name in result["labels"].rows]
    assert adjusted_rand_score(node, result["labels"].values) == 1
    basis = result["basis"]
    assert (
        len(
            {
                (v, name[1:].split(",")[0])
                for v, name in zip(basis["vector"], basis["variable"], strict=True)
            }
        )
        == result["dimension"]
    )


def test_rare_splits_that_coincide_once_do_not_join():
    choices = np.random.default_rng(1).random((100, 60)) < 0.02
    result = treecli.treelets(triples(choices.astype(int)))
    node = [name[1:].split(",")[0] for name in result["labels"].rows]
    assert homogeneity_score(node, result["labels"].values) == pytest.approx(1)


def test_nodes_that_drift_slowly_join_only_if_they_move_together():
    choices = np.cumsum(np.random.default_rng(2).random((600, 6)) < 0.02, axis=0) % 2
    result = treecli.treelets(triples(choices[:, [0, 0, 1, 2, 3, 4]]), sampling="chain")
    node = [max(int(name[1]), 1) for name in result["labels"].rows]
    assert adjusted_rand_score(node, result["labels"].values) == 1


def test_trees_that_lack_taxa_go_through_their_profiles():
    trees = random_trees(60, 12, moves=2).masked(np.random.default_rng(0).random((60, 12)) > 0.1)
    result = treecli.treelets(trees)
    assert set(result["labels"].rows) <= set(treecli.profiles(trees)["points"].columns)
    assert np.bincount(result["labels"].values).max() > 1


def test_many_trees_are_sampled_and_all_get_scores(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_TREES", 100)
    trees = triples(np.random.default_rng(0).integers(2, size=(300, 4)))
    result = treecli.treelets(trees)
    assert (result["sampled"], len(result["scores"])) == (100, 300)
    assert treecli.treelets(trees, exact=True)["sampled"] is None


def test_splits_that_are_too_long_to_name_are_refused(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_NAMES", 3)
    with pytest.raises(InputError, match="these 2 would take 4 names"):
        treecli.treelets(["((A,B),C,D);", "((A,C),B,D);"])


def test_a_response_is_joined_by_name_and_rows_without_one_are_left_out():
    order = np.random.default_rng(0).permutation(60)[:55]
    result = treecli.treelets(X, response=Labels(3 * X[order, 2], [str(at) for at in order]))
    assert any("5 of 60 rows have no response" in note for note in result.notes)
    assert result["importance"]["variable"][0] == "2"
    assert len(result["scores"]) == 60


def test_columns_of_little_variance_that_vary_together_are_a_cluster():
    rng = np.random.default_rng(0)
    together = rng.normal(size=(80, 1)) + 0.2 * rng.normal(size=(80, 4))
    table = np.c_[together, 10 * rng.normal(size=(80, 3))]
    found = treecli.treelets(table)
    assert found["level"] == 0
    assert found.findings[0].startswith("4 of the 7 variables form 1 cluster of 4")
    assert adjusted_rand_score(np.asarray(found["labels"]), [0, 0, 0, 0, 1, 2, 3]) == 1
