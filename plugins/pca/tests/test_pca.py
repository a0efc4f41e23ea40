from itertools import combinations

import numpy as np
import pytest

import treecli
from treecli.api import Context
from treecli.testing import PluginTests, StepTests, random_trees, run_cli
from treecli_pca import exact, seeded
from treecli_pca.bounds import Bounds, bound_at_midpoint
from treecli_pca.estimators import PrincipalGeodesic, TangentPCA
from treecli_pca.principal import draw_pairs
from treecli_pca.scoring import best_few

MANUAL = [
    "((a:1,b:1):3,c:1,(d:1,e:1):1);",
    "((a:1,b:1):2,c:1,(d:1,e:1):3);",
    "((a:1,c:1):2,b:1,(d:1,e:1):4);",
    "((b:1,c:1):1,a:1,(d:1,e:1):0.5);",
]
KINDS = [
    {"taxa": 12},
    {"taxa": 8, "moves": 2, "rooted": True},
    {"taxa": 10, "moves": 6, "polytomies": 0.3, "zeros": 0.1},
    {"taxa": 7, "dimension": 3, "polytomies": 0.2},
]


def gtp(**options):
    return Context().component("metric", "gtp", **options)


def all_scores(trees, metric):
    pairs = np.array(list(combinations(range(len(trees)), 2)))
    return pairs, (metric.project(trees, pairs, trees)[1] ** 2).sum(axis=1)


def flat_trees(count):
    """Trees of one topology, far from its boundary, and the same as rows of numbers."""
    trees, rng = random_trees(count, 6, moves=0), np.random.default_rng(0)
    rows = 20 + rng.normal(size=(count, 9)) + rng.normal(size=(count, 1)) * rng.normal(size=9)
    return trees.with_lengths(rows[:, :3].reshape(-1, 1), rows[:, 3:, None]), rows


class TestPlugin(PluginTests):
    package = "treecli_pca"


class TestPca(StepTests):
    step = "pca"

    def arguments(self):
        return {"trees": random_trees(12, 6), "free": True}


class TestProject(StepTests):
    step = "project"

    def arguments(self):
        return {"trees": random_trees(9, 5, dimension=2), "onto": random_trees(2, 5, dimension=2)}


class TestTangentPca(StepTests):
    step = "tangent-pca"

    def arguments(self):
        return {"trees": random_trees(12, 6, moves=2, dimension=2)}


def test_the_treestats_manual(write):
    found = run_cli("pca", write("input.txt", MANUAL), "--json").json()
    assert (found["pair"], found["search"]) == ([0, 2], "exact")
    assert found["score"] == pytest.approx(7.625)
    assert found["endpoints"] == treecli.read(MANUAL[::2]).newick()
    onto = treecli.project(MANUAL, onto=MANUAL[:2])
    np.testing.assert_allclose(onto["positions"], [0, 1, 1, 0.6], atol=1e-9)
    np.testing.assert_allclose(onto["residuals"], [0, 0, 4.123105625617661, 3.8013155617496426])


