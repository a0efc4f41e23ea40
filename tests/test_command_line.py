import functools
import io
import json
import os
import pydoc
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import treecli
from treecli.api import ThreadExecutor
from treecli.engine import disk_matrix, pairwise
from treecli.system import memory, progress
from treecli.testing import ExecutorTests, StepTests, random_newick, random_trees, run_cli

TREECLI = [sys.executable, "-m", "treecli"]


class TestThreads(ExecutorTests):
    @pytest.fixture
    def executor(self):
        return ThreadExecutor(3)


class TestDistance(StepTests):
    step = "distance"

    def arguments(self):
        return {"a": random_trees(5, 6)}


class TestInfo(StepTests):
    step = "info"

    def arguments(self):
        return {"trees": random_trees(5, 6)}


class TestConvert(TestInfo):
    step = "convert"


@pytest.mark.parametrize("arguments", [["--help"], ["distance", "--help"], ["run", "--check", "p"]])
def test_help_and_check_import_no_numpy(write, arguments):
    write("p", f'inputs.a = "{write("a", "(A,B,C);")}"\n[[steps]]\nuse = "distance"\na = "a"')
    command = [sys.executable, "-X", "importtime", *TREECLI[1:], *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports
    assert "numpy" not in imports
    assert "numba" not in imports


def test_stdin_can_lose_its_burnin(write):
    lines = treecli.read(random_newick(4, 5)).newick()
    command = [*TREECLI, "convert", "-", "--burnin", "0.5"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert done.stdout.split() == lines[2:]


@pytest.mark.parametrize("metric", ["gtp", "rf", "wrf", "kf"])
def test_output_is_identical_at_any_thread_count(write, metric, monkeypatch):
    monkeypatch.setattr(pairwise, "_MOST_COLUMNS", 64)
    monkeypatch.setattr(pairwise, "_CELLS_A_STRIP", 1000)
    write("a", random_newick(150, 15, moves=6))
    texts = {run_cli("distance", "a", "--metric", metric, "--threads", n).out for n in (1, 2, 5)}
    assert len(texts) == 1
    d = np.loadtxt(texts.pop().splitlines(), skiprows=1)[:, 1:]
    assert np.array_equal(d, d.T)
    np.testing.assert_allclose(d, treecli.distance("a", "a", metric=metric), rtol=1e-12)


def test_two_sets_paired_and_nearest():
    a, b = random_trees(7, 9, moves=2), random_trees(7, 9, seed=1)
    d = np.asarray(treecli.distance(a, b))
    assert np.array_equal(np.ravel(treecli.distance(a, b, paired=True)), d.diagonal())
    nearest = treecli.distance(a, b, nearest=3)["nearest"]
    assert np.array_equal(nearest["distance"], np.sort(d)[:, :3].ravel())
    rf = np.asarray(treecli.distance(a, metric="rf")) + 99 * np.eye(7)
    within = treecli.distance(a, metric="rf", nearest=2)["nearest"]["neighbour"]
    assert list(map(int, within)) == np.argsort(rf, kind="stable")[:, :2].ravel().tolist()


@pytest.mark.parametrize("count", [1, 4, 29])
@pytest.mark.parametrize("cells", [1, 100])
def test_neighbours_across_strips_with_ties_and_undefined_distances(count, cells, monkeypatch):
    monkeypatch.setattr("treecli.engine.pairwise._CELLS_A_STRIP", cells)
    trees = random_trees(30, 7, moves=3).masked(np.random.default_rng(0).random((30, 7)) > 0.15)
    matrix = np.asarray(treecli.distance(trees, metric="rf"))
    order = np.argsort(np.fmin(matrix, 98) + 99 * np.eye(30), kind="stable")[:, :count]
    found = treecli.distance(trees, metric="rf", nearest=count)["nearest"]
    assert np.isnan(matrix).any()
    assert list(map(int, found["neighbour"])) == order.ravel().tolist()
    np.testing.assert_array_equal(found["distance"], np.take_along_axis(matrix, order, 1).ravel())


def test_one_tree_gives_one_zero():
    assert np.asarray(treecli.distance("(A:1,B:1,C:1);")).tolist() == [[0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["distanse", "a"], "did you mean 'distance'"),
        (["distance", "a", "--metrik", "rf"], "--metric"),
        (["distance"], "Missing argument"),
        (["distance", "b"], "b: no such file"),
        (["distance", "."], "is a folder"),
        (["distance", "a", "--threads", "two"], "'threads' must be a whole number"),
        (["distance", "a", "--paired"], "needs two sets"),
        (["distance", "a", "--nearest", 3], "each tree has only 2"),
        (["distance", "a", "-o", "no/such/d.tsv"], "there is no folder"),
        (["convert", "a", "-o", "./a"], "is an input"),
        (["convert", "a", "-o", "link"], "is an input"),
        (["consensus", "a", "-o", "a.pdf"], "cannot write .pdf"),
        (["mean", "a", "--order", "random"], "goes with --estimator sturm"),
        (["convert", "a", "-o", "a.npy"], "trees cannot be written as .npy"),
    ],
)
def test_bad_usage_gets_one_message_and_writes_nothing(write, arguments, message):
    lines = random_newick(3, 5)
    Path("link").symlink_to(write("a", lines))
    outcome = run_cli(*arguments)
    assert (outcome.status, outcome.out, outcome.err.count("error:")) == (2, "", 1)
    assert message in outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["a", "link"]
    assert Path("a").read_text().splitlines() == lines


def test_json_never_goes_into_a_file_named_for_data(write):
    write("a", random_newick(3, 5))
    assert run_cli("distance", "a", "-o", "d.npy", "--json").json()["metric"] == "gtp"
    assert run_cli("distance", "a", "-o", "d.json").out == ""
    assert (
        json.loads(Path("d.json").read_text())["distances"]["values"] == np.load("d.npy").tolist()
    )


def test_a_folder_gets_everything(write):
    assert run_cli("consensus", write("a", random_newick(3, 5)), "-o", "out").status == 0
    names = {path.name for path in Path("out").glob("[!.]*")}
    assert names == {
        "tree.nwk",
        "tree.nex",
        "tree.edges.json",
        "splits.tsv",
        "consensus.svg",
        "result.json",
    }
    assert "holds the results of 'consensus'" in run_cli("splits", "a", "-o", "out").err


def test_names_stay_text_in_a_spreadsheet(write):
    write("a", ["('=1+1','@x',(y,z));"] * 2)
    assert run_cli("splits", "a", "--rooted").out.splitlines()[1].startswith("y,z\t")
    write("b", ["(('=1+1','@x'),(y,z));"] * 2)
    assert "\n'=1+1,@x\t" in run_cli("splits", "b").out


def test_a_matrix_too_large_is_refused_before_the_work(write, monkeypatch):
    write("a", ["(A:1,B:1,C:1);"] * 20_000)
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    message = run_cli("distance", "a").err
    assert "20,000 x 20,000 distance matrix needs 3.2 GB" in message
    assert "-o FILE.npy" in message


@pytest.fixture
def on_disk(write, monkeypatch):
    """Sends a 1,100-tree matrix down the path of large ones."""
    assert treecli.distance
    monkeypatch.setattr(sys.modules["treecli.builtin.distance"], "_MOST_CELLS_IN_MEMORY", 0)
    monkeypatch.setattr(disk_matrix, "_CELLS_A_BAND", 100_000)
    return write("a", random_newick(1100, 6))


@pytest.mark.parametrize("sets", [1, 2])
def test_a_matrix_on_disk_resumes(on_disk, monkeypatch, sets):
    command, starts = ["distance", *[on_disk] * sets, "-o", "d.npy"], []
    write_band = disk_matrix._write_band

    def dying(file, start, *rest):
        starts.append(start)
        if len(starts) == 3:
            raise KeyboardInterrupt
        write_band(file, start, *rest)

    monkeypatch.setattr(disk_matrix, "_write_band", dying)
    assert run_cli(*command).status == 130
    (unfinished,) = Path().glob("d.npy*")
    assert unfinished.suffix == ".unfinished"
    with pytest.raises(ValueError, match=r"pickle|magic"):
        np.load(unfinished)
    assert "resuming" in run_cli(*command).err
    assert starts[3] < starts[0]
    assert np.array_equal(np.load("d.npy"), treecli.distance(*[on_disk] * sets))
    assert not unfinished.exists()


def test_a_pipeline_puts_a_large_matrix_on_disk(on_disk, write):
    results = treecli.run(write("p", 'inputs.a = "a"\n[[steps]]\nuse = "distance"\na = "a"'))
    assert {path.name for path in (results / "distance").iterdir()} == {
        "distances.npy",
        "result.json",
    }
    assert np.array_equal(treecli.load_result(results / "distance"), treecli.distance(on_disk))


def test_a_full_disk_is_explained(on_disk, monkeypatch):
    full = disk_matrix.shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(disk_matrix.shutil, "disk_usage", lambda path: full)
    assert "its disk has 0.0 GB free" in run_cli("distance", on_disk, "-o", "d.npy").err
    if Path("/dev/full").exists():
        assert "No space left" in run_cli("convert", on_disk, "-o", "/dev/full").err


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_long_run_and_leaves_no_output(write):
    treecli.distance(random_newick(2, 5))  # Compiled and cached before the clock starts.
    write("a", random_newick(50, 200) * 60)
    command = [*TREECLI, "distance", "a", "-o", "d.tsv"]
    # A background job inherits a deaf ear.
    hear = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear) as child:
        assert any("computing 4,498,500 distances" in line for line in child.stderr)
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        assert child.stderr.read().strip() == "treecli: error: interrupted"
    assert child.returncode == 130
    assert [path.name for path in Path().iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("dista", "distance"), ("distance --metr", "--metric"), ("distance --metric wr", "wrf")],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"treecli {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | words | {"_TREECLI_COMPLETE": "bash_complete"}
    done = subprocess.run(TREECLI, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [f"plain,{offered}"]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, on_terminal):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: on_terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.track(range(4), "reading [a].t", 4)) == [0, 1, 2, 3]
    assert ("reading [a].t" in screen.getvalue()) == on_terminal


