"""The labels, marks and comments of parsed nodes, as columns."""

import math
import re
import string
from typing import Any, NamedTuple

import numpy as np

from treecli.api import Bytes, Floats, Ints, inline, kernel, require_memory
from treecli_formats.decimals import read_number
from treecli_formats.tokens import (
    CLOSE_BRACKET,
    COLON,
    COMMA,
    OPEN_BRACKET,
    SEMICOLON,
    SPACE,
    Vocabulary,
    byte_set,
    comment_end,
    is_blank,
    is_mark,
    is_quote,
    label_end,
    skip,
    unquoted,
    word_code,
)

# The keys of values that come without one: `)95`, `):0.1[95]` and `A #1`.
_LABEL, _BRACKET, _MARK = range(-3, 0)
_NODE, _KEY, _KEY_END, _VALUE, _VALUE_END = range(5)
_AMPERSAND, _EQUALS, _OPEN_BRACE, _CLOSE_BRACE = b"&={}"
_ENDS_NODE = byte_set(b",);")
_MATTERS_IN_NODE = byte_set(b",);[#$")
_MATTERS_IN_PAIR = byte_set(b",:={}'\"[]")
_IS_LETTER = byte_set(string.ascii_letters.encode())
_ITEM = re.compile(r""""[^"]*"|'[^']*'|[{}]|[^,{}]+""")


class _Found(NamedTuple):
    """Each annotation: its row of `spans`, its key's code, and a number or else its text's code."""

    spans: Ints
    keys: Ints
    numbers: Floats
    texts: Ints
    words: Vocabulary


def value_of(text: str) -> Any:
    """A number, a text, or for `{a,b}` a tuple of them."""
    text = text.strip()
    if not text.startswith("{"):
        try:
            return unquoted(text) if "_" in text else float(text)
        except ValueError:
            return unquoted(text)
    nest: list[list[Any]] = [[]]
    for item in _ITEM.findall(text):
        if item == "{":
            nest.append([])
        elif item == "}" and len(nest) > 1:
            closed = tuple(nest.pop())
            nest[-1].append(closed)
        elif item.strip():
            nest[-1].append(value_of(item))
    return nest[0][0] if len(nest) == len(nest[0]) == 1 else text


def annotations(text: bytes, starts: Ints, codes: Ints) -> dict[str, np.ndarray]:
    """A column for each key on the nodes that begin at `starts`. Numeric labels are "support"."""
    room, word_room, count = 2 * len(codes), 1024, -1
    while count < 0:
        spans, (keys, texts) = np.empty((room, 5), np.int32), np.empty((2, room), np.int32)
        found = _Found(spans, keys, np.empty(room), texts, Vocabulary.empty(word_room))
        count = _scan(np.frombuffer(text, np.uint8), starts, codes, found)
        room, word_room = 4 * room, max(room, 4 * word_room)
    nodes, keys, texts = spans[:count, _NODE], keys[:count], texts[:count]
    words = found.words.spelled(text)
    used = np.flatnonzero(np.bincount(keys - _LABEL)) + _LABEL
    require_memory(24 * len(used) * len(codes), "reading annotations", "remove the comments")

    columns: dict[str, np.ndarray] = {}

    def put(name: str, rows: Ints, values: np.ndarray) -> None:
        if len(rows):
            column = columns.setdefault(name, np.full(len(codes), np.nan))
            if values.dtype == object and column.dtype != object:
                column = columns[name] = np.where(np.isnan(column), np.array(None), column)
            column[nodes[rows]] = values

    for key in used.tolist():
        rows = np.flatnonzero(keys == key)
        numeric, spelled = rows[texts[rows] < 0], rows[texts[rows] >= 0]
        name = unquoted(words[key].strip()) if key >= 0 else "mark" if key == _MARK else "support"
        put(name, numeric, found.numbers[numeric])
        if key != _BRACKET and len(spelled):
            distinct, which = np.unique(texts[spelled], return_inverse=True)
            values = [(unquoted if key == _LABEL else value_of)(words[code]) for code in distinct]
            kind = np.float64 if all(isinstance(value, float) for value in values) else object
            put("label" if key == _LABEL else name, spelled, np.fromiter(values, kind)[which])
    return columns


