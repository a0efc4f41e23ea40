"""The whole run with its defaults. The error rates are measured by validation/ddbc.py."""

import gzip
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsRegressor

import treecli
from treecli.api import InputError, Points
from treecli.testing import PluginTests, StepTests, random_trees, run_cli
from treecli_ddbc import placing

EXAMPLES = Path(__file__).parents[3] / "examples" / "ddbc" / "generate.py"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chain(rng, size, correlation):
    return lfilter([1], [1, -correlation], rng.normal(size=(size + 500, 2)), axis=0)[500:]


def quartets(rng, split, count):
    lengths = rng.uniform(0.9, 1.1, (count, 5))
    a, b, c, d = split
    return [f"(({a}:{p},{b}:{q}):{r},{c}:{s},{d}:{t});" for p, q, r, s, t in lengths]


def tree_samples(rng):
    x = quartets(rng, "ABCD", 40) + quartets(rng, "ACBD", 40)
    y = quartets(rng, "ABCD", 40) + quartets(rng, "ADBC", 40)
    return {"x": rng.permutation(x).tolist(), "y": rng.permutation(y).tolist()}


def example(name):
    samples = runpy.run_path(str(EXAMPLES))[name](np.random.default_rng(0))
    return samples, treecli.ddbc(samples["X"], samples["Y"])


class TestPlugin(PluginTests):
    package = "treecli_ddbc"


class TestWholeRun(StepTests):
    step = "ddbc"

    def arguments(self):
        return tree_samples(np.random.default_rng(0))


class TestDiscrepancy(StepTests):
    step = "ddbc-discrepancy"

    def arguments(self):
        points = np.random.default_rng(0).normal(size=(400, 3))
        return {"x": points[:300], "y": points[300:] + 1}


class TestClusters(StepTests):
    step = "ddbc-clusters"

    def arguments(self):
        return treecli.ddbc_discrepancy(**TestDiscrepancy().arguments()).outputs


class TestEffects(StepTests):
    step = "ddbc-effects"

    def arguments(self):
        whole = treecli.ddbc(**TestDiscrepancy().arguments())
        return {name: whole[name] for name in ("discrepancy", "labels")}


class TestEmbedding(TestDiscrepancy):
    step = "ddbc-embedding"


def test_ellipses_differ_at_their_four_tips():
    _, result = example("ellipses")
    assert sorted(each["n_x"] > each["n_y"] for each in result["clusters"]) == [0, 0, 1, 1]
    assert result["divergence"] == pytest.approx(1 - 4 * np.arctan(0.4) / np.pi, abs=0.03)


def test_threes_and_eights_stand_out_and_sixes_do_not():
    samples, result = example("digits")
    labels, shown = result["labels"].values, samples["shown"]
    assert sorted(np.bincount(shown[labels == each]).argmax() for each in (0, 1)) == [3, 8]
    clustered = {digit: np.mean(labels[shown == digit] >= 0) for digit in (3, 6, 8)}
    assert len(result["clusters"]) == 2
    assert clustered[6] < 0.05
    assert min(clustered[3], clustered[8]) > 0.7


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(2, 100, 2)),
        lambda rng: rng.integers(5, size=(2, 500, 1)),
        lambda rng: rng.permutation(np.repeat(rng.normal(size=(2, 40, 2)), 5, axis=1), axis=1),
        lambda rng: (rng.normal(size=(500, 2)), rng.normal(size=(50, 2))),
        lambda rng: (chain(rng, 400, 0.9), chain(rng, 400, 0.9)),
    ],
    ids=["small", "duplicates", "copies", "unbalanced", "autocorrelated"],
)
def test_equal_laws_rarely_give_a_cluster(rng, draw):
    results = [treecli.ddbc(*draw(rng), seed=seed) for seed in range(12)]
    assert sum(bool(each["clusters"]) for each in results) <= 1
    assert sum(each["p_value"] is not None for each in results) >= 11


def test_unbalanced_samples_are_weighted(rng):
    x, y = rng.normal(size=4000), rng.normal(size=400) + 2
    assert treecli.ddbc(x, y)["jsd"] == pytest.approx(0.486, abs=0.04)


def test_fine_estimate_sees_a_narrow_peak(rng):
    result = treecli.ddbc(rng.normal(size=(4000, 2)), 0.4 * rng.normal(size=(400, 2)))
    assert result["divergence"] == pytest.approx(0.37, abs=0.06)
    assert f"is {result['divergence']:.2f} on a scale" in result.findings[0]


