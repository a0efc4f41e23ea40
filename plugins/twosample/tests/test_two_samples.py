from itertools import combinations

import numpy as np
import pytest

import treecli
from treecli import testing
from treecli.api import Context, Labels, TreeSet
from treecli.testing import random_newick, random_trees, run_cli
from treecli_twosample import measures, outcomes
from treecli_twosample.looks import Look
from treecli_twosample.measures import TESTS, Pool
from treecli_twosample.scores import scores_of
from treecli_twosample.units import Units

GTP = Context().component("metric", "gtp")


class TestPlugin(testing.PluginTests):
    package = "treecli_twosample"


class TestStep(testing.StepTests):
    step = "test"

    def arguments(self):
        trees = random_trees(25, 7, moves=2)
        return {"a": trees[:10], "b": trees[10:], "estimator": "frechet", "permutations": 19}


class TestManyGroups(testing.StepTests):
    step = "test"

    def arguments(self):
        trees = TreeSet.concat([random_trees(12, 7, seed, moves=1) for seed in range(3)])
        return {"a": trees, "groups": Labels(trees.chains), "permutations": 99}


class TestBlocks(testing.StepTests):
    step = "blocks"

    def arguments(self):
        return {"sample": random_trees(40, 7)[np.arange(40).repeat(3)]}


def column(result, name):
    return [result["tests"][test][name] for test in TESTS]


def energy(matrix, a, b):
    cells = [matrix[np.ix_(x, y)].mean() for x, y in ((a, b), (a, a), (b, b))]
    return 2 * cells[0] - cells[1] - cells[2]


@pytest.mark.parametrize("estimator", [None, "set", "frechet"])
def test_statistics_follow_their_definitions(estimator):
    trees = random_trees(23, 8, moves=3)
    result = treecli.test(trees[:9], trees[9:], estimator=estimator, permutations=9)
    estimate = Context().component("estimator", estimator or "frechet").estimate
    a, b = (estimate(Context(), side, GTP) for side in (trees[:9], trees[9:]))
    wanted = [
        GTP.block(a.tree, b.tree)[0, 0],
        abs(a.variance - b.variance),
        abs(a.distances.mean() - b.distances.mean()),
        energy(GTP.block(trees, trees), range(9), range(9, 23)),
    ]
    assert column(result, "statistic") == pytest.approx(wanted)
    assert result["tests"]["variance"]["effect_size"] == pytest.approx(a.variance / b.variance)


@pytest.mark.parametrize("size", [1, 3])
def test_scores_on_a_line_are_welch_statistics_of_block_means(size):
    x = np.random.default_rng(0).standard_normal(12 * size)
    squares, sets = (x - x[:, None]) ** 2, (np.arange(12) >= 5).astype(int)
    units, sides = Units(np.arange(len(x)), np.full(12, size), sets), np.split(x, [5 * size])
    radii = [np.abs(side - side.mean()) for side in sides]

    def error(values):
        means = [each.reshape(-1, size).mean(axis=1) for each in values]
        return sum(each.var(ddof=1) / len(each) for each in means) ** 0.5

    wanted = [abs(sides[0].mean() - sides[1].mean()) / error(sides)]
    biases = np.array([error([side]) ** 2 for side in sides])
    variances = [(each**2).mean() for each in radii] + biases
    spreads = ([each.mean() ** 2 for each in radii] + biases) ** 0.5
    wanted += [np.subtract(*variances) / error([each**2 for each in radii])]
    wanted += [np.subtract(*spreads) / error(radii)]
    pool, within = Pool(None, squares, None, 0), measures.sums_of_squares_within(squares, units)
    assert measures.scores((pool, units, within), sets[None])[:, 0] == pytest.approx(wanted)
    for look in (Look("", "", squares=squares), Look("", "", x[:, None])):
        assert scores_of(look.gram(units), sets[None]).overall == pytest.approx(wanted[0] ** 2)


