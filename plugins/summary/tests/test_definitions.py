"""Each kernel against a plain transcription of its definition, on sets of names."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import treecli
from treecli.api import Context
from treecli.testing import random_trees
from treecli_summary import divisions, transfer
from treecli_summary.information import Consensus
from treecli_summary.instability import Instability, sampled_instability
from treecli_summary.statistics import describe


def clades_of(tree):
    """Unrooted: the sides without the first taxon."""
    return [frozenset(np.array(tree.taxa)[row].tolist()) for row in tree.members(tree.ids)]


def all_trees(taxa, known):
    """Every binary tree on `taxa` whose clades are all known, as a list of clades."""
    if len(taxa) == 1:
        yield []
    for part in known:
        if part < taxa and min(taxa) in part and taxa - part in known:
            for left, right in itertools.product(
                all_trees(part, known), all_trees(taxa - part, known)
            ):
                yield [taxa, *left, *right]


def dated(count, taxa, seed, moves):
    """Random rooted trees whose tips are level."""
    trees = random_trees(count, taxa, seed, rooted=True, moves=moves)
    return trees.with_lengths(trees.lengths, trees.pendant + trees.heights().tips[..., None])


@pytest.mark.parametrize("rooted", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_ccd0_against_enumeration(rooted, seed):
    trees = random_trees(12, 8, seed, rooted=rooted, moves=4).with_records(
        weight=np.arange(1.0, 13)
    )
    top = frozenset(trees.taxa[0 if rooted else 1 :])
    shares = Counter({top: 1.0} | {frozenset([taxon]): 1.0 for taxon in top})
    for tree in trees:
        shares.update(dict.fromkeys(clades_of(tree), tree.weights[0] / 78))
    products = np.array([math.prod(map(shares.get, each)) for each in all_trees(top, set(shares))])
    p = products / products.sum()
    scores = [treecli.summary(trees, method=name)["score"] for name in ("mcc", "hipstr", "ccd0")]
    assert scores[2] == pytest.approx(np.log(products.max()))
    assert scores[0] - 1e-9 <= scores[1] <= scores[2] + 1e-9
    found = treecli.credible(trees, tree=trees[3].with_records(weight=1.0))
    assert found["possible_topologies"] == len(p)
    assert found["entropy"] == pytest.approx(-(p * np.log(p)).sum())
    own = math.prod(map(shares.get, clades_of(trees[3]))) / products.sum()
    assert found["levels"] == pytest.approx([p[p >= own * (1 - 1e-9)].sum()], abs=0.01)


def test_ccd0_on_a_budget_says_so_and_lies_between_hipstr_and_the_exact_tree(monkeypatch):
    trees = random_trees(40, 130, rooted=True, moves=150)
    monkeypatch.setattr(divisions, "_MOST_TESTS", 2000)
    found, exact = treecli.summary(trees), treecli.summary(trees, exact=True)
    assert (
        treecli.summary(trees, method="hipstr")["score"] < found["score"] <= exact["score"] + 1e-9
    )
    assert f"the {found['sampled']:,} commonest" in found.notes[-1]
    assert exact["sampled"] is None


@pytest.mark.parametrize("method", ["ccd0", "ccd1", "hipstr", "mrhipstr", "greedy"])
def test_ties_do_not_follow_the_order_of_the_file(method):
    lines = random_trees(6, 30, rooted=True, moves=25).newick()
    trees = [treecli.summary(each, method=method).outputs["tree"] for each in (lines, lines[::-1])]
    assert set(clades_of(trees[0])) == set(clades_of(trees[1]))


@pytest.mark.parametrize(("taxa", "rooted"), [(9, True), (64, False), (65, True)])
def test_greedy(taxa, rooted):
    trees = random_trees(15, taxa, rooted=rooted, moves=3 * taxa, polytomies=0.2)
    counts, kept = Counter(clade for tree in trees for clade in clades_of(tree)), []
    for clade in sorted(counts, key=lambda c: (-counts[c], [t not in c for t in trees.taxa])):
        if all(clade <= other or other <= clade or not clade & other for other in kept):
            kept.append(clade)
    assert set(clades_of(treecli.summary(trees, method="greedy").outputs["tree"])) == set(kept)


@pytest.mark.parametrize("taxa", [7, 65])
def test_common_ancestor_heights_of_a_target_with_unseen_clades(taxa):
    trees, target = dated(8, taxa, 0, taxa), random_trees(1, taxa, 5, rooted=True, polytomies=0.3)
    found = treecli.summary(trees, target=target)
    sample = [(clades_of(tree), tree.heights()) for tree in trees]
    for node in found["nodes"]:
        heights = [
            min(
                [
                    *own.root,
                    *(h for c, h in zip(clades, own.inner, strict=True) if c >= {*node["clade"]}),
                ]
            )
            for clades, own in sample
        ]
        assert node["height"] == pytest.approx(np.mean(heights))
    assert (found["score"], found["negative_branches"]) == (None, 0)
    assert np.isfinite(
        treecli.summary(trees, target=target, heights="median").outputs["tree"].lengths
    ).all()


@pytest.mark.parametrize("count", [2, 7, 30, 100])
def test_medians_and_intervals(count):
    rng = np.random.default_rng(count)
    values, weights = rng.lognormal(size=count), rng.integers(1, 5, count)
    block = np.append(values, np.nan)[None]

    def narrowest(ordered, k):
        first = int((ordered[k - 1 :] - ordered[: len(ordered) - k + 1]).argmin())
        return ordered[first], ordered[first + k - 1]

    plain = values.mean(), np.median(values), *narrowest(np.sort(values), int(0.95 * count + 0.5))
    assert np.ravel(describe(Context(), [block], np.ones(count + 1))[:4]) == pytest.approx(plain)
    copies = np.sort(values.repeat(weights))
    plain = copies.mean(), np.median(copies), *narrowest(copies, -(-95 * len(copies) // 100))
    assert np.ravel(describe(Context(), [block], np.append(weights, 9.0))[:4]) == pytest.approx(
        plain
    )


@pytest.mark.parametrize(("taxa", "count"), [(9, 10), (65, 6), (300, 2)])
def test_transfer_support(taxa, count, monkeypatch):
    monkeypatch.setattr(transfer, "_SPLITS_AT_ONCE", 3)
    trees = random_trees(count + 1, taxa, moves=10 * taxa, polytomies=0.05)
    replicates = trees[1:].with_records(weight=np.arange(1.0, count + 1))
    edges = [clades_of(tree) + [{taxon} for taxon in tree.taxa] for tree in replicates]
    for branch in treecli.support(trees[0], replicates)["branches"]:
        side = set(branch["clade"])
        moves = [min(min(h, taxa - h) for h in (len(side ^ e) for e in own)) for own in edges]
        mean = np.average([moves, np.equal(moves, 0)], axis=1, weights=replicates.weights)
        assert [branch["tbe"], branch["fbp"]] == pytest.approx(
            [1 - mean[0] / (len(side) - 1), mean[1]]
        )


@pytest.mark.parametrize("seed", range(3))
def test_instability_and_information_follow_the_pruned_trees(seed):
    trees = random_trees(10 + seed, 12, seed, moves=6, polytomies=0.15 * seed)
    instability, consensus = Instability(trees), Consensus(trees)
    order = [0, 7, 3, 11, 1, 5, 9, 2]
    for count, taxon in enumerate(order, 1):
        instability.drop(taxon)
        pruned = trees.restricted([trees.taxa[index] for index in instability.kept])
        sides = [tree.members(tree.ids) for tree in pruned]
        logs = np.log([2 + (each[:, :, None] != each[:, None]).sum(axis=0) for each in sides])
        medians = np.median(logs, axis=0)
        spreads = 1.4826 * np.median(np.abs(logs - medians), axis=0).mean(axis=1)
        expected = spreads / medians[np.triu_indices_from(medians, 1)].mean()
        assert instability.scores() == pytest.approx(expected)

        def rooted_trees(taxa):
            return math.prod(range(1, 2 * taxa - 2, 2))

        bits, n = 0, len(pruned.taxa)
        for f, a in zip(pruned.split_frequencies(), pruned.members().sum(axis=1), strict=True):
            p = rooted_trees(a) * rooted_trees(n - a) / rooted_trees(n - 1)
            if f > 0.5:
                bits += f * math.log2(f / p) + (f < 1 and (1 - f) * math.log2((1 - f) / (1 - p)))
        assert consensus.information(order[:count]) == pytest.approx(bits)


def test_with_all_taxa_as_partners_the_sampled_instability_is_exact():
    trees = random_trees(9, 14, moves=8).with_records(weight=np.arange(1.0, 10) ** 0.5)
    found = sampled_instability(Context(), trees, np.arange(14))
    assert found == pytest.approx(Instability(trees).scores())
