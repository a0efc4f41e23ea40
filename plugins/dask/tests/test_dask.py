"""The executor on real schedulers and worker processes, all on loopback and all started here."""

import contextlib
import json
import logging
import operator
import os
import signal
import socket
import subprocess
import sys
import time
import uuid

import numpy as np
import psutil
import pytest

import treecli
import treecli_dask
from treecli.api import Context, InputError
from treecli.outputs.formats import summary, to_json
from treecli.testing import ExecutorTests, PluginTests, random_newick, random_trees, run_cli
from treecli_dask import DaskExecutor

distributed = pytest.importorskip("distributed")
pytest.importorskip("cloudpickle").register_pickle_by_value(sys.modules[__name__])

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Site:
    """`dask scheduler` and `dask worker`s, none of which has imported treecli."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, role, *arguments, **environment):
        command = [sys.executable, "-m", "dask", role, *LOOPBACK, *map(str, arguments)]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment
        process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        self.processes.append(process)
        return process

    def add_worker(self, **environment):
        return self._start("worker", self.address, "--nthreads", 1, "--no-nanny", **environment)

    def wait_for(self, count):
        with distributed.Client(self.address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Site(tmp_path_factory.mktemp("site"))) as site:
        site.add_worker()
        site.add_worker()
        site.wait_for(2)
        yield site


@pytest.fixture
def executor(site):
    with contextlib.closing(DaskExecutor(site.address)) as executor:
        yield executor


@pytest.fixture
def brief_patience(monkeypatch):
    monkeypatch.setattr("treecli_dask.cluster._SECONDS_TO_CONNECT", 0.5)


def stamp(_):
    return uuid.uuid4().hex


def identify(shared, block):
    """The process, and a mark that each live copy of the trees makes for itself."""
    time.sleep(0.01)
    return os.getpid(), vars(shared["trees"]).setdefault("mark", stamp(block)), shared["round"]


def complain(_, block):
    Context().warn("look out")
    if block:
        raise InputError("a.nwk, tree 3: no good")


def strip_or_die(shared, row):
    metric, trees, victim = shared
    if os.getpid() == victim and row > 10:
        os.kill(victim, signal.SIGKILL)
    return metric.block(trees[row], trees)[0], vars(trees).setdefault("mark", stamp(row))


class TestPlugin(PluginTests):
    package = "treecli_dask"


class TestExecutor(ExecutorTests):
    pass


def test_steps_give_what_threads_give(site, monkeypatch):
    monkeypatch.setattr("treecli.engine.pairwise._SECONDS_WORTH_A_TASK", 0)
    trees = random_trees(120, 20, moves=6)
    threaded, remote = (
        treecli.distance(trees, metric="rf", **run) for run in ({}, {"scheduler": site.address})
    )
    np.testing.assert_array_equal(np.array(remote), np.array(threaded))


@pytest.mark.parametrize(
    ("step", "inputs", "options"),
    [
        ("distance", ["lacking"], {}),
        ("distance", ["whole"], {"metric": "quartet"}),
        ("test", ["whole", "others"], {}),
        ("test", ["lacking", "others"], {}),
        ("ddbc", ["whole", "others"], {}),
        ("mds", ["lacking"], {}),
        ("summary", ["whole"], {}),
        ("support", ["one", "whole"], {}),
        ("credible", ["whole"], {}),
        ("rogues", ["whole"], {}),
        ("concordance", ["lacking"], {}),
        ("outliers", ["lacking"], {}),
        ("quartet_tree", ["lacking"], {}),
        ("profiles", ["lacking"], {}),
        ("ages", ["dated", "dated"], {}),
        ("tanglegram", ["whole", "others"], {}),
        ("explore", ["whole"], {}),
        ("hopach", ["whole"], {}),
        ("converge", ["whole"], {}),
    ],
)
def test_analyses_give_what_threads_give(executor, monkeypatch, step, inputs, options):
    # Even a lone block must travel.
    monkeypatch.setattr(Context, "map", lambda self, *job, **_: self.executor.map(*job[:3]))
    monkeypatch.setattr(DaskExecutor, "close", lambda _: None)
    whole = random_trees(40, 12, moves=3)
    sets = {"whole": whole, "others": random_trees(40, 12, moves=4), "one": whole[0]}
    sets["lacking"] = whole.masked(np.random.default_rng(0).random((40, 12)) > 0.15)
    rooted = whole.rooted_at("t0")
    sets["dated"] = rooted.with_lengths(
        rooted.lengths, rooted.pendant + rooted.heights().tips[..., None]
    )
    threaded, remote = (
        getattr(treecli, step)(*map(sets.get, inputs), **options, **run)
        for run in ({}, {"executor": executor})
    )
    monkeypatch.undo()
    found, expected = (json.loads(to_json(summary(each))) for each in (remote, threaded))
    assert [key for key in expected if found[key] != expected[key]] == []


def test_each_worker_keeps_one_live_copy_of_the_trees_across_maps(executor):
    trees = random_trees(120, 20)
    seen = [
        answer
        for number in range(3)
        for answer in executor.map(identify, {"trees": trees, "round": number}, range(12))
    ]
    assert [answer[2] for answer in seen] == [0] * 12 + [1] * 12 + [2] * 12
    assert len({answer[0] for answer in seen}) == len({answer[1] for answer in seen}) == 2


def test_the_cluster_forgets_what_is_no_longer_needed(site, executor):
    answers = executor.map(identify, {"trees": random_trees(120, 20), "round": 0}, range(10**6))
    next(answers)
    answers.close()
    with distributed.Client(site.address, set_as_default=False) as client:
        wait_until(lambda: len(client.who_has()) == 2)  # Each worker's gate.


def test_messages_and_input_errors_arrive_as_on_threads(executor, caplog):
    with pytest.raises(InputError) as raised:
        list(executor.map(complain, None, [0, 0, 1]))
    assert str(raised.value) == "a.nwk, tree 3: no good"
    assert ("treecli", logging.WARNING, "look out") in caplog.record_tuples


def test_answers_before_an_error_arrive_from_within_a_batch(executor):
    answers = executor.map(operator.floordiv, 10**6, range(-1000, 1000))
    assert [next(answers) for _ in range(1000)] == [10**6 // each for each in range(-1000, 0)]
    with pytest.raises(ZeroDivisionError):
        next(answers)


def test_a_killed_worker_changes_nothing(site, executor):
    trees, metric = random_trees(120, 20, moves=6), Context().component("metric", "rf")
    victim = site.processes[1].pid
    rows, marks = zip(*executor.map(strip_or_die, (metric, trees, victim), range(60)), strict=True)
    assert site.processes[1].wait(5) == -signal.SIGKILL
    np.testing.assert_array_equal(rows, metric.block(trees[:60], trees))
    assert len(set(marks)) <= 2
    site.add_worker()
    site.wait_for(2)


def test_no_worker_then_a_wrong_one_then_no_scheduler(tmp_path, write, brief_patience):
    write("treecli_gtp-9.9.dist-info/METADATA", ["Name: treecli-gtp", "Version: 9.9"])
    write("treecli_gtp-9.9.dist-info/entry_points.txt", ["[treecli]", "gtp = treecli_gtp"])
    file = write("trees.nwk", random_newick(3, 5))
    with (
        contextlib.closing(Site(tmp_path)) as site,
        contextlib.closing(DaskExecutor(site.address, worker_timeout=0.1)) as executor,
    ):
        with pytest.raises(InputError, match=r"has had no worker for 0\.1 s"):
            list(executor.map(operator.mul, 2, range(3)))
        site.add_worker(PYTHONPATH=str(tmp_path))
        site.wait_for(1)
        outcome = run_cli("distance", file, "--scheduler", site.address)
        assert (outcome.status, outcome.out) == (2, "")
        assert "treecli-gtp is 9.9 there and" in outcome.err
        site.close()
        with pytest.raises(InputError, match="lost the connection"):
            list(executor.map(operator.mul, 2, range(3)))


def test_an_unreachable_scheduler(write, brief_patience):
    with socket.create_server(("127.0.0.1", 0)) as released:
        address = f"tcp://127.0.0.1:{released.getsockname()[1]}"
    outcome = run_cli("distance", write("trees.nwk", random_newick(3, 5)), "--scheduler", address)
    assert (outcome.status, outcome.out) == (2, "")
    assert f"cannot reach the Dask scheduler at {address}" in outcome.err


@pytest.mark.parametrize("address", ["", "127.0.0.1:port", "nonsense://127.0.0.1:1"])
def test_a_malformed_address(address, brief_patience):
    with pytest.raises(InputError, match="tcp://HOST:8786"):
        DaskExecutor(address).start()


def test_without_dask_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(treecli_dask, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"treecli\[dask\]"):
        treecli.distance(random_trees(3, 5), executor="dask")


def listening(processes):
    sockets = [each for process in processes for each in process.net_connections()]
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


def test_a_local_cluster_is_private_and_ends_with_its_workers():
    pytest.importorskip("cryptography")
    me = psutil.Process()
    before = listening([me])
    with contextlib.closing(DaskExecutor(threads=1)) as executor:
        (pid,) = set(executor.map(lambda *_: os.getpid(), None, range(3)))
        assert {each.ip for each in listening([me, psutil.Process(pid)]) - before} == {"127.0.0.1"}
        assert executor._cluster.client.scheduler.address.startswith("tls://127.0.0.1:")
        with pytest.raises(InputError, match="have died"):
            list(executor.map(lambda *_: os._exit(1), None, range(3)))
    assert listening([me]) == before


SCRIPT = """
import signal, time, treecli, treecli_dask
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
executor = treecli_dask.DaskExecutor(threads=1)
try:
    for _ in executor.map(lambda _, block: time.sleep(block), None, [0, 100]):
        print("running", flush=True)
except KeyboardInterrupt:
    executor.close()
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_local_workers_do_not_outlive_a_script(tmp_path, ending):
    pytest.importorskip("cryptography")
    (tmp_path / "unguarded.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "unguarded.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as script:
        assert script.stdout.readline() == b"running\n"
        script.send_signal(ending)
        # The worker shares these pipes, so they close only when it has gone too.
        assert script.communicate(timeout=20) == (b"", b"")


def test_a_scheduler_of_another_version_gets_one_message(site, write, monkeypatch):
    versions = distributed.Client.get_versions

    def older(client):
        found = versions(client)
        found["scheduler"]["packages"]["distributed"] = "2020.1"
        return found

    monkeypatch.setattr(distributed.Client, "get_versions", older)
    trees = write("a", random_newick(3, 5))
    outcome = run_cli("distance", trees, "--scheduler", site.address)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "runs distributed 2020.1 on Python" in outcome.err