@pytest.mark.parametrize("count", [3, 14])
def test_the_score_of_many_sets_is_brown_and_forsythes(count):
    groups = [np.random.default_rng(n).normal(0, n, n) for n in range(3, 3 + count)]
    x, sets = np.concatenate(groups), np.arange(count).repeat(range(3, 3 + count))
    between = sum(len(each) * (each.mean() - x.mean()) ** 2 for each in groups)
    within = sum((1 - len(each) / len(x)) * each.var(ddof=1) for each in groups)
    gram = np.outer(x - x.mean(), x - x.mean())
    assert scores_of(gram, sets[None]).overall == pytest.approx(between / within)


def test_split_counts_give_what_the_matrix_of_rf_gives():
    trees = random_trees(150, 12, moves=4)
    default, named = (treecli.test(trees[:60], trees[60:], metric=each) for each in (None, "rf"))
    assert default["views"]["topology"]["p_value"] == named["p_value"] > 0.01


def test_exhaustive_p_values_are_uniform_over_relabellings():
    trees = random_trees(7, 6, moves=2)
    results = [
        Context().run("test", a=trees[list(a)], b=trees[~np.isin(range(7), a)])
        for a in combinations(range(7), 3)
    ]
    assert (results[0]["exact"], results[0]["permutations"]) == (True, 34)
    p_values = np.sort([column(result, "p_value") for result in results], axis=0)
    assert (p_values >= np.arange(1, 36)[:, None] / 35 - 1e-12).all()
    assert p_values[:, 3] == pytest.approx(np.arange(1, 36) / 35)
    overall = np.sort([result["p_value"] for result in results])
    assert (overall >= np.arange(1, 36) / 35 - 1e-12).all()
    assert overall[0] == pytest.approx(1 / 35)


@pytest.mark.parametrize("estimator", ["set", "frechet", "sturm"])
def test_different_topologies_differ(estimator):
    a, b = (random_trees(count, 9, count, moves=1) for count in (20, 30))
    options = {"max_steps": 200} if estimator == "sturm" else {}
    result = treecli.test(a, b, estimator=estimator, permutations=19, **options)
    assert result["tests"]["energy"]["p_value"] == result["tests"]["mean"]["p_value"] == 0.05


def test_the_mean_test_allows_for_a_small_noisy_side():
    tree, rng, rejected = random_trees(1, 6), np.random.default_rng(0), 0
    for _ in range(20):
        trees = tree[[0] * 48]
        noise = (
            rng.standard_normal(trees.pendant.shape) * np.repeat([0.5, 0.1], [8, 40])[:, None, None]
        )
        trees = trees.with_lengths(trees.lengths, 5 + noise)
        result = Context().run("test", a=trees[:8], b=trees[8:], permutations=19)
        rejected += result["tests"]["mean"]["p_value"] <= 0.05
    assert rejected <= 4  # The bare distance between means rejects nearly every time.


def test_repeated_trees_are_permuted_in_blocks():
    trees = random_trees(60, 9, moves=3)[np.arange(60).repeat(10)]
    blocked = treecli.test(trees[:300], trees[300:], permutations=99, sampling="chain")
    plain = treecli.test(trees[:300], trees[300:], permutations=99, block_size=1)
    assert plain["tests"]["energy"]["p_value"] == 0.01
    assert blocked["tests"]["energy"]["p_value"] > 0.05
    assert column(blocked, "statistic") == column(plain, "statistic")
    unmarked = treecli.test(trees[:300], trees[300:], permutations=99)
    assert (unmarked["differ"], unmarked["p_value"]) == (None, blocked["p_value"])
    assert unmarked["readings"]["independent"]["p_value"] == 0.01
    assert "If the order means nothing, they differ" in unmarked.findings[0]
    for result in (blocked, unmarked):  # Thirty independent trees a side would miss a wide gap.
        assert "apart on average" in result.findings[0].partition(". ")[0]
        assert f"too few to tell that from chance (p = {blocked['p_value']})" in result.findings[0]


def test_long_chains_that_are_alike_are_not_told_apart():
    trees = random_trees(240, 9, moves=3)[np.arange(240).repeat(4)]
    result = treecli.test(trees[:480], trees[480:], metric="rf", permutations=99)
    assert "trees), if their order is a chain's, are not told apart" in result.findings[0]