def test_help_lists_commands_by_question_and_quiet_goes_anywhere(write):
    text = run_cli("--help").out
    assert text.index("What is in the files?") < text.index("  info") < text.index("Stages")
    assert "Other commands:\n  compile" in text
    write("a", random_newick(3, 5))
    assert run_cli("distance", "a").err
    assert run_cli("distance", "a", "-q").err == run_cli("-q", "distance", "a").err == ""


@pytest.mark.skipif(os.name != "posix", reason="uses a POSIX shell")
@pytest.mark.parametrize("redirection", [">&-", "| head -c 1", "> /dev/full"])
def test_a_closed_stdout_gives_no_traceback(write, redirection):
    write("a", random_newick(300, 5))
    command = f"{sys.executable} -m treecli -q distance a {redirection}"
    said = subprocess.run(command, shell=True, capture_output=True, text=True).stderr
    assert all(line.startswith("treecli: error") for line in said.splitlines())


@pytest.mark.parametrize("obstacle", ["out", "out/tree.nwk", "out/result.json"])
def test_a_folder_in_the_way_is_refused_before_any_tree_is_read(write, obstacle):
    write(obstacle, "mine")
    outcome = run_cli("consensus", write("a", "(A,B,(C;"), "-o", "out/")
    assert (outcome.status, "move it" in outcome.err) == (2, True)


def test_a_rerun_removes_the_parts_that_a_kill_left(write, monkeypatch):
    write("a", random_newick(3, 5))
    for output in ("out/", "d.tsv"):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", lambda *_: signal.default_int_handler(2, None))
            patch.setattr(Path, "unlink", lambda *_, **__: None)
            assert run_cli("distance", "a", "-o", output).status == 130
        assert list(Path().rglob("*.treecli-part"))
        assert run_cli("distance", "a", "-o", output).status == 0
        assert not list(Path().rglob("*.treecli-part"))


def test_in_a_notebook(write):
    result = treecli.distance(
        write("a", ["'<b>' ((A:1,B:1):1,C:1,D:1);", "y ((A:1,C:1):1,B:1,D:1);"])
    )
    assert result.to_pandas().loc["<b>", "y"] == 2
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<svg" in treecli.consensus(random_trees(3, 5)).plots["consensus"]._repr_svg_()
    shown = pydoc.plain(pydoc.render_doc(treecli.mean))
    assert all(word in shown for word in ("mean(trees", "estimator=", "burnin: What to drop"))
