import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import treecli
from treecli.testing import PluginTests, StepTests, random_newick, random_trees, run_cli
from treecli_report.answers import answers_of
from treecli_report.sections import Section

EXAMPLES = Path(__file__).parents[3] / "examples"
GENES = [EXAMPLES / f"data/gene_{name}.nwk" for name in "ab"]
HOSTILE = "<img src=x onerror=alert(1)>$x^$"


class TestPlugin(PluginTests):
    package = "treecli_report"


class TestTanglegram(StepTests):
    step = "tanglegram"

    def arguments(self):
        return {"a": random_trees(20, 6, moves=1), "b": random_trees(20, 6, 1, moves=1)}


def answers(*command):
    outcome = run_cli(*command, "-o", "out")
    assert outcome.status == 0, outcome.err
    return dict(line.split("? ", 1) for line in outcome.out.splitlines()[:-1])


def test_compare_names_the_planted_clade_on_the_terminal_and_the_page(write, opened):
    said = answers("compare", *GENES)
    assert re.match(
        r"gene_a .* differ in topology and in lengths.*Horse.*Mouse", said["Do the sets differ"]
    )
    assert treecli.load_result("out/tanglegram")["clades"] == [
        ["Cat", "Dog", "Horse"],
        ["Cow", "Horse"],
    ]
    assert "skipped" not in Path("out/provenance.json").read_text()

    page = opened("out", java_script_enabled=False)
    assert page.locator("#answers dd").all_inner_texts() == list(said.values())
    assert [page.locator(f"#answer-{n + 1} img:visible").count() for n in range(4)] == [1] * 4
    assert "summary trees of gene_a and gene_b" in page.inner_text("#answer-1 figcaption")
    page = opened("out")
    page.wait_for_selector("#explorer-panel[data-ready]")
    assert page.evaluate("document.body.scrollWidth <= innerWidth")
    page.emulate_media(media="print")
    assert page.locator("img:visible").count() == len(said)

    assert "done in" not in run_cli("compare", *GENES, "-o", "out").err
    before = Path("out/pipeline.toml").read_text()
    assert run_cli("compare", *GENES, "--outgroup", "Nobody", "-o", "out").status == 2
    assert Path("out/pipeline.toml").read_text() == before
    edited = Path("out/pipeline.toml").read_text().replace("seed = 0", "seed = 1")
    write("out/pipeline.toml", edited)
    assert "was edited" in run_cli("compare", *GENES, "-o", "out").err
    assert Path("out/pipeline.toml").read_text() == edited


def test_alike_sets_without_lengths_get_one_verdict_and_no_account_of_a_difference(write):
    trees = [re.sub(r":[\d.]+", "", tree) for tree in GENES[0].read_text().split()]
    said = answers("compare", write("x.nwk", trees[::2]), write("y.nwk", trees[1::2]))
    assert list(said) == ["Do the sets differ", "What does the sample look like"]
    assert treecli.load_result("out/test")["differ"] is False
    assert treecli.load_result("out/tanglegram")["clades"] == []
    assert not Path("out/lda").exists()


def test_dated_sets_lead_with_the_age_of_the_root(write):
    trees = treecli.read(EXAMPLES / "dated/run1.trees")[:120]
    older = trees[60:].with_lengths(trees[60:].lengths * 1.5, trees[60:].pendant * 1.5)
    said = answers("compare", write("x.nwk", trees[:60].newick()), write("y.nwk", older.newick()))
    assert "root" in said["Do the sets differ"]
    assert ",".join(trees.taxa) in treecli.load_result("out/tanglegram")["ages"]


def test_groups_of_genes_with_missing_taxa_and_files_named_by_options(write):
    rows = [line.split("\t") for line in (EXAMPLES / "loci/genes.tsv").read_text().splitlines()]
    write("sets.tsv", ["name\tgroup", *(f"{name}\t{group}" for name, group, _ in rows[1:])])
    write("some.txt", [row[0] for row in rows[1:151]])
    options = ["--groups", "sets.tsv", "--where", "name=@some.txt"]
    options += ["--drop-taxa", write("drop.txt", ["Margay"])]
    said = answers("report", EXAMPLES / "loci/genes.tsv", *options)
    assert "differ in topology" in said["Do the sets differ"]
    assert "locus_042" in said["Do any trees look broken"]
    assert ["Lion", "Tiger"] in treecli.load_result("out/tanglegram")["clades"]
    used = treecli.load_result("out/map").conventions["trees"]
    assert (used["trees"], used["taxa"]) == (150, 13)


def test_a_pipeline_for_two_of_several_groups_is_valid(write):
    a, b = (gene.read_text().split() for gene in GENES)
    write("groups.txt", ["a"] * 60 + ["b"] * 60 + ["c"] * 20)
    options = "--groups", "groups.txt", "--between", "b,a"
    assert run_cli("init", write("all.nwk", a[:60] + b[:80]), *options).status == 0
    assert run_cli("run", "--check", "pipeline.toml").status == 0