def test_order_of_tied_rows_changes_nothing(rng):
    x, y = rng.integers(6, size=(400, 2)), rng.integers(1, 7, size=(250, 2))

    def outcome(order):
        a, b = order(x), order(y)
        result = treecli.ddbc(a, b, block_size=1)
        by_point = sorted(np.c_[np.vstack([a, b]), result["labels"].values].tolist())
        return pytest.approx([result[key] for key in ("jsd", "p_value", "threshold")]), by_point

    numbers, labels = outcome(np.copy)
    assert labels[0][2] >= 0
    for order in (rng.permutation, lambda rows: rows[np.lexsort(rows.T[::-1])]):
        other, their_labels = outcome(order)
        assert (other.expected, their_labels) == (numbers, labels)


def test_stacked_classes_get_a_verdict_under_each_reading(rng):
    centres = np.array([[0, 0], [6, 0], [0, 6]])
    x, y = (
        np.repeat(centres, counts, axis=0) + rng.normal(size=(300, 2))
        for counts in ([100, 180, 20], [100, 20, 180])
    )
    result = treecli.ddbc(x, y)
    assert (result["differ"], result["p_value"], len(result["clusters"])) == (None, 0.005, 2)
    assert result["readings"]["chain"]["p_value"] is None
    assert "--sampling chain" in result.findings[0]
    assert "(--sampling independent), they differ" in result.findings[0]


def test_chains_that_never_mixed_get_no_verdict(rng):
    walks = rng.normal(size=(2, 300, 2)).cumsum(axis=1)
    rows = [*map(str, range(300))]
    result = treecli.ddbc(*(Points(walk, rows, "ab", sampling="chain") for walk in walks))
    assert (result["differ"], result["p_value"], result["clusters"]) == (None, None, [])
    assert result.findings[0].startswith("As sampled")
    assert f"worth only {result['effective_size'][0]:.0f} and" in result.findings[0]


def test_scarce_chains_lead_with_the_gap_seen_and_not_with_no_difference(rng):
    rows = [*map(str, range(400))]
    samples = (Points(chain(rng, 400, 0.9), rows, "ab", sampling="chain") for _ in "xy")
    result = treecli.ddbc(*samples)
    assert (result["differ"], max(result["effective_size"]) < 50) == (False, True)
    assert re.match(r"As sampled.* But they are worth only .*no difference", result.findings[0])


def test_touching_regions_of_opposite_sign_stay_apart(rng):
    x, y = rng.random((2, 200, 1))
    result = treecli.ddbc(x, y + 1, neighbours=150)
    assert sorted(each["n_x"] > 0 for each in result["clusters"]) == [0, 1]
    assert len(treecli.ddbc(x, y + 1, neighbours=150, deltamax=0.2)["clusters"]) == 1


def test_constant_samples():
    same, apart = (treecli.ddbc(np.zeros(20), np.full(30, value)) for value in (-0.0, 1))
    assert (same["p_value"], same["clusters"]) == (1, [])
    assert (apart["jsd"], len(apart["clusters"])) == (1, 2)


def test_columns_are_matched_by_name(rng):
    values, rows = rng.normal(size=(30, 2)) + np.r_[0, 9], [*map(str, range(30))]
    x, y = Points(values, rows, ["a", "b"]), Points(values[:, ::-1], rows, ["B", "a"])
    assert treecli.ddbc(x, y)["jsd"] == treecli.ddbc(x, values)["jsd"] == 0
    with pytest.raises(InputError, match="same names"):
        treecli.ddbc(x, Points(values, rows, ["a", "c"]))


@pytest.mark.parametrize("metric", ["gtp", "rf", None])
def test_clusters_of_trees_are_explained(rng, metric):
    result = treecli.ddbc(**tree_samples(rng), metric=metric)
    assert sorted((each["n_x"], each["n_y"]) for each in result["clusters"]) == [(0, 40), (40, 0)]
    for each in result["clusters"]:
        clade = ("B", "D") if each["n_x"] else ("B", "C")
        assert each["splits"][0] == {"taxa": clade, "inside": 1, "outside": 0, "effect": 1}
        assert treecli.read(each["tree"]).clade(0) == clade


