"""Formats with a tree on each row: cells as a batch, and the output of ms and ARGweaver."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from treecli.api import InputError, Source, TreeBatch
from treecli_formats.parsing import batches_of
from treecli_formats.reports import Skipped
from treecli_formats.statements import Statements, whole_statements

CHARACTERS_AT_ONCE = 1 << 20

_MS_SITES = re.compile(r"(segsites|positions|prob|time):.*|[01 ]*|(\d+\s+){2}\d+\s*")


def cell_batches(
    source: Source,
    cells: Sequence[str],
    lines: Sequence[int] | np.ndarray,
    columns: Mapping[str, np.ndarray],
    translate: Callable[[str], str] = str,
    **records: Any,
) -> Iterator[TreeBatch]:
    """The trees in `cells`, which may lack their semicolons, with a value each in `columns`."""
    found = _statements(cells)
    if found is None:
        line = next(at for at, cell in zip(lines, cells, strict=True) if not _statements([cell]))
        raise InputError(
            f"{source.name}, line {line}: the row has no whole tree, or several; "
            "the file is damaged here"
        )
    found.lines[:] = lines
    yield from batches_of(source, found, found.heads(), translate, columns=columns, **records)


def _statements(cells: Sequence[str]) -> Statements | None:
    text = "\n".join(cells) + "\n"
    if not text.count(";\n") == text.count("\n") == len(cells):
        text = "".join(f"{cell.rstrip().removesuffix(';')};\n" for cell in cells)
    found = whole_statements(text.encode(), len(cells))
    is_whole = len(found) == len(cells) and found.spans[-1, 1] == len(found.text) - 2
    return found if is_whole and found.has_tree.all() else None


def ms_batches(source: Source) -> Iterator[TreeBatch]:
    """The trees of ms, msprime's mspms or scrm, with the `replicate` that each belongs to."""
    for cells, lines, replicates in _by_column(_ms_rows(source)):
        yield from cell_batches(
            source, cells, lines, {"replicate": np.array(replicates)}, clock=True
        )


def _ms_rows(source: Source) -> Iterator[tuple[str, int, int]]:
    skipped, replicate = Skipped(source), 0
    for number, line in enumerate(source.lines(), 1):
        if line.startswith("//"):
            replicate += 1
        elif replicate and line.startswith(("(", "[")):
            yield line, number, replicate
        elif replicate and not _MS_SITES.fullmatch(line):
            skipped.text(line, number)
    skipped.report()


def smc_batches(source: Source) -> Iterator[TreeBatch]:
    """The local trees of an ARGweaver sample. Its SPR lines say again how they differ."""
    for names, rows in itertools.groupby(_smc_rows(source), key=lambda row: row[-1]):
        translate = functools.partial(_named, names)
        for cells, lines, chromosomes, starts, ends, _ in _by_column(rows):
            columns = {"chrom": np.array(chromosomes, object)}
            columns |= {"start": np.array(starts), "end": np.array(ends)}
            places = list(map("{}:{}-{}".format, chromosomes, starts, ends))
            yield from cell_batches(
                source, cells, lines, columns, translate, name=places, clock=True
            )


def _smc_rows(source: Source) -> Iterator[tuple[str, int, str, int, int, dict[str, str]]]:
    skipped, chromosome, names = Skipped(source), "", dict[str, str]()
    for number, line in enumerate(source.lines(), 1):
        keyword, *cells = line.split() or ["SPR"]
        if keyword == "NAMES":
            names = {str(index): name for index, name in enumerate(cells)}
        elif keyword == "REGION" and cells:
            chromosome = cells[0]
        elif keyword == "TREE" and len(cells) > 2 and "".join(cells[:2]).isdecimal():
            tree = re.sub(r"\)\d+", ")", "".join(cells[2:]))  # Node numbers are no supports.
            yield tree, number, chromosome, int(cells[0]), int(cells[1]), names
        elif not keyword.startswith("SPR"):
            skipped.text(line, number)
    skipped.report()


def _named(names: Mapping[str, str], label: str) -> str:
    return names.get(label, label)


def _by_column(rows: Iterable[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    """Rows that start with a tree's text, a batch at a time."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + len(row[0])) > CHARACTERS_AT_ONCE:
            yield list(zip(*batch, strict=True))
            batch, size = [], 0
    if batch:
        yield list(zip(*batch, strict=True))
