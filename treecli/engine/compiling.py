"""Filling the kernel cache by running things on small samples. numba compiles on one core."""

import contextlib
import itertools
import logging
import multiprocessing
import random
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from treecli.contracts.metrics import GeodesicMetric
from treecli.contracts.parameters import REQUIRED
from treecli.data.records import make_records
from treecli.data.treeset import TreeSet
from treecli.engine.calls import as_function
from treecli.engine.context import Context
from treecli.engine.registry import registry
from treecli.errors import InputError
from treecli.kernels.bitsets import pack
from treecli.kernels.cache import cache_folder
from treecli.outputs.formats import encode
from treecli.system.machine import available_cores
from treecli.system.messages import log
from treecli.system.progress import track

_TREES, _TAXA = 40, 7
_MORE_TAXA = 100, 2100  # Geodesics and tables of splits have other kernels at these sizes.
_KINDS = "unrooted", "dated", "lacking"
_MOST_PROCESSES = 4


def compile_all() -> Path:
    """Run every step and metric, in a process for each core. Returns where the cache is."""
    as_function(registry().get("step", "convert"))("(a:[1 2],b:[1 2],c:[1 2]);")  # All read.
    steps: list[dict[str, Any]] = [{"distance": {"metric": x}} for x in registry().names("metric")]
    steps += [{"convert": {"drop_taxa": ["t0"]}}]
    steps += [{name: {}} for name in registry().names("step")]
    start = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(available_cores(), _MOST_PROCESSES), start) as pool:
        jobs = [pool.submit(compile_geodesics, taxa, True) for taxa in _MORE_TAXA]
        jobs += [pool.submit(rehearse, step, _KINDS) for step in steps]
        list(track((job.result() for job in jobs), "compiling", len(jobs)))
    return Path(cache_folder("treecli")).parent


def compile_geodesics(taxa: int, walks: bool = False) -> None:
    """For trees of this size, in the order in which steps come to need them."""
    ladder = _ladder(min(max(taxa, _TAXA), max(_MORE_TAXA)))
    metric: GeodesicMetric = Context().component("metric", "gtp")
    metric.block(ladder, ladder)
    metric.log(ladder, ladder)
    metric.project(ladder, np.array([[0, 0]]), ladder)
    if walks:
        metric.points(ladder, ladder, np.array([0.5]))


def _ladder(taxa: int) -> TreeSet:
    """One unrooted tree, made without the kernels that the first process is compiling."""
    edges = taxa - 3
    return TreeSet(
        taxa=tuple(f"{taxon:04}" for taxon in range(taxa)),
        splits=pack(np.tri(taxa, dtype=np.bool_)[1 : 1 + edges, ::-1]),
        offsets=np.array([0, edges]),
        ids=np.arange(edges),
        lengths=np.ones((edges, 1)),
        pendant=np.ones((1, taxa, 1)),
        present=np.ones((1, taxa), np.bool_),
        records=make_records(1),
    )


def rehearse(steps: Mapping[str, Mapping[str, Any]], kinds: Sequence[str] = _KINDS[:1]) -> None:
    """Run these steps, each with its options, on small samples of these kinds."""
    for (name, options), kind in itertools.product(steps.items(), kinds):
        step, (first, second) = registry().get("step", name), _samples(kind)
        names = [x.name for x in step.inputs.values() if x.positional or x.default is REQUIRED]
        for given in ([first], [first, second], [first[:1], second]):
            with _in_silence(), contextlib.suppress(InputError):  # The step is not for such trees.
                result = as_function(step)(**dict(zip(names, given, strict=False)), **options)
                for output in result.outputs.values():
                    list(encode(output))


@contextlib.contextmanager
def _in_silence() -> Iterator[None]:
    """Without the steps' notes, which are of no user's trees."""

    def is_about_compiling(record: logging.LogRecord) -> bool:
        return record.module == "jit"

    log.addFilter(is_about_compiling)
    try:
        yield
    finally:
        log.removeFilter(is_about_compiling)


def _samples(kind: str) -> list[list[str]]:
    rng, mark = random.Random(0), "R" if kind == "dated" else "U"
    return [[f"[&{mark}] {_tree(rng, kind, shift)};" for _ in range(_TREES)] for shift in (0, 3)]


def _tree(rng: random.Random, kind: str, shift: int) -> str:
    """Join subtrees, each a text and a height, two at a time."""
    loose = [(f"t{(taxon * (1 + shift)) % _TAXA}", 0.0) for taxon in range(_TAXA)]
    loose.insert(1, loose.pop(rng.randrange(3)))
    if kind == "lacking":
        del loose[rng.randrange(_TAXA)]
    label, height, noise = "[&rate=1.5]" if kind == "dated" else "90", 0.0, kind != "dated"
    while len(loose) > 1:
        at, height = rng.randrange(min(2, len(loose) - 1)), height + rng.random()
        pair = (f"{text}:{height - own + noise * rng.random()}" for text, own in loose[at : at + 2])
        loose[at : at + 2] = [(f"({','.join(pair)}){label}", height)]
    return loose[0][0]
