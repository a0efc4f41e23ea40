"""From tree statements to batches of trees, with a located message for every fault."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treecli.api import (
    MAX_TAXA,
    Floats,
    InputError,
    Ints,
    Nodes,
    Records,
    Source,
    TreeBatch,
    counted,
    make_records,
    offsets_of,
    place,
    require_memory,
)
from treecli_formats import grammar
from treecli_formats.annotations import annotations
from treecli_formats.heads import facts_of, mark_records
from treecli_formats.reports import say
from treecli_formats.statements import MAX_NODES, Statements
from treecli_formats.tokens import Vocabulary, unquoted
from treecli_formats.vectors import MAX_VECTOR_SIZE, read_vectors

_TIE = re.compile(rb"\)\[(0\.\d{4})\]")  # How PHYLIP weights equally good trees.
_DECIMAL_COMMA = re.compile(r":\s*-?\d+,\d+(?:[eE][-+]?\d+)?\s*[,)]")
_HYBRID = re.compile(r"[^\s(),:;\[\]']*#(?:H|LGT|R)\d+(?=\s*[:,)\[]|$)|(?<=\))#\d+(?=[:,)\[])")
_BPP_MARK = re.compile(r"(?<=.)#\d*\.\d+$")
# The ages that TreeAnnotator, MrBayes, RevBayes and MCMCtree put on a summary tree.
_AGES = re.compile(rb"[&,](?:height=|(?:height|age)_(?:mean|median|95%_?HPD)=)|&95%(?:HPD)?=")
_START_OF_TREE = 8192


@dataclass(frozen=True)
class _Batch:
    """Tree statements, and all that is needed to parse some of them."""

    source: Source
    trees: Statements
    heads: Mapping[int, str]
    translate: Callable[[str], str]
    columns: Mapping[str, np.ndarray]
    records: Records

    def nodes(self, which: Ints, annotated: bool = False) -> Nodes:
        nodes = _nodes(
            self.source, self.trees[which], self.records[which], self.translate, annotated
        )
        if not (self.heads or self.columns):
            return nodes
        facts = facts_of([self.heads.get(row, "") for row in which.tolist()] if self.heads else [])
        if "span" in facts and "span=" not in self.heads.get(int(which[0]), ""):
            self._note("the [n] before each tree is kept as the column 'span'; each counts once")
        if "dated" in facts:  # As treecli writes it.
            self.records["clock"][which] = facts.pop("dated") == "true"
        if "clockrate" in facts:
            nodes = self._in_time(nodes, which, facts.pop("clockrate"))
        columns = {name: values[which] for name, values in self.columns.items()}
        return replace(nodes, columns={**nodes.columns, **columns, **facts})

    def _note(self, message: str) -> None:
        say(self.source.notes, f"{self.source.name}: {message}")

    def _in_time(self, nodes: Nodes, which: Ints, rates: np.ndarray) -> Nodes:
        """MrBayes writes a clock tree in substitutions, and the rate that turns them into time."""
        if rates.dtype == object or not (rates > 0).all():
            raise InputError(f"{self.source.name}: not every tree has a clockrate above 0")
        self.records["clock"][which] = True
        if (rates != 1).any():
            self._note(
                "lengths are divided by each tree's clockrate, as in MrBayes's consensus, so their "
                "unit is time (that of the calibrations), not substitutions a site"
            )
        lengths = nodes.lengths / np.repeat(rates, np.diff(nodes.offsets))[:, None]
        return replace(nodes, lengths=lengths, columns={"clock_rate": rates})


def batches_of(
    source: Source,
    trees: Statements,
    heads: Mapping[int, str],
    translate: Callable[[str], str] = str,
    columns: Mapping[str, np.ndarray] | None = None,
    gaps: Ints | None = None,
    **facts: Any,
) -> Iterator[TreeBatch]:
    """A batch of `trees`, unless they are just a half-written last one.

    `heads` hold their marks and comments, `columns` go with them, and `facts` fill their records.
    """
    if len(trees) and trees.unfinished and _is_cut_short(trees):
        say(source.warnings, f"{source.name}, line {trees.lines[0]}: dropped a half-written tree")
    elif len(trees):
        records = make_records(len(trees), line=trees.lines, **facts)
        starts, stops = trees.spans.T
        opening = trees.text[starts[0] : min(stops[0], starts[0] + _START_OF_TREE)]
        if any(sign in opening for sign in (b"height", b"age", b"95%")) and _AGES.search(opening):
            records["clock"], records["marker"] = True, ""  # MCMCtree calls its trees UTREE.
        mark_records(records, heads, source)
        for tree in np.flatnonzero(np.frombuffer(trees.text, np.uint8)[stops - 1] == ord("]")):
            if tie := _TIE.search(trees.text, stops[tree] - 9, stops[tree]):
                records["weight"][tree] = float(tie[1])
        parse = _Batch(source, trees, heads, translate, columns or {}, records).nodes
        yield TreeBatch(records, parse, functools.partial(parse, annotated=True), gaps)


def _is_cut_short(tree: Statements) -> bool:
    """Whether a last tree is sound up to its final token, where the file ends."""
    if not tree.has_tree[0]:
        return True
    _, (fault, _, at) = _parse(tree)
    return fault != grammar.OK and not re.search(rb"[(),]", tree.text[at:])


def _parse(trees: Statements) -> tuple[grammar.Parsed, tuple[int, int, int]]:
    offsets = offsets_of(trees.node_counts)
    nodes, labels = int(offsets[-1]), min(int(offsets[-1]), MAX_TAXA) + 1
    require_memory(48 * nodes, f"parsing line {trees.lines[0]}", "use smaller trees")
    out = grammar.Parsed(
        codes=np.empty(nodes, np.int32),
        lengths=np.full(nodes, np.nan),
        brackets=np.zeros(nodes, np.int64),
        starts=np.empty(nodes, np.int32),
        labels=Vocabulary.empty(labels),
        deferred=np.empty((nodes, 3), np.int32),
        counts=np.zeros(3, np.int64),
        children=np.empty(trees.node_counts.max(), np.int32),
    )
    return out, grammar.parse_trees(np.frombuffer(trees.text, np.uint8), trees.spans, offsets, out)


def _nodes(
    source: Source,
    trees: Statements,
    records: Records,
    translate: Callable[[str], str],
    annotated: bool,
) -> Nodes:
    too_large = (trees.tip_counts > MAX_TAXA) | (trees.node_counts > MAX_NODES)
    if too_large.any():
        where = place(records[too_large.argmax()])
        raise InputError(f"{where}: over the limit of {MAX_TAXA:,} tips or {MAX_NODES:,} nodes")
    out, (fault, tree, at) = _parse(trees)
    if fault != grammar.OK:
        _refuse_decimal_commas(trees[[tree]], records[[tree]])
        _refuse_networks(trees[[tree]], records[[tree]])
        raise InputError(f"{place(records[tree])}: {_explained(fault, at, trees[[tree]])}")
    offsets, text = offsets_of(trees.node_counts), trees.text
    lengths = _lengths(trees, records, out)
    tokens = out.labels.spelled(text)
    is_plain = not re.search("[#'\"\n]", "".join(tokens))
    has_marks = out.counts[grammar.MARKS] > 0
    if not is_plain and any("#" in token and token[0] not in "'\"" for token in tokens):
        _refuse_networks(trees, records)
        has_marks |= any(map(_BPP_MARK.search, tokens))
        tokens = [_BPP_MARK.sub("", token) for token in tokens]
    has_length = ~np.isnan(lengths[:, 0])
    has_length[offsets[1:] - 1] = False
    if 0 < np.count_nonzero(has_length) < len(out.codes) - len(trees):
        _refuse_decimal_commas(trees, records)
    if has_marks:
        say(
            source.notes,
            f"{source.name}: marks such as #1 after a name are annotations, not part of it",
        )
    names = (
        tokens if translate is str and is_plain else [translate(unquoted(each)) for each in tokens]
    )
    has_labels = out.counts[grammar.INNER_LABELS] > 0
    singles = np.flatnonzero(out.codes == -1) if has_labels else np.empty(0, np.int64)
    has_notes = has_labels or trees.has_comments or has_marks
    if not (len(singles) or (annotated and has_notes)):  # A single child may hang from an ancestor.
        return Nodes(names, out.codes, lengths, offsets)
    notes = annotations(text, out.starts, out.codes)
    _translate_ancestors(notes, singles, translate)
    return Nodes(names, out.codes, lengths, offsets, notes)


def _lengths(trees: Statements, records: Records, out: grammar.Parsed) -> Floats:
    """(nodes, dimension) plain lengths, or else vectors that all have the size of the first."""
    nodes, starts, ends = out.deferred[: out.counts[grammar.DEFERRED]].T.tolist()
    numbers = (trees.text[start:end] for start, end in zip(starts, ends, strict=True))
    out.lengths[nodes] = [float(number.replace(b"\n", b"")) for number in numbers]
    lengths = _with_vectors(trees, records, out) if out.brackets.any() else out.lengths[:, None]
    if (too_large := np.isinf(lengths)).any():
        tree = _tree_of(trees, too_large.any(axis=1).argmax())
        raise InputError(f"{place(records[tree])}: a length is too large")
    return lengths


def _with_vectors(trees: Statements, records: Records, out: grammar.Parsed) -> Floats:
    """`out.lengths` with the vectors that stand in its place. No root's edge counts."""
    roots = np.cumsum(trees.node_counts) - 1
    out.brackets[roots], out.lengths[roots] = 0, np.nan
    nodes, sizes = np.flatnonzero(out.brackets), np.where(np.isnan(out.lengths), 0, 1)
    values, sizes[nodes] = read_vectors(trees.text, out.brackets[nodes])
    if not sizes[nodes].any():
        return out.lengths[:, None]
    edges = np.flatnonzero(sizes)
    dimension = sizes[edges[0]]
    for node in edges[(sizes[edges] != dimension) | (dimension > MAX_VECTOR_SIZE)][:1]:
        tree, cause = _tree_of(trees, node), f"an edge has {counted(sizes[node], 'number')}"
        if node == edges[0]:
            cause += f", and the limit is {MAX_VECTOR_SIZE:,}"
        else:
            cause += f" and earlier ones have {dimension}; all must agree"
        spot = _spot(out.brackets[node] or out.starts[node], trees[[tree]])
        raise InputError(f"{place(records[tree])}: {cause} {spot}")
    lengths = np.repeat(out.lengths[:, None], dimension, axis=1)
    lengths[nodes] = np.where(sizes[nodes, None] > 0, values, np.nan)
    return lengths


