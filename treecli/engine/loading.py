"""Loading a step's inputs, whether they are files, text, arrays or earlier results."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treecli.contracts.components import Executor, Reader
from treecli.contracts.metrics import Metric
from treecli.contracts.steps import Carries, Step
from treecli.data.nodes import TreeBatch
from treecli.data.records import make_records
from treecli.data.results import Result
from treecli.data.store import require_one_dimension
from treecli.data.treeset import TreeSet
from treecli.data.values import Labels, kind_of
from treecli.engine.context import Context
from treecli.engine.executors import SerialExecutor, ThreadExecutor
from treecli.engine.registry import registry
from treecli.errors import InputError, located
from treecli.inputs import metadata, tables
from treecli.inputs.collapse import collapse
from treecli.inputs.conventions import refuse_partial_weights, refuse_weights, settle
from treecli.inputs.foreign import is_parameter_log, refuse_foreign
from treecli.inputs.given import Column, Given
from treecli.inputs.lengths import compare_scales
from treecli.inputs.matrices import judged
from treecli.inputs.options import USUAL_BURNIN, ReadOptions
from treecli.inputs.reading import kept_rows, read_batches, read_source, select
from treecli.outputs import stored
from treecli.system.messages import Messages
from treecli.system.source import Source

_FEWEST_FILES_TO_KEEP_POOLED = 20


def reader_for(source: Source) -> Reader | None:
    """The reader that is surest of the file's content, if any knows it."""
    readers = [registry().get("reader", name)() for name in registry().names("reader")]
    confidences = [reader.confidence(source.head) for reader in readers]
    return readers[int(np.argmax(confidences))] if any(confidences) else None


def read_trees(source: Source, options: ReadOptions, context: Context, carries: Carries) -> TreeSet:
    """The trees of one file, by the reader that knows it."""
    reader = reader_for(source)
    if reader is None:
        refuse_foreign(source)
        what = "is empty" if not source.head.strip() else "holds no trees in a known format"
        problems = [f"; plugin {p.name}: {p.error}" for p in registry().plugins if p.error]
        formats = ", ".join(registry().names("reader"))
        raise InputError(f"{source.name} {what} (formats: {formats}){''.join(problems)}")
    context.used.add(f"reader:{reader.name}")
    return read_source(source, reader, options, context, _threads(context), carries)


def holds_trees(source: Source) -> bool:
    """Whether a reader claims a file. The parentheses in a log's header can look like a tree."""
    return reader_for(source) is not None and not is_parameter_log(source)


def first_trees(source: Source, count: int, **reading: Any) -> TreeSet | None:
    """Up to `count` trees from the start of a file, as found, in silence; or None."""
    options = replace(ReadOptions.among(reading), burnin=0, thin=1)
    source = source.decoded_as(options.encoding)
    if not (holds_trees(source) and (reader := reader_for(source))):
        return None

    def first_batches() -> Iterator[TreeBatch]:
        left = count
        for batch in reader.batches(source):
            yield replace(batch, records=batch.records[:left], gaps=None)
            if (left := left - len(batch.records)) <= 0:
                return

    return read_batches(source.name, first_batches, options, Messages(), SerialExecutor())


def taxa_in_first_tree(source: Source) -> int:
    """Counted without building it. 0 if it cannot be read; reading in earnest then says why."""
    source = source.decoded_as(source.encoding)  # Its notes are for the real reading.
    with contextlib.suppress(InputError):
        reader = reader_for(source)
        for batch in reader.batches(source) if reader else ():
            if len(batch.records):
                return int(np.count_nonzero(batch.parse(np.zeros(1, np.int64)).codes >= 0))
    return 0


def load_result(folder: str | os.PathLike[str]) -> Result:
    """The result that a step left in `folder`."""
    return stored.load_result(
        folder, lambda source: read_trees(source, ReadOptions(burnin=0), Context(), "all")
    )


def _threads(context: Context) -> Executor:
    """Batches hold the reader's state, so they stay in this process whatever the executor."""
    return context.executor if isinstance(context.executor, ThreadExecutor) else SerialExecutor()