@pytest.mark.parametrize("factor", [2.0**-200, 2.0**300])
def test_the_unit_of_length_changes_no_p_value(factor):
    sets = halves(12)
    scaled = [each.with_lengths(factor * each.lengths, factor * each.pendant) for each in sets]
    plain, result = (treecli.test(*each, permutations=99) for each in (sets, scaled))
    assert result["views"] == plain["views"]
    assert column(result, "p_value") == column(plain, "p_value")


def test_too_few_blocks_give_no_test(write):
    lines = [f"((A:1,B:1):{1 + step / 100},C:1,D:1);" for step in range(200)]
    result = run_cli(
        "test", write("a", lines[:100]), write("b", lines[100:]), "--json", "--sampling", "chain"
    ).json()
    assert column(result, "p_value") == [None] * 4
    assert result["tests"]["mean"]["statistic"] == pytest.approx(1)
    assert (result["differ"], result["p_value"]) == (None, None)
    assert "apart on average" in result["findings"][0]
    assert "worth only 3 and 3 independent trees" in result["findings"][0]


@pytest.mark.parametrize("estimator", ["set", "frechet"])
@pytest.mark.parametrize("line", ["(A:1,B:1,(C:1,D:1):1);", "(A:0.1,B:0.3,C:0.7,D:1);"])
def test_identical_trees(write, estimator, line):
    paths = [write(name, [line] * 100) for name in "ab"]
    options = "--burnin", 90, "--estimator", estimator, "--permutations", 9, "--json"
    result = run_cli("test", *paths, *options).json()
    assert [sample["trees"] for sample in result["samples"].values()] == [10, 10]
    assert column(result, "statistic") == pytest.approx([0] * 4)
    assert column(result, "p_value") == [1] * 4


def test_two_constant_sets_differ_in_mean_only():
    trees = random_trees(2, 6)
    result = treecli.test(trees[[0] * 15], trees[[1] * 20], permutations=99)
    assert column(result, "p_value")[::3] == [0.01, 0.01]
    assert min(column(result, "p_value")[1:3]) > 0.5


def test_one_tree_gives_statistics_but_no_test():
    trees = random_trees(2, 6)
    result = treecli.test(trees[0], trees[1])
    assert result["tests"]["mean"]["statistic"] == pytest.approx(GTP.block(trees, trees)[0, 1])
    assert not result["possible"]


def test_groups_stand_for_two_sets():
    sets = [random_trees(count, 8, count, moves=2) for count in (20, 25, 30)]
    trees = TreeSet.concat(sets).with_records(chain=0)
    labels = Labels(np.repeat([0, 1, 2], [20, 25, 30]))
    for between, pair in (([1, 2], sets[1:]), ([2, 0], sets[::-2])):
        grouped = treecli.test(trees, groups=labels, between=between, metric="rf")
        assert grouped["tests"] == treecli.test(*pair, metric="rf")["tests"]
    assert not treecli.test(trees, groups=Labels([0] * 75))["possible"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give two sets"),
        (["a", "--groups", "g"], "give two sets"),
        (["a", "--between", "x,y"], "goes with --groups"),
        (["--groups", "g", "--between", "x"], "two different groups"),
        (["--groups", "g", "--between", "x,z"], "no tree is in the group 'z'"),
        (["a", "--metric", "rf", "--estimator", "frechet"], "--estimator set"),
        (["vectors"], "same size"),
    ],
)
def test_bad_input(write, arguments, message):
    write("g", list("xxyy"))
    write("vectors", random_newick(4, 5, dimension=2))
    outcome = run_cli("test", write("a", random_newick(4, 5)), *arguments)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_two_salamander_genes_differ(shared):
    genes = [shared / f"corpus/sets/salamanders/{gene}.run1.nwk.gz" for gene in ("AMOTL2", "LHX2")]
    assert column(treecli.test(*genes, burnin=0.25), "p_value") == [0.001] * 4
    runs = treecli.test(genes[1], str(genes[1]).replace("run1", "run2"), burnin=0.25)
    assert runs["differ"] is False
    assert runs["tests"]["mean"]["effect_size"] == pytest.approx(0.076, abs=0.001)


