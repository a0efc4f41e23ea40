import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import treecli
from treecli.api import Context, TreeSet, listing
from treecli.testing import PluginTests, StepTests, random_newick, random_trees, run_cli
from treecli_lda import analysis
from treecli_lda.classes import Classes, folds_of, two_classes
from treecli_lda.estimators import DiscriminantGeodesic
from treecli_lda.search import Search, best_pairs

SET_1 = ["((a:1,b:1):3,c:1,(d:1,e:1):1);", "((a:1,b:1):2,c:1,(d:1,e:1):3);"]
SET_2 = [
    "((a:1,c:1):2,b:1,(d:1,e:1):4);",
    "((b:1,c:1):1,a:1,(d:1,e:1):0.5);",
    "(a:1,b:1,c:1,(d:1,e:1):2);",
    "((b:1,c:1):1,a:1,(d:1,e:1):3);",
]


def gtp():
    return Context().component("metric", "gtp")


def two_sets(count, **options):
    return [random_trees(count, 8, seed, moves=3, **options) for seed in (1, 2)]


def plain_fit(a, b):
    """Fisher's score, the ends and the class means of the best pair."""
    both, fits = TreeSet.concat([a, b]), []
    pairs = list(product(range(len(a)), range(len(a), len(both))))
    for pair, t in zip(pairs, gtp().project(both, np.array(pairs), both)[0], strict=True):
        one, two = t[: len(a)], t[len(a) :]
        scatter = ((one - one.mean()) ** 2).sum() + ((two - two.mean()) ** 2).sum()
        fits.append(((one.mean() - two.mean()) ** 2 / scatter, pair, one.mean(), two.mean()))
    score, pair, *means = max(fits)
    return score, both[list(pair)], means


def chain(count, memory, seed):
    trees, rng = random_trees(count, 6, moves=0), np.random.default_rng(seed)
    rows = rng.normal(size=(count, 9))
    for index in range(1, count):
        rows[index] = memory * rows[index - 1] + np.sqrt(1 - memory**2) * rows[index]
    return trees.with_lengths(9 + rows[:, :3].reshape(-1, 1), 9 + rows[:, 3:, None])


class TestPlugin(PluginTests):
    package = "treecli_lda"


class TestLda(StepTests):
    step = "lda"

    def arguments(self):
        a, b = two_sets(20)
        return {"a": a, "b": b, "classify": a[:3], "test_b": b[:3], "search": "screened"}


def test_the_treestats_manual(write):
    files = write("set1", SET_1), write("set2", SET_2), write("input", SET_1 + SET_2[:2])
    found = run_cli(
        "lda", *files[:2], "--candidates", files[2], "--classify", files[1], "--json"
    ).json()
    assert found["pair"] == [0, 3]
    assert found["means"] == pytest.approx([0.092308, 0.845192], abs=1e-6)
    assert found["predicted"] == ["set2"] * 4
    onto_first = treecli.lda(
        SET_1, SET_2, candidates=SET_1, classify=SET_2, test_a=SET_1, test_b=SET_2
    )
    assert onto_first["score"] == pytest.approx(0.4**2 / (0.5 + 0.12))
    assert list(onto_first["predicted"].values) == [onto_first["classes"][i] for i in (1, 0, 1, 1)]
    assert onto_first["test_accuracy"] == (1 / 2 + 3 / 4) / 2


@pytest.mark.parametrize("options", [{}, {"rooted": True, "polytomies": 0.3}, {"dimension": 3}])
def test_score_and_accuracy_equal_refitting_by_brute_force(options):
    trees = random_trees(20, 7, moves=3, **options)
    a, b, right = trees[:10], trees[10:], []
    for test in np.arange(10) % 5 == np.arange(5)[:, None]:
        train = ~test
        _, ends, (one, two) = plain_fit(a[train], b[train])
        t = gtp().project(ends, np.array([[0, 1]]), TreeSet.concat([a[test], b[test]]))[0][0]
        right += list((abs(t - two) <= abs(t - one)) == [False, False, True, True])
    found = treecli.lda(a, b, metric="gtp")
    assert found["score"] == pytest.approx(plain_fit(a, b)[0], rel=1e-7)
    assert found["accuracy"] == pytest.approx(np.mean(right))


def test_screening_comes_near_the_best():
    exact, screened = (treecli.lda(*two_sets(40), search=name) for name in ("exact", "screened"))
    assert (exact["search"], screened["search"]) == ("exact", "screened")
    assert 0.9 * exact["score"] <= screened["score"] <= exact["score"] * (1 + 1e-9)
    assert screened["accuracy"] > 0.9
    assert screened["splits"][0]["splits"][0]["effect"] != 0


@pytest.mark.parametrize("search", ["exact", "screened"])
def test_held_out_trees_have_no_say_in_their_fold(search):
    trees, second, training = (
        random_trees(40, 8, moves=3),
        np.arange(40) >= 20,
        np.arange(40) % 4 > 0,
    )
    trainings = np.array([training | True, training])
    first, flipped = (
        best_pairs(
            Context(),
            gtp(),
            Classes(trees, labels, ("a", "b")),
            None,
            trainings,
            training,
            Search(search),
        )[0]
        for labels in (second, second ^ ~training)
    )
    assert training[first[1]].all()
    assert first[1].tolist() == flipped[1].tolist()


