import hashlib
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import treecli
from treecli.api import TreeSet, locked
from treecli.engine.registry import registry
from treecli.testing import random_newick, run_cli

INPUTS = """output = "out"
[inputs.a]
files = ["a*.nwk"]
[inputs.b]
files = "b.nwk"
"""
STEPS = """
[[steps]]
id = "centre"
use = "consensus"
trees = "a"

[[steps]]
use = "distance"
a = "centre"
b = ["a", "b"]
metric = "kf"
"""


@pytest.fixture
def project(write):
    for seed, name in enumerate(("a1", "a2", "b")):
        write(f"work/{name}.nwk", random_newick(4, 6, seed, moves=1))
    return lambda text: write("work/p.toml", text)


def reused():
    record = json.loads(Path("work/out/provenance.json").read_text())
    return [step["reused"] for step in record["steps"]]


def test_a_run_writes_results_and_their_provenance(project):
    assert run_cli("run", project("seed = 7\n" + INPUTS + STEPS)).status == 0
    record = json.loads(Path("work/out/provenance.json").read_text())
    assert (record["format_version"], record["seed"], record["complete"]) == (1, 7, True)
    assert {"treecli", "treecli-gtp"} <= record["plugins"].keys()
    digest = hashlib.sha256(Path("work/b.nwk").read_bytes()).hexdigest()
    assert record["inputs"]["b"] == [{"file": "b.nwk", "sha256": digest}]
    assert record["steps"][1]["parameters"]["metric"] == {"name": "kf", "pendant": True}
    expected = treecli.distance(treecli.consensus("work/a*.nwk"), "work/*.nwk", metric="kf")
    assert np.array_equal(treecli.load_result("work/out/distance"), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"consensus"', '"concensus"', "step 1 (centre): unknown step 'concensus'; did you mean"),
        ("metric =", "metrik =", "step 2 (distance): unknown key 'metrik'; did you mean 'metric'"),
        ('"kf"', '"kg"', "unknown metric 'kg'"),
        ('"kf"', '"rf"\npendant = false', "'pendant' is not an option of the metric 'rf'"),
        ('"kf"', '"kf"\nnearest = 1.5', "'nearest' must be a whole number, at least 1, not 1.5"),
        ('"kf"', '"kf"\nseed = 1', "'seed' applies to the whole run"),
        ('a = "centre"', 'a = "center"', "'a': unknown input or earlier step 'center'; did you"),
        ('a = "centre"', 'a = "centre.splits"', "takes trees, and 'centre' gives tree (trees)"),
        ('trees = "a"', 'trees = "distance"', "unknown input or earlier step 'distance'"),
        ('trees = "a"', "", "'trees' is required"),
        ('id = "centre"', 'id = "../x"', "use only letters"),
        ('id = "centre"', 'id = "A"', "already an input's"),
        ('"b.nwk"', '"c.nwk"', "input 'b': c.nwk: no such file"),
        ('"b.nwk"', '"b.nwk"\nburnin = -1', "input 'b': 'burnin' must be"),
        ("output =", "outptu =", "did you mean 'output'"),
        ('"out"', "out", "not valid TOML: Invalid value (at line 1"),
        ('"out"', '"out"\nformat_version = 2', "from a later treecli"),
    ],
)
def test_a_bad_pipeline_gets_one_located_message(project, old, new, message):
    outcome = run_cli("run", "--check", project((INPUTS + STEPS).replace(old, new)))
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert outcome.err.startswith("treecli: error: work/p.toml")
    assert message in outcome.err


