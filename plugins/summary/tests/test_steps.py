"""The steps as users meet them."""

import dendropy
import numpy as np
import pytest

import treecli
from treecli.testing import PluginTests, StepTests, random_newick, random_trees, run_cli
from treecli_summary import pruning

DATED = ["((A:1,B:0.5):1,C:2);", "((A:3,B:2.5):1,C:4);", "((A:1,C:1):5,B:5.5);"]


def clock(count, seed, scale=1.0, spread=0.1, older=0.0):
    """Trees (((A,B),C),D) with random heights; `older` is added to that of A and B alone."""
    rng = np.random.default_rng(seed)
    heights = np.cumsum(rng.lognormal(0, spread, (count, 3)), axis=1) * scale + (older, 0, 0)
    return [f"(((A:{x},B:{x}):{y - x},C:{y}):{z - y},D:{z});" for x, y, z in heights.tolist()]


class TestPlugin(PluginTests):
    package = "treecli_summary"


class TestSummary(StepTests):
    step = "summary"

    def arguments(self):
        return {"trees": DATED, "youngest_tip": 2020}


class TestAges(StepTests):
    step = "ages"

    def arguments(self):
        return {"a": clock(20, 0), "b": clock(20, 1, scale=2)}


class TestSupport(StepTests):
    step = "support"

    def arguments(self):
        return {"tree": random_trees(1, 8, moves=0), "replicates": random_trees(9, 8, moves=3)}


class TestCredible(StepTests):
    step = "credible"

    def arguments(self):
        trees = random_trees(20, 6, moves=2)
        return {"trees": trees, "tree": trees[:2], "clade": ["t0,t1"]}


class TestRogues(StepTests):
    step = "rogues"

    def arguments(self):
        return {"trees": random_trees(9, 8, moves=3)}


def test_the_default_method_suits_the_sample():
    def method(trees):
        return treecli.summary(trees)["method"]

    assert method(random_trees(5, 8, rooted=True)) == "ccd0"
    assert method(random_trees(5, 8)) == "majority"
    assert method(random_trees(5, 8, rooted=True, polytomies=0.5)) == "majority"
    assert method(["((A,B),C,(D,E));", "((A,B),C,(D,F));"]) == "quartet"
    assert method(["(((A,B),C),(D,E));", "(((A,C),B),(D,E));"]) == "ccd0"
    assert method(["(((A,B),C),D);", "(((A,C),B),D);"]) == "ccd0"


def test_a_root_that_only_the_shape_suggests_does_not_dilute_supports():
    trees = ["(((A,B),C),(D,E));", "((A,B),(C,(D,E)));", "(A,(B,(C,(D,E))));"]
    assert [node["support"] for node in treecli.summary(trees)["nodes"]] == [1, 1]
    assert treecli.summary(trees, rooted=True).outputs["tree"].rooted


@pytest.mark.parametrize(
    ("mode", "cherry", "root"), [("ca", 10 / 3, 4), ("mean", 2, 4), ("keep", 1, 2)]
)
def test_heights_keep_tips_at_their_dates(mode, cherry, root):
    found = treecli.summary(DATED, heights=mode, youngest_tip="2021-07-02")
    assert [node["height"] for node in found["nodes"]] == pytest.approx([cherry, root])
    assert found.outputs["tree"].heights().tips[0] == pytest.approx([0, 0.5, 0])
    assert found["nodes"][-1]["date"] == pytest.approx(2021.5 - root)
    assert found["nodes"][-1]["date_95%_HPD"] == pytest.approx((2015.5, 2019.5))


def test_weights_count_as_copies():
    weighted = treecli.summary(
        [f"[&W {w}] {tree}" for w, tree in zip((1, 0, 3), DATED, strict=True)], heights="mean"
    )
    assert [(n["clade"], n["support"], n["height"]) for n in weighted["nodes"]] == [
        (["A", "C"], 0.75, 1),
        (["A", "B", "C"], 1, 5),
    ]


def test_annotations_of_every_kind(write):
    notes = [
        'host="cat",state=1,xy={1,2},clade="x"',
        'host="dog",state=2,xy={3,4},rate=0.5',
        'host="cat",state=3,xy={5,6},rate=1.5',
    ]
    file = write(
        "a.nwk", [tree.replace("C:", f"C[&{n}]:") for tree, n in zip(DATED, notes, strict=True)]
    )
    tip = treecli.summary(file)["tips"][2]
    assert (tip["clade"], tip["clade_annotation"]) == (["C"], "x")
    assert (tip["rate"], tip["state"], tip["xy1"], tip["xy2_range"]) == (1, 2, 3, (2, 6))
    assert (tip["host"], tip["host.set"]) == ("cat", ("cat", "dog"))
    assert tip["host.set.prob"] == pytest.approx((2 / 3, 1 / 3))
    assert treecli.summary(file, discrete=["state"])["tips"][2]["state"] == "1+2+3"

    assert run_cli("summary", file, "-o", "out/").status == 0
    tree = dendropy.Tree.get(path="out/tree.nex", schema="nexus")
    assert float(tree.seed_node.annotations.get_value("posterior")) == 1
    assert tree.find_node_with_taxon_label("C").annotations.get_value("host") == "cat"