def test_fungus_runs_differ_in_named_clades(shared):
    runs = (shared / "corpus" / "sets" / "fungus" / f"run{run}.nwk.gz" for run in (2, 3))
    result = treecli.ddbc(*runs, burnin=0.25)
    assert result["divergence"] > 0.95
    assert [abs(each["splits"][0]["effect"]) > 0.9 for each in result["clusters"]] == [True] * 3
    assert "worth only" in result.findings[0]


def swapped_halves(shared, rng, size, a, b):
    path = shared / "corpus/sets/mammals/song_424_genes.tre.gz"
    genes = rng.permutation(gzip.decompress(path.read_bytes()).decode().split()).tolist()
    swap = {a: b, b: a}
    others = [re.sub(f"{a}|{b}", lambda found: swap[found[0]], each) for each in genes[-size:]]
    return treecli.read(genes[:size]), treecli.read(others)


def test_a_swap_of_two_apes_is_found_in_topology_and_named(shared, rng):
    result = treecli.ddbc(*swapped_halves(shared, rng, 50, "Human", "Orangutan"))
    assert (result["p_value"], result["view"]) == (0.005, "topology")
    assert re.search("differ in topology.*Chimpanzee, Gorilla", result.findings[0])


def test_a_far_swap_leaves_no_overlap(shared, rng):
    assert treecli.ddbc(*swapped_halves(shared, rng, 212, "Human", "Cow"))["divergence"] > 0.95


def test_longer_trees_differ_in_lengths_alone(rng):
    x, y = (random_trees(120, 8, moves=2)[half::2] for half in (0, 1))
    result = treecli.ddbc(x, y.with_lengths(1.5 * y.lengths, 1.5 * y.pendant))
    assert result["differs_in"] == ["lengths"]
    assert "times as long" in result.findings[0]


@pytest.mark.parametrize("deviation", [0.1, 0.5])
def test_unequal_spreads_give_a_cluster_for_each_sample(rng, deviation):
    x, y = deviation * rng.normal(size=(200, 50)), rng.normal(size=(200, 50))
    result = treecli.ddbc(x, y)
    counts = sorted([each["n_x"], each["n_y"]] for each in result["clusters"])
    np.testing.assert_allclose(counts, [[0, 200], [200, 0]], atol=10)
    assert result["divergence"] > 0.95

    both = np.vstack([x, y])
    m = KNeighborsRegressor(result["k"]).fit(both, np.repeat([0, 1], 200)).predict(both)
    published = np.mean(1 + np.log2(m**m * (1 - m) ** (1 - m)))
    assert result["jsd"] == pytest.approx(published)
    assert result["effects"]["contribution"].sum() == pytest.approx(published)


def test_a_cluster_of_nearly_all_is_set_against_the_other_sample(rng):
    result = treecli.ddbc(
        *rng.normal(size=(2, 60, 4)) + np.arange(2)[:, None, None], deltamax=0, neighbours=60
    )
    assert [
        (each["size"], each["against"] in result["samples"]) for each in result["clusters"]
    ] == [(120, True)]


def test_a_shift_in_a_small_column_is_found_and_named(rng):
    table = load_breast_cancer()
    values, name = rng.permutation(table.data), "fractal dimension error"
    values[284:, 19] += 5 * values[:, 19].std()
    points = Points(values, [*map(str, range(569))], table.feature_names.tolist())
    result = treecli.ddbc(points, groups=np.arange(569) >= 284)
    assert (result["differs_in"], result["divergence"] > 0.9) == (["standardised"], True)
    assert [each["columns"][0]["column"] for each in result["clusters"]] == [name] * 2
    assert name in result.findings[0]


def test_missing_taxa_are_no_difference_and_hide_none(rng):
    def p_value(x, y):
        keep = rng.random((2, 40, 14)) > [[[0.03]], [[0.3]]]
        return treecli.ddbc(x.masked(keep[0]), y.masked(keep[1]))["p_value"]

    sets = [random_trees(80, 14, seed, moves=3) for seed in range(10)]
    assert sum(p_value(trees[:40], trees[40:]) <= 0.05 for trees in sets) <= 2
    assert p_value(sets[0][:40], sets[1][:40]) == 0.005


def test_plots_of_many_trees_map_only_some(rng, monkeypatch):
    for name, value in {
        "_MOST_MAPPED_EXACTLY": 50,
        "_MOST_TREES_MAPPED": 70,
        "_LANDMARKS": 9,
    }.items():
        monkeypatch.setattr(f"treecli_ddbc.analysis.{name}", value)
    figure = Figure()
    treecli.ddbc(**tree_samples(rng)).plots["clusters"].draw(figure)
    assert len(np.unique(figure.axes[0].collections[0].get_offsets(), axis=0)) == 70


