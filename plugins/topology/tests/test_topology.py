import csv
import itertools
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

import treecli
from treecli.testing import MetricTests, PluginTests, random_newick, random_trees, run_cli
from treecli_topology import (
    ClusteringInformation,
    KendallColijn,
    MatchingSplit,
    PathDifference,
    PhylogeneticInformation,
    Quartet,
    Triplet,
    matching,
    vectors,
)

COLUMNS = {
    "cid": ClusteringInformation(),
    "cid_norm": ClusteringInformation(relative=True),
    "pid": PhylogeneticInformation(),
    "pid_norm": PhylogeneticInformation(relative=True),
    "msd": MatchingSplit(),
    "quartet": Quartet(),
    "triplet": Triplet(),
    "path": PathDifference(),
    "path_weighted": PathDifference(length_weight=1),
    "kc_0": KendallColijn(),
    "kc_half": KendallColijn(length_weight=0.5),
    "kc_1": KendallColijn(length_weight=1),
}
RELATIVE = {
    "msd_norm": MatchingSplit(relative=True),
    "quartet_norm": Quartet(relative=True),
    "conflicts": Triplet(relative=True, conflicts_only=True),
    "path_norm": PathDifference(relative=True),
}
every_metric = pytest.mark.parametrize("metric", [*(COLUMNS | RELATIVE).values()], ids=repr)


class TestPlugin(PluginTests):
    package = "treecli_topology"


class TestCid(MetricTests):
    metric = ClusteringInformation()


class TestPid(MetricTests):
    metric = PhylogeneticInformation(relative=True)


class TestMsd(MetricTests):
    metric = MatchingSplit()


class TestQuartet(MetricTests):
    metric = Quartet()


class TestTriplet(MetricTests):
    metric = Triplet(relative=True)


class TestPath(MetricTests):
    metric = PathDifference()


class TestKendallColijn(MetricTests):
    metric = KendallColijn(length_weight=0.5)


