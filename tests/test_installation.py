import os
import subprocess
import sys

import filelock
import numba
import numpy as np
import pytest
import threadpoolctl

from treecli.api import kernel
from treecli.engine import first_run
from treecli.kernels import cache, sorting
from treecli.system import machine

KERNEL = """
import numpy as np
from treecli.api import stable_order
print(*stable_order(np.array([2, 0, 1])))
"""
NOWHERE_TO_WRITE = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse  # How numba tests a folder; permissions would not bind root.
"""


def start(script, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE)


def test_two_first_runs_at_once_leave_a_cache_that_works(tmp_path):
    first_runs = [start(KERNEL, tmp_path) for _ in range(2)]
    assert [run.communicate()[0] for run in first_runs] == [b"1 2 0\n"] * 2
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert start(KERNEL, tmp_path).communicate()[0] == b"1 2 0\n"
    assert len(written) == 1
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    assert start(NOWHERE_TO_WRITE + KERNEL, tmp_path).communicate()[0] == b"1 2 0\n"
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-99] + b"0" * 99]
)
def test_a_damaged_cache_is_mended(tmp_path, monkeypatch, damage):
    def compiled():
        monkeypatch.setattr(cache, "cache_folder", lambda _: str(tmp_path))
        function = kernel(sorting._scatter.py_func)
        function(*np.zeros((4, 0), np.int64))
        return sum(function.stats.cache_hits.values())

    assert compiled() == 0
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert (compiled(), compiled()) == (0, 1)
    file.unlink()
    file.mkdir()  # It can now be neither read nor written.
    assert compiled() == 0


def test_a_kernel_that_failed_to_compile_does_not_wait_for_its_own_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda _: str(tmp_path))
    function = kernel(lambda values: len(values))
    with pytest.raises(numba.TypingError):
        function(1)
    assert function(np.ones(2)) == 2
    (lock,) = tmp_path.rglob("*.lock")
    assert filelock.FileLock(lock, 0).acquire()


@pytest.mark.parametrize(("threads", "is_cached"), [(2, False), (1, False), (2, True)])
def test_only_a_first_run_gets_a_second_process(
    write, tmp_path, monkeypatch, caplog, threads, is_cached
):
    monkeypatch.setattr(first_run, "cache_folder", lambda _: str(tmp_path))
    monkeypatch.setattr(first_run, "_PROGRAM", "import time; time.sleep(60 * {})")
    write("kernel.nbc" if is_cached else "kernel.lock", "")
    write("a.t", "#NEXUS\ntranslate 1 a, 2 b;\ntree t [&a=(1,2)] = (1[&x={1,2}],2,(c,d));(e,f);")
    wildcard, steps = tmp_path / "*.t", {"consensus": {}}
    with caplog.at_level("INFO", "treecli"), first_run.compiling_ahead(wildcard, threads, steps):
        with first_run.compiling_ahead(wildcard, threads):
            helpers = list(first_run._helpers)
        assert all(helper.poll() is None for helper in helpers)
    expected = ["import time; time.sleep(60 * 4)"] if threads > 1 and not is_cached else []
    assert [helper.args[-1] for helper in helpers if helper.poll() is not None] == expected
    assert all("compiling" in message for message in caplog.messages)


def test_the_cache_is_keyed_by_the_processor(monkeypatch):
    here = cache.cache_folder("treecli")
    monkeypatch.setattr(cache.binding, "get_host_cpu_name", lambda: "another")
    assert cache._package_folder.__wrapped__("treecli") != here


@pytest.mark.parametrize(
    ("groups", "files", "variables"),
    [
        (
            "0::/job/step",
            {"job/memory.max": 1 << 32, "job/step/memory.max": "max", "job/cpu.max": "50 100"},
            {},
        ),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": 1 << 32,
                "cpu/job/cpu.cfs_quota_us": 100,
                "cpu/job/cpu.cfs_period_us": 100,
            },
            {},
        ),
        ("0::/", {}, {"SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "4096"}),
    ],
)
def test_limits_of_containers_and_slurm(write, monkeypatch, tmp_path, groups, files, variables):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write(name, str(text))
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(machine, "available_cores", machine.available_cores.__wrapped__)
    monkeypatch.setattr(os, "environ", os.environ | variables)
    assert machine.available_cores() == 1
    assert machine.available_memory() < 1 << 32


def test_blas_has_one_thread_in_a_step(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpoolctl.threadpool_limits(2), machine.one_blas_thread():
        pools = threadpoolctl.threadpool_info()
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {1}