def test_the_edge_is_told_of_the_group_that_has_it():
    samples = {"z": {"name": "z"}, "a": {"name": "a"}}
    test = section("test", differ=True, differs_in=["topology", "lengths"], samples=samples)
    group = {"group": "a", "lengths": [{"inside": 1, "outside": 2}], "names": {"lengths": ["(X)"]}}
    contrast = section("contrast", groups=[group | {"beyond_chance": {"lengths": 1}}, {}])
    assert answers_of([test, contrast])[0].text.endswith("length 1 in a and 2 in the other trees.")


def section(use, finding="It says so.", files="ab", **data):
    given = [{"from": [{"file": name, "sha256": name} for name in files]}]
    result = {"step": use, "description": "A third party's step.", "findings": [finding]}
    result |= {"parameters": {"trees": given, "groups": None}, "data": data}
    result |= {"conventions": {"trees": {"options": {}}}}
    return Section(Path(use), result)


def test_a_narrower_test_never_overrules_the_verdict():
    test = section("test", "Not told apart.", differ=False)
    ddbc = section("ddbc", "They differ.", differ=True, p_value=0.005, divergence=0.1)
    elsewhere = section("lda", "Other sets.", files="cd")
    first, second = answers_of([test, ddbc, section("lda"), elsewhere])
    assert first.text.startswith("Not told apart. A narrower look for small regions gave p = 0.005")
    assert second.text == "Other sets."


def test_summaries_wait_for_convergence_and_agreeing_runs_are_not_compared():
    rest = [section("test", differ=True), section("summary"), section("crowding")]
    texts = [each.text for each in answers_of([section("converge", converged=False), *rest])]
    assert [text.startswith("Provisional") for text in texts] == [False, False, True, False]
    questions = [each.question for each in answers_of([section("converge", converged=True), *rest])]
    assert questions[1:] == ["What is the typical tree?", "A third party's step"]


def test_any_step_gets_its_section_and_names_stay_text(write, opened):
    lines = [line.replace("t0:", f"'{HOSTILE}':") for line in random_newick(9, 8, moves=2)]
    write('<b>"é.nwk', lines)
    steps = '[[steps]]\nuse = "consensus"\ntrees = "a"\n[[steps]]\nuse = "splits"\ntrees = "a"'
    treecli.run(write("p.toml", f'output = "out"\ninputs.a = "*.nwk"\n{steps}'))
    assert not re.search(r'<b>"|<img src=x|<script', Path("out/report.html").read_text())
    page = opened("out")
    assert HOSTILE in page.text_content("body")
    assert '<b>"é.nwk' in page.inner_text("body")
    assert treecli.load_result("out/splits").findings[0] in page.inner_text("#answer-2")


def test_two_comparisons_into_one_folder_each_print_their_own_verdict(write):
    commands = [
        [sys.executable, "-m", "treecli", "compare", "--metric", "rf", "-o", "out", *files]
        for files in (GENES, [write(f"other{n}.nwk", random_newick(9, 5, moves=1)) for n in "12"])
    ]
    runs = [subprocess.Popen(each, stdout=subprocess.PIPE, text=True) for each in commands]
    printed = [run.communicate()[0] for run in runs]
    assert [("gene_a" in text, "other1" in text) for text in printed] == [(1, 0), (0, 1)]


@pytest.mark.parametrize("command", ["compare", "report"])
def test_bad_input_leaves_nothing_and_a_file_in_the_way_is_refused(write, command):
    late = write("a", [*random_newick(500, 4), "(t0,t1,(t2;"])
    for file in (late, write("early", "(A,B,(C;")):
        assert run_cli(command, file, write("b", random_newick(3, 4)), "-o", "out").status == 2
        assert not Path("out").exists()
    for name in ("taken", "folder/report.html"):
        outcome = run_cli(command, *GENES, "-o", write(name, "mine").partition("/")[0])
        assert (outcome.status, "done in" in outcome.err) == (2, False)
        assert Path(name).read_text() == "mine"
    assert [*Path("folder").glob("[!.]*")] == [Path("folder/report.html")]


def test_too_many_taxa_are_refused_unless_some_are_chosen(write, monkeypatch):
    monkeypatch.setattr("treecli_report.given.MOST_TAXA", 5)
    file = write("a", random_newick(3, 6))
    assert "up to 5 taxa, and these trees have 6" in run_cli("report", file).err
    assert run_cli("init", file, "--keep-taxa", "t0,t1,t2,t3").status == 0


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("metric", [[], ["--metric", "rf"]])
def test_init_writes_a_valid_pipeline(write, count, metric):
    files = [write(f'data/"it\'s" [{number}].nwk', "(A,B,C);") for number in range(count)]
    command = ["init", *files, *metric, "--unrooted", "--thin", 2, "--seed", 5]
    assert run_cli(*command).status == 0
    assert run_cli("run", "--check", "pipeline.toml").status == 0
    written = tomllib.loads(Path("pipeline.toml").read_text())
    assert (written["rooted"], written["thin"], written["seed"]) == (False, 2, 5)
    assert [each["files"][0] for each in written["inputs"].values()] == files
    uses = {step["use"] for step in written["steps"]}
    assert ("summary" in uses, "mean" in uses) == (True, False)
    assert any("metric" in step for step in written["steps"]) == bool(metric)
    assert "exists" in run_cli(*command).err