def test_one_very_long_edge_does_not_set_a_length():
    trees = ["(A:1,B:1,(C:1,D:1):1);"] * 39 + ["(A:401,B:1,(C:1,D:1):1);"]
    assert treecli.summary(trees).outputs["tree"].pendant[0, 0, 0] == 1
    assert treecli.summary(trees, lengths="mean").outputs["tree"].pendant[0, 0, 0] == 11


def test_vector_edges_get_their_means():
    trees = random_trees(4, 6, rooted=True, moves=0, dimension=3)
    assert treecli.summary(trees).outputs["tree"].pendant[0] == pytest.approx(
        trees.pendant.mean(axis=0)
    )


@pytest.mark.parametrize("tree", ["(A:1,B:1);", "(A,B,C);", "((A,B),C);", "(A:1,B:1,C:2,D:1);"])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_smallest_samples_give_their_tree(tree, copies):
    expected = treecli.read([tree])
    for method in (None, "mcc", "greedy"):
        assert (
            treecli.summary([tree] * copies, method=method).outputs["tree"].digest
            == expected.digest
        )
    assert treecli.credible([tree] * copies, tree=[tree])["trees"][0]["frequency"] == 1
    assert treecli.support([tree], [tree] * copies)["branches"] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("summary unrooted --heights ca", "unrooted, tree 1 (line 1) is unrooted"),
        ("summary undated --heights mean", "does not look dated"),
        ("summary bushy --method hipstr", "bushy, tree 2 (line 2) has a polytomy"),
        ("summary dated --method ccd0 --heights keep", "--method mcc"),
        ("summary dated --youngest-tip soon", "2004-07-02"),
        ("summary dated --discrete hots", "unknown annotation"),
        ("summary dated --target dated", "has 3 trees"),
        ("summary dated --target stranger", "lacks C and adds X, compared with dated"),
        ("summary gappy --target short", "lacks F, compared with gappy"),
        ("summary dated --heights keep --threshold 0.7", "no heights to keep"),
        ("summary gappy --method mcc", "gappy, tree 1 (line 1) lacks taxa"),
        ("ages undated undated", "does not look dated"),
        ("credible dated --clade A,X", "dated: unknown taxon 'X'"),
        ("credible dated --tree stranger", "X"),
        ("rogues dated", "'rogues' needs 4"),
    ],
)
def test_refusals_name_the_tree_and_the_way_on(write, arguments, words):
    write("unrooted", random_newick(3, 5))
    write("undated", [line[5:] for line in random_newick(3, 5, rooted=True)])
    write("bushy", ["(((A,B),C),D);", "((A,B,C),D);"])
    write("dated", DATED)
    write("stranger", ["((A,B),X);"])
    write("short", ["((A,B),C,(D,E));"])
    write("gappy", ["((A,B),C,(D,E));", "((A,B),C,(D,F));"])
    outcome = run_cli(*arguments.split())
    assert outcome.status == 2
    assert words in outcome.err


@pytest.mark.parametrize(
    ("target", "odd"), [("(((A,B),D),E);", "C"), ("(((((A,B),C),D),E),X);", "X")]
)
def test_a_target_on_other_taxa_is_refused_until_they_are_dropped(target, odd):
    sample = [f"((((A:1,B:1):1,C:2):1,D:3):{x},E:{3 + x});" for x in (1, 2, 3)]
    with pytest.raises(treecli.InputError, match=f"s {odd}, compared with .* --drop-taxa"):
        treecli.summary(sample, target=[target])
    found = treecli.summary(sample, target=[target], drop_taxa=[odd])
    assert found["heights"] == "ca"
    assert {node["support"] for node in found["nodes"]} == {1}


def test_a_branch_that_no_tree_decides_is_not_called_weak():
    genes = ["((A,B),C,((D,E),F));", "((A,B),C,(D,E));"]
    found = treecli.summary(genes, target=["((A,B),C,(D,E,F));"])
    assert found.findings[0].endswith("95% of the decisive trees; for 1 no tree is decisive.")
    assert "least squares" not in " ".join(found.findings)


def test_a_root_that_only_the_shape_suggests_does_not_put_a_tree_outside():
    sample, given = ["(((A,B),C),(D,E));", "((A,B),(C,(D,E)));"] * 20, ["(A,(B,(C,(D,E))));"]
    found = treecli.credible(sample, tree=given, clade=["A,B,C"])
    assert (found["trees"][0]["inside"], found["clades"][0]["probability"]) == (True, 1)
    assert treecli.credible(sample, tree=given, rooted=True)["trees"][0]["inside"] is False


