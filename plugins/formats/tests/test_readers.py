import bz2
import csv
import gzip
import lzma
import random
import struct

import dendropy
import numpy as np
import pytest

import treecli
from treecli import InputError
from treecli.testing import PluginTests, ReaderTests, random_newick, run_cli

TREES = ["(A:1,B:2,(C:3,D:4):5);", "(A:1.5,C:2,(B:3,D:4e-1):0.25);"]
PLAIN = "(A:1,B:1,(C:1,D:1):1);"


def same(first, second, **options):
    return treecli.read(first, **options).digest == treecli.read(second, **options).digest


class TestPlugin(PluginTests):
    package = "treecli_formats"


class TestNewick(ReaderTests):
    reader, content, newick = "newick", "\n".join(TREES), TREES


class TestNexus(ReaderTests):
    reader, newick = "nexus", TREES
    content = """#NEXUS
[ID: 1]
begin data; matrix A ACGT(AC) B 'x;y'; end;
begin trees;
  translate 1 A, 2 'B', 3 C, 4 D;
  tree gen.0 [p = 0.5] = [&U] (1:1,2[&x={1,2}]:2,(3:3,4:4):5);
  tree * 'the second' = (1:1.5,3:2,(2:3,4:4e-1):0.25);
end;
"""


class TestRevBayes(ReaderTests):
    reader, newick = "revbayes", TREES
    content = f"Iteration\tPosterior\tpsi\tx\n0\t-1\t{TREES[0]}\t1\n10\t-2\t{TREES[1]}\t2\n"


def clade(name, length):
    return f"<clade><name>{name}</name><branch_length>{length}</branch_length></clade>"


class TestPhyloXml(ReaderTests):
    reader, newick = "phyloxml", TREES[:1]
    content = f"""<phyloxml xmlns="http://www.phyloxml.org"><phylogeny rooted="false"><clade>
{clade("A", 1)}{clade("B", 2)}<clade branch_length="5">{clade("C", 3)}{clade("D", 4)}</clade>
</clade></phylogeny></phyloxml>"""


class TestNeXml(ReaderTests):
    reader, newick = "nexml", TREES
    content = (
        dendropy.TreeList.get(data="".join(TREES), schema="newick")
        .as_string("nexml")
        .partition("?>")[2]
    )

    def test_missing_lengths_stay_missing(self, write):
        text = dendropy.TreeList.get(data="(a_b,B,(C,D));", schema="newick").as_string("nexml")
        assert treecli.read(write("x", text)).newick() == ["(B,(C,D),'a b');"]


def test_corpus_facts_through_info_and_convert(shared):
    folder = shared / "corpus/formats"
    with (folder / "facts.tsv").open() as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert len(rows) == 30
    for row in rows:
        facts = run_cli("info", folder / row["file"], "--json").json()
        lines = run_cli("convert", folder / row["file"]).out.splitlines()
        assert facts["trees"] == len(lines) == int(row["n_trees"])
        assert facts["same_taxa"] == (row["same_taxa"] == "yes")
        assert (facts["first_tree"]["rooting_marker"] or "none") == row["rooting_marker"]
        peer = dendropy.Tree.get(data=lines[0], schema="newick", preserve_underscores=True)
        tips = [tip.taxon.label for tip in peer.leaf_nodes()]
        ancestors = 5 * (row["file"] == "revbayes_sampled_ancestors.tre")  # The facts omit them.
        assert facts["first_tree"]["taxa"] == len(tips) == int(row["n_taxa_first"]) + ancestors
        assert min(tips) == row["first_taxon"]
        assert facts["first_tree"]["unrooted_splits"] == int(row["n_splits_first"]) + ancestors
        expected = pytest.approx(float(row["length_sum_first"].replace("NA", "0")), rel=1e-11)
        assert (facts["first_tree"]["length"] or 0) == expected
        assert peer.length() == expected
        assert treecli.read(lines).digest == treecli.read(folder / row["file"], burnin=0).digest


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, bytes])
@pytest.mark.parametrize("name", ["trees", "trees.gz"])
def test_compression_is_told_by_content(write, compress, name):
    assert same(write(name, compress("\n".join(TREES).encode())), TREES)


def test_a_cut_archive_is_an_error(write):
    whole = gzip.compress("\n".join(random_newick(50, 20)).encode())
    with pytest.raises(InputError, match=r"cut\.gz: the file is damaged or cut short"):
        treecli.read(write("cut.gz", whole[:-40]))


