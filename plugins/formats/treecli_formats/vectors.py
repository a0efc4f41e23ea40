"""Edges that carry several numbers, as in `:[0.1 0.2 0.3]`. Few files need this kernel."""

import re

import numpy as np

from treecli.api import Bytes, Floats, Ints, inline, kernel, require_memory
from treecli_formats.decimals import read_number
from treecli_formats.tokens import CLOSE_BRACKET, COMMA, is_blank

MAX_VECTOR_SIZE = 10_000


def read_vectors(text: bytes, starts: Ints) -> tuple[Floats, Ints]:
    """The numbers in the brackets that open just before `starts`, and how many each has.

    A comment has none. Rows are as wide as the first vector, unless that is past the limit.
    """
    characters, sizes = np.frombuffer(text, np.uint8), np.zeros(len(starts), np.int64)
    width = _read(characters, starts, np.empty((len(starts), 0)), sizes)
    if width > MAX_VECTOR_SIZE:
        return np.empty((len(starts), 0)), sizes
    require_memory(48 * len(starts) * width, "reading vector edges", "use smaller trees")
    values = np.zeros((len(starts), width))
    _read(characters, starts, values, sizes)
    for row in np.flatnonzero(np.isnan(values).any(axis=1) & (sizes == width)):
        numbers = text[starts[row] : text.index(b"]", starts[row])]  # They need more precision.
        values[row] = [*map(float, re.findall(rb"[^\s,]+", numbers))]
    return values, sizes


@kernel
def _read(text: Bytes, starts: Ints, values: Floats, sizes: Ints) -> int:
    """Stop after the first vector that is too long for its row, and return its size; or else 0."""
    for row in range(len(starts)):
        sizes[row] = size = _read_vector(text, starts[row], values[row])
        if size > values.shape[1]:
            return size
    return 0


@inline
def _read_vector(text: Bytes, at: int, out: Floats) -> int:
    """Store the numbers in a bracket and count them; 0 if it holds anything else."""
    size, commas = 0, 0
    while True:
        start = at
        while is_blank(text[at]) or (text[at] == COMMA and size > 0):
            at, commas = at + 1, commas + (text[at] == COMMA)
        if text[at] == CLOSE_BRACKET and (commas == 0 or commas == size - 1):
            return size
        value, end = read_number(text, at, False)
        if end == at or (size > 0 and at == start):
            return 0
        if size < len(out):
            out[size] = value
        at, size = end, size + 1