def test_groups_are_named_and_chosen(rng):
    values = rng.normal(size=(90, 2)) + np.repeat([0, 0, 9], 30)[:, None]
    groups = np.repeat(["wild", "tame", "feral"], 30)
    result = treecli.ddbc(values, groups=groups, between=["feral", "wild"])
    assert result.findings[0].startswith("feral and wild differ")
    assert list(result["labels"].rows) == [*map(str, [*range(60, 90), *range(30)])]


def test_a_sample_is_fitted_and_every_tree_is_placed(rng, monkeypatch):
    for name in ("_OTHER_PAIRS", "_BOUNDED_PAIRS", "_FEWEST_FITTED"):
        monkeypatch.setattr(placing, name, 60**2 if "PAIRS" in name else 60)
    samples = tree_samples(rng)
    result, whole = (treecli.ddbc(**samples, metric="gtp", exact=each) for each in (False, True))
    assert (result["sampled"], whole["sampled"]) == (60, None)
    assert "--exact" in result.findings[-1]
    assert (result["labels"].values >= 0).tolist() == (whole["labels"].values >= 0).tolist()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones((30, 3)), {}, "has 2 columns and .* has 3"),
        (np.ones((9, 2)), {}, "has 9 points, too few"),
        (["(A:1,B:1,C:1);"] * 20, {}, "one holds trees"),
        (np.full((30, 2), np.nan), {}, "row 1, column 1"),
        (np.ones((90, 2)), {"multiplexer": False}, "--theta0 0.250"),
        (np.ones((30, 2)), {"permutations": 10}, "at least 39"),
        (np.ones((30, 2)), {"metric": "rf"}, "'rf' is for trees"),
        (np.ones((30, 2)), {"theta0": 0.01}, "fewer than 5 points from .* 1"),
        (np.ones((30, 2)), {"theta0": 0.9}, "fewer than 5 points from .* 2"),
    ],
)
def test_bad_input(rng, y, options, message):
    with pytest.raises(InputError, match=message):
        treecli.ddbc(rng.normal(size=(30, 2)), y, **options)


def test_one_excursion_of_a_chain_is_no_difference():
    usual, rare = ["((a,b),c,(d,e));"], ["((a,c),b,(d,e));"]
    result = treecli.ddbc(usual * 96 + rare * 8 + usual * 96, usual * 200, metric="rf")
    assert result["p_value"] > 0.2


def test_a_missing_threshold_is_refused_before_any_work(rng, monkeypatch):
    monkeypatch.setattr("treecli_ddbc.analysis.estimate", None)
    with pytest.raises(InputError, match="give --deltamax"):
        treecli.ddbc(*rng.normal(size=(2, 30, 2)), permutations=0)


def test_too_large_a_block_size_is_named(rng):
    result = treecli.ddbc(*rng.normal(size=(2, 30, 2)), block_size=100)
    assert "--block-size 100" in result.findings[0]


def test_the_short_flag_orders_ties_by_row(write):
    files = write("x", ["1"] * 20), write("y", ["9"] * 20)
    run_cli("ddbc-discrepancy", *files, "-o", "one/")
    for line in (
        ["ddbc", *files],
        ["ddbc-clusters", "one/discrepancy.tsv", "--graph", "one/graph.tsv"],
    ):
        short, long, usual = (
            run_cli(*line, *flags, "--json").json()["labels"]
            for flags in (["-P"], ["--ties-by-row"], [])
        )
        assert short == long != usual


def test_a_metric_that_ignores_lengths_is_explained_by_clades_alone():
    usual, other = "((A:1,B:1):1,(C:1,D:1):1,E:1);", "((A:1,C:1):1,(B:1,D:1):1,E:1);"
    longer = [tree.replace("1", "2") for tree in [other, usual, other, usual, usual] * 12]
    findings = treecli.ddbc([usual] * 60, longer, metric="rf", block_size=1).findings
    assert "The clade" in findings[0]
    assert not any("as long" in line or "mean length" in line for line in findings)


def test_the_cap_on_a_columns_effect_is_not_given_as_its_value():
    found = treecli.ddbc(np.zeros((20, 1)), np.ones((20, 1)))
    assert "(100 or more deviations apart)" in found.findings[0]
