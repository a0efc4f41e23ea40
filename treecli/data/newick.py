"""Writing trees as Newick, and as NEXUS with annotations."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from treecli.data.columns import SUPPORT_FIELD, Column, known, support_among
from treecli.data.layout import to_nodes
from treecli.data.nodes import Nodes
from treecli.data.records import labels_of
from treecli.data.store import TreeStore, pieces
from treecli.kernels.arrays import Floats

_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}:;,'"=\\#$]""")
_NEEDS_QUOTES_IN_NEXUS = re.compile(r"[^\w.|]", re.ASCII)
# FigTree and treeio cut an annotation at these, even within quotes.
_BREAKS_VALUES = re.compile(r"""[\[\]{}():;,"='\x00-\x1f]""")
_BREAKS_KEYS = re.compile(rf"\s|{_BREAKS_VALUES.pattern}")


def quoted(label: str, needs_quotes: re.Pattern[str] = _NEEDS_QUOTES) -> str:
    """A label as Newick spells it. Underscores stay as they are."""
    return "'" + label.replace("'", "''") + "'" if needs_quotes.search(label) else label


def newick_lines(trees: TreeStore, marked: bool = False) -> Iterator[str]:
    """Each tree as one line, with `[&R]` or `[&U]` if `marked` or if its shape would mislead."""
    names, weighted = [quoted(taxon) for taxon in trees.taxa], trees.weighted
    for _, some in pieces(trees) if len(trees) else ():
        nodes, _ = to_nodes(some)
        texts = _tree_texts(nodes, names, _inner_labels(nodes) if nodes.annotations else None)
        facts = some.records[["rooted", "weight"]].tolist(), (nodes.root_degrees() <= 2).tolist()
        for text, (rooted, weight), two_way in zip(texts, *facts, strict=True):
            marker = "" if rooted == two_way and not marked else "[&R] " if rooted else "[&U] "
            yield marker + (f"[&W {weight!r}] " if weighted else "") + text


def nexus_lines(trees: TreeStore) -> Iterator[str]:
    """A NEXUS file for FigTree and treeio: a tree a line, one comment a node, before the colon."""
    names = [quoted(taxon, _NEEDS_QUOTES_IN_NEXUS) for taxon in trees.taxa]
    numbers = [str(number) for number in range(1, len(names) + 1)]
    yield from ("#NEXUS", "begin taxa;", f"\tdimensions ntax={len(names)};", "\ttaxlabels")
    yield from (f"\t\t{name}" for name in names)
    yield from ("\t\t;", "end;", "begin trees;", "\ttranslate")
    yield ",\n".join(f"\t\t{number} {name}" for number, name in zip(numbers, names, strict=True))
    yield "\t\t;"
    labels, weighted, speller = labels_of(trees.records), trees.weighted, _Speller()
    for rows, some in pieces(trees) if len(trees) else ():
        nodes, _ = to_nodes(some)
        texts = _tree_texts(nodes, numbers, speller.comments(nodes.annotations, len(nodes.codes)))
        heads = speller.comments(_tree_facts(some), len(some))
        facts = some.records[["name", "rooted", "weight"]].tolist()
        for label, head, text, (name, rooted, weight) in zip(
            labels[rows], heads, texts, facts, strict=True
        ):
            title = quoted(name or f"tree_{label}", _NEEDS_QUOTES_IN_NEXUS) + (head and f" {head}")
            marks = ("[&R] " if rooted else "[&U] ") + (f"[&W {weight!r}] " if weighted else "")
            yield f"\ttree {title} = {marks}{text}"
    yield "end;"
    if speller.altered:
        logging.getLogger("treecli").warning(
            "annotations such as %r are written with _ for punctuation that FigTree or treeio "
            "would misread",
            speller.altered[0],
        )


