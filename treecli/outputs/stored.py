"""A step's result as a folder of plain files, and back."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from treecli.data.columns import EdgeColumn, edge_values, is_label
from treecli.data.plots import Plot, render
from treecli.data.results import Result
from treecli.data.treeset import TreeSet
from treecli.data.values import Distances, Labels, Points, Table, kind_of, unguarded
from treecli.errors import InputError
from treecli.outputs.folders import LATEST_FORMAT, intact, read_manifest, write_folder
from treecli.outputs.formats import encode, written_to
from treecli.system.files import Chunks
from treecli.system.source import Source

MANIFEST = "result.json"

MOST_CELLS_AS_TEXT = 1_000_000
_PARSERS: dict[str, Any] = {"b": "True".__eq__, "i": int, "u": int, "f": float}


def save_result(
    folder: Path,
    result: Result,
    about: Mapping[str, Any],
    plot_formats: Sequence[str],
    inputs: Sequence[Path],
) -> None:
    """Write each output and plot, and `result.json` with `about` and all the rest."""
    outputs = {name: _description(name, value) for name, value in result.outputs.items()}
    files: dict[str, Chunks | Path] = {name: [text.encode()] for name, text in result.files.items()}
    for name, output in outputs.items():
        value = result.outputs[name]
        files[output["file"]] = written_to(value) or encode(value, Path(output["file"]).suffix)
        if "about" in output:
            names = value.labels if isinstance(value, TreeSet) else value.rows
            files.setdefault(
                output["about"]["file"], encode(Table({"name": names, **_about(value)}))
            )
        if "edges" in output:
            files[output["edges"]] = _edge_columns(value)
            if not all(map(is_label, value.edge_columns)):
                files.setdefault(f"{name}.nex", encode(value, ".nex"))
    plots = {}
    for name, plot in result.plots.items():
        drawn = {f"{name}.{suffix}": _drawn(plot, suffix) for suffix in plot_formats}
        plots[name] = {"caption": plot.caption, "inches": plot.size, "files": list(drawn)}
        files |= drawn
    manifest = {
        # Format 2 only added to format 1: the columns of trees and edges, and more records.
        "format_version": LATEST_FORMAT,
        **about,
        **{key: getattr(result, key) for key in ("findings", "notes", "conventions", "data")},
        **{"outputs": outputs, "plots": plots, "texts": list(result.files)},
    }
    write_folder(folder / MANIFEST, manifest, files, inputs)


def load_result(folder: str | os.PathLike[str], read: Callable[[Source], TreeSet]) -> Result:
    """The result that a step left in `folder`. Its plots stay there, as files."""
    path = Path(folder)
    manifest = read_manifest(path / MANIFEST)
    if manifest is None:
        raise InputError(f"{path} holds no {MANIFEST}")
    if not intact(path, manifest):
        raise InputError(f"{path}: files were changed or are missing; run the step again")
    return Result(
        outputs={name: _loaded(path, output, read) for name, output in manifest["outputs"].items()},
        files={name: (path / name).read_text("utf-8") for name in manifest["texts"]},
        **{key: manifest[key] for key in ("findings", "notes", "conventions", "data")},
    )


def _drawn(plot: Plot, suffix: str) -> Iterator[bytes]:
    yield render(plot, suffix)


def _description(name: str, value: Any) -> dict[str, Any]:
    """Where a value is stored, and what its file cannot say."""
    kind = kind_of(value)
    found: dict[str, Any] = {"kind": kind, "file": f"{name}.tsv"}
    if kind == "trees":
        records = {column: value.records[column] for column in value.records.dtype.names}
        found |= {"file": f"{name}.nwk", "taxa": value.taxa, "records": records}
        found |= {"edges": f"{name}.edges.json"} if value.edge_columns else {}
    elif kind in ("points", "distances"):
        found |= {"rows": list(value.rows), "columns": list(value.columns), "source": value.source}
        found |= {"file": f"{name}.npy"} if value.values.size > MOST_CELLS_AS_TEXT else {}
    elif kind == "labels":
        found |= {"types": _types([[""], value.values]), "named": value.rows is not None}
    else:
        found |= {"types": _types(value.columns.values())}
    if about := _about(value):
        # A TSV file holds the trees' columns as its last ones; other files get one beside them.
        file = found["file"] if found["file"].endswith(".tsv") else f"{name}.columns.tsv"
        found |= {"about": {"file": file, "types": _types(about.values())}}
    return found


def _about(value: Any) -> Mapping[str, Any]:
    """The columns of the trees that a value is, or has a row for."""
    return value.columns if isinstance(value, TreeSet) else getattr(value, "about", {})


def _types(columns: Iterable[Any]) -> str:
    """numpy's letter for each column. An array of text would be as wide as its longest cell."""
    return "".join(
        "U" if _is_list_of_text(column) else np.asarray(column).dtype.kind for column in columns
    )