def rows_of(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return list(csv.DictReader(lines, delimiter="\t"))


def test_reference_pairs():
    for row in rows_of(Path(__file__).with_name("pairs.tsv")):
        rooted = row["rooting"] == "rooted"
        a, b = (treecli.read([row[key]], rooted=rooted) for key in ("tree1", "tree2"))
        a, b = a.aligned(b)
        for key, metric in COLUMNS.items():
            if row[key] != "NA":
                found = [metric.block(a, b)[0, 0], metric.paired(b, a)[0]]
                assert found == pytest.approx([float(row[key])] * 2, 1e-10, 1e-10), (key, row)
        kinds = "same", "differ", "only1", "only2", "neither"
        assert Quartet().counts(a, b).tolist() == [[int(row[f"q_{kind}"]) for kind in kinds]]


def test_reference_sets(shared):
    for row in rows_of(shared / "reference/metrics/sets.tsv"):
        rooted = row["rooting"] == "rooted"
        trees = treecli.read(shared / "corpus" / row["file"], burnin=0, rooted=rooted)[:60]
        for key, metric in COLUMNS.items():
            if row[key] != "NA":
                found = np.asarray(treecli.distance(trees, metric=metric)).sum() / 2
                assert found == pytest.approx(float(row[key]), rel=1e-10), (key, row["file"])


def leaves_of(tree):
    """(splits, leaves) memberships, with a last leaf for the root."""
    return np.pad(tree.members(tree.ids), [(0, 0), (0, int(tree.rooted))])


def entropy(*parts):
    shares = np.array([part.mean() for part in parts if part.any()])
    return -shares @ np.log2(shares)


def trees_with(*sizes):
    """log2 of the number of binary trees in which sets of these sizes hang from one node each."""
    return sum(math.log2(math.prod(range(2 * size - 3, 0, -2))) for size in sizes)


def plain_weight_and_gain(name, a, b):
    """What split `a` costs alone, and what pairing it with `b` saves."""
    n, parts = len(a), [p & q for p in (a, ~a) for q in (b, ~b)]
    if name == "cid":
        return entropy(a, ~a), 2 * (entropy(a, ~a) + entropy(b, ~b) - entropy(*parts))
    if name == "msd":
        own, other, moved = (min(each.sum(), n - each.sum()) for each in (a, b, a ^ b))
        return own, own + other - moved
    own, other = (trees_with(n - 1) - trees_with(s.sum(), n - s.sum()) for s in (a, b))
    for p, q in itertools.product((a, ~a), (b, ~b)):
        if not (p & q).any():
            both = trees_with(n - 1) - trees_with(p.sum(), q.sum(), n - p.sum() - q.sum() + 1)
            return own, 2 * (own + other - both)
    return own, 0


@pytest.mark.parametrize("metric", [COLUMNS[key] for key in ("cid", "pid", "msd")], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_matchings_against_scipy(metric, seed):
    options = {"rooted": seed % 2 == 0, "polytomies": 0.3 * (seed % 3 == 0)}
    first, second = random_trees(2, 7 + 4 * seed, seed, moves=[None, 15][seed % 4 // 2], **options)
    x, y = leaves_of(first), leaves_of(second)
    gains = np.array([[plain_weight_and_gain(metric.name, a, b)[1] for b in y] for a in x])
    whole = sum(plain_weight_and_gain(metric.name, split, split)[0] for split in [*x, *y])
    expected = whole - gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert metric.block(first, second)[0, 0] == pytest.approx(expected, rel=1e-10)
    relative = type(metric)(relative=True).block(first, second)[0, 0]
    assert relative == pytest.approx(expected / whole, rel=1e-10)


@pytest.mark.parametrize(("taxa", "polytomies"), [(300, 0), (400, 0.2)])
def test_matchings_large_enough_for_an_auction(taxa, polytomies):
    first, second = random_trees(2, taxa, taxa, polytomies=polytomies)
    x, y = (np.array(leaves_of(tree), float) for tree in (first, second))
    own = [sum(entr(side.mean(axis=1)) for side in (each, 1 - each)) for each in (x, y)]
    joint = sum(entr(p @ q.T / taxa) for p in (x, 1 - x) for q in (y, 1 - y))
    gains = 2 * (own[0][:, None] + own[1] - joint)
    nats = sum(map(np.sum, own)) - gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert COLUMNS["cid"].block(first, second)[0, 0] == pytest.approx(nats / math.log(2), 1e-9)


def arrangements(splits):
    """For each set of four leaves: which of the last three is with the first, or 0 if none."""
    sets = np.array([*itertools.combinations(range(splits.shape[1]), 4)])
    with_first = splits[:, sets[:, 1:]] == splits[:, sets[:, :1]]
    found = np.where(with_first.sum(axis=2) == 1, with_first.argmax(axis=2) + 1, 0)
    return found.max(axis=0, initial=0), sets[:, -1]


@pytest.mark.parametrize("seed", range(24))
def test_quartets_and_triplets_one_by_one(seed):
    options = {"rooted": seed % 2 == 0, "polytomies": [0, 0.3, 0.6, 0.85][seed // 2 % 4]}
    first, second = random_trees(2, 6 + seed // 2, seed, moves=[None, 9][seed % 3 == 0], **options)
    (x, last), (y, _) = arrangements(leaves_of(first)), arrangements(leaves_of(second))
    kinds = np.select([(x > 0) & (x == y), x * y > 0, x > 0, y > 0], range(4), 4)
    counts = np.bincount(kinds, minlength=5)
    assert Quartet().counts(first, second)[0].tolist() == counts.tolist()
    assert Quartet(relative=True).block(first, second) == counts[1:4].sum() / len(kinds)
    assert Quartet(conflicts_only=True).block(first, second) == counts[1]
    if first.rooted:
        counts = np.bincount(kinds[last == len(first.taxa)], minlength=5)
        assert Triplet().counts(first, second)[0].tolist() == counts.tolist()


@pytest.mark.parametrize(("taxa", "polytomies"), [(399, 0), (900, 0), (900, 0.5), (2400, 0)])
def test_the_root_adds_the_triplets_to_the_quartets(taxa, polytomies):
    trees = random_trees(2, taxa, rooted=True, polytomies=polytomies)
    with_root, without = Quartet().block(*trees), Quartet().block(*trees.unrooted())
    assert with_root == without + Triplet().block(*trees)
    assert polytomies or without == pytest.approx(2 / 3 * math.comb(taxa, 4), rel=0.01)


@pytest.mark.parametrize("weight", [0, 0.3])
@pytest.mark.parametrize("entries", [200, 1 << 25])
def test_vectors_from_their_definitions(weight, entries, monkeypatch):
    monkeypatch.setattr(vectors, "_ENTRIES_AT_ONCE", entries)
    trees, paths, depths = random_trees(5, 29, rooted=True, polytomies=0.2), [], []
    for tree in trees:
        below = np.vstack([leaves_of(tree), np.eye(30)]) > 0
        sizes = 1 - weight + weight * np.r_[tree.lengths[:, 0], tree.pendant[0, :, 0], 0]
        i, j = np.triu_indices(30, 1)
        paths.append(sizes @ (below[:, i] != below[:, j]))
        depths.append(np.r_[sizes @ (below[:, i] & below[:, j]), sizes[-30:-1]])
    for kind, found in (PathDifference, np.array(paths)), (KendallColijn, np.array(depths)):
        metric, expected = (
            kind(length_weight=weight),
            np.linalg.norm(found - found[:, None], axis=2),
        )
        np.testing.assert_allclose(metric.block(trees, trees), expected, rtol=1e-12)
        np.testing.assert_allclose(metric.paired(trees[1:], trees[:-1]), expected.diagonal(1))


def test_long_ladders_stay_exact():
    n = 700
    ladder = "(" * (n - 1) + "t{}" + ",t{})" * (n - 1) + ";"
    trees = treecli.read([ladder.format(*range(n)), ladder.format(*range(n)[::-1])], rooted=True)
    i, j = np.triu_indices(n, 1)
    squares = ((n - 1 - j - i) ** 2).sum()
    assert KendallColijn().block(trees, trees)[1].tolist() == [math.sqrt(squares), 0]


def test_nearly_equal_trees_keep_their_digits():
    trees = random_trees(2, 30)[[0, 1, 1]]
    pendant = trees.pendant.copy()
    pendant[2, 0] += 2.0**-30
    trees = trees.with_lengths(trees.lengths, pendant)
    found = PathDifference(length_weight=1).block(trees, trees)[1, 2]
    assert found == pytest.approx(2.0**-30 * math.sqrt(29), rel=1e-5)


@every_metric
@pytest.mark.parametrize(("taxa", "rooted"), [(8, False), (8, True), (70, False), (70, True)])
def test_each_pair_is_cut_to_its_shared_taxa(metric, taxa, rooted):
    trees = random_trees(6, taxa, rooted=rooted or metric.needs_rooted, moves=taxa, polytomies=0.1)
    keep = np.random.default_rng(taxa).random((6, taxa)) < [[1], [0.8], [1], [0.7], [0.5], [0.9]]
    found = metric.block(trees.masked(keep), trees.masked(keep))
    for i, j in itertools.combinations(range(6), 2):
        shared = np.array(trees.taxa)[keep[i] & keep[j]].tolist()
        expected = metric.block(*trees[[i, j]].restricted(shared))[0, 0] if shared[3:] else np.nan
        np.testing.assert_allclose([found[i, j], found[j, i]], expected, rtol=1e-10)


@every_metric
@pytest.mark.parametrize("newick", ["(A:1,B:1);", "(A:1,B:1,C:1);"])
def test_trees_too_small_to_differ(metric, newick):
    trees = treecli.read([newick] * 2, rooted=metric.needs_rooted)
    assert metric.block(trees, trees).tolist() == [[0, 0], [0, 0]]


def test_the_triangle_inequality_fails_where_it_is_disclaimed():
    trees = random_trees(60, 7, polytomies=0.3, rooted=True)
    for metric in (COLUMNS | RELATIVE).values():
        d = metric.block(trees, trees)
        holds = (d[:, None] <= (d[:, :, None] + d[None]) * (1 + 1e-9)).all()
        assert holds == metric.obeys_triangle_inequality, metric


def test_limits_are_refused(monkeypatch, write):
    star = write("star.nwk", ["(" + ",".join(f"t{k}" for k in range(10_001)) + ");"] * 2)
    assert "up to 10,000 taxa" in run_cli("distance", star, "--metric", "quartet").err
    monkeypatch.setattr(matching, "MOST_SPLITS", 10)
    assert ClusteringInformation().block(*random_trees(2, 50, moves=4)) > 0
    with pytest.raises(treecli.InputError, match="up to 10 splits"):
        ClusteringInformation().block(*random_trees(2, 50))


def test_the_first_tutorial_plugin_works_beside_kendall_colijn(write, tmp_path):
    shutil.copy(Path(__file__).parents[3] / "tests/stored/1/treecli_kc.py", tmp_path)
    (about := tmp_path / "treecli_kc-0.1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: treecli-kc\nVersion: 0.1.0\n")
    (about / "entry_points.txt").write_text("[treecli]\nkc = treecli_kc\n")
    path = write("trees.nwk", random_newick(2, 9, rooted=True))
    expected = KendallColijn(length_weight=0.5).block(*treecli.read(path))[0, 0]
    for name in ("kc", "kendall-colijn"):
        command = "treecli", "distance", path, "--metric", name, "--length-weight", "0.5"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        out = subprocess.check_output([sys.executable, "-m", *command], env=environment, text=True)
        assert float(out.split()[-2]) == pytest.approx(expected)