class Loader:
    """Reads each file once for all the steps of a run, with what any of them `carries`."""

    def __init__(self, carries: Carries = "nothing") -> None:
        self._carries = carries
        self._read: dict[Any, tuple[Any, Context]] = {}
        self._last_pool: tuple[list[Any], Any] = [], None

    def arguments(self, step: Step, bound: Mapping[str, Any], context: Context) -> dict[str, Any]:
        """`bound` with each input, a list of `Given`, loaded and fit for `step`."""
        given = _tables_apart(step, {n: bound[n] for n in step.inputs if bound[n] is not None})
        _refuse_too_many_taxa(step, bound, given)
        arguments = {**bound, **self._values(given, step, context)}
        sets = [value for value in arguments.values() if isinstance(value, TreeSet)]
        for trees in sets:
            if not step.weights:
                refuse_weights(trees, step.name)
            if not step.as_found:
                refuse_partial_weights(trees)
        step.check(arguments)
        _join_labels(arguments, given, context)
        metrics = [
            arguments[n] for n, each in step.parameters.items() if each.component == "metric"
        ]
        by_default = all(trees.complete for trees in sets)
        if sets and any(getattr(metric, "uses_lengths", by_default) for metric in metrics):
            require_one_dimension(sets)
            if not step.chains:  # Between runs, a difference in scale is the finding.
                compare_scales(sets, context)
        return arguments

    def load(
        self, given: Given, kinds: Sequence[str], context: Context, burnin: float | None = None
    ) -> list[Any]:
        """The items of one input as values of `kinds`, before they are matched with the others."""
        options = given.options
        if given.sources and options.burnin is None:
            options = replace(options, burnin=burnin)
        return [self._item(item, kinds, options, context) for item in given.items]

    def _values(
        self, given: Mapping[str, Sequence[Given]], step: Step, context: Context
    ) -> dict[str, Any]:
        """One value for each parameter; its several inputs, if trees, are pooled."""
        values: dict[str, list[Any]] = {name: [] for name in given}
        sets: list[tuple[str, Given, TreeSet]] = []
        for name, each in ((name, each) for name, several in given.items() for each in several):
            parameter = step.inputs[name]
            loaded = self.load(each, parameter.kinds, context, _usual_burnin(step))
            if parameter.option.among:
                values[name] += loaded
            elif isinstance(value := self._pooled(loaded), TreeSet):
                sets.append((name, each, value))
            else:
                values[name].append(value)
        if sets:
            names, givens, found = zip(*sets, strict=True)
            for name, trees in zip(names, settle(found, givens, step, context), strict=True):
                values[name].append(trees)
        return {
            n: each if step.inputs[n].option.among else pooled(each) for n, each in values.items()
        }

    def _pooled(self, values: list[Any]) -> Any:
        """Many small files are slow to pool, and one step after another takes the same ones."""
        if len(values) < _FEWEST_FILES_TO_KEEP_POOLED:
            return pooled(values)
        if self._last_pool[0] != values:
            self._last_pool = values, pooled(values)
        return replace(self._last_pool[1])  # Without what a step derived from it.

    def _item(self, item: Any, kinds: Sequence[str], options: ReadOptions, context: Context) -> Any:
        if isinstance(item, Column):
            return item
        value = (
            self._file(item, kinds, options, context)
            if isinstance(item, Source)
            else _from_memory(item, kinds, options, context)
        )
        if isinstance(value, TreeSet) and options.collapse is not None:
            return collapse(value, str(options.collapse), context)
        return value

    def _file(
        self, item: Source, kinds: Sequence[str], options: ReadOptions, context: Context
    ) -> Any:
        source = item.decoded_as(options.encoding)
        others = tuple(kind for kind in kinds if kind != "trees")
        is_trees = "trees" in kinds and (not others or reader_for(source) is not None)
        carries = self._carries
        if options.collapse is not None and carries != "all":  # A field may be any annotation.
            carries = "all" if ":" in str(options.collapse) else "support"
        how = (
            (carries, options.rooted, bool(options.outgroup))
            if is_trees
            else (others, repr(options))
        )
        key = item, how, options.encoding, options.burnin, options.thin
        if key not in self._read:
            own = replace(context, notes=[], used=set())
            if is_trees:
                value = read_trees(source, options, own, carries)
            else:
                value = _as_sampled(tables.read(source, others, options, own), options, own)
            self._read[key] = value, own
        value, own = self._read[key]
        context.used |= own.used
        for note in own.notes:
            context.note(note)
        return value


def _refuse_too_many_taxa(
    step: Step, bound: Mapping[str, Any], given: Mapping[str, Sequence[Given]]
) -> None:
    """By the first tree of each input, unless an option may prune it or leave it out."""
    limited = [x for x in (step, *bound.values()) if isinstance(x, Step | Metric) and x.most_taxa]
    inputs = [each for name in given if "trees" in step.inputs[name].kinds for each in given[name]]
    choosing = ("keep_taxa", "drop_taxa", "taxa", "where")
    if not limited or any(getattr(each.options, key) for each in inputs for key in choosing):
        return
    for each in inputs:
        for source in each.sources[:1]:
            taxa = taxa_in_first_tree(source.decoded_as(each.options.encoding))
            with located(source.name):
                for limit in limited:
                    limit.check_size(taxa)


