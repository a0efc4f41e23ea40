"""The step as users meet it."""

import numpy as np
import pytest

import treecli
from treecli.api import TreeSet
from treecli.testing import PluginTests, StepTests, random_newick, random_trees, run_cli

AB, AC, AD = "(A,B,(C,D));", "(A,C,(B,D));", "(A,D,(B,C));"


@pytest.fixture(scope="module")
def posterior():
    return random_trees(300, 10, moves=3)


def draws(pool, count, seed):
    return pool[np.random.default_rng(seed).integers(len(pool), size=count)]


def converge(*runs, **options):
    sets = [run if isinstance(run, TreeSet) else treecli.read(run) for run in runs]
    return treecli.converge(TreeSet.concat(sets), **options)


def status(result, name):
    return next(check["status"] for check in result["checks"] if check["name"] == name)


class TestPlugin(PluginTests):
    package = "treecli_convergence"


class TestStep(StepTests):
    step = "converge"

    def arguments(self):
        trees = random_trees(150, 8, moves=2)
        return {"trees": trees.with_records(chain=np.arange(150) // 50)}


def test_ds1_gives_what_mrbayes_and_coda_give(shared):
    result = run_cli("converge", shared / "corpus/sets/ds1/run*.t.gz", "--json").json()
    assert result["asdsf"] == pytest.approx(0.037074, abs=5e-7)
    pseudo = [run[key] for run in result["runs"] for key in ("median_pseudo_ess", "min_pseudo_ess")]
    assert pseudo == pytest.approx([6.30320289536, 4.35548228498, 4.01557839790, 2.00774863572])
    assert result["converged"] is False


def test_fungus_has_not_converged(shared):
    result = treecli.converge(shared / "corpus/sets/fungus/run*.nwk.gz")
    assert result["asdsf"] == pytest.approx(0.2473, abs=5e-5)
    assert result.findings[0].startswith("Not converged: the runs disagree")
    assert "Cyathus_striatus, Typhula_phacorhiza" in " ".join(result.findings)
    assert "could explain" not in " ".join(result.findings)
    assert "merged" not in " ".join(result.findings)


def test_good_runs_pass_and_limits_can_be_changed(posterior):
    runs = draws(posterior, 900, 0), draws(posterior, 700, 1)
    result = converge(*runs)
    assert result["converged"] is True
    assert result.findings[0].startswith("Converged")
    assert "unequal numbers of trees (900, 700)" in " ".join(result.notes)
    assert not result["references_sampled"]
    strict = {"max_asdsf": 1e-4, "max_sdsf": 1e-4, "min_ess": 5000}
    for option, value in strict.items():
        assert converge(*runs, **{option: value})["converged"] is False


def test_runs_that_mix_on_different_peaks_fail(posterior):
    result = converge(draws(posterior, 800, 0), draws(random_trees(300, 10, 5, moves=3), 800, 1))
    assert result["ess"] > 200
    assert result.findings[0].startswith("Not converged: the runs disagree in topology")
    assert result["worst_splits"][0]["beyond_chance"]


def test_runs_that_differ_only_in_lengths_fail():
    trees = random_trees(1600, 6, moves=1)
    longer = trees.with_lengths(trees.lengths, trees.pendant + 0.1)
    runs = draws(trees, 600, 0), draws(longer, 600, 1)
    assert converge(*runs).findings[0].startswith("Not converged: the runs disagree in lengths (")
    assert status(converge(*runs, metric="kf"), "Tree PSRF") == "fail"
    assert converge(*runs, metric="kf", psrf_tolerance=1)["converged"] is True


def test_one_edge_among_many_is_enough(posterior):
    pendant = posterior.pendant.copy()
    pendant[:, 4] += posterior.pendant.std()
    other = posterior.with_lengths(posterior.lengths, pendant)
    result = converge(draws(posterior, 600, 0), draws(other, 600, 1))
    assert result["converged"] is False
    assert f"length of the edge to {posterior.taxa[4]}," in " ".join(result.findings)


def test_psrf_does_not_fail_good_runs_for_a_few_rare_trees():
    pool = treecli.read([AB] * 49 + [AC])
    result = converge(draws(pool, 800, 0), draws(pool, 800, 1))
    assert abs(result["psrf"] - 1) > 0.05
    assert (result["converged"], status(result, "Tree PSRF")) == (True, "caution")


def test_a_split_counts_from_a_tenth_of_one_run():
    result = converge([AB] * 25 + [AC] * 3 + [AD] * 2, [AB] * 20)
    assert result["compared"] == 2
    assert result["max_sdsf"] == pytest.approx(5 / 30 / 2**0.5)
    assert result["asdsf"] == pytest.approx((5 / 30 + 3 / 30) / 2 / 2**0.5)


def test_rooted_trees_compare_clades():
    result = converge(["[&R] ((A,B),(C,D));"] * 9, ["[&R] (A,(B,(C,D)));"] * 9)
    assert (result["compares"], result["compared"]) == ("clades", 3)
    assert [split["taxa"] for split in result["worst_splits"]] == [("A", "B"), ("B", "C", "D")]


def test_asdsf_is_undefined_when_no_split_is_common():
    result = converge(random_trees(60, 60, 1), random_trees(60, 60, 2), min_frequency=0.5)
    assert (result["asdsf"], result["max_sdsf"]) == (None, None)
    assert status(result, "ASDSF") == "caution"


def test_one_run_is_never_called_converged(posterior):
    result = converge(draws(posterior, 900, 0))
    assert [result[key] for key in ("converged", "asdsf", "max_sdsf", "psrf")] == [None] * 4
    assert result["ess"] > 200
    assert converge(draws(posterior, 50, 0))["converged"] is False


def test_a_copy_of_a_run_is_no_evidence(posterior):
    result = converge(draws(posterior, 900, 0), draws(posterior, 900, 0))
    assert result.findings[0].startswith("Not converged: a run is a copy of another (")


def test_identical_trees_given_as_two_chains(write):
    file = write("same.nwk", ["(A:1,B:1,(C:1,D:1):1);"] * 100)
    result = run_cli("converge", file, file, "--burnin", 90, "--json", "-o", "out/").json()
    assert [run["trees"] for run in result["runs"]] == [10, 10]
    assert (result["ess"], result["converged"]) == (None, False)
    assert "never moves" in result["findings"][0]
    assert "ESS undefined" in result["findings"][0]
    assert len(np.unique(result["map"]["values"], axis=0)) == 1


def test_one_stuck_run_fails_good_ones(posterior):
    result = converge(draws(posterior, 900, 0), posterior[[0] * 900], max_asdsf=1, max_sdsf=1)
    assert [run["never_moves"] for run in result["runs"]] == [False, True]
    assert (result["converged"], result["ess"], result["psrf"]) == (False, None, None)


def test_one_topology_is_judged_by_its_lengths():
    trees = random_trees(1000, 6, moves=0)
    result = converge(trees[:500], trees[500:])
    assert (result["converged"], status(result, "Movement")) == (True, "caution")


def test_the_first_plot_shows_what_failed(posterior):
    good = [draws(posterior, 250, seed) for seed in (0, 1)]
    longer = good[1].with_lengths(2 * good[1].lengths, 2 * good[1].pendant)
    firsts = [
        next(iter(converge(good[0], other).plots))
        for other in (good[1], longer, random_trees(250, 10, 1, moves=3), good[0])
    ]
    assert firsts == ["trace", "parameters", "split-frequencies", "trace"]


@pytest.mark.parametrize("runs", [[[AB]], [[AC], [AB, AC] * 5]])
def test_very_short_runs_fail_and_still_draw(runs, tmp_path):
    result = converge(*runs)
    assert (result["converged"], result["ess"], result["suggested_burnin"]) == (False, None, None)
    assert "too few trees" in " ".join(result.findings)
    for name, plot in result.plots.items():
        plot.save(tmp_path / f"{name}.svg")


def test_suggested_burnin_removes_the_climb(write):
    good = random_newick(1200, 12, moves=2)
    write("a.nwk", random_newick(400, 12, 1) + good[:600])
    write("b.nwk", random_newick(100, 12, 2) + good[600:])
    result = treecli.converge(["a.nwk", "b.nwk"])
    assert [run["trees"] for run in result["runs"]] == [750, 525]
    assert (result["suggested_burnin"], status(result, "Burn-in")) == (0.4, "caution")
    assert result["converged"] is False
    assert treecli.converge(["a.nwk", "b.nwk"], burnin=0.4)["converged"] is True


def test_a_run_that_keeps_drifting_is_not_stationary():
    drifting = [f"(A:{1 + index},B:1,(C:1,D:1):1);" for index in range(200)]
    result = converge(drifting, metric="kf")
    assert "not stationary" in result.findings[0]
    assert result["suggested_burnin"] is None


def test_a_run_still_being_written(write):
    lines = [f"tree gen.{10 * i} = {tree}" for i, tree in enumerate(random_newick(81, 6, moves=2))]
    write("a.t", ["#NEXUS", "begin trees;", *lines[:80], "end;"])
    write("b.t", "\n".join(["#NEXUS", "begin trees;", *lines[:41]])[:-20])
    assert [run["trees"] for run in treecli.converge(["a.t", "b.t"])["runs"]] == [60, 30]


def test_chains_that_alternate_in_one_file(posterior):
    runs = draws(posterior, 100, 0), draws(posterior, 100, 1)
    order = np.arange(200).reshape(2, 100).T.ravel()
    apart, mixed = converge(*runs), treecli.converge(TreeSet.concat(runs)[order])
    for key in ("asdsf", "ess", "psrf"):
        assert mixed[key] == pytest.approx(apart[key])


def test_sampled_references_are_declared(posterior):
    result = converge(draws(posterior, 300, 0), draws(posterior, 300, 1), references=40)
    assert result["references_sampled"]
    assert [run["references"] for run in result["runs"]] == [40, 40]
    assert "sample of 40 reference trees" in " ".join(result.findings)


def test_independent_draws_pass_at_250_a_run(posterior):
    pairs = [(draws(posterior, 250, seed), draws(posterior, 250, seed + 99)) for seed in range(10)]
    assert sum(converge(*runs)["converged"] for runs in pairs) >= 9


def test_it_says_how_much_longer_to_run(posterior):
    result = converge(*(draws(posterior, 80, seed)[np.arange(80).repeat(8)] for seed in (0, 1)))
    assert 2.5 <= result["run_longer"] <= 5
    assert f"{result['run_longer']:g} times as long" in result.findings[0]


def test_all_against_none_is_never_chance():
    result = converge([AB] * 3, [AC] * 3)
    assert result["worst_splits"][0]["beyond_chance"]
    assert "could explain" not in " ".join(result.findings)


HEADERS = {
    "beast1": "# BEAST v1.10.4\n# Generated Mon Jan 01\nstate\tjoint\trate\tfixed",
    "beast2": "#\n#model:\n#<beast/>\nSample\tjoint\trate\tfixed\t",
    "mrbayes": "[ID: 7844820379]\nGen\tpi(A)\trate\tr(A<->C)",
    "revbayes": "Iteration\tjoint\trate\tfixed",
    "phylobayes": "#cycle\tloglik\trate\ttime",
    "phylobayes-mpi": "iter\tloglik\trate\ttime",
}


def write_runs(write, posterior, header, rates):
    """Two runs of 400 trees, whose logs have twice as many rows."""
    for run, rate in enumerate(rates):
        trees = draws(posterior, 400, run).newick()
        lines = [f"tree gen.{20 * index} = {tree}" for index, tree in enumerate(trees)]
        write(f"run{run}.t", ["#NEXUS", "begin trees;", *lines, "end;"])
        joint = np.random.default_rng(run).normal(size=800) - 1000 * (np.arange(800) < 190)
        last = np.arange(800) if "time" in header else np.ones(800)
        rows = zip(range(0, 8000, 10), joint, rate, last, strict=True)
        end = "\t" * header.endswith("\t")
        write(f"run{run}.log", [header, *("\t".join(map(str, row)) + end for row in rows)])
    return ["run1.log", "run0.t", "run1.t", "run0.log"]


@pytest.mark.parametrize("program", HEADERS)
def test_logs_share_the_burnin_and_the_verdict(write, posterior, program):
    rates = np.random.default_rng(5).normal(size=(2, 800))
    good = treecli.converge(write_runs(write, posterior, HEADERS[program], rates))
    logged = [row for row in good["parameters"] if row["kind"] == "log"]
    assert (good["converged"], len(logged), logged[1]["name"]) == (True, 2, "rate")
    assert [run["samples"] for run in logged[1]["runs"]] == [600, 600]
    assert not any("warning" in note for note in good.notes)


def test_a_logged_parameter_can_fail_good_trees(write, posterior):
    rates = np.random.default_rng(5).normal(size=(2, 800))
    apart = treecli.converge(
        write_runs(write, posterior, HEADERS["mrbayes"], np.add(rates, [[0], [2]]))
    )
    assert apart.findings[0].startswith("Not converged: the runs disagree in rate (")
    slow = rates[:, :100].repeat(8, axis=1)
    result = treecli.converge(write_runs(write, posterior, HEADERS["mrbayes"], slow))
    assert (result["converged"], status(result, "Parameters, ESS")) == (False, "fail")


def test_a_log_of_replicates_that_was_resumed(write, posterior):
    files = write_runs(write, posterior, HEADERS["revbayes"], np.zeros((2, 800)))
    iterations, rng = [*range(0, 5000, 10), *range(4000, 8000, 10)], np.random.default_rng(0)
    rows = [f"{at}\t{run}\t{rng.normal()}" for at in iterations for run in (0, 1)]
    write("both.log", ["Iteration\tReplicate_ID\trate", *rows])
    rate = treecli.converge([*files[1:3], "both.log"])["parameters"][-1]
    assert [(run["name"], run["samples"]) for run in rate["runs"]] == [
        ("run0.t", 600),
        ("run1.t", 600),
    ]


def test_a_table_that_is_no_log_is_named(write):
    files = write("a.nwk", [AB] * 20), write("traits.tsv", ["taxon\tmass", "A\t1", "B\t2"])
    outcome = run_cli("converge", *files)
    assert (outcome.status, "traits.tsv" in outcome.err) == (2, True)


def test_runs_whose_taxa_differ_are_refused(write):
    outcome = run_cli("converge", write("a", [AB] * 20), write("b", ["(A,B,(C,(D,E)));"] * 20))
    assert (outcome.status, "E" in outcome.err) == (2, True)


def test_a_second_burnin_within_a_file_is_noticed(write):
    good = random_newick(300, 20, moves=1)
    write("merged.nwk", good[:150] + random_newick(3, 20, 1) + good[150:])
    assert "looks merged" in treecli.converge("merged.nwk").findings[0]
    assert "merged" not in treecli.converge(write("one.nwk", good)).findings[0]


def test_primates_fail_on_their_ages(shared):
    folder = shared / "corpus/sets/primates"
    result = treecli.converge([folder / "run1.trees.gz", folder / "rescaled.trees.gz"])
    assert result.findings[0].startswith("Not converged: the runs disagree in lengths and ages")
    assert next(iter(result.plots)) == "parameters"
    result = treecli.converge(folder / "run[12].*.gz")
    assert next(iter(result.plots)) == "parameters"
    height = next(row for row in result["parameters"] if row["name"] == "Tree.height")
    # LogAnalyser's values; its estimator neither ranks nor splits.
    assert [run["ess"] for run in height["runs"]] == pytest.approx([69.8, 88.4], rel=0.05)
    assert result["converged"] is False
    merged = treecli.converge(shared / "corpus/cases/21_logcombiner1_unburnt.trees")
    assert "looks merged" in merged.findings[0]
