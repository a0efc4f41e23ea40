"""What is known about each tree besides its edges."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecli.system.source import common_folder

Records = NDArray[np.void]

_COLUMNS = {
    "name": (object, ""),
    "source": (object, ""),
    "number": (np.int64, 0),  # Position in the source, from 0.
    "line": (np.int64, 0),  # 0 where unknown.
    "chain": (np.int64, 0),
    "generation": (np.int64, -1),
    "weight": (np.float64, 1.0),
    "marker": ("U1", ""),  # "R" or "U" where the source states the rooting.
    "rooted": (np.bool_, False),
    "root_asked": (np.bool_, False),  # Whether the user settled the rooting.
    "sampling": ("U1", ""),  # "c" or "i" where the user said chain or independent.
    "clock": (np.bool_, False),  # Whether a clock program wrote the tree.
}
_BLANK = np.array(
    [tuple(default for _, default in _COLUMNS.values())],
    [(name, dtype) for name, (dtype, _) in _COLUMNS.items()],
)
_TREE_FILE = re.compile(
    r"(?:.*[/\\])?(?:RAxML_[A-Za-z]+\.)?(.+?)"
    r"(?:\.(?:t|tree?s?|treefile|contree|con|nwk|newick|new|nw|nhx?|ph[by]?|nex(?:us)?|nxs|xml|txt"
    r"|raxml|bestTree|support|fa|fas|fasta|fna|faa|aln|gz|bz2|xz|zst))*",
    re.IGNORECASE | re.DOTALL,
)


def make_records(count: int, **columns: Any) -> Records:
    """Records for `count` trees; columns not given take their defaults."""
    records = _BLANK.repeat(count)
    records["number"] = np.arange(count)
    for name, values in columns.items():
        records[name] = values
    return records


def place(record: Any) -> str:
    """Where a tree came from, for messages: 'a.t, tree 2 (gen.500, line 7)'."""
    name = "" if record["name"] == name_after_file(record["source"]) else record["name"]
    details = [name, f"line {record['line']}" if record["line"] else ""]
    detail = ", ".join(filter(None, details))
    tree = f"tree {record['number'] + 1}" + (f" ({detail})" if detail else "")
    return f"{record['source']}, {tree}" if record["source"] else tree


def name_after_file(source: str) -> str:
    """'GOT1' for 'genes/GOT1.fasta.treefile' or 'RAxML_bestTree.GOT1'."""
    return found[1] if (found := _TREE_FILE.fullmatch(source)) else source


def by_source(records: Records) -> list[slice]:
    """The runs of trees that come from one file."""
    sources = records["source"]
    changes = np.flatnonzero(sources[1:] != sources[:-1]) + 1
    return [slice(*bounds) for bounds in pairwise([0, *changes.tolist(), len(records)])]


def labels_of(records: Records) -> list[str]:
    """A distinct label for each tree: its name or its index in its file, qualified as needed."""
    numbers = [str(number) for number in records["number"].tolist()]
    names = [name or number for name, number in zip(records["name"], numbers, strict=True)]
    sources = records["source"].tolist()
    folder = len(common_folder(set(sources)))
    one_to_a_file = len(set(sources)) == len(records) > 1 and not records["number"].any()
    if one_to_a_file and all(records["name"]):
        paths = [source[folder:] for source in sources]
        for labels in (names, [*map(name_after_file, sources)], paths):
            if len(set(labels)) == len(labels):
                return labels
    for own in (names, numbers):
        labels = own
        if len(set(sources)) > 1:
            labels = [
                f"{source[folder:]}:{label}" for source, label in zip(sources, own, strict=True)
            ]
        if len(set(labels)) == len(labels):
            return labels
    return [str(index) for index in range(len(records))]
