"""The Newick grammar, as a kernel that turns text into postorder nodes."""

import math
from typing import NamedTuple

from treecli.api import Bytes, Floats, Ints, inline, kernel
from treecli_formats.decimals import read_number
from treecli_formats.tokens import (
    CLOSE,
    COLON,
    COMMA,
    OPEN,
    OPEN_BRACKET,
    Vocabulary,
    byte_set,
    is_blank,
    is_mark,
    is_quote,
    label_end,
    skip,
    word_code,
)

OK, NO_NAME, UNEXPECTED, AFTER_END, TOO_MANY_LABELS = range(5)
DEFERRED, INNER_LABELS, MARKS = range(3)

_IN_MARK = byte_set(b"#$'\"0123456789.eE+-")
_MINUS, _N, _A = b"-na"
_LOWER_CASE = 32


class Parsed(NamedTuple):
    """What the parser fills.

    Attributes:
        codes: As in `Nodes`.
        lengths: Each node's plain length; all NaN at the start.
        brackets: Just within the bracket that a node has in place of a length; else 0.
        starts: Where each node's own text starts: its label and its comments.
        labels: The distinct tip labels.
        deferred: The node, start and end of each number that Python must convert.
        counts: Indexed by DEFERRED, INNER_LABELS and MARKS.
        children: For each open parenthesis, its children so far.
    """

    codes: Ints
    lengths: Floats
    brackets: Ints
    starts: Ints
    labels: Vocabulary
    deferred: Ints
    counts: Ints
    children: Ints


@kernel
def parse_trees(text: Bytes, spans: Ints, offsets: Ints, out: Parsed) -> tuple[int, int, int]:
    """Parse the tree in each span. Returns OK or the first fault, its tree and its position."""
    for tree in range(len(spans)):
        at, stop = spans[tree, 0], spans[tree, 1]
        fault, at = _parse_tree(text, at, stop, offsets[tree], offsets[tree + 1], out)
        if fault != OK:
            return fault, tree, at
    return OK, 0, 0


@inline
def _parse_tree(
    text: Bytes, at: int, stop: int, node: int, last: int, out: Parsed
) -> tuple[int, int]:
    depth, closing = 0, False
    while node < last:
        out.starts[node] = at
        at = skip(text, at, stop)
        if text[at] == OPEN and not closing and depth < len(out.children):
            out.children[depth] = 1
            at, depth = at + 1, depth + 1
            continue
        end = label_end(text, at, stop)
        if end == at and not closing:
            return NO_NAME, at
        if closing:
            out.codes[node] = -out.children[depth]
            out.counts[INNER_LABELS] += end > at
        else:
            out.codes[node] = word_code(text, at, end, out.labels)
            if out.labels.size[0] == len(out.labels.spans):
                return TOO_MANY_LABELS, at
        at = skip(text, end, stop)
        if text[at] != COLON:
            at = _past_mark(text, at, out.counts)
        if text[at] == COLON:
            at = _read_length(text, at + 1, stop, node, out)
        if depth == 0:
            return OK if at == stop and node + 1 == last else AFTER_END, at
        closing = text[at] == CLOSE
        if not closing and text[at] != COMMA:
            break
        out.children[depth - 1] += not closing
        at, node, depth = at + 1, node + 1, depth - closing
    return UNEXPECTED, at


@inline
def _past_mark(text: Bytes, at: int, counts: Ints) -> int:
    if is_mark(text, at + is_quote(text[at])):
        counts[MARKS] += 1
        while _IN_MARK[text[at]]:
            at += 1
        while is_blank(text[at]):
            at += 1
    return at


@inline
def _read_length(text: Bytes, at: int, stop: int, node: int, out: Parsed) -> int:
    """Read the number after a colon, or note where a vector may be. Returns what follows."""
    start = skip(text, at, stop)
    value, end = read_number(text, start, True)
    if end > start:
        out.lengths[node] = value
        if math.isnan(value):
            row = out.deferred[out.counts[DEFERRED]]
            row[0], row[1], row[2] = node, start, end
            out.counts[DEFERRED] += 1
    else:
        end = start + (text[start] == _MINUS)
        if text[end] | _LOWER_CASE != _N or text[end + 1] | _LOWER_CASE != _A:
            while is_blank(text[at]):
                at += 1
            if text[at] == OPEN_BRACKET:
                out.brackets[node] = at + 1
            return start
        end += 2 + (text[end + 2] | _LOWER_CASE == _N)  # NA or nan.
    at = skip(text, end, stop)
    return at if text[at] == COMMA or text[at] == CLOSE else _past_mark(text, at, out.counts)