@pytest.mark.parametrize("pendant", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_exact_search_equals_brute_force(kind, pendant):
    trees, metric = random_trees(30, **kind), gtp(pendant=pendant)
    pairs, scores = all_scores(trees, metric)
    everyone, weights = np.arange(30), np.ones(30)
    bounds = np.array([Bounds(metric, t, trees).scores(everyone, everyone, weights) for t in trees])
    assert (np.maximum(bounds, bounds.T)[*pairs.T] <= scores * (1 + 1e-12)).all()
    midway = [bound_at_midpoint((metric, trees, everyone, weights), pair) for pair in pairs[::29]]
    assert (midway <= scores[::29] * (1 + 1e-12)).all()
    found = treecli.pca(trees, metric=metric)
    assert found["score"] == pytest.approx(scores.min(), rel=1e-11)
    assert 0 <= found["explained"] <= 1


def test_exact_search_on_mammals(shared):
    trees = treecli.read(shared / "corpus/sets/mammals/song_424_genes.tre.gz", rooted=False, thin=9)
    assert treecli.pca(trees)["score"] == pytest.approx(all_scores(trees, gtp())[1].min(), 1e-11)


def test_seeded_search_takes_over_and_says_so(monkeypatch):
    trees = random_trees(150, 8, moves=2)
    best = treecli.pca(trees)["score"]
    monkeypatch.setattr(exact, "_FOR_BOUNDS", 0)
    monkeypatch.setattr(seeded, "_FAR_TREES", 20)
    monkeypatch.setattr(seeded, "_NEAR_TREES", 80)
    found = treecli.pca(trees)
    assert found["search"] == "seeded"
    assert best <= found["score"] * (1 + 1e-12) < 1.03 * best
    assert treecli.pca(trees, search="exact")["score"] == best


def test_too_many_contenders_give_a_shortlist(monkeypatch):
    trees = random_trees(30, 12)
    monkeypatch.setattr(exact, "_FOR_CONTENDERS", 0)
    found = treecli.pca(trees)
    assert found["search"] == "seeded"
    assert found["score"] == pytest.approx(all_scores(trees, gtp())[1].min())


def test_the_best_few_are_those_of_scoring_every_pair(monkeypatch):
    monkeypatch.setattr("treecli_pca.scoring._WORTH_A_BOUND", 0)
    trees, rows, weights = random_trees(20, 8, moves=3), np.arange(5, 20), np.arange(1.0, 16)
    pairs = np.array(list(combinations(range(8), 2)))
    scores = gtp().project(trees, pairs, trees[rows])[1] ** 2 @ weights
    found = best_few(Context(), gtp(), trees, pairs, rows, weights, 3)
    assert [list(each.pair) for each in found] == pairs[np.argsort(scores)[:3]].tolist()


def test_in_one_orthant_the_bounds_are_the_distances_to_segments_or_lines():
    (trees, rows), everyone, weights = flat_trees(40), np.arange(40), np.linspace(1, 2, 40)
    bounds, vectors = Bounds(gtp(), trees[0], trees), rows - rows[0]
    positions = vectors @ vectors[7] / (vectors[7] @ vectors[7])
    for ceiling, along in (np.inf, positions.clip(0, 1)), (0, positions):
        expected = ((vectors - np.outer(along, vectors[7])) ** 2).sum(axis=1) @ weights
        assert bounds.scores(everyone, everyone, weights, ceiling)[7] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"search": "exact"}, {"random_pairs": 300}])
def test_the_metrics_cost_does_not_decide_between_equal_pairs(monkeypatch, options):
    trees = random_trees(9, 10)[np.arange(36) % 9]
    found = treecli.pca(trees, **options)
    monkeypatch.setattr(type(gtp()), "cost", lambda *_: 1e-4)
    assert treecli.pca(trees, **options)["pair"] == found["pair"]


def test_unrelated_trees_are_not_searched_pair_by_pair(monkeypatch):
    monkeypatch.setattr(seeded, "_ROUNDS", (2, 2))
    assert treecli.pca(random_trees(90, 16))["search"] == "seeded"


def test_an_outlier_that_makes_the_axis_is_named(tmp_path):
    trees = random_trees(30, 6, moves=1)
    pendant = trees.pendant.copy()
    pendant[17, 2] = 100
    trees = trees.with_lengths(trees.lengths, pendant).with_records(
        name=[f"g{i}" for i in range(30)]
    )
    for step, plot in ((treecli.pca, "positions"), (treecli.tangent_pca, "components")):
        found = step(trees)
        assert "1 outlying tree of 30 (g17)" in found.findings[1]
        assert "variance, but mostly by following outlying trees;" in found.findings[0]
        found.plots[plot].save(tmp_path / "plot.svg")
        assert "g17" in (tmp_path / "plot.svg").read_text()


def test_random_pairs_are_distinct():
    assert sorted(draw_pairs(Context(), 7, 99).tolist()) == [
        list(pair) for pair in combinations(range(7), 2)
    ]
    assert treecli.pca(MANUAL, random_pairs=6)["score"] == pytest.approx(7.625)


@pytest.mark.parametrize("kind", KINDS)
def test_freeing_lowers_the_score(kind):
    trees = random_trees(15, **kind)
    found = treecli.pca(trees, free=True)
    assert found["score"] < found["pair_score"]
    assert treecli.project(trees, onto=found["endpoints"])["score"] == pytest.approx(found["score"])