def _tree_of(trees: Statements, node: int | np.integer[Any]) -> int:
    return int(np.searchsorted(np.cumsum(trees.node_counts), node, "right"))


def _translate_ancestors(
    notes: dict[str, np.ndarray], singles: Ints, translate: Callable[[str], str]
) -> None:
    """The number on a single-child node is no support if it stands for a taxon."""
    for node in singles.tolist() if "support" in notes else ():
        label = f"{notes['support'][node]:.10g}"
        with contextlib.suppress(InputError):
            if (name := translate(label)) != label:
                if "label" not in notes:
                    notes["label"] = np.full(len(notes["support"]), None)
                notes["label"][node], notes["support"][node] = name, np.nan


def _refuse_networks(trees: Statements, records: Records) -> None:
    """Extended Newick writes a reticulation twice: as a node with its children, and as a tip."""
    for index, record in enumerate(records):
        text = trees.whole(index)
        for label in _HYBRID.findall(text):
            name, _, tag = label.rpartition("#")
            if name:  # Written once, it is a name with a catalogue number, as in CAS#R1234.
                is_hybrid = len(re.findall(rf"#{tag}\b", text)) > 1
            else:  # A bare number on an inner node may be PAML's mark.
                is_hybrid = not tag.isdigit() or bool(re.search(rf"[(,]\s*{label}\b", text))
            if is_hybrid:
                raise InputError(
                    f"{place(record)}: '{label}' marks a reticulation, so this is a network in "
                    "extended Newick, and networks are not trees; give its major or local trees"
                )


