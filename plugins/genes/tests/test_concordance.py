from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import treecli
from treecli.api import Context, InputError, clade_names, share_p_values
from treecli.testing import PluginTests, StepTests, random_trees, run_cli
from treecli_genes.branches import Branches
from treecli_genes.factors import holm, internode_certainty, symmetry_p_values
from treecli_genes.layout import Topologies
from treecli_genes.quartets import count_quartets
from treecli_genes.search import _neighbour_joining
from treecli_genes.species import compare

AB, AC, AD = "((A,B),(C,D),E);", "((A,C),(B,D),E);", "((A,D),(B,C),E);"


def gappy(count, taxa, missing=0.25, **options):
    trees = random_trees(count, taxa, **options)
    return trees.masked(np.random.default_rng(0).random(trees.present.shape) >= missing)


def sides(tree):
    return [set(np.flatnonzero(row)) for row in tree.members(tree.ids)]


def plain_count(tree, a, b, c, d):
    """The quartets ab|cd, one taxon from each set, that some edge of the tree separates."""
    present, splits = set(np.flatnonzero(tree.present[0])), sides(tree)
    return sum(
        any((w in s) == (x in s) != (y in s) == (z in s) for s in splits)
        for w, x, y, z in product(*(each & present for each in (a, b, c, d)))
    )


class TestPlugin(PluginTests):
    package = "treecli_genes"


class TestQuartetTree(StepTests):
    step = "quartet-tree"

    def arguments(self):
        return {"trees": gappy(20, 9, moves=2)}


class TestProfiles(TestQuartetTree):
    step = "profiles"


class TestConcordance(StepTests):
    step = "concordance"

    def arguments(self):
        trees = gappy(40, 6, 0.1, moves=2).with_columns({"at": np.arange(40.0)})
        return {"trees": trees, "groups": [0, 1] * 20, "along": "at"}


@pytest.mark.parametrize(("taxa", "genes"), [(4, 6), (9, 12), (14, 5)])
def test_quartets_against_listing_them(taxa, genes):
    trees = gappy(genes, taxa, 0.15, polytomies=0.25)
    branches, topologies = Branches(random_trees(1, taxa, 5)), Topologies(trees)
    counts = count_quartets(Context(), topologies, branches.subtrees)
    for (gene, tree), (branch, row) in product(
        enumerate(topologies.trees), enumerate(branches.subtrees)
    ):
        a, b, c, d = (set(np.flatnonzero(row == subtree)) for subtree in range(4))
        expected = [
            plain_count(tree, *order) for order in ((a, b, c, d), (a, c, b, d), (a, d, b, c))
        ]
        assert counts.resolved[gene, branch].tolist() == expected
        sizes = np.bincount(row[tree.present[0]], minlength=4)
        assert counts.possible[gene, branch] == sizes.prod()


