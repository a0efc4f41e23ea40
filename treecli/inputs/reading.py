"""Reading tree files: from a reader's batches to the trees that count, each with its rooting."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from treecli.contracts.components import Executor, Reader
from treecli.contracts.steps import Carries
from treecli.data.nodes import Nodes, TreeBatch
from treecli.data.records import Records, name_after_file, place
from treecli.data.store import Pile
from treecli.data.treeset import TreeSet
from treecli.errors import InputError
from treecli.inputs.annotations import are_ancestors, named_single_children, with_supports
from treecli.inputs.foreign import refuse_foreign
from treecli.inputs.options import USUAL_BURNIN, Burnin, ReadOptions
from treecli.inputs.selection import Selection, superseded
from treecli.kernels.arrays import Bools, Ints
from treecli.kernels.bitsets import word_count
from treecli.system.memory import require_memory
from treecli.system.messages import Messages
from treecli.system.progress import track
from treecli.system.source import Source
from treecli.wording import counted, listing

_MOST_BYTES_A_THREAD = 1 << 27  # The splits of one tree of 33,000 taxa.
_BATCHES_HELD = 16  # A file of so few is scanned once.
_CONTROL = re.compile("[\0-\x08\n-\x1f\x7f\ufffe\uffff]")  # Neither XML nor a line can hold these.


def read_source(
    source: Source,
    reader: Reader,
    options: ReadOptions,
    context: Messages,
    threads: Executor,
    carries: Carries = "nothing",
) -> TreeSet:
    """The trees of one file that burn-in and thinning keep. The others are never built."""
    reading = _Reading(source.name, lambda: reader.batches(source), options, carries)
    try:
        trees = reading.trees(context, threads)
    except InputError:
        refuse_foreign(source)
        raise
    for note in source.notes:
        context.note(note)
    for warning in source.warnings:
        context.warn(warning)
    if reading.places == 1 and source.path and not trees.records["name"][0]:
        return trees.with_records(name=name_after_file(source.name))
    return trees


def read_batches(
    name: str,
    batches: Callable[[], Iterator[TreeBatch]],
    options: ReadOptions,
    context: Messages,
    threads: Executor,
    carries: Carries = "all",
) -> TreeSet:
    """Build the wanted trees of a stream that can be started again."""
    return _Reading(name, batches, options, carries).trees(context, threads)


def select(trees: TreeSet, options: ReadOptions, context: Messages) -> TreeSet:
    """Apply to trees in memory the burn-in, thinning and rooting that were asked for."""
    if options.burnin or options.thin > 1:
        trees = trees[kept_rows("the trees given", trees.records, options, context)]
    if not len(trees):
        raise InputError("the set of trees is empty")
    if options.rooted and not trees.rooted:
        raise InputError(
            "these trees were read as unrooted, which forgets where the root was written; "
            "read them with rooted=True, or give an outgroup"
        )
    if options.rooted:
        return trees.with_records(root_asked=True)
    return trees.unrooted() if options.rooted is False else trees


def kept_rows(name: str, records: Records, options: ReadOptions, context: Messages) -> Ints:
    """The rows that the burn-in and thinning asked for leave."""
    selection = Selection(Burnin.parse(options.burnin or 0), options.thin, records["chain"])
    kept = np.flatnonzero(selection.keeps(records["chain"], records["generation"]))
    selection.report(name, False, context)
    return kept


@dataclass
class _Reading:
    """One reading of a stream of batches.

    Attributes:
        places: The trees seen so far, and the places without one.
        samples: The chain and generation of each tree seen, batch by batch.
        unread_names: Names on single-child nodes that were not taken for taxa.
    """

    name: str
    batches: Callable[[], Iterator[TreeBatch]]
    options: ReadOptions
    carries: Carries
    places: int = 0
    samples: list[Ints] = field(default_factory=list)
    unread_names: set[str] = field(default_factory=set)

    def trees(self, context: Messages, threads: Executor) -> TreeSet:
        stream = (batch for batch in self.batches() if len(batch.records))
        first = next(stream, None)
        if first is None:
            raise InputError(f"{self.name} holds no complete tree")
        is_chain = self.options.burnin is None and first.records["generation"][0] == 0
        burnin = Burnin.parse(USUAL_BURNIN if is_chain else self.options.burnin or 0)
        batches: Iterable[TreeBatch] = chain([first], stream)
        if burnin.share:  # A share needs the lengths of the chains first.
            held = list(islice(batches, _BATCHES_HELD))
            self.samples = [_samples(batch) for batch in chain(held, batches)]
            batches = held if len(self.samples) == len(held) else self.batches()
        else:
            selection = Selection(burnin, self.options.thin)
            pile = self._piled(batches, selection, None, threads)
            batches = self.batches()
        chains, generations = np.concatenate(self.samples, axis=1)
        stale = superseded(chains, generations)
        if burnin.share or stale.any():
            selection = Selection(burnin, self.options.thin, chains[~stale])
            pile = self._piled(batches, selection, stale, threads)
        if stale.any():
            again = generations[stale]
            context.warn(
                f"{self.name}: the run was resumed, so {counted(len(again), 'sample')} from "
                f"generation {again.min()} to {again.max()} came twice; the later copies count"
            )
        if self.unread_names:
            context.warn(
                f"{self.name}: {listing(sorted(self.unread_names), 3)} name nodes with one child; "
                "only in dated trees are those sampled ancestors, so they are left out"
            )
        selection.report(self.name, is_chain, context)
        return pile.joined()

    def _piled(
        self,
        batches: Iterable[TreeBatch],
        selection: Selection,
        stale: Bools | None,
        threads: Executor,
    ) -> Pile[TreeSet]:
        jobs = self._chosen(batches, selection, stale)
        pile: Pile[TreeSet] = Pile(f"reading {self.name}")
        for job in jobs:  # A small file needs no threads, and huge trees leave no room for them.
            pile.add(self._built(job))
            if pile.parts[0].splits.nbytes < _MOST_BYTES_A_THREAD:
                break
        for part in track(threads.map(_Reading._built, self, jobs), f"reading {self.name}"):
            pile.add(part)
        return pile

    def _chosen(
        self, batches: Iterable[TreeBatch], selection: Selection, stale: Bools | None
    ) -> Iterator[tuple[TreeBatch, Ints]]:
        self.places, self.samples, seen = 0, [], 0
        for batch in (batch for batch in batches if len(batch.records)):
            records, rows = batch.records, np.arange(len(batch.records))
            records["source"] = self.name
            records["number"] = (
                self.places + rows + np.cumsum(0 if batch.gaps is None else batch.gaps)
            )
            self.places = int(records["number"][-1]) + 1
            self.samples.append(samples := _samples(batch))
            if stale is not None:  # A running chain may have grown since it was counted.
                rows = np.delete(rows, np.flatnonzero(stale[seen : seen + len(rows)]))
            seen += len(records)
            if len(wanted := rows[selection.keeps(*samples[:, rows])]):
                yield batch, wanted

    def _built(self, job: tuple[TreeBatch, Ints]) -> TreeSet:
        batch, wanted = job
        parse = (self.carries != "nothing" and batch.parse_annotated) or batch.parse
        nodes = parse(wanted)
        records = batch.records[wanted]  # Parsing may add to them.
        _refuse_control_characters(nodes, records)
        self._require_room(nodes)
        marker = records["marker"]
        records["rooted"] = np.where(marker == "", nodes.root_degrees() <= 2, marker == "R")
        records["clock"] &= records["rooted"]
        if len(single := named_single_children(nodes)):
            names = nodes.annotations["label"][single].tolist()
            if are_ancestors(nodes, records, single):
                nodes = nodes.with_ancestors(single, names)
            else:
                self.unread_names.update(names)
        if self.options.outgroup or self.options.rooted is not None:
            records["rooted"] = not self.options.outgroup and self.options.rooted
            records["clock"] &= records["rooted"]
            records["root_asked"] = True
        return TreeSet.from_nodes(with_supports(nodes, self.carries), records)

    def _require_room(self, nodes: Nodes) -> None:
        """Each clade is a bitset over the taxa."""
        taxa, trees = len(nodes.labels), len(nodes.offsets) - 1
        size = 10 * np.count_nonzero(nodes.codes < 0) * word_count(taxa)
        size += 9 * trees * taxa * nodes.lengths.shape[1]
        what = f"{self.name}: holding {counted(trees, 'tree')} on {taxa:,} taxa"
        remedy = "prune the file to fewer taxa, or use a machine with more memory"
        require_memory(size, what, remedy if trees == 1 else f"read fewer with --thin, {remedy}")


def _samples(batch: TreeBatch) -> Ints:
    return np.array([batch.records["chain"], batch.records["generation"]])


def _refuse_control_characters(nodes: Nodes, records: Records) -> None:
    if _CONTROL.search("".join(nodes.labels)):
        code = next(code for code, name in enumerate(nodes.labels) if _CONTROL.search(name))
        tree = np.searchsorted(nodes.offsets, np.argmax(nodes.codes == code), "right") - 1
        raise InputError(
            f"{place(records[tree])}: the name {nodes.labels[code]!r} holds a control character; "
            "take it out of the name"
        )