def _tree_texts(nodes: Nodes, names: Sequence[str], notes: Column | None) -> Iterator[str]:
    """Each tree in parentheses, with `notes` between a node and its length."""
    is_tip = nodes.codes >= 0
    opened = np.bincount(nodes.first_tips()[~is_tip], minlength=len(is_tip))
    is_tip[nodes.offsets[:-1]] = False  # A tree's first tip needs no comma.
    kinds, kind = np.unique(2 * opened + is_tip, return_inverse=True)
    openings = np.array(["," * (k % 2) + "(" * (k // 2) for k in kinds.tolist()], object)
    columns = [openings[kind], np.array([*names, ")"], object)[np.maximum(nodes.codes, -1)]]
    columns += [*([] if notes is None else [notes]), _number_texts(nodes.lengths, ":")]
    parts, bounds = np.stack(columns, axis=1).ravel().tolist(), len(columns) * nodes.offsets
    for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        yield "".join(parts[start:stop]) + ";"


def _inner_labels(nodes: Nodes) -> Column:
    """'95', '89.9/98', a name, or both as in '95:Name'. Roots get no support."""
    notes, takes_support = nodes.annotations, nodes.codes < 0
    takes_support[nodes.offsets[1:] - 1] = False

    def short(values: Floats) -> Column:
        return _number_texts(np.where(takes_support, values, np.nan)[:, None], whole_as_int=True)

    labels = short(support_among(notes, len(nodes.codes)))
    fields = {
        int(found[1]): notes[name] for name in notes if (found := SUPPORT_FIELD.fullmatch(name))
    }
    if fields:
        blank = np.full(len(labels), np.nan)
        texts = [short(fields.get(number, blank)) for number in range(1, max(fields) + 1)]
        joined = sum(("/" + text for text in texts[1:]), texts[0])
        labels = np.where((labels == "") & (joined != "/" * (len(texts) - 1)), joined, labels)
    if "label" in notes:
        for node in np.flatnonzero(known(notes["label"]) & (nodes.codes < 0)):
            labels[node] = quoted(":".join(filter(None, [labels[node], str(notes["label"][node])])))
    return labels


def _number_texts(values: Floats, prefix: str = "", whole_as_int: bool = False) -> Column:
    """'0.5', '[1.0 2.0]' or '' for each row, in the fewest digits that read back exactly."""
    texts, has = np.full(len(values), "", object), np.isfinite(values[:, 0])
    if values.shape[1] == 1:
        text = msgspec.json.encode(values[has, 0].tolist()).decode()[1:-1] + ","
        text = (text.replace(".0,", ",") if whole_as_int else text).replace(",", f"\n{prefix}")
    else:
        text = msgspec.json.encode(values[has].tolist()).decode()[1:-1]
        text = text.replace("],", f"]\n{prefix}").replace(",", " ")
    texts[has] = (prefix + text).split("\n")[: np.count_nonzero(has)]
    return texts


def _tree_facts(trees: TreeStore) -> dict[str, Column]:
    """The trees' own columns and, for rooted samples, whether a clock program wrote them."""
    facts = {
        name: np.where(values == "", np.array(None), values) if values.dtype == object else values
        for name, values in trees.columns.items()
    }
    clock, records = trees.records["clock"], trees.records
    in_doubt = records["rooted"] & (clock | (records["generation"] >= 0))
    return facts | {"dated": np.where(in_doubt, clock.astype(object), np.array(None))}


class _Speller:
    """Spells columns as `[&key=value,...]`, and remembers the text that it had to change."""

    def __init__(self) -> None:
        self.altered: list[str] = []

    def comments(self, columns: Mapping[str, Column], count: int) -> Column:
        pairs = np.full(count, "", object)
        for name, values in columns.items():
            key, has = f",{_BREAKS_KEYS.sub('_', name)}=", known(values)
            if values.dtype == object:
                pairs[has] += np.array([key + self._value(each) for each in values[has]], object)
            else:
                pairs[has] += _number_texts(values[has, None], key)
        return np.array([text and f"[&{text[1:]}]" for text in pairs.tolist()], object)

    def _value(self, value: Any) -> str:
        if isinstance(value, tuple | list | np.ndarray):
            return "{" + ",".join(map(self._value, value)) + "}"
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if not isinstance(value, str):
            return repr(float(value))
        if (safe := _BREAKS_VALUES.sub("_", value)) != value and not self.altered:
            self.altered.append(value)
        return f'"{safe}"'