def _is_list_of_text(column: Any) -> bool:
    return not isinstance(column, np.ndarray) and any(isinstance(cell, str) for cell in column)


def _loaded(folder: Path, output: Mapping[str, Any], read: Callable[[Source], TreeSet]) -> Any:
    path, kind = folder / output["file"], output["kind"]
    cells = _cells(path) if path.suffix == ".tsv" else []
    about: dict[str, Any] = {}
    if beside := output.get("about"):
        last = (cells or _cells(folder / beside["file"]))[-len(beside["types"]) :]
        about = {
            n: np.asarray(c, getattr(c, "dtype", object)) for n, c in _typed(last, beside["types"])
        }
    if kind == "trees":
        return _loaded_trees(folder, output, read(Source(path.name, path))).with_columns(about)
    if kind == "table":
        return Table(dict(_typed(cells, output["types"])))
    if kind == "labels":
        (_, names), (_, labels) = _typed(cells[:2], output["types"])
        return Labels(labels, names if output["named"] else None, about=about)
    numbers = [column[1:] for column in cells[1 : 1 + len(output["columns"])]]
    values = np.array(numbers, np.float64).T.copy() if cells else np.load(path)
    matrix = Points if kind == "points" else Distances
    return matrix(values, output["rows"], output["columns"], output["source"], about=about)


def _cells(path: Path) -> list[tuple[str, ...]]:
    """Each column of a TSV file, its heading first."""
    with path.open(encoding="utf-8", newline="") as stream:
        csv.field_size_limit(1 << 30)
        return list(zip(*csv.reader(stream, delimiter="\t"), strict=True))


def _typed(cells: list[tuple[str, ...]], types: str) -> Iterator[tuple[str, Any]]:
    for (heading, *column), code in zip(cells, types, strict=True):
        parsed = [*map(_PARSERS.get(code, unguarded), column)]
        yield unguarded(heading), np.array(parsed) if code in _PARSERS else parsed


def _edge_columns(trees: TreeSet) -> Iterator[bytes]:
    """Every annotation exactly, which NEXUS cannot promise; edges come in the order of `ids`."""
    yield msgspec.json.encode(
        {name: (each.merge, each.flat().tolist()) for name, each in trees.edge_columns.items()},
        enc_hook=lambda value: value.tolist(),
    )


def _loaded_trees(folder: Path, output: Mapping[str, Any], trees: TreeSet) -> TreeSet:
    trees = trees.restricted(output["taxa"]).with_records(**output["records"])
    notes: dict[str, EdgeColumn | None] = dict.fromkeys(trees.edge_columns)
    stored = (
        msgspec.json.decode((folder / output["edges"]).read_bytes()) if "edges" in output else {}
    )
    for name, (merge, values) in stored.items():
        values = edge_values([_tuples(value) for value in values])
        inner, tips, root = np.split(values, [len(trees.ids), len(values) - len(trees)])
        notes[name] = EdgeColumn(inner, tips.reshape(trees.present.shape), root, merge)
    return trees.with_edge_columns(notes)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