@pytest.mark.parametrize(("count", "start"), [(1, "There are too"), (4, "There"), (5, "The root")])
def test_too_few_trees_are_not_said_to_agree_in_ages(count, start):
    found = treecli.ages(clock(count, 0), clock(count, 1, scale=10), sampling="independent")
    assert found.findings[0].startswith(start)


def test_support_keeps_the_root_and_labels_both_its_edges():
    replicates = ["(((A,B),C),(D,(E,F)));", "((A,(B,(C,D))),(E,F));"]
    found = treecli.support(["(((A,B),C),(D,(E,F)));"], replicates, measure="tbe")
    assert found["tree"].newick() == ["(((A,B)0.5,C)0.75,(D,(E,F)1)0.75);"]


def test_a_rooted_tree_goes_with_an_unrooted_sample():
    given, sample = ["(((A,B),C),(D,E));"], ["((A,B),C,(D,E));"] * 3 + ["((A,C),B,(D,E));"]
    assert treecli.support(given, sample)["tree"].newick() == ["(((A,B)0.75,C)1,(D,E)1);"]
    assert treecli.credible(sample, tree=given)["trees"][0]["frequency"] == 0.75
    assert [node["support"] for node in treecli.summary(sample, target=given)["nodes"]] == [1, 0.75]


def test_the_tree_that_takes_the_set_past_95_percent_is_in_it():
    usual, rare, unseen = "(((A,B),C),D);", "(((A,C),B),D);", "((A,B),(C,D));"
    found = treecli.credible(
        [usual] * 97 + [rare] * 3, tree=[usual, rare, unseen], sampling="independent"
    )
    assert [each["inside"] for each in found["trees"]] == [True, False, False]
    assert found["levels"] == pytest.approx([0.97, 1, 1], abs=0.005)
    assert found["trees"][2]["unseen_clades"] == [("C", "D")]
    assert found["sampled_set_size"] == 1


def test_a_new_tree_from_a_diffuse_sample_is_not_called_outside():
    trees = random_trees(80, 40, moves=80, rooted=True)
    verdicts = [each["inside"] for each in treecli.credible(trees[:60], tree=trees[60:])["trees"]]
    assert verdicts.count(False) <= 3
    stranger = treecli.credible(trees, tree=random_trees(1, 40, 9, rooted=True))
    assert stranger["trees"][0]["inside"] is False


def test_a_clades_error_allows_for_autocorrelation():
    one, other = "((A,B),C,(D,E));", "((A,C),B,(D,E));"
    sticky = ([one] * 25 + [other] * 25) * 8
    free, chain = (
        treecli.credible(sticky, clade=["A, B", "A,B,C", "B,E"], sampling=sampling)["clades"]
        for sampling in ("independent", "chain")
    )
    assert [each["probability"] for each in chain] == [0.5, 1, 0]
    assert free[0]["error"] == pytest.approx(0.025)
    assert chain[0]["error"] > 0.075
    assert chain[2]["high"] > 0


@pytest.mark.parametrize("ranked_anew", [1000, 8])
def test_a_wandering_taxon_is_the_rogue(ranked_anew, monkeypatch):
    monkeypatch.setattr(pruning, "_MOST_TAXA_RANKED_ANEW", ranked_anew)
    monkeypatch.setattr(pruning, "_PARTNERS", 5)
    ladder = "(A,B,(C,(D,(E,(F,(G,H))))));"
    found = treecli.rogues([ladder.replace(taxon, f"({taxon},X)") for taxon in "ABCDEFGH"])
    assert [each["taxon"] for each in found["rogues"]] == ["X"]
    assert treecli.rogues([ladder] * 3)["rogues"] == []


def test_ages_finds_shifts_spreads_and_single_clades():
    def kinds(other):
        found = treecli.ages(clock(200, 0), other, sampling="independent")
        return [clade["kind"].split(" ")[0] for clade in found["clades"]], found.findings[0]

    assert kinds(clock(200, 1))[0] == ["", "", ""]
    assert kinds(clock(200, 1, scale=1.2))[0] == ["older"] * 3
    assert kinds(clock(200, 1, spread=0.02))[0] == ["wider"] * 3
    found, sentence = kinds(clock(200, 1, older=0.2))
    assert found == ["", "", "older"]
    assert sentence.startswith("The age of (A, B) differs")


def test_ages_does_not_count_repeated_trees_as_evidence():
    a, b = (np.repeat(clock(8, seed), 40).tolist() for seed in (2, 3))
    found = treecli.ages(a, b, sampling="chain")
    assert found["differs"] is False
    assert "few independent trees" in found.findings[0]
    both = treecli.ages(a, b)
    assert both["differs"] is None
    assert [finding[:12] for finding in both.findings[:2]] == ["If the order"] * 2
