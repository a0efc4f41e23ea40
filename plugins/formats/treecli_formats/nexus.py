"""NEXUS files: tree statements, translate tables and taxon lists. Other blocks are passed over."""

import itertools
import re
from collections.abc import Callable, Iterator

from treecli.api import InputError, Source, TreeBatch
from treecli_formats.heads import Chains, without_comments
from treecli_formats.parsing import batches_of
from treecli_formats.reports import say
from treecli_formats.statements import Statements, statements
from treecli_formats.tokens import unquoted

_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+\""""
_COMMENT = r"\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]"
_GAP = rf"(?:\s|{_COMMENT})*+"
_TREE_HEAD = re.compile(
    rf"{_GAP}(u?)tree\b{_GAP}\*?{_GAP}({_QUOTED}|[^\n=\[]*+){_GAP}={_GAP}", re.IGNORECASE
)
_TOKEN = re.compile(rf"{_COMMENT}|({_QUOTED}|,|[^\s,\[]+)")
# MrBayes and ExaBayes, BEAST, and names that are generations only if they skip numbers.
_GENERATION = re.compile(r"(?:gen\.|(state_)|(rep\.|(?-i:TREE_)))(\d{1,18})(?:\.\{\d+\})?", re.I)
_SETTING = re.compile(rf"(\w+)\s*=\s*({_QUOTED}|\S+)")
_HARMLESS_IN_TREES = {"", "dimensions", "utrees", "id", "blockid"}  # The last two are Mesquite's.


def batches(source: Source) -> Iterator[TreeBatch]:
    """The trees of a NEXUS file."""
    reader = _Reader(source)
    for found in statements(source.name, source.text()):
        heads = found.heads()
        matches = [
            _TREE_HEAD.fullmatch(heads.get(row, "")) if has_tree else None
            for row, has_tree in enumerate(found.has_tree.tolist())
        ]
        is_tree = [match is not None for match in matches]
        for are_trees, group in itertools.groupby(range(len(found)), is_tree.__getitem__):
            rows = list(group)
            if not are_trees:
                for row in rows:
                    yield from reader.command(found[[row]])
            else:
                yield from reader.trees(found[rows], [m for row in rows if (m := matches[row])])


class _Reader:
    """The state of a file so far.

    Attributes:
        taxa: The taxa of each block that lists some, by its title.
        link: The title of the block whose taxa the trees refer to by number.
        table: The translate table of the present trees block.
        marker: Its rooting, if it states one.
        numbers_are_generations: For names such as TREE_0 and rep.1, which genes may have too.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.chains = source, Chains()
        self.block = self.title = self.link = self.marker = ""
        self.taxa: dict[str, tuple[str, ...] | None] = {}
        self.table: dict[str, str] = {}
        self.count = 0
        self.numbers_are_generations: bool | None = None

    def trees(self, trees: Statements, heads: list[re.Match[str]]) -> Iterator[TreeBatch]:
        names = [unquoted(head[2].strip()) for head in heads]
        found = [_GENERATION.fullmatch(name) for name in names]
        is_start = self.numbers_are_generations is None
        if is_start:
            steps = {int(b[3]) - int(a[3]) for a, b in itertools.pairwise(found[1:9]) if a and b}
            skips = len(found) == 2 and found[1] and int(found[1][3]) > 2
            self.numbers_are_generations = bool(skips) or (len(steps) == 1 and min(steps) > 1)
        generations = [
            int(each[3]) if each and (not each[2] or self.numbers_are_generations) else -1
            for each in found
        ]
        if is_start and generations[0] == 1 and names[0] in ("rep.1", "gen.1"):
            generations[0] = 0  # Older MrBayes calls its starting tree generation 1.
        return batches_of(
            self.source,
            trees,
            {
                row: head.string[: head.start(2)] + head.string[head.end(2) :]
                for row, head in enumerate(heads)
            },
            self._translator(f"{self.source.name}, from line {trees.lines[0]}"),
            name=names,
            generation=generations,
            chain=self.chains.of(generations),
            marker=["U" if head[1] else self.marker for head in heads],
            clock=[bool(each and each[1]) for each in found],
        )

    def _translator(self, where: str) -> Callable[[str], str]:
        """Tips go by the translate table, or else by their number among the taxa."""
        table, taxa = self.table, self.taxa.get(self.link, ())
        if not table and taxa and not any(taxon.isdigit() for taxon in taxa):
            table = {str(number): taxon for number, taxon in enumerate(taxa, 1)}
        names = set(table.values())

        def translate(label: str) -> str:
            if label.isdigit() and label not in table and label not in names:
                if table:
                    raise InputError(f"{where}: the tip {label} is not in the table of names above")
                if taxa is None:
                    raise InputError(
                        f"{where}: the tips are numbers, and the matrix above does not show whose "
                        "they are; add a TAXA block or a translate table"
                    )
            return table.get(label, label)

        return translate

    def command(self, statement: Statements) -> Iterator[TreeBatch]:
        text = re.split("(?i)#NEXUS", statement.whole(0))[-1]
        plain = without_comments(text[:100_000])
        keyword, block, *_ = [*plain.lower().split(None, 2), "", ""]
        where = f"{self.source.name}, line {statement.lines[0]}"
        if statement.unfinished and not statement.has_tree[0]:
            if keyword in ("tree", "utree"):
                yield from batches_of(self.source, statement, {})
        elif keyword in ("begin", "end", "endblock"):
            self._enter(block if keyword == "begin" else "", where)
        elif keyword == "translate":
            self.table = _translation(_tokens(text)[1:], where)
        elif keyword in ("title", "link", "properties", "dimensions"):
            self._set(keyword, plain, where)
        elif keyword == "taxlabels":
            self.link = self.title
            self.taxa[self.link] = tuple(
                unquoted(each) for each in _tokens(text)[1:] if each != ","
            )
        elif keyword == "matrix" and self.block == "data" and not self.taxa.get(self.title):
            self.link = self.title
            self.taxa[self.link] = _row_names(text, self.count)
        elif (self.block == "trees" and keyword not in _HARMLESS_IN_TREES) or (
            statement.has_tree[0] and (not self.block or keyword in ("tree", "utree"))
        ):
            start = " ".join(without_comments(text[:1000]).split())[:50]
            raise InputError(
                f"{where}: {start!r} is not of the form 'tree NAME = (...);'; "
                "the file is damaged here"
            )

    def _enter(self, block: str, where: str) -> None:
        self.block, self.title = block, ""
        if block == "trees":
            self.table, self.marker = {}, ""
        elif block in ("network", "networks", "splits"):
            say(
                self.source.warnings,
                f"{where}: left out a block of {block}; networks are not trees",
            )

    def _set(self, keyword: str, text: str, where: str) -> None:
        settings = {key.lower(): _title(value) for key, value in _SETTING.findall(text)}
        if keyword == "title":
            self.title = _title(text.strip()[len(keyword) :].strip())
        elif keyword == "dimensions" and settings.get("ntax", "").isdecimal():
            self.count = int(settings["ntax"])
        elif keyword == "properties" and self.block == "trees":
            rooted = settings.get("rooted", "")
            self.marker = {"yes": "R", "true": "R", "no": "U", "false": "U"}.get(rooted, "")
        elif keyword == "link" and self.block == "trees" and "taxa" in settings:
            if settings["taxa"] not in self.taxa and len(self.taxa) > 1:
                raise InputError(f"{where}: no taxa block has the title '{settings['taxa']}'")
            self.link = settings["taxa"] if settings["taxa"] in self.taxa else self.link