@pytest.mark.parametrize(("permutations", "warned"), [(10, True), (19, False)])
def test_too_few_permutations_are_warned_of(permutations, warned):
    trees = random_trees(20, 7)
    result = treecli.test(trees[:10], trees[10:], permutations=permutations)
    assert any("more --permutations" in note for note in result.notes) == warned


def exchanged(trees, first, second):
    return trees.renamed(
        {trees.taxa[first]: trees.taxa[second], trees.taxa[second]: trees.taxa[first]}
    )


def halves(count, taxa=12):
    trees = random_trees(2 * count, taxa, moves=2)
    return trees[:count], trees[count:]


def test_each_view_finds_its_own_difference():
    a, b = halves(40)
    moved = treecli.test(a, exchanged(b, 0, 5))
    assert (moved["p_value"], moved["differs_in"][0]) == (0.001, "topology")
    assert "the clade (" in moved.findings[0]
    longer = treecli.test(a, b.with_lengths(1.5 * b.lengths, 1.5 * b.pendant))
    assert (longer["p_value"], longer["differs_in"]) == (0.001, ["lengths"])
    assert "the median tree length" in longer.findings[0]
    assert treecli.test(a, b)["differ"] is False


def test_trees_without_lengths_have_one_view():
    a, b = (treecli.read([line] * 9) for line in ("((a,b),c,(d,e));", "((a,c),b,(d,e));"))
    result = treecli.test(a, b)
    assert (list(result["views"]), result["differ"]) == (["topology"], True)


def test_a_guessed_root_is_a_finding_of_its_own(write):
    for name, trees, taxon in zip("ab", halves(30), (0, 5), strict=True):
        lines = trees.rooted_at([trees.taxa[taxon]]).newick()
        write(name, [line.removeprefix("[&R] ") for line in lines])
    result = treecli.test("a", "b")
    assert (result["differ"], result["root"]["p_value"]) == (False, 0.001)
    assert "only the root's place differs" in result.findings[0]
    assert treecli.test("a", "b", rooted=True)["p_value"] == 0.001


def test_dated_trees_are_compared_by_their_ages():
    def dated(seed, root):
        ages = np.random.default_rng(seed).uniform([1, 2, root], [2, 3, root + 1], (30, 3))
        lines = [
            f"[&R] (((A:{x},B:{x}):{y - x},C:{y}):{z - y},(D:1,E:1):{z - 1});" for x, y, z in ages
        ]
        return treecli.read(lines)

    result = treecli.test(dated(0, 4), dated(1, 5))
    assert result["views"]["lengths"]["looks"]["ages"] == 0.001
    assert "the median age of the root" in result.findings[0]
    keep = np.arange(5) != np.arange(30)[:, None] % 2
    assert treecli.test(dated(0, 4).masked(keep), dated(1, 5).masked(keep))["differs_in"] == [
        "lengths"
    ]


@pytest.mark.parametrize("missing", [0, 0.1])
def test_of_many_groups_the_odd_one_is_named(missing):
    trees = random_trees(100, 12, moves=2)
    trees = TreeSet.concat([trees[:50], exchanged(trees[50:75], 0, 5), trees[75:]])
    trees = trees.masked(np.random.default_rng(0).random((100, 12)) >= missing)
    result = treecli.test(trees, groups=Labels(np.repeat(list("pqrs"), 25)))
    differing = {pair["first"] + pair["second"] for pair in result["pairs"] if pair["differ"]}
    assert differing == {"pr", "qr", "rs"}
    assert "r from all others" in result.findings[1]