@pytest.mark.parametrize(
    "text",
    [
        "{}\r{}\r",
        "\n\n{}\n\n\n{}\n\n",
        "{}{}",
        "{};\n{}\x1a",
        "Bootstrap trees (run 1), Bob's\n\n{}\n{}",
        "2\n{}\n{}",
        "# made by a script; it's fine (really)\n{}\n# second\n{}\n",
        "[a [nested] comment]{}\n[last]{}[after]",
        "gene1\t{}\ngene2\t{}\n",
        "tree one = {}\ntree two = {}\n",
        "begin trees;\ntree a={}\nTREE b = {}\nEND;",
        "My trees\n#nexus\nBEGIN TREES;\ntree a = {}\nendblock;\nbegin trees;utree b = {}end;",
    ],
)
def test_files_as_people_save_them(write, text):
    assert same(write("file", text.format(*TREES)), TREES)


@pytest.mark.parametrize(
    "text",
    [
        "( A : 1 , B : 2 , ( C : 3 , D : 4 ) : 5 ) ;",
        "(A:1,\n  B:2,\n  (C:3,\n   D:4):5\n)root:0.1;",
        "(A:1.,B:+2,(C:.3e1,D:4.\n0):5E0)",
        "(A:[&r=1]1,B[x]:2[y],(C:3,D:4)'a;b':[7]5);",
    ],
)
def test_spellings_of_one_tree(write, text):
    assert same(write("file", text), TREES[0])


def test_unquoted_names_keep_spaces_apostrophes_and_accents():
    taxa = treecli.read("(Homo sapiens,O'Brien,(Hawai'i,Émeu));").taxa
    assert taxa == ("Hawai'i", "Homo sapiens", "O'Brien", "Émeu")


def test_another_encoding_is_named_not_guessed(write):
    write("file", f"{PLAIN}\n(A,B,(C,Émeu));".encode("cp1252"))
    with pytest.raises(InputError, match=r"file, line 2: .*not UTF-8.*--encoding"):
        treecli.read("file")
    assert "Émeu" in treecli.read("file", encoding="windows-1252").taxa


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n", "no trees in a known format"),
        (f"{PLAIN}\n(A,B,(C,D);\n{PLAIN}", r"tree 2 \(line 2\).*parentheses"),
        (f"{PLAIN}\n(A,B),C,D);\n{PLAIN}", r"tree 2.*follows the end"),
        (f"{PLAIN[:-1]}\n{PLAIN}", r"tree 1.*';' is missing"),
        (f"{PLAIN}\nA:1,(C,D);", r"line 2.*outside any tree"),
        (f"{PLAIN}\n(A,'B,(C,D));\n{PLAIN}", r"line 2: a quotation .* never closes"),
        (f"{PLAIN}\n(A,B[x,(C,D));\n{PLAIN}", r"line 2: a comment .* never closes"),
        ("(A,,(C,D));", "a tip has no name"),
        ("(A,'',(C,D));", "a tip has no name"),
        ("(A:x,B,(C,D));", "not a number"),
        ("(A:inf,B,(C,D));", "not a number"),
        ("(A:1.2.3,B,(C,D));", "not a number"),
        ("(A:1 B:1,(C,D));", "not a number"),
        ("(A:1e999,B,(C,D));", "too large"),
        ("(A:0,1,B:0,2,(C:0,3,D:0,4):0,5);", "decimal comma"),
        ("(A:[1 2],B:[1 2],(C:[1],D:[1 2]));", "has 1 number and earlier ones have 2"),
        ("(A:1,B:[1 2],C:1);", "has 2 numbers and earlier ones have 1"),
        pytest.param(f"(A:[{'1 ' * 10_001}],B,C);", "limit is 10,000", id="long vector"),
        ("(A:[1 2],B:[1 1e999],C:[1 2]);", "too large"),
        ("((A,(B)#H1),(#H1,C));", "networks are not trees"),
        (f"[&W -1] {PLAIN}", "weight '-1'"),
        ("#NEXUS\nbegin trees; translate 1 A 2 B, 3 C; tree t=(1,2,3);", "translate entry"),
        ("#NEXUS\nbegin trees; translate 1 A, 1 B; tree t=(1,2,3);", "translate entry"),
        ("#NEXUS\nbegin trees; translate 1 A, 2 B; tree t=(1,2,3);", "tip 3 is not in the table"),
        ("#NEXUS\nbegin taxa; end;", "no complete tree"),
        (f"#NEXUS\nbegin trees;\ntree a = {PLAIN}\n1:1,(2,3));\nend;", "line 4.*damaged"),
        (f"Iteration\tpsi\n0\t{PLAIN}\n1\n2\t{PLAIN}", "line 3.*damaged"),
        (f"Iteration\ta\tb\n0\t{PLAIN}\t{PLAIN}", "columns a, b all hold trees"),
        ("<phyloxml><phylogeny>", "not valid phyloXML"),
    ],
)
def test_faults_are_located(write, text, message):
    with pytest.raises(InputError, match=f"^bad.*{message}"):
        treecli.read(write("bad", text))


