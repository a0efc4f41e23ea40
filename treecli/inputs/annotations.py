"""What the labels of inner nodes mean: supports, names, or sampled ancestors."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from treecli.contracts.steps import Carries
from treecli.data.columns import Column, edge_values, is_support, known
from treecli.data.nodes import Nodes
from treecli.data.records import Records
from treecli.data.treeset import TreeSet
from treecli.kernels.arrays import Ints

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FIELD = rf"(?:{_NUMBER}%?|NA|nan|-|\*|)"
_FIELDS = re.compile(rf"{_FIELD}(?:/{_FIELD})*")
_NAME_THEN_FIELDS = re.compile(rf"(Node\d+)/({_FIELDS.pattern})")  # IQ-TREE.
_FIELDS_THEN_NAME = re.compile(rf"({_FIELDS.pattern}):(.+)")  # GTDB.
_PAIRS = re.compile(r"\[&?(\w+=[^;,\]]*[;,]?)+\]")  # ASTRAL.


def with_supports(nodes: Nodes, carries: Carries) -> Nodes:
    """`nodes` with their labels taken apart, and only the annotations that were asked for."""
    if not nodes.annotations:
        return nodes
    notes = dict(nodes.annotations) if carries != "nothing" else {}
    labels = notes.pop("label", None)
    if carries == "support":
        notes = {name: values for name, values in notes.items() if is_support(name)}
    if labels is not None:
        labelled = np.flatnonzero(known(labels))
        index: dict[Any, int] = {}
        which = [index.setdefault(label, len(index)) for label in labels[labelled].tolist()]
        parts = [label_parts(str(label)) for label in index]
        for name in dict.fromkeys(name for each in parts for name in each):
            values = edge_values([*(each.get(name) for each in parts), None])
            rows = np.full(len(labels), len(parts))
            rows[labelled] = which
            notes[name] = _filled(notes.get(name), values[rows])
    return replace(nodes, annotations=notes)


def label_parts(label: str) -> dict[str, Any]:
    """The values in '95', '89.9/98', '[q1=0.6;pp1=1]' or '95:Name'. Other text is a name."""
    if _PAIRS.fullmatch(label):
        pairs = re.findall(r"(\w+)=([^;,\]]*)", label)
        return {name: float(text) if re.fullmatch(_NUMBER, text) else None for name, text in pairs}
    if mark := re.fullmatch(rf"[#$]\s*({_NUMBER})", label):
        return {"mark": float(mark[1])}
    fields, name = label, ""
    if found := _NAME_THEN_FIELDS.fullmatch(label):
        name, fields = found.groups()
    elif found := _FIELDS_THEN_NAME.fullmatch(label):
        fields, name = found.groups()
    elif not _FIELDS.fullmatch(label):
        return {"label": label}
    texts = fields.replace("%", "").split("/")
    keys = [f"support_{place + 1}" for place in range(len(texts))] if texts[1:] else ["support"]
    pairs = [pair for pair in zip(keys, texts, strict=True) if re.fullmatch(_NUMBER, pair[1])]
    return {key: float(text) for key, text in pairs} | ({"label": name} if name else {})


def named_single_children(nodes: Nodes) -> Ints:
    """The nodes that have one child and a name."""
    if (labels := nodes.annotations.get("label")) is None or labels.dtype != object:
        return np.empty(0, np.int64)
    single = np.flatnonzero(nodes.codes == -1)
    named = [isinstance(each, str) and "label" in label_parts(each) for each in labels[single]]
    return single[np.array(named, np.bool_)]


def are_ancestors(nodes: Nodes, records: Records, single: Ints) -> bool:
    """Whether these named nodes are sampled ancestors, rather than names of clades.

    They are in a clock program's trees, and in other dated trees where no fork has a name.
    """
    below_roots = np.delete(nodes.lengths, nodes.offsets[1:] - 1, axis=0)
    if not records["rooted"].all() or np.isnan(below_roots).all():
        return False
    labels = nodes.annotations["label"]
    forks = set(labels[nodes.codes < -1].tolist()) - {None}
    if not records["clock"].all() and any("label" in label_parts(str(each)) for each in forks):
        return False
    trees = np.searchsorted(nodes.offsets, single, "right") - 1
    tip_codes = {name: code for code, name in enumerate(nodes.labels)}
    for tree, name in zip(trees.tolist(), labels[single], strict=True):
        codes = nodes.codes[nodes.offsets[tree] : nodes.offsets[tree + 1]]
        if name in tip_codes and tip_codes[name] in codes:
            return False  # A node named after its tip marks a stage of that lineage.
    is_tip_elsewhere = not set(labels[single]).isdisjoint(nodes.labels)
    bare = replace(nodes, annotations={})
    return is_tip_elsewhere or TreeSet.from_nodes(bare, records).dated


def _filled(values: Column | None, others: Column) -> Column:
    return others if values is None else np.where(known(values), values, others)
