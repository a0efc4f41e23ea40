import re

import numpy as np
import pytest

import treecli
from treecli.testing import StepTests, random_trees, run_cli
from treecli_splits import spelling

FOUR = ["((A:1,B:1):1,C:1,(D:1,E:1):2);"] * 2 + [
    "((A:1,C:1):1,B:1,(D:1,E:1):5);",
    "((A:1,D:1):1,B:5,(C:1,E:1):1);",
]
AB, AC, AD = "((A,B),C,(D,E));", "((A,C),B,(D,E));", "((B,C),A,(D,E));"


class TestSplits(StepTests):
    step = "splits"

    def arguments(self):
        return {"trees": random_trees(12, 7, moves=2)}


class TestContrast(StepTests):
    step = "contrast"

    def arguments(self):
        return {"trees": random_trees(12, 7, moves=2), "groups": [0, 1, 2] * 4}


def test_split_table_by_chain(write):
    files = write("a", FOUR[:2]), write("b", FOUR[2:])
    assert run_cli("splits", *files, "--min-frequency", 0.5).out.splitlines() == [
        "split\tsize\tfrequency\tmean_length\tchain_0\tchain_1",
        "D,E\t2\t0.75\t3.0\t1.0\t0.5",
        "A,B\t2\t0.5\t1.0\t1.0\t0.0",
    ]


def test_frequencies_are_among_decisive_trees():
    table = treecli.splits([AB, AB, AC, "((A,B),C,D);", "(A,C,(D,E));"], min_frequency=0.1)[
        "splits"
    ]
    columns = [table[key].tolist() for key in ("split", "frequency", "decisive", "quartet_share")]
    assert columns == [["D,E", "A,B", "A,C"], [1, 0.75, 0.25], [4, 4, 4], [1, 0.75, 0.25]]


@pytest.mark.parametrize("rooted", [False, True])
def test_large_splits_refer_to_rows_and_lose_nothing(monkeypatch, rooted):
    trees = random_trees(6, 70, moves=30, rooted=rooted, polytomies=0.1)
    whole = treecli.splits(trees, min_frequency=0.2)["splits"]["split"]
    monkeypatch.setattr(spelling, "_LARGE", 3)
    monkeypatch.setattr(spelling, "_MOST_NAMES", 0)
    short = treecli.splits(trees, min_frequency=0.2)["splits"]["split"]

    def expanded(text):
        return re.sub(r"\[row (\d+)]", lambda found: expanded(short[int(found[1]) - 1]), text)

    assert len("".join(short)) < len("".join(whole))
    assert [",".join(sorted(expanded(text).split(","))) for text in short] == list(whole)


def test_contrast_names_the_split_and_the_edge():
    trees = ["((A:1,B:1):1,C:1,(D:1,E:1):1);"] * 3 + ["((A:1,C:1):1,B:1,(D:1,E:3):1);"] * 3
    (group,) = treecli.contrast(trees, labels=[7, 7, 7, -1, -1, -1])["groups"]
    assert (group["group"], group["trees"]) == (7, 3)
    assert group["splits"][0] == {"taxa": ("A", "B"), "inside": 1, "outside": 0, "effect": 1}
    assert treecli.contrast(trees[:3], against=trees[3:])["groups"][0]["splits"] == group["splits"]
    assert group["lengths"] == [{"taxa": ("E",), "inside": 1, "outside": 3, "effect": -2}]
    assert group["beyond_chance"] == {"splits": 0, "lengths": 0}


def test_contrast_calls_sets_by_name_and_needs_no_lengths(write):
    found = run_cli("contrast", write("x.nwk", [AB] * 20), "--against", write("y.nwk", [AC] * 20))
    assert re.fullmatch(
        r"x\S* against y\S*: the clade \(A, B\) is in 100% of x\S* and 0% of y\S*\n", found.out
    )


def test_contrast_does_not_lead_with_chance_or_autocorrelation():
    trees = random_trees(40, 12, moves=6)
    assert "beyond chance" in treecli.contrast(trees[:20], against=trees[20:]).findings[0]
    assert "the clade" in treecli.contrast(trees[:20], against=trees[20:], chance=False).findings[0]
    a, b = (trees[np.repeat(np.arange(start, start + 12), 40)] for start in (0, 12))
    as_chain, as_independent = treecli.contrast(a, against=b).findings
    assert re.search(r": the clade .*chain\), that could be chance, .* only \d+ ind", as_chain)
    assert as_independent.endswith("(--sampling independent), that is more than chance.")
    (declared,) = treecli.contrast(a, against=b, sampling="chain").findings
    assert re.search(r": the clade .*; that could be chance", declared)
    pool = random_trees(400, 12, moves=6)
    a, b = (pool[np.repeat(np.arange(start, start + 200), 5)] for start in (0, 200))
    as_chain, as_independent = treecli.contrast(a, against=b).findings
    assert "--sampling chain), no single split" in as_chain
    assert "--sampling independent), the clade" in as_independent


def test_contrast_between_two_of_the_groups():
    trees, groups = [AB] * 9 + [AC] * 9 + [AD] * 9, list("xyz" * 9)
    (finding,) = treecli.contrast(trees, groups=sorted(groups), between=["y", "x"]).findings
    assert finding == "y against x: the clade (A, C) is in 100% of y and 0% of x."


def test_contrast_ignores_a_guessed_root():
    a, b = (
        ["((A:1,B:2):1,(C:1,(D:3,E:1):1):1);"] * 20,
        ["(((A:1,B:2):2,C:1):0.5,(D:3,E:1):0.5);"] * 20,
    )
    assert treecli.contrast(a, against=b)["groups"][0]["splits"] == []
    assert treecli.contrast(a, against=b, rooted=True)["groups"][0]["beyond_chance"]["splits"] == 2


def test_missing_taxa_are_no_contrast_and_hide_none():
    rng = np.random.default_rng(0)
    trees = random_trees(300, 14, moves=3)
    keep = rng.random(trees.present.shape) > 0.1
    keep[150:, :4] = False
    (group, _) = treecli.contrast(trees.masked(keep), groups=[0] * 150 + [1] * 150)["groups"]
    assert group["beyond_chance"] == {"splits": 0, "lengths": 0}
    a, b = [AB, "((A,B),C,D);"] * 30, [AC, "((A,C),B,E);"] * 20
    (group,) = treecli.contrast(a, against=b)["groups"]
    assert group["splits"] == [{"taxa": ("A", "B"), "inside": 1, "outside": 0, "effect": 1}]
    assert group["beyond_chance"]["splits"] == 1
    a, b = ([line.replace("A", "'A,1'") for line in lines] for lines in (a, b))
    assert treecli.contrast(a, against=b)["groups"][0]["splits"][0]["taxa"] == ("A,1", "B")


def test_contrast_does_not_vouch_for_lengths_that_it_did_not_compare():
    whole, cut = "((A:1,B:1):1,C:1,(D:1,E:1):1);", "((A:9,B:9):9,C:9,D:9);"
    for other, compared in ((whole, "split or length"), (cut, "split")):
        (finding,) = treecli.contrast([whole] * 5, against=[other] * 5).findings
        assert finding.endswith(f"no single {compared} differs beyond chance.")