def test_halves_of_an_autocorrelated_chain_are_at_chance():
    chains = [chain(1200, 0.85, seed) for seed in range(3)]
    accuracies = [treecli.lda(c[:600], c[600:], candidates=c[::60])["accuracy"] for c in chains]
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.07)
    classes, sets = two_classes(Context(), chains[0][:600], chains[0][600:], None, None)
    cautious, independent = folds_of(Context(), classes, sets, 5)
    assert np.count_nonzero(np.diff(cautious.held_out.argmax(axis=0))) == 9
    assert (independent.held_out.sum(axis=0) == 1).all()


def test_a_chain_that_only_drifts_gets_no_accuracy():
    trees = chain(200, 0.999, 0).with_records(sampling="chain")
    found = treecli.lda(trees[:100], trees[100:], candidates=trees[::20])
    assert found["accuracy"] is None
    assert "worth only" in found.findings[0]


def test_sorted_classes_are_not_refused():
    a, b = (trees[np.argsort(trees.pendant.sum(axis=(1, 2)))] for trees in two_sets(60))
    ramp = np.linspace(1, 3, 60)[:, None, None]
    found = treecli.lda(*(t.with_lengths(t.lengths, t.pendant * ramp) for t in (a, b)))
    assert (found["reading"], found["accuracy"] > 0.75) == ("independent", True)
    assert "--sampling chain" in found.findings[0]


def test_the_path_runs_between_classes_of_unequal_spread(shared):
    genes = (shared / f"corpus/sets/salamanders/{gene}.run1.nwk.gz" for gene in ("AMOTL2", "LHX2"))
    found = treecli.lda(*genes, burnin=0.25, thin=4)
    assert found["pair"][0] < len(found["positions"]) / 2 <= found["pair"][1]
    assert (found["positions"] == 0).mean() < 0.1
    assert (found["classes"], found["accuracy"]) == (("AMOTL2.run1", "LHX2.run1"), 1)


def test_topology_is_used_where_lengths_hide_it(write):
    rng = np.random.default_rng(0)
    for name, (x, y) in {"a": "BC", "b": "CB"}.items():
        rows = rng.uniform(1, 9, (30, 4))
        write(name, [f"((A:{p},{x}:{q}):0.001,{y}:{r},D:{s});" for p, q, r, s in rows])
    found = run_cli("lda", "a", "b", "-o", "fit/", "--json").json()
    assert (found["view"], found["accuracy"]) == ("topology", 1)
    assert set(treecli.classify("b", model="fit/model.json")["predicted"].values) == {"b"}


def test_a_guessed_root_does_not_decide(write):
    rows = np.random.default_rng(0).uniform(1, 2, (2, 40, 5))
    write("a", [f"((A:{p},B:{q}):{r / 2},(C:{s},D:{t}):{r / 2});" for p, q, r, s, t in rows[0]])
    write("b", [f"(A:{p / 2},(B:{q},(C:{s},D:{t}):{r}):{p / 2});" for p, q, r, s, t in rows[1]])
    assert run_cli("lda", "a", "b", "-o", "fit/", "--json").json()["accuracy"] < 0.7
    assert run_cli("classify", "a", "--model", "fit/model.json").status == 0
    assert treecli.lda("a", "b", rooted=True)["accuracy"] == 1


def test_a_sample_chooses_the_path_and_every_tree_is_placed(monkeypatch):
    monkeypatch.setattr("treecli_lda.search._MOST_SCORED", 40)
    some, every = (
        treecli.lda(*two_sets(50), search="screened", exact=each) for each in (False, True)
    )
    assert (some["sampled"], every["sampled"], len(some["positions"])) == (40, None, 100)
    assert some["accuracy"] == pytest.approx(every["accuracy"], abs=0.06)


@pytest.mark.parametrize("search", ["exact", "screened"])
@pytest.mark.parametrize(
    ("a", "b", "score", "accuracy"),
    [
        (SET_1[:1], SET_1[1:], 1e16, None),
        (SET_1[:1] * 6, SET_1[1:] * 6, 1e16, 1),
        (SET_1[:1] * 6, SET_1[:1] * 3, 0, 0.5),
        (SET_2, SET_2, 0, 0.5),
    ],
)
def test_degenerate_classes(a, b, score, accuracy, search):
    found = treecli.lda(a, b, search=search)
    assert (found["score"], found["accuracy"]) == (pytest.approx(score), accuracy)
    assert np.isfinite(np.asarray(found.outputs["points"])).all()


@pytest.mark.parametrize("search", ["exact", "screened"])
@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_unit_does_not_matter(scale, search):
    plain, scaled = (treecli.lda(*two_sets(12), rescale=s, search=search) for s in (1.0, scale))
    assert scaled["score"] == pytest.approx(plain["score"], rel=1e-6)
    assert scaled["accuracy"] == plain["accuracy"]


