"""Newick's blanks, comments and labels. No function reads past `stop`, where a ';' stands."""

from typing import NamedTuple

import numpy as np

from treecli.api import Bytes, Ints, inline

OPEN, CLOSE, COMMA, COLON, SEMICOLON, OPEN_BRACKET, CLOSE_BRACKET = b"(),:;[]"
QUOTE, DOUBLE_QUOTE, SPACE, NEWLINE, HASH, DOLLAR = b"'\" \n#$"


def byte_set(members: bytes) -> np.ndarray:
    """A table of which bytes are `members`."""
    return np.isin(np.arange(256), list(members))


_ENDS_WORD = byte_set(b"(),:;[]" + bytes(range(SPACE + 1)))
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Vocabulary(NamedTuple):
    """The distinct words of a text: the start and end of each, a hash table, and their number."""

    spans: Ints
    slots: Ints
    size: Ints

    @staticmethod
    def empty(room: int) -> "Vocabulary":
        """One with room for this many words."""
        slots = np.full(2 << room.bit_length(), -1, np.int32)
        return Vocabulary(np.empty((room, 2), np.int64), slots, np.zeros(1, np.int64))

    def spelled(self, text: bytes) -> list[str]:
        """The words, by code."""
        return [text[start:end].decode() for start, end in self.spans[: self.size[0]].tolist()]


def unquoted(token: str) -> str:
    """The name that a label spells."""
    token = token.replace("\n", "")
    is_quoted = len(token) > 1 and token[0] == token[-1] in "'\""
    return token[1:-1].replace(2 * token[0], token[0]) if is_quoted else token


@inline
def is_blank(byte: int) -> bool:
    """Space, tab, and line or page ends."""
    return byte == SPACE or 9 <= byte <= 13


@inline
def is_quote(byte: int) -> bool:
    """Either kind of quotation mark."""
    return byte == QUOTE or byte == DOUBLE_QUOTE


@inline
def is_mark(text: Bytes, at: int) -> bool:
    """Whether a mark starts here, such as PAML's #1 and $1, or BPP's #0.002."""
    return bool((text[at] == HASH or text[at] == DOLLAR) and 48 <= text[at + 1] <= 57)


@inline
def comment_end(text: Bytes, at: int, stop: int) -> int:
    """Just past the comment, perhaps nested, that opens at `at`; -1 if it does not close."""
    depth = 0
    while at < stop:
        depth += (text[at] == OPEN_BRACKET) - (text[at] == CLOSE_BRACKET)
        at += 1
        if depth == 0:
            return at
    return -1


@inline
def quote_end(text: Bytes, at: int, stop: int) -> int:
    """Just past the quoted text that opens at `at`; -1 if it does not close."""
    mark = text[at]
    at += 1
    while at < stop:
        if text[at] == mark:
            if at + 1 == stop or text[at + 1] != mark:
                return at + 1
            at += 1  # A doubled mark stands for itself.
        at += 1
    return -1


@inline
def skip(text: Bytes, at: int, stop: int) -> int:
    """Past any blanks and comments."""
    while True:
        while is_blank(text[at]):
            at += 1
        if text[at] != OPEN_BRACKET:
            return at
        end = comment_end(text, at, stop)
        if end < 0:
            return at
        at = end


@inline
def label_end(text: Bytes, at: int, stop: int) -> int:
    """Just past the label at `at`. Unquoted, it may hold spaces or be wrapped over a line end."""
    if is_quote(text[at]):
        end = quote_end(text, at, stop)
        return at if end < 0 else end
    while True:
        while not _ENDS_WORD[text[np.uint64(at)]]:
            at += 1
        after = at + (text[at] == NEWLINE)
        while text[at] == SPACE and text[after] == SPACE:
            after += 1
        if _ENDS_WORD[text[after]] or is_quote(text[after]) or is_mark(text, after):
            return at
        at = after


@inline
def word_code(text: Bytes, start: int, end: int, words: Vocabulary) -> np.int64:
    """The index of a word among those seen, adding it if it is new."""
    word = text[start:end]
    mixed = np.uint64(0)
    for byte in word:
        mixed = mixed * np.uint64(129) + np.uint64(byte)
    slot = np.int64(mixed * _GOLDEN_RATIO >> np.uint64(32)) & (len(words.slots) - 1)
    while words.slots[slot] >= 0:
        code = words.slots[slot]
        if _same(word, text[words.spans[code, 0] : words.spans[code, 1]]):
            return np.int64(code)
        slot = (slot + 1) & (len(words.slots) - 1)
    words.slots[slot] = new = words.size[0]
    words.spans[new, 0], words.spans[new, 1] = start, end
    words.size[0] += 1
    return np.int64(new)


@inline
def _same(first: Bytes, second: Bytes) -> bool:
    if len(first) != len(second):
        return False
    for index in range(len(first)):
        if first[index] != second[index]:
            return False
    return True