def test_one_orthant_gives_ordinary_pca():
    trees, rows = flat_trees(40)
    left, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    shares = values**2 / (values**2).sum()
    free, tangent = treecli.pca(trees, free=True), treecli.tangent_pca(trees)
    assert free["score"] == pytest.approx((values[1:] ** 2).sum(), rel=1e-3)
    assert free["explained"] == pytest.approx(shares[0], rel=1e-3)
    np.testing.assert_allclose(tangent["explained"], shares[:3])
    np.testing.assert_allclose(abs(np.asarray(tangent)), abs(left * values)[:, :3], atol=1e-9)


@pytest.mark.parametrize("kind", [*KINDS, {"taxa": 60}])
def test_all_tangent_components_hold_all_the_variance(kind):
    trees = random_trees(12, **kind)
    found = treecli.tangent_pca(trees, components=12)
    assert found["explained"].sum() == pytest.approx(1)
    mean = found.outputs["mean"]
    assert (np.asarray(found) ** 2).sum() <= (gtp().block(mean, trees) ** 2).sum() * (1 + 1e-9)
    assert (found["loadings"]["pc1"] ** 2).sum() == pytest.approx(1)


def test_loadings_name_splits_that_the_mean_lacks():
    found = treecli.tangent_pca(
        [
            f"(({pair}):{x},{rest});"
            for pair, x, rest in [("A,B", 3, "C,D"), ("A,C", 2, "B,D"), ("A,D", 2, "B,C")]
        ],
        pendant=False,
    )
    table = found["loadings"]
    row = table["pc1"].argmax()
    assert (table["split"][row], table["edge"][row]) == ("C,D", "absent")


def test_loadings_that_are_too_long_to_name_are_refused(monkeypatch):
    monkeypatch.setattr("treecli_pca.tangent._MOST_NAMES", 3)
    with pytest.raises(treecli.InputError, match="takes 4 names"):
        treecli.tangent_pca(MANUAL)


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_the_unit_does_not_matter(scale):
    trees = random_trees(25, 9, moves=4)
    for step in (treecli.pca, treecli.tangent_pca):
        np.testing.assert_allclose(
            step(trees, rescale=scale)["explained"], step(trees)["explained"], 1e-6
        )


def test_identical_trees():
    same = MANUAL[:1] * 40
    for options in ({}, {"free": True}, {"search": "seeded"}):
        found = treecli.pca(same, **options)
        assert (found["score"], found["explained"], found["positions"].any()) == (0, None, False)
    tangent = treecli.tangent_pca(same)
    assert not np.asarray(tangent).any()
    assert not tangent["explained"].any()
    onto = treecli.project(MANUAL[:2], onto=same[:2])
    assert onto["residuals"].tolist() == pytest.approx([0, 5**0.5])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pca one", "only tree"),
        ("tangent-pca one", "only tree"),
        ("pca four --metric rf", "gtp"),
        ("project one --onto four", "--pairs"),
        ("project one --onto four --pairs 0,4", "0 to 3"),
    ],
)
def test_refusals(write, line, message):
    write("one", MANUAL[0]), write("four", MANUAL)
    outcome = run_cli(*line.split())
    assert (outcome.status, message in outcome.err) == (2, True)


def test_estimators():
    trees = random_trees(20, 9, moves=5)
    line = PrincipalGeodesic().fit(trees)
    np.testing.assert_allclose(line.transform(trees)[:, 0], line.result_["positions"])
    residuals = gtp().paired(line.predict(trees), trees)
    np.testing.assert_allclose(residuals, line.result_["residuals"], atol=1e-12)
    tangent = TangentPCA().fit(trees)
    np.testing.assert_allclose(
        tangent.transform(trees[5:9]), np.asarray(treecli.tangent_pca(trees))[5:9]
    )
    assert np.isfinite(tangent.transform(random_trees(5, 9, 1))).all()
    with pytest.raises(treecli.InputError, match="tax"):
        tangent.transform(random_trees(2, 8))


def test_burnin_spares_the_ends(write):
    files = write("trees", MANUAL * 2), "--onto", write("ends", MANUAL[:2])
    whole = run_cli("project", *files, "--json").json()["positions"]
    cut = run_cli("project", *files, "--burnin", 2, "--thin", 2, "--json").json()["positions"]
    assert cut == pytest.approx(whole[2::2])


def test_the_tangent_estimator_refuses_weights():
    with pytest.raises(treecli.InputError, match="weight"):
        TangentPCA().fit(random_trees(4, 6).with_records(weight=[1.0, 2.0, 1.0, 1.0]))