def _tables_apart(step: Step, given: dict[str, list[Given]]) -> dict[str, list[Given]]:
    """Move the files that hold no trees to the input that may be named among them."""
    for name, parameter in step.inputs.items():
        if (host := parameter.option.among) and host in given:
            sources = [source for each in given[host] for source in each.sources]
            others = [source for source in sources if not holds_trees(source)]
            if 0 < len(others) < len(sources):
                given[name] = [*given.get(name, ()), replace(given[host][0], items=others)]
                moved = set(map(id, others))
                rest = ([x for x in each.items if id(x) not in moved] for each in given[host])
                pairs = zip(given[host], rest, strict=True)
                given[host] = [replace(each, items=items) for each, items in pairs if items]
    return given


def _join_labels(arguments: dict[str, Any], given: Mapping[str, Any], context: Context) -> None:
    """Look up the columns that stand for labels, and count the items that a table leaves out."""
    samples = [n for n in given if kind_of(arguments[n]) in ("trees", "points", "distances")]
    for name, value in arguments.items():
        if isinstance(value, Column) and not samples:
            raise InputError(f"{value.name}: no such file")
        if isinstance(value, Column):
            items, file = arguments[samples[0]], given[samples[0]][0].option_files.get("--metadata")
            is_pending = file and not isinstance(items, TreeSet)
            columns = metadata.joined_columns(file, items, context) if is_pending else {}
            arguments[name] = metadata.labels_of(value.name, columns, items)
        elif isinstance(value, Labels) and value.source and len(samples) == 1:
            items = arguments[samples[0]]
            metadata.count_unmatched(value.rows_of(items), items, value.source, context)


def _usual_burnin(step: Step) -> float | None:
    """The burn-in of a step's files if the user names none; None leaves it to each file."""
    return 0 if step.as_found else USUAL_BURNIN if step.chains else None


def _from_memory(item: Any, kinds: Sequence[str], options: ReadOptions, context: Context) -> Any:
    kind = kind_of(item)
    if kind is None and "trees" in kinds and _is_dendropy(item):
        batch = TreeBatch.from_dendropy([item] if hasattr(item, "seed_node") else list(item))
        return read_batches("DendroPy", lambda: iter([batch]), options, context, _threads(context))
    if kind is None and set(kinds) - {"trees"}:
        name = "" if "labels" in kinds else "the array"
        return _as_sampled(
            tables.from_memory(item, kinds, options, context, name), options, context
        )
    if kind not in kinds:
        raise InputError(f"expected {' or '.join(kinds)}, and got {kind or type(item).__name__}")
    if kind == "distances":
        item = judged(item, ["distances"], None, context)
    return (
        select(item, options, context) if kind == "trees" else _as_sampled(item, options, context)
    )


def _is_dendropy(item: Any) -> bool:
    first = item[0] if isinstance(item, list | tuple) and item else item
    return type(first).__module__.startswith("dendropy.")


def _as_sampled(value: Any, options: ReadOptions, context: Context) -> Any:
    """Sampling, burn-in and thinning for the rows of a table or matrix."""
    if kind_of(value) not in ("points", "distances"):
        return value
    for key in ("where", "keep_taxa", "drop_taxa", "rename", "min_taxa", "collapse"):
        if getattr(options, key):
            raise InputError(
                f"'{key}' is for trees, and {value.source or 'an input'} holds numbers"
            )
    value = replace(value, sampling=options.sampling or value.sampling)
    if not (options.burnin or options.thin > 1):
        return value
    rows = kept_rows(value.source, make_records(len(value)), options, context)
    if kind_of(value) == "points":
        return value[rows]
    names, values = [value.rows[row] for row in rows], value.values[np.ix_(rows, rows)]
    return replace(value, values=values, rows=names, columns=names, about={}, file=None)


def pooled(values: Sequence[Any]) -> Any:
    """Several sets of trees as one; any other value stands alone."""
    if len(values) > 1 and not all(isinstance(value, TreeSet) for value in values):
        names = " and ".join(getattr(value, "source", "") or "trees" for value in values[:3])
        raise InputError(f"{names} cannot be pooled: give one table, or any number of tree files")
    return TreeSet.concat(values) if len(values) > 1 else values[0]