def test_check_reads_no_trees_and_bad_trees_leave_no_output(project, write):
    write("work/b.nwk", "(A,B,(C;")
    assert run_cli("run", "--check", project(INPUTS + STEPS)).status == 0
    outcome = run_cli("run", "work/p.toml")
    assert (outcome.status, "b.nwk, tree 1" in outcome.err) == (2, True)
    assert not Path("work/out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pipeline_saved_on_windows(project, encoding):
    text = ("# café\n" + INPUTS + STEPS).replace("\n", "\r\n")
    assert run_cli("run", "--check", project(text.encode(encoding))).status == 0


def test_one_rooting_for_the_whole_run(project, write):
    write("work/b.nwk", random_newick(3, 6, rooted=True))
    steps = "".join(f'[[steps]]\nuse = "splits"\ntrees = "{name}"\n' for name in "ab")
    treecli.run(project(INPUTS + steps[: len(steps) // 2]))
    assert "--rooted or --unrooted" in run_cli("run", project(INPUTS + steps)).err
    assert run_cli("run", project("rooted = false\n" + INPUTS + steps)).status == 0


def test_reruns_redo_only_what_changed(project, write):
    treecli.run(project(INPUTS + STEPS))
    first = Path("work/out/distance/distances.tsv").read_bytes()
    assert "centre: reused" in run_cli("run", "work/p.toml", "--threads", 1).err
    assert reused() == [True, True]

    Path("work/out/distance/distances.tsv").write_text("edited")
    treecli.run("work/p.toml")
    assert reused() == [True, False]
    assert Path("work/out/distance/distances.tsv").read_bytes() == first
    assert [path.read_text() for path in Path("work/out/distance").glob("*.edited-*")] == ["edited"]

    write("work/b.nwk", random_newick(2, 6))
    treecli.run("work/p.toml")
    assert reused() == [True, False]

    treecli.run(project(INPUTS + STEPS.replace('trees = "a"', 'trees = "a"\nthreshold = 0.9')))
    assert reused() == [False, False]
    treecli.run("work/p.toml", fresh=True)
    assert reused() == [False, False]


def test_a_failed_rerun_shows_no_stale_answer(project):
    treecli.run(project(INPUTS + STEPS))
    assert run_cli("run", project(INPUTS + STEPS + "nearest = 50\n")).status == 2
    shown = {path.as_posix() for path in Path("work/out").rglob("[!.]*.*")}
    assert {name for name in shown if "centre" not in name} == {"work/out/provenance.json"}
    assert not json.loads(Path("work/out/provenance.json").read_text())["complete"]


def test_a_removed_step_of_other_inputs_is_set_aside(project, write):
    treecli.run(project(INPUTS + STEPS))
    write("work/a1.nwk", random_newick(3, 6))
    treecli.run(project(INPUTS + STEPS.partition("\n\n[[")[0]))
    assert [path.name[:17] for path in Path("work/out").glob("dist*")] == ["distance.outdated"]


def test_an_optional_step_is_skipped_with_those_that_need_it(project):
    later = '[[steps]]\nuse = "mds"\ntrees = "distance"'
    treecli.run(project(INPUTS + STEPS + f"nearest = 50\noptional = true\n{later}"))
    steps = json.loads(Path("work/out/provenance.json").read_text())["steps"]
    assert [step.get("skipped", "")[:8] for step in steps] == ["", "50 neigh", "it needs"]


def test_a_new_version_of_a_plugin_reruns_only_the_steps_that_used_it(project, monkeypatch):
    geodesics = '[[steps]]\nuse = "distance"\na = "b"'
    treecli.run(project(INPUTS + STEPS + geodesics))
    for name, expected in (("gtp", [True, True, False]), ("hopach", [True] * 3)):
        plugin = next(each for each in registry().plugins if each.name == name)
        monkeypatch.setattr(plugin, "release", (plugin.release[0], "99"))
        treecli.run("work/p.toml")
        assert reused() == expected


def test_a_second_run_into_a_folder_waits(project):
    run = threading.Thread(target=treecli.run, args=[project(INPUTS + STEPS)])
    with locked(Path("work/out")):
        Path("work/out/mine").touch()
        run.start()
        run.join(0.5)
        assert not Path("work/out/provenance.json").exists()
    run.join()
    assert reused() == [False, False]


def test_a_run_touches_only_its_own_files(project, write):
    treecli.run(project(INPUTS + STEPS))
    write("work/out/distance/notes.txt", "mine")
    treecli.run(project(INPUTS + STEPS + "nearest = 2\n"))
    names = {path.name for path in Path("work/out/distance").iterdir()}
    assert names == {"notes.txt", "nearest.tsv", "result.json"}
    write("work/out/distance/distances.tsv", "mine too")
    assert "is not treecli's" in run_cli("run", project(INPUTS + STEPS)).err
    assert Path("work/out/distance/distances.tsv").read_text() == "mine too"


def test_a_run_stopped_at_any_rename_finishes_the_same(project, monkeypatch):
    def contents():
        files = Path("work/out").glob("*/*")
        return {path: path.read_bytes() for path in files}

    treecli.run(project("plots = []\n" + INPUTS + STEPS))
    expected, rename = contents(), Path.replace
    for stop_at in range(7):
        shutil.rmtree("work/out")
        allowed = iter(range(stop_at))

        def dying(path, target, allowed=allowed):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            return rename(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            patch.setattr(Path, "unlink", lambda *_, **__: None)  # A kill cleans nothing up.
            assert run_cli("run", "work/p.toml").status == 130
        treecli.run("work/p.toml")
        assert contents() == expected


def test_many_files_are_pooled_once(write, monkeypatch):
    for number, line in enumerate(random_newick(20, 5)):
        write(f"genes/{number}.nwk", line)
    steps = ['[[steps]]\nuse = "convert"\ntrees = "genes"'] * 2
    pools, concat = [], TreeSet.concat
    monkeypatch.setattr(TreeSet, "concat", lambda sets: pools.append(len(sets)) or concat(sets))
    folder = treecli.run(write("p.toml", ['inputs.genes = "genes/*"', *steps]))
    assert pools == [20]
    assert len(treecli.load_result(folder / "convert-2")["trees"]) == 20


def test_steps_share_a_distance_matrix(project, monkeypatch):
    from treecli.engine import pairwise

    calls, matrix = [], pairwise.matrix
    monkeypatch.setattr(pairwise, "matrix", lambda *given: calls.append(1) or matrix(*given))
    treecli.run(project(INPUTS + '[[steps]]\nuse = "distance"\na = "a"\n' * 2))
    assert len(calls) == 1
    assert Path("work/out/distance-2/distances.tsv").exists()
