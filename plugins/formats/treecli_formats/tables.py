"""Tables with a column of trees. In a RevBayes log, several chains may take turns."""

import contextlib
import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from treecli.api import InputError, Source, TreeBatch, is_missing, listing, unguarded
from treecli_formats.heads import Chains
from treecli_formats.reports import HASH_REMARK, Skipped, is_no_tree, say
from treecli_formats.rows import CHARACTERS_AT_ONCE, cell_batches
from treecli_formats.shapes import TREE_START, Shape, rows_of, shape_of
from treecli_formats.tokens import unquoted

_LONGEST_ROW = 1 << 25
_NAME = re.compile(
    r"((tree|gene|locus|window|sample)[ _.]?)?(name|id|label)|gene|locus|orthogroup", re.I
)
_CHROMOSOME = re.compile(r"chr(om(osome)?)?|scaffold|contig", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_POSITIONS = [
    re.compile(rf"((chrom|win|window)[ _.]?)?({word})", re.IGNORECASE)
    for word in ("start", "end|stop", "pos(ition)?", "mid", "window")
]


def batches(source: Source) -> Iterator[TreeBatch]:
    """The trees of a table, with its other columns."""
    shape = shape_of(source.head)
    if shape is None:
        return
    table, number = _Table(source, shape), 1
    for text in _whole_rows(source):
        while text and number <= shape.first_row:
            line, _, text = text.partition("\n")
            is_header = shape.has_header and number == shape.first_row
            if HASH_REMARK.match(line):
                table.skipped.remark(line)
            elif line.strip(shape.delimiter + " ") and not is_header:
                table.skipped.text(line, number)
            number += 1
        yield from table.trees(text, number)
        number += text.count("\n")
    table.finish()


def _whole_rows(source: Source) -> Iterator[str]:
    """The text in pieces that end where a line does, outside quotes if they ever close."""
    waiting: list[str] = []
    for chunk in source.text():
        whole = chunk.rfind("\n") + 1
        if whole:
            text, waiting = "".join([*waiting, chunk[:whole]]), []
            if text.count('"') % 2 and len(text) < 4 * CHARACTERS_AT_ONCE:
                waiting = [text]
            else:
                yield text
        waiting.append(chunk[whole:])
        if sum(map(len, waiting)) > _LONGEST_ROW:
            raise InputError(f"{source.name}: a row is over the limit of {_LONGEST_ROW >> 20} MB")
    if rest := "".join(waiting).rstrip("\x1a\0"):
        yield rest.removesuffix("\n") + "\n"


class _Table:
    def __init__(self, source: Source, shape: Shape) -> None:
        self.source, self.shape, self.skipped = source, shape, Skipped(source)
        self.is_log = shape.header[0].lower() == "iteration"
        self.header = _distinct(shape.header)
        self.naming: list[str] | None = None
        self.chains = Chains()
        self.broken = ""  # The place of a broken row, which is fine only if no other follows.

    def trees(self, text: str, first_line: int) -> Iterator[TreeBatch]:
        """The trees in some whole lines."""
        gaps: Any = None
        lines: Any = first_line + np.arange(text.count("\n"))
        by_column = self._plain_columns(text, len(lines))
        if by_column is None:
            rows = list(self._rows(text, first_line))
            if not rows:
                return
            own_rows, lines, gaps = zip(*rows, strict=True)
            by_column, gaps = list(zip(*own_rows, strict=True)), np.array(gaps)
        texts = dict(zip(self.header, by_column, strict=True))
        cells = texts.pop(self.header[self.shape.column])
        if others := [name for name, own in texts.items() if _is_tree(own[0])]:
            names = listing([self.header[self.shape.column], *others])
            raise InputError(
                f"{self.source.name}: the columns {names} all hold trees; save a copy with only "
                "one of them"
            )
        records = self._log_records(texts, lines) if self.is_log else {"name": self._names(texts)}
        columns = {
            name: _typed(own, self.shape.delimiter)
            for name, own in texts.items()
            if any(own) or name in self.shape.header  # Not the void after a last delimiter.
        }
        yield from cell_batches(self.source, cells, lines, columns, gaps=gaps, **records)

    def finish(self) -> None:
        self.skipped.report()
        if self.broken:
            say(self.source.warnings, f"{self.broken}: dropped a half-written row")

    def _plain_columns(self, text: str, count: int) -> list[Sequence[str]] | None:
        """The usual case, without a loop: no quotes or remarks, and a whole tree on each line."""
        delimiter, width = self.shape.delimiter, len(self.header)
        if self.broken or self.skipped.pending_gaps or '"' in text or "#" in text or not text:
            return None
        cells = text.replace("\n", delimiter).split(delimiter)[:-1]
        trees = "\n" + "\n".join(cells[self.shape.column :: width]) + "\n"
        if len(cells) == count * width and trees.count("\n(") == trees.count(";\n") == count:
            return [cells[column::width] for column in range(width)]
        return None

    def _rows(self, text: str, first_line: int) -> Iterator[tuple[list[str], int, int]]:
        """Each row that has a tree, its line, and the number of rows without one before it."""
        reader, line = rows_of(text.split("\n"), self.shape.delimiter), first_line
        try:
            for cells in reader:
                if row := self._mended(cells, line):
                    yield row, line, self.skipped.gaps_before_tree()
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.source.name}, line {line}: {error}") from None

    def _mended(self, row: list[str], line: int) -> list[str] | None:
        """The row with a cell for each column; None if it has no tree."""
        column, width = self.shape.column, len(self.header)
        if not "".join(row).strip() or row == self.shape.header:
            return None
        if HASH_REMARK.match(row[0]):
            self.skipped.remark(self.shape.delimiter.join(row))
            return None
        if self.broken:
            raise InputError(f"{self.broken}: the row has no whole tree; the file is damaged here")
        while len(row) > width and not row[-1].strip():
            row.pop()
        row += [""] * (width - len(row))
        stop = column + 1 + len(row) - width  # A tree without quotes was cut at its own commas.
        row[column:stop] = [tree := self.shape.delimiter.join(row[column:stop]).strip()]
        is_whole = tree.endswith(";") or all(
            tree.count(a) == tree.count(b) for a, b in ("()", "[]")
        )
        if TREE_START.match(tree) and is_whole:
            return row
        if self.is_log or TREE_START.match(tree):
            self.broken = f"{self.source.name}, line {line}"
        elif is_no_tree(tree):
            self.skipped.gap()
        else:
            self.skipped.text(self.shape.delimiter.join(row), line)
        return None

    def _log_records(self, texts: dict[str, Sequence[str]], lines: Sequence[int]) -> dict[str, Any]:
        iterations = texts.pop(self.header[0])
        for text, line in zip(iterations, lines, strict=True):
            if not re.fullmatch(r"\d{1,18}", text.strip()):
                raise InputError(f"{self.source.name}, line {line}: {text!r} is not an iteration")
        generations = [int(text) for text in iterations]
        replicates = next(
            (own for name, own in texts.items() if name.lower() == "replicate_id"), ()
        )
        chains = self.chains.of(generations, replicates)
        names = [f"gen.{generation}" for generation in generations]
        return {"name": names, "generation": generations, "chain": chains, "clock": True}

    def _names(self, texts: dict[str, Sequence[str]]) -> list[str] | str:
        if self.naming is None:
            self.naming = _naming_columns(texts, self.shape.has_header)
        if len(self.naming) == 1:
            own = texts[self.naming[0]] if self.shape.has_header else texts.pop(self.naming[0])
            names = [*map(str.strip, own)]
            return [unquoted(unguarded(name)) for name in names] if "'" in "".join(names) else names
        if not self.naming:
            return ""
        form = "{}:{}-{}" if len(self.naming) == 3 else "{}:{}"
        return list(map(form.format, *(map(str.strip, texts[name]) for name in self.naming)))