def test_groups_of_one_set():
    a, b = two_sets(12)
    trees, groups = TreeSet.concat([a, b]), [10] * 12 + [2] * 8 + [-1, 3, 3, 3]
    found = treecli.lda(trees, groups=groups)
    assert found["classes"] == ("2", "10")
    assert found["score"] == pytest.approx(treecli.lda(a, b[:8])["score"])
    assert len(treecli.lda(trees, groups=groups, between=[3, 10])["positions"]) == 15
    assert treecli.lda(trees, groups=[0] * 24)["score"] is None
    for options, message in [
        ({}, "two sets"),
        ({"groups": [0] * 23 + [-1], "classify": a}, "no model"),
        ({"groups": groups, "between": ["2", "7"]}, "no tree is in the group"),
        ({"groups": groups, "candidates": a[0]}, "only candidate"),
    ]:
        with pytest.raises(treecli.InputError, match=message):
            treecli.lda(trees, **options)


def test_a_clustering_feeds_it_in_a_pipeline(write):
    write(
        "trees.nwk",
        [
            f"((A:{x / 20},{pair}:1):5,D:1,{last}:1);"
            for pair, last in ("BC", "CB")
            for x in range(15)
        ],
    )
    steps = ['use = "hopach"\ndata = "all"', 'use = "lda"\na = "all"\ngroups = "hopach"']
    write("p.toml", ['inputs.all = ["trees.nwk"]', *(f"[[steps]]\n{step}" for step in steps)])
    assert treecli.load_result(treecli.run("p.toml") / "lda")["score"] > 0


@pytest.fixture
def model(write):
    for seed, name in enumerate("abc"):
        write(name, random_newick(10, 7, seed, moves=2, dimension=2))
    found = run_cli("lda", "a", "b", "--classify", "c", "--no-pendant", "-o", "fit/", "--json")
    return Path("fit/model.json"), found.json()["predicted"]


def test_a_saved_model_classifies_alike_and_refuses_other_trees(model, write):
    path, predicted = model
    assert run_cli("classify", "c", "--model", path, "--json").json()["predicted"] == predicted
    assert "twice as far" in run_cli("classify", "c", "--model", path, "--rescale", 100).err
    for options, message in [
        ({"taxa": 8}, "t7"),
        ({"taxa": 7, "rooted": True, "dimension": 2}, "--unrooted"),
        ({"taxa": 7}, "numbers"),
    ]:
        outcome = run_cli("classify", write("d", random_newick(2, **options)), "--model", path)
        assert (outcome.status, message in outcome.err) == (2, True)

    stored = json.loads(path.read_text())
    for change, message in [
        ({"format_version": 3}, "later treecli"),
        ({"endpoints": ["a", "b"]}, "not a usable model"),
        ({"metric": "rf", "metric_options": {}}, "no geodesic"),
        ({"means": [0.5]}, "not a usable model"),
    ]:
        outcome = run_cli("classify", "c", "--model", write("bad", json.dumps(stored | change)))
        assert (outcome.status, message in outcome.err) == (2, True)


def test_estimator():
    trees, y = TreeSet.concat(two_sets(15)), np.repeat(["sick", "healthy"], 15)
    fitted = DiscriminantGeodesic().fit(trees, y)
    assert fitted.score(trees, y) > 0.9
    np.testing.assert_allclose(fitted.transform(trees)[:, 0], fitted.result_["positions"])
    assert cross_val_score(DiscriminantGeodesic(), trees, y, cv=3).mean() > 0.8


def test_burnin_spares_candidates_and_new_trees(write):
    files = write("a", SET_1 * 4), write("b", SET_2 * 2)
    options = "--candidates", write("ends", SET_1), "--classify", write("new", SET_2)
    found = run_cli("lda", *files, *options, "--burnin", 2, "--thin", 2, "--json").json()
    assert len(found["predicted"]) == len(SET_2)
    assert sorted(found["pair"]) == [0, 1]


def test_the_classes_of_new_trees_are_printed(write):
    line = "lda", write("a", SET_1), write("b", SET_2), "--classify"
    few = run_cli(*line, write("few", [SET_1[0], SET_2[0], SET_1[0]])).out
    names = treecli.read("few").labels
    assert f"in a: {listing([names[0], names[2]])}." in few
    assert f"in b: {names[1]}." in few
    assert "predicted.tsv" not in few
    assert "predicted.tsv" in run_cli(*line, write("many", SET_1[:1] * 60)).out
    run_cli(*line, "many", "-o", "fit/")
    assert len(Path("fit/predicted.tsv").read_text().splitlines()) == 1 + 60


def test_a_sampled_contrast_keeps_both_classes_when_they_alternate(monkeypatch):
    monkeypatch.setattr(analysis, "_MOST_CONTRASTED", 10)
    found = treecli.lda([SET_1[0], SET_2[0]] * 20, groups=["a", "b"] * 20)
    assert abs(found["splits"][0]["splits"][0]["effect"]) == 1
