"""What the text before a tree says of it: rooting, weight, generation and `[&key=value]` facts."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from treecli.api import InputError, Records, Source
from treecli_formats.annotations import value_of

_MARK = re.compile(r"\[\s*&\s*(?:([RU])|W\b\s*=?\s*([^\]]*?))\s*\]", re.IGNORECASE)
_FACTS = re.compile(r"\[&(?!W\b)([^\]=]*=[^\]]*)\]", re.IGNORECASE)
_FACT = re.compile(r"""([^,=]+)=("[^"]*"|\{[^}]*\}|[^,]*)""")
_SPAN = re.compile(r"\[(\d+)\]\Z")  # How many sites a tree from ms or for Seq-Gen covers.
_COMMENT = re.compile(r"\[[^\[\]]*\]")


def without_comments(text: str) -> str:
    """`text` with a space for each bracketed comment."""
    for _ in range(100):
        text, found = _COMMENT.subn(" ", text)
        if not found or "[" not in text:
            break
    return text


def mark_records(records: Records, heads: Mapping[int, str], source: Source) -> None:
    """Note the [&R], [&U] and [&W] marks."""
    marks = {head: _MARK.findall(head) for head in set(heads.values()) if "&" in head}
    markers, weights = records["marker"], records["weight"]
    for row, head in heads.items() if marks else ():
        for rooting, weight in marks.get(head, ()):
            if rooting:
                markers[row] = rooting.upper()
            else:
                weights[row] = _weight(weight, source, records["line"][row])


def facts_of(heads: Sequence[str]) -> dict[str, np.ndarray]:
    """A column for each key in the comments, and `span` for a number in brackets."""
    columns: dict[str, list[Any]] = {}
    found = {head: _facts_in(head) for head in set(heads)}
    for index, head in enumerate(heads) if any(found.values()) else ():
        for key, value in found[head]:
            if key not in columns:
                columns[key] = [math.nan] * len(heads)
            columns[key][index] = value
    return {
        key: np.array(values, np.float64 if set(map(type, values)) == {float} else object)
        for key, values in columns.items()
    }


def _facts_in(head: str) -> list[tuple[str, Any]]:
    facts = [pair for comment in _FACTS.findall(head) for pair in _FACT.findall(comment)]
    facts = facts or [("span", found) for found in _SPAN.findall(head)]
    return [(key.strip(), text if text[:1] == "{" else value_of(text)) for key, text in facts]


class Chains:
    """Numbers the chains of a file. One that returns to where it began is followed by another."""

    def __init__(self) -> None:
        self._current: dict[Any, tuple[int, int, int]] = {}  # Number, first and last generation.
        self._count = 0

    def of(self, generations: Sequence[int], replicates: Sequence[Any] = ()) -> list[int]:
        """The chain of each of the next trees; several `replicates` may take turns."""
        chains = []
        for generation, key in zip(generations, replicates or [0] * len(generations), strict=True):
            chain, first, last = self._current.get(key, (-1, 0, 0))
            if chain < 0 or (last > generation >= 0 and generation in (0, first)):
                chain, first, self._count = self._count, generation, self._count + 1
            self._current[key] = chain, first, generation
            chains.append(chain)
        return chains


def _weight(text: str, source: Source, line: int) -> float:
    try:
        weight = float(Fraction(text.replace(" ", "")) if "/" in text else text)
    except (ValueError, ArithmeticError):
        weight = math.nan
    if not 0 <= weight < 1e300:
        raise InputError(
            f"{source.name}, line {line}: the weight '{text}' is not a number from 0 up"
        )
    return weight