def _title(token: str) -> str:
    return unquoted(token).lower().replace("_", " ")


def _row_names(matrix: str, count: int) -> tuple[str, ...] | None:
    """The taxa of a matrix, interleaved or not, if its lines make them plain."""
    text = re.sub(r"(?i)\A\s*matrix", "", without_comments(matrix))
    starts = re.findall(rf"^[ \t]*({_QUOTED}|\S+)([ \t]+\S)?", text, re.MULTILINE)
    beside = dict.fromkeys(unquoted(name) for name, has_more in starts if has_more)
    lines_each = len(starts) // max(count, 1)
    if len(beside) == count:
        return tuple(beside)
    if count and lines_each * count == len(starts) > 0:  # Each sequence is wrapped alike.
        return tuple(unquoted(name) for name, _ in starts[::lines_each])
    return None


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token]


def _translation(tokens: list[str], where: str) -> dict[str, str]:
    entries = [
        [*entry] for is_comma, entry in itertools.groupby(tokens, ",".__eq__) if not is_comma
    ]
    table: dict[str, str] = {}
    for key, *words in entries:
        runs_on = len(words) > 1 and any(word.isdigit() or word[0] in "'\"" for word in words)
        if not words or runs_on or unquoted(key) in table:
            entry = " ".join([key, *words])[:60]
            raise InputError(
                f"{where}: the translate entry {entry!r} is not one new token and one name; "
                "a ',' or ';' is missing, or a name needs quotes"
            )
        table[unquoted(key)] = unquoted(" ".join(words))
    return table