def _naming_columns(texts: dict[str, Sequence[str]], has_header: bool) -> list[str]:
    """A column of names; or else a chromosome and its positions; or else any distinct texts."""
    if len(texts) == 1 and not has_header:
        return list(texts)
    distinct = [name for name, own in texts.items() if len(set(own)) == len(own)]
    chromosome, start, end, *others = (
        [*filter(sign.fullmatch, texts)][:1] for sign in (_CHROMOSOME, *_POSITIONS)
    )
    if named := [name for name in distinct if _NAME.fullmatch(name)]:
        return named[:1]
    place = start + end if start else next(filter(None, [*others, end]), [])
    if chromosome and place:
        return chromosome + place
    first = list(texts)[:1]
    return [name for name in first if name in distinct and _typed(texts[name], "").dtype == object]


def _typed(texts: Sequence[str], delimiter: str) -> np.ndarray:
    """Numbers, if all cells that are not missing are numbers; else text."""
    if not _is_code("\n" + "\n".join(texts)):
        with contextlib.suppress(ValueError):
            return np.array([text or "nan" for text in texts], np.float64)
    values: dict[str, Any] = dict.fromkeys(texts)
    known = [text for text in values if not is_missing(text)]
    try:
        if _is_code("\n" + "\n".join(known)):
            raise ValueError
        has_decimal_commas = delimiter == ";" or not all(
            _THOUSANDS.fullmatch(text) for text in known if "," in text
        )
        decimals = [text.replace(",", ".") for text in known] if has_decimal_commas else known
        values.update(zip(known, map(float, decimals), strict=True))
        return np.array([*map(values.__getitem__, texts)], np.float64)
    except ValueError:
        values = dict.fromkeys(values, "") | {text: unguarded(text.strip()) for text in known}
        return np.array([*map(values.__getitem__, texts)], object)


def _is_code(lines: str) -> bool:
    """Whether a cell is like 007 or 1_2, which would pass for a number."""
    return "_" in lines or bool(re.search(r"\n0\d", lines))


def _is_tree(cell: str) -> bool:
    return bool(TREE_START.match(cell)) and "," in cell and cell.rstrip().endswith(";")


def _distinct(header: Sequence[str]) -> list[str]:
    names: list[str] = []
    for number, name in enumerate(header, 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{number}")
    return names