@kernel
def _scan(text: Bytes, starts: Ints, codes: Ints, found: _Found) -> int:
    """Fill `found`, and return the number of annotations, or -1 if they do not fit."""
    count = 0
    for node in range(len(starts)):
        count = _scan_node(text, starts[node], node, codes[node] < 0, found.spans, count)
    if count > len(found.spans):
        return -1
    for row in range(count):
        if found.words.size[0] + 2 > len(found.words.spans):
            return -1
        span = found.spans[row]
        number, end = read_number(text, int(np.int64(span[_VALUE])), False)
        is_number = end == span[_VALUE_END] > span[_VALUE] and not math.isnan(number)
        found.keys[row], found.numbers[row], found.texts[row] = span[_KEY], number, -1
        for part in range(_KEY if span[_KEY] >= 0 else _VALUE, _VALUE + 1 - is_number, 2):
            code = word_code(text, span[part], span[part + 1], found.words)
            (found.keys if part == _KEY else found.texts)[row] = code
    return count


@inline
def _scan_node(text: Bytes, start: int, node: int, is_inner: bool, spans: Ints, count: int) -> int:
    at = int(np.int64(start))
    label = skip(text, at, len(text))
    after_label = label_end(text, label, len(text))
    if is_inner and after_label > label:
        marked = is_mark(text, label)
        key = _MARK if marked else _LABEL
        count = _add(spans, count, node, key, 0, label + marked, after_label)
    while True:
        while at < label and is_blank(text[at]):
            at += 1
        at = after_label if at == label else at
        while not _MATTERS_IN_NODE[text[np.uint64(at)]]:
            at += 1
        if _ENDS_NODE[text[at]]:
            return count
        start = at + 1
        if text[at] != OPEN_BRACKET:
            at = start
            while not (
                _MATTERS_IN_NODE[text[at]] or _MATTERS_IN_PAIR[text[at]] or is_blank(text[at])
            ):
                at += 1
            count = _add(spans, count, node, _MARK, 0, start, at)
            continue
        if text[start] == _AMPERSAND:
            at, count = _scan_pairs(text, start + 1, node, spans, count)
            continue
        is_length, at = text[at - 1] == COLON, comment_end(text, at, len(text))
        if is_inner and not (is_length and _ENDS_NODE[text[at]]) and text[at] != SEMICOLON:
            count = _add(spans, count, node, _BRACKET, 0, start, at - 1)


@inline
def _scan_pairs(text: Bytes, at: int, node: int, spans: Ints, count: int) -> tuple[int, int]:
    """`key=value,...`; NHX's `&NHX:key=value:...`; or MrBayes's `B key value`. And the end."""
    separator = COLON if text[at] == _AMPERSAND else COMMA
    is_spaced = text[at] != CLOSE_BRACKET and text[at + 1] == SPACE and text[at + 2] != _EQUALS
    key = at = at + 2 * is_spaced
    equals, braces, brackets, quote = -1, 0, 1, 0
    while is_spaced and text[at] != SPACE and not _MATTERS_IN_PAIR[text[at]]:
        at = equals = at + 1
    while brackets > 0:
        while not _MATTERS_IN_PAIR[text[np.uint64(at)]]:
            at += 1
        byte = text[at]
        brackets += (byte == OPEN_BRACKET) - (byte == CLOSE_BRACKET)
        if brackets == 0 or (byte == separator and braces == quote == 0 and not is_spaced):
            if key < equals < at:
                count = _add(spans, count, node, key, equals, equals + 1, at)
            key, equals = at + 1, -1
        elif byte == _EQUALS and equals < 0:
            equals = at
        elif quote == 0:
            braces += (byte == _OPEN_BRACE) - (byte == _CLOSE_BRACE)
            quote = byte if is_quote(byte) and not _IS_LETTER[text[at - 1]] else 0
        elif byte == quote:
            quote = 0
        at += 1
    return at, count


@inline
def _add(spans: Ints, count: int, node: int, key: int, key_end: int, start: int, end: int) -> int:
    if count < len(spans):
        spans[count, _NODE], spans[count, _KEY], spans[count, _KEY_END] = node, key, key_end
        spans[count, _VALUE], spans[count, _VALUE_END] = start, end
    return count + 1