def test_vector_edges_and_annotations():
    trees = treecli.read("((a:[1 1],b:[-1 1e0]):[2, 0],c:[ 4 -1.5 ][&x]):0.0;")
    assert trees.newick() == ["((a:[1.0 1.0],b:[-1.0 1.0]):[2.0 0.0],c:[4.0 -1.5]);"]
    annotated = treecli.read("(a:[1 2]3,b:0.5[100],c:[&rate=2],d:[1 x],e:[2]);")
    assert annotated.newick() == ["(a:3.0,b:0.5,c,d,e:2.0);"]


def test_lengths_equal_pythons_floats():
    rng = random.Random(0)
    doubles = [rng.random() * 10 ** rng.randint(-30, 30) for _ in range(3000)]
    texts = [format(x, spec) for x in doubles for spec in ("", ".6e", ".20f", ".25g", ".3f")]
    texts += [str(2**53 + odd) + tail for odd in (1, 3) for tail in ("", ".0000000000000000001")]
    texts += ["0." + "0" * 400 + "1", "5e-324", "1.7976931348623157e308", "-0.0", "0e999"]
    trees = treecli.read([f"(a:{text},b:1,c:1);" for text in texts])
    assert trees.pendant[:, 0].tobytes() == struct.pack(f"{len(texts)}d", *map(float, texts))
    vectors = treecli.read([f"(a:[1 {text}],b:[1 1],c:[1 1]);" for text in texts[::7]])
    assert vectors.pendant[:, 0, 1].tobytes() == trees.pendant[::7, 0].tobytes()


def test_an_endless_row_of_trees_is_refused(write, monkeypatch):
    monkeypatch.setattr("treecli_formats.tables._LONGEST_ROW", 1 << 20)
    with pytest.raises(InputError, match="a row is over the limit of 1 MB"):
        treecli.read(write("t", f"name\ttree\na\t{PLAIN}\nb\t{PLAIN}" + "\t1" * (1 << 20)))


def test_names_chains_and_weights_are_kept(write):
    run = f"#NEXUS\nbegin trees;tree gen.0 = [&W 1/4] {PLAIN} tree gen.5 = [&W 0.75] {PLAIN} end;\n"
    records = treecli.read(write("joined", run + run)).records
    assert records[["name", "chain", "generation", "weight"]].tolist() == [
        (f"gen.{generation}", chain, generation, weight)
        for chain in (0, 1)
        for generation, weight in ((0, 0.25), (5, 0.75))
    ]


@pytest.mark.parametrize(("name", "kept"), [("TREE_", 4), ("STATE_", 3), ("rep_", 4), ("tree_", 4)])
def test_which_names_are_generations(name, kept):
    trees = "".join(f"tree {name}{number} = {PLAIN}" for number in range(4))
    assert len(treecli.read(f"#NEXUS begin trees; {trees}")) == kept


def test_phylip_weights_its_tied_trees():
    trees = treecli.read(["(A,B,(C,D))[0.5000];", "(A,C,(B,D))[0.5000];", "(A,B,(C,D))[100];"])
    assert trees.weights.tolist() == [0.5, 0.5, 1]


def test_numbers_refer_to_the_taxa_block_without_a_translate_table():
    text = "#NEXUS begin taxa; taxlabels A B C D; end; begin trees; tree t=(1:1,2:1,(3:1,D:1):1);"
    assert same(text, PLAIN)


def test_statements_may_span_chunks(write):
    lines = [f"[{'x;' * 20_000}]{line}" for line in random_newick(120, 12)]
    trees = treecli.read(write("long", lines))
    assert trees.digest == treecli.read(random_newick(120, 12)).digest
    assert np.array_equal(trees.records["line"], np.arange(1, 121))


@pytest.mark.parametrize(("piece", "count"), [("a,", 100_000), ("a,", 3_000_000), ("(", 3_000_000)])
def test_too_large_a_tree_is_refused(write, piece, count):
    with pytest.raises(InputError, match="limit of 100,000 tips"):
        treecli.read(write("large", "(" + piece * count + "b);"))