def _refuse_decimal_commas(trees: Statements, records: Records) -> None:
    """'A:0,5' would otherwise read as a length of 0 and a tip named 5."""
    for index, record in enumerate(records):
        text = trees.whole(index)
        if not re.search(r":\s*-?\d*\.\d", text) and (found := _DECIMAL_COMMA.search(text)):
            raise InputError(
                f"{place(record)}: '{found[0][:-1]}' looks like a length with a decimal comma, "
                "which Newick cannot tell from the comma between tips; use a decimal point"
            )


def _explained(fault: int, at: int, tree: Statements) -> str:
    start, stop = tree.spans[0]
    text, (before, after) = tree.text, _around(at, tree)
    if fault == grammar.TOO_MANY_LABELS:
        cause = f"the file has more than {MAX_TAXA:,} different taxa, which is the limit"
    elif re.search(rb"(?i)tree\s[^\n(]*=", text[start:stop]) or re.match(r"\(", after):
        cause = (
            "another tree or subtree starts here: a ',' or ';' is missing, or the file is damaged"
        )
    elif at == stop:
        cause = "the tree ends before its parentheses close"
    elif fault == grammar.NO_NAME and after[:1] in ",):":
        cause = "a tip has no name"
    elif fault == grammar.AFTER_END:
        cause = "text follows the end of the tree: a ';' or a '(' is missing"
    elif re.search(r":[^,()]*$", before):
        cause = "the length is not a number"
    else:
        cause = f"unexpected {after[:1]!r}; put names that hold punctuation in single quotes"
    return f"{cause} {_spot(at, tree)}"


def _spot(at: int, tree: Statements) -> str:
    """The line and column of a position, and the text around it."""
    line = tree.lines[0] + tree.text.count(b"\n", tree.spans[0, 0], at)
    column = at - tree.text.rfind(b"\n", 0, at)
    snippet = " ".join(">>".join(_around(at, tree)).split())
    return f"(line {line}, column {column}: {snippet!r})"


def _around(at: int, tree: Statements) -> tuple[str, str]:
    start, stop = tree.spans[0]
    before, after = tree.text[max(start, at - 20) : at], tree.text[at : min(stop + 1, at + 20)]
    return before.decode(errors="ignore"), after.decode(errors="ignore")