@pytest.mark.parametrize("taxa", [63, 64, 65, 130])
def test_on_complete_genes_concordance_is_split_frequency(taxa):
    genes = random_trees(15, taxa, moves=taxa // 2, polytomies=0.1)
    tree = treecli.quartet_tree(genes).outputs["tree"]
    frequencies = np.append(genes.split_frequencies(), 0)[genes.find(tree.splits[tree.ids])]
    assert tree.support == pytest.approx(frequencies)


def test_certainty_against_the_definition():
    genes = random_trees(30, 70, moves=40)
    counts = Counter(frozenset(side) for gene in genes for side in sides(gene))
    expected = []
    for side in map(frozenset, sides(genes[0])):
        rivals = [n for s, n in counts.items() if s & side and s - side and side - s]
        p = counts[side] / (counts[side] + max(rivals, default=0))
        certainty = 1 + sum(x * np.log2(x) for x in (p, 1 - p) if x)
        expected.append(-certainty if p < 0.5 else certainty)
    assert min(expected) < 0
    assert internode_certainty(genes, genes[0]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["mammals", "mammals_masked", "mammals_polytomies"])
def test_against_iqtree_astral_and_raxml(shared, name):
    folder = shared / "reference/concordance"
    genes = folder / f"{name}.nwk.gz"
    if name == "mammals":
        genes = shared / "corpus/sets/mammals/song_424_genes.tre.gz"
    result = treecli.concordance(genes, species_tree=folder / "mammals_species.nwk")
    ours = pd.DataFrame(result.outputs["branches"].columns).set_index("clade")
    ours = ours.assign(gCF_N=ours.concordant, gN=ours.decisive)
    tolerances = {"gCF": 0.0051, "IC": 0.00051, "p_symmetry": 5e-4, "EN": 1e-7}
    for kind in ("gcf", "quartets", "ic")[: 3 if name == "mammals" else 2]:
        theirs = pd.read_csv(folder / f"{name}_{kind}.tsv", sep="\t", comment="#", index_col=0)
        assert len(theirs) == len(ours)
        for column in theirs.columns.intersection(ours.columns):
            expected = pytest.approx(theirs[column].to_numpy(), abs=tolerances.get(column, 1e-8))
            assert ours.loc[theirs.index, column].to_numpy() == expected, column


def test_the_mammals_summary_tree_is_astrals(shared):
    ours = treecli.quartet_tree(shared / "corpus/sets/mammals/song_424_genes.tre.gz")
    astral = treecli.read(shared / "reference/concordance/mammals_species.nwk")
    assert (astral.find(ours.outputs["tree"].splits) >= 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_no_nni_improves_the_summary_tree(seed):
    genes = gappy(12, 16, seed=seed)
    tree = treecli.quartet_tree(genes).outputs["tree"]
    scores = count_quartets(Context(), Topologies(genes), Branches(tree).subtrees).resolved.sum(0)
    assert len(scores) == 13
    assert (scores.argmax(axis=1) == 0).all()
    given = treecli.quartet_tree(genes, species_tree=tree).outputs["tree"]
    assert given.support == pytest.approx(tree.support, nan_ok=True)


@pytest.mark.parametrize("ties", [False, True])
def test_neighbour_joining_against_searching_every_pair(ties):
    rng = np.random.default_rng(0)
    d = np.triu(rng.integers(2, 5, (40, 40)) if ties else rng.lognormal(size=(40, 40)), 1) * 1.0
    d, members = d + d.T, np.eye(40, dtype=bool)
    for clade in _neighbour_joining(d.copy()):
        u = d.sum(axis=1) / (len(d) - 2)
        scores = d - u - u[:, None] + np.diag(np.full(len(d), np.inf))
        i, j = np.flatnonzero((members & clade).any(axis=1))
        assert scores[i, j] == pytest.approx(scores.min())
        d[i] = d[:, i] = (d[i] + d[j] - d[i, j]) / 2
        members[i] = clade
        d, members = np.delete(np.delete(d, j, 0), j, 1), np.delete(members, j, 0)
    assert len(d) == 3


def test_pruned_copies_of_a_tree_give_it_back():
    tree = random_trees(1, 30)
    genes = tree[[0] * 80].masked(np.random.default_rng(0).random((80, 30)) > 0.3)
    found = treecli.quartet_tree(genes).outputs["tree"]
    assert (found.splits == tree.splits).all()
    assert found.lengths == pytest.approx(tree.lengths, abs=1e-6)
    assert found.pendant == pytest.approx(tree.pendant, abs=1e-6)
    assert (found.support == 1).all()
    assert not np.asarray(treecli.profiles(genes)).any()


def test_lengths_against_plain_least_squares():
    genes, species = gappy(15, 8), random_trees(1, 8, 3)

    def separates(tree, i, j):
        return np.r_[[(i in s) != (j in s) for s in sides(tree)], np.isin(range(8), [i, j])]

    rows = [
        (
            separates(species, i, j),
            separates(gene, i, j) @ np.r_[gene.lengths[:, 0], gene.pendant[0, :, 0]],
        )
        for gene in genes
        for i, j in combinations(np.flatnonzero(gene.present[0]), 2)
    ]
    expected = nnls(*(np.array(column, float) for column in zip(*rows, strict=True)))[0]
    found = treecli.quartet_tree(genes, species_tree=species).outputs["tree"]
    assert expected.min() == 0
    assert np.r_[found.lengths[:, 0], found.pendant[0, :, 0]] == pytest.approx(expected, abs=1e-8)


def test_profiles_are_centred_on_decisive_genes_and_scaled_up():
    species = ["((A,B),C,(D,E));"]
    genes = species * 2 + ["((A,C),B,(D,E));", "((A,B),D,(C,E));", "((A,C),B,D);", "(A,B,C,D,E);"]
    points = treecli.profiles(genes, species_tree=species)["points"]
    values = dict(zip(points.columns, points.values.T, strict=True))
    cover = 0.48 / (0.48 + 0.375)  # The variances of the two branches: 2 p (1 - p).
    assert values["(A, B)"] == pytest.approx([0.4, 0.4, -0.6, 0.4, -0.6 / cover**0.5, 0])
    assert values["(D, E)"] == pytest.approx([0.25, 0.25, 0.25, -0.75, 0, 0])


def test_taxa_never_seen_together_are_said():
    genes = ["((A,B),C,(D,X));", "((A,B),C,(D,Y));"]
    result = treecli.quartet_tree(genes)
    assert "no tree has both X and Y" in " ".join(result.notes)
    assert "A,B" in result["splits"]["split"]


def test_beside_a_polytomy_there_are_no_factors():
    species = ["(((A,B),C),D,E,F);"]
    second, first = treecli.concordance(["(((A,B),C),D,(E,F));"], species_tree=species)["branches"]
    assert (first["clade"], first["gCF"], second["decisive"]) == (("A", "B"), 100, 0)
    assert np.isnan([second["gCF"], second["q1"], second["pp1"], second["p_symmetry"]]).all()


def test_a_rooted_species_tree_is_annotated_as_it_was_given():
    species, genes = ["(((A,B),C),(D,E));"], ["(((A,B),C),(D,E));", "(((A,C),B),(D,E));"]
    tree = treecli.concordance(genes, species_tree=species).outputs["tree"]
    assert tree.newick() == ["(((A,B)50,C)100,(D,E)100);"]
    assert {"pp1", "q1", "coalescent_length"} <= tree.edge_columns.keys()


def test_symmetry_and_holm():
    p_values = symmetry_p_values(np.array([13.0, 0, 0, 5]), np.array([36.0, 0, 4, 5]))
    assert p_values == pytest.approx([0.001403, 1, 1 / 8, 1], abs=1e-6)
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert adjusted == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def test_linked_genes_count_for_less():
    runs = np.random.default_rng(1).choice([AB, AB, AC, AD], 16).repeat(60).tolist()
    groups = [0] * 480 + [1] * 480
    linked, free = (
        treecli.concordance(runs, groups=groups, sampling=each) for each in ("chain", "independent")
    )
    assert free["groups_differ_on"]
    assert not linked["groups_differ_on"]
    assert min(branch["p_adjusted"] for branch in linked["branches"]) > 0.05
    assert (
        treecli.concordance(runs, groups=groups).findings[0].startswith("If the order is a chain")
    )


def test_a_rogue_taxon_that_one_group_lacks_is_no_difference():
    places = ["(((A,X),B),C,(D,E));", "((A,B),(C,X),(D,E));", "((A,B),C,((D,X),E));"]
    genes = places * 40 + places[:1] * 20 + ["((A,B),C,(D,E));"] * 140
    result = treecli.concordance(genes, groups=["with"] * 140 + ["without"] * 140)
    assert result["groups_differ_on"] == []


def test_the_lynx_x_chromosome(shared):
    windows = shared / "corpus/sets/lynx/windows.tsv.gz"
    result = treecli.concordance(windows, groups="Chromosome", along="Window")
    assert "Group X differs most" in result.findings[0]
    assert "X" in result["group_trees"].labels
    assert result["effective_size"] < 24_200 / 2


def test_support_along_a_column():
    genes = treecli.read([AB] * 4 + [AC] * 4 + [AD]).with_columns(
        {"at": [*range(8, 0, -1), np.nan]}
    )
    along = treecli.concordance(genes, species_tree=[AB], along="at", bins=2)["along"]
    first = along["name"] == "(A, B)"
    assert [along[key][first].tolist() for key in ("from", "to", "gCF")] == [
        [1, 5],
        [4, 8],
        [0, 100],
    ]
    with pytest.raises(InputError, match="'pos' is no column of the trees; use one of at"):
        treecli.concordance(genes, along="pos")


def test_errors_name_the_way_on(write):
    genes = write("genes.nwk", [AB, "((A,B),(C,Z),E);"])
    arguments = "concordance", genes, "--species-tree", write("species.nwk", [AB])
    error = run_cli(*arguments).err
    assert "lacks 1 taxon of the genes: Z; Z is in genes.nwk, tree 2" in error
    assert run_cli(*arguments, "--drop-taxa", "Z").status == 0
    assert "a species tree is one" in run_cli("concordance", genes, "--species-tree", genes).err
    assert "no inner branch" in run_cli(*arguments[:3], write("star", ["(A,B,C,D,E,Z);"])).err
    assert "four taxa" in run_cli("concordance", write("three", ["(A,B,C);"])).err
    copies = run_cli("concordance", write("copies", ["((A,A),(C,C),E);"])).err
    assert "'A', 'C'" in copies
    assert "one copy" in copies
    with pytest.raises(InputError, match="up to 5,000"):
        treecli.quartet_tree([f"({','.join(map(str, range(5001)))});"])


def test_different_clades_never_print_alike():
    clades = [clade for size in (2, 5, 6) for clade in combinations("ABCDEFGH", size)]
    assert len(set(clade_names(clades))) == len(clades)
    assert clade_names(["ABCDEF", "ABCDEG", "ABCD"]) == [
        "(A, B, F and 3 more)",
        "(A, B, G and 3 more)",
        "(A, B, C, D)",
    ]


@pytest.mark.parametrize("counts", [(1, 3, 0, 1000), (8, 20, 2, 20), (40, 100, 200, 1000)])
def test_shares_are_tested_about_as_fisher_does(counts):
    from scipy.stats import fisher_exact

    k, n, j, m = counts
    exact = fisher_exact([[k, n - k], [j, m - j]]).pvalue
    assert exact / 2 < share_p_values(np.array([k / n, j / m]), np.array([n, m])) < 20 * exact


def test_the_first_sentence_counts_branches_that_no_gene_decides():
    genes = ["((A,B),C,((D,E),F));"] * 2 + ["((A,C),B,((D,E),F));"]
    found = treecli.concordance(genes, species_tree=["((A,B),C,(D,E,F));"])
    assert "1 of its 2 branches is in most" in found.findings[0]
    assert "for 1 no gene is decisive" in found.findings[0]
    assert found["tree"].taxa == treecli.quartet_tree(genes)["tree"].taxa == tuple("ABCDEF")


def test_a_branch_has_one_name_alone_and_among_all():
    found = compare(Context(), gappy(5, 30), None)
    assert [found.name(*each) for each in np.ndindex(27, 3)] == found.names.ravel().tolist()
