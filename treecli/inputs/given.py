"""An input that has been named but not yet read."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from treecli.data.results import Result
from treecli.data.values import kind_of
from treecli.inputs.options import ReadOptions
from treecli.system.source import Source

_TREE_TEXT = re.compile(r"\s*(#NEXUS|[(\[].*[;)]\s*$)", re.IGNORECASE | re.DOTALL)


class Column(NamedTuple):
    """Labels that are a column of the trees or of their metadata."""

    name: str


@dataclass(frozen=True)
class Given:
    """Files and values that make up one input, and how to read them. Paths start at `base`."""

    items: Sequence[Any]
    options: ReadOptions
    base: Path = field(default_factory=Path)
    is_whole: bool = False

    def whole(self) -> Given:
        """As trees that are no sample, such as a species tree: none is dropped or collapsed."""
        unset: dict[str, Any] = dict.fromkeys(("metadata", "where", "min_taxa", "collapse"))
        options = replace(self.options, burnin=0, thin=1, **unset)
        return replace(self, options=options, is_whole=True)

    @staticmethod
    def of(value: Any, kinds: Sequence[str], options: ReadOptions) -> Given:
        """From paths, wildcards, Newick text or values, alone or in a list."""
        if isinstance(value, Result):
            outputs = value.outputs.values()
            value = next((output for output in outputs if kind_of(output) in kinds), value)
        if "labels" in kinds and isinstance(value, str) and not _is_file(value):
            return Given([Column(value)], options)
        is_list = isinstance(value, list | tuple) and len(value) > 0 and "labels" not in kinds
        several = list(value) if is_list else [value]
        if all(isinstance(each, str) and _is_tree_text(each) for each in several):
            lines = (each.strip().removesuffix(";") + ";" for each in several)
            return Given([Source("text", content="\n".join(lines).encode())], options)
        if all(isinstance(each, str | os.PathLike) for each in several):
            return Given(Source.all_matching(several), options)
        return Given(several if all(map(kind_of, several)) else [value], options)

    @property
    def sources(self) -> list[Source]:
        """The files among the items."""
        return [item for item in self.items if isinstance(item, Source)]

    @cached_property
    def option_files(self) -> dict[str, Source]:
        """The files that the options name: by option for tables, and by their text for lists."""
        options, found = self.options, {}
        lists = [*(options.keep_taxa or ()), *(options.drop_taxa or ())]
        paths: dict[str, Any] = {each: each for each in lists if _is_file(self.base / each)}
        for text in (*lists, *(condition.partition("=")[2] for condition in options.where or ())):
            paths |= {text: text[1:]} if text.startswith("@") else {}
        paths |= {"--metadata": options.metadata, "--rename": options.rename}
        for key, path in paths.items():
            if path is not None:
                source = path if isinstance(path, Source) else Source.matching(path, self.base)[0]
                found[key] = source.decoded_as(options.encoding)
        return found


def _is_file(path: str | Path) -> bool:
    path = os.path.expanduser(path)  # noqa: PTH111
    return path == "-" or (os.path.exists(path) and not os.path.isdir(path))  # noqa: PTH110, PTH112


def _is_tree_text(text: str) -> bool:
    return bool(_TREE_TEXT.match(text)) and not os.path.exists(text)  # noqa: PTH110