def test_which_taxa_are_missing_is_no_difference():
    (a, b), rng = halves(40, 16), np.random.default_rng(0)
    sparse = rng.random((40, 16)) > np.where(np.arange(16) < 6, 0.8, 0.1)
    a = a.masked(rng.random((40, 16)) > 0.05)
    same = treecli.test(a, b.masked(sparse))
    assert (same["differ"], same["matched_pairs"]) == (False, 40)
    moved = treecli.test(a, exchanged(b, 8, 15).masked(sparse))
    assert (moved["p_value"], "% of the quartets in" in moved.findings[0]) == (0.001, True)


def test_six_matched_pairs_are_the_fewest_that_can_differ():
    a, b = halves(6, 16)
    keep = np.arange(16) != np.arange(6)[:, None]
    a, b = a.masked(keep), exchanged(exchanged(b, 8, 15), 7, 11).masked(keep)
    assert treecli.test(a, b)["p_value"] == pytest.approx(2 / 64)
    assert "cannot be told apart with so few trees" in treecli.test(a[:5], b[:5]).findings[0]


def test_sets_with_one_list_of_taxa_each_are_cut_to_the_shared():
    a, b = halves(20)
    fewer = treecli.test(a, b.restricted(b.taxa[2:]))
    assert fewer["p_value"] == treecli.test(*(t.restricted(t.taxa[2:]) for t in (a, b)))["p_value"]


def test_sorted_genes_are_tested():
    a, b = (trees[trees.total_lengths().argsort()] for trees in halves(60))
    assert treecli.test(a, b)["differ"] is False
    result = treecli.test(a, exchanged(b, 0, 5))
    assert (result["p_value"], result["reading"]) == (0.001, "independent")
    assert "If the order means nothing, they differ in topology" in result.findings[0]


@pytest.mark.parametrize(("first", "missing"), [(400, 0), (30, 0), (400, 0.1)])
def test_large_sets_use_a_budget_and_say_so(monkeypatch, first, missing):
    monkeypatch.setattr(outcomes, "_MOST_TREES", 200)
    trees = random_trees(800, 8, moves=2)
    trees = trees.masked(np.random.default_rng(0).random((800, 8)) >= missing)
    a, b = trees[:first], trees[first:]
    same = treecli.test(a, b, permutations=99)
    assert (same["differ"], same["sampled"] > 90) == (False, True)
    assert "landmark trees; --exact" in " ".join(same.notes)
    longer = b.with_lengths(1.5 * b.lengths, 1.5 * b.pendant)
    assert treecli.test(a, longer, permutations=99)["views"]["lengths"]["looks"]["gtp"] == 0.01
    assert treecli.test(a, b, permutations=9, exact=True)["sampled"] is None


def test_the_corpus(shared):
    cases, sets = shared / "corpus/cases", shared / "corpus/sets"
    named = treecli.test(cases / "subjects_txt.nwk", groups=cases / "groups_txt.csv")
    assert (named["p_value"], named["differs_in"]) == (0.001, ["topology"])
    assert treecli.test(cases / "twoway_0.nwk", cases / "twoway_1.nwk")["differ"] is False
    short = treecli.test(sets / "ds1/run1.t.gz", sets / "ds1/run2.t.gz")
    assert "worth only 8 and 3 independent trees" in short.findings[0]
    windows = treecli.read(sets / "lynx/windows.tsv.gz")
    lynx = treecli.test(windows, groups="Chromosome", permutations=99)
    assert "in 53% of X and 23% of the rest" in lynx.findings[0]
    options = {"groups": "Chromosome", "between": ["X", "A1"], "metric": "rf", "permutations": 99}
    first_sentence = treecli.test(windows, **options).findings[0].partition(". ")[0]
    assert first_sentence.endswith("the clade (LCA, LLY) is in 53% of X and 26% of A1")


def test_a_difference_in_spread_alone_is_found():
    trees, rng = random_trees(1, 12)[[0] * 60], np.random.default_rng(0)
    noise = rng.normal(size=trees.pendant.shape) * np.repeat([0.1, 0.15], 30)[:, None, None]
    trees = trees.with_lengths(trees.lengths, 5 + noise)
    result = treecli.test(trees[:30], trees[30:])
    assert result["differs_in"] == ["lengths"]
    assert "vary more from tree to tree in text 2 than in text 1" in result.findings[0]
