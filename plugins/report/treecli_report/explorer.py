"""The explorer's data: every tree's name and place, and as many whole trees as a page can hold."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from treecli.api import (
    NO_GROUP,
    Context,
    Ints,
    Labels,
    Metric,
    Points,
    Result,
    TreeSet,
    as_text,
    counted,
    edge_sizes,
)
from treecli_report import EXPLORER_FILE

_MOST_TREES = 10_000
_MOST_TIPS = 800_000  # Over all the trees shown: about 4 MB, indexed in a second.
_MOST_TIPS_IF_MISSING = 200_000  # A clade is then cut to each tree's taxa before it is counted.
_MOST_TAXA = 2_000
_MOST_COLUMNS = 60
_LENGTH_LEVELS, _PLACE_LEVELS = 1023, 65535
_GZIP = 31


def explored(
    context: Context,
    trees: TreeSet,
    metric: Metric | None,
    groups: Labels | None,
    clusters: Labels | None,
) -> Result:
    """See the step `explore`."""
    result = context.run("mds", trees=trees, metric=metric, groups=groups or clusters)
    facts = result["views"]
    colours = "groups" if groups else "" if clusters else "files" if trees.sources[1:] else "chains"
    result.findings.insert(0, _in_words(trees, facts, colours))
    points, result.outputs = result.outputs, {"points": result.outputs["points"]}
    if len(trees.taxa) > _MOST_TAXA:
        context.note(f"the explorer takes up to {_MOST_TAXA:,} taxa, so the map is only a picture")
        return result
    budget = _MOST_TIPS if trees.complete else _MOST_TIPS_IF_MISSING
    count = min(len(trees), _MOST_TREES, budget // len(trees.taxa))
    rows = np.sort(context.rng("explorer").choice(len(trees), count, replace=False))
    maps = {name: _on_grid(points.get(name, points["points"])) for name in facts}
    # The view that best shows the sets apart comes first.
    names = sorted(maps, key=lambda name: -(facts[name]["explained_by_groups"] or 0))
    views = [{"name": x, "faithfulness": _faithfulness(facts[x]), **maps[x][1]} for x in names]
    about, arrays = _forest(context, trees[rows], metric is None and trees.root_is_guessed)
    about |= {
        "total": len(trees),
        "rows": rows.tolist(),
        "names": [trees.labels[row] for row in rows.tolist()],
        "columns": _columns(trees, rows, groups, clusters),
        "views": views,
    }
    arrays["points"] = np.concatenate([maps[name][0] for name in names])
    contents = {name: array.tobytes() for name, array in arrays.items()}
    contents["about"] = json.dumps(about).encode()
    contents["cells"] = json.dumps([*map(_cell, trees.labels)]).encode()
    packed = {
        name: base64.b64encode(zlib.compress(content, 3, _GZIP)).decode()
        for name, content in contents.items()
    }
    result.files[EXPLORER_FILE] = json.dumps(packed)
    result.data["explorer"] = {"trees": len(trees), "shown": count}
    return result


def _forest(
    context: Context, trees: TreeSet, unroot: bool
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The trees in postorder, for forest.js. Where taxa are missing, a summary tree follows."""
    shown, to_scale = len(trees), trees.has_lengths
    trees = trees.unrooted() if unroot or not trees.complete else trees
    if not trees.complete:
        trees = TreeSet.concat([trees, context.run("quartet-tree", trees=trees).outputs["tree"]])
    nodes, _ = trees.nodes()
    sizes = np.nan_to_num(edge_sizes(nodes.lengths)).clip(0)
    longest = np.maximum.reduceat(sizes, nodes.offsets[:-1]).repeat(np.diff(nodes.offsets))
    lengths = np.rint(_LENGTH_LEVELS * sizes / np.where(longest > 0, longest, 1))
    # Any sum of keys, doubled, is still a whole number that JavaScript holds exactly.
    keys = context.rng("keys").integers(2**52 // len(trees.taxa), size=len(trees.taxa))
    about = {
        "taxa": trees.taxa,
        "keys": keys.tolist(),
        "rooted": trees.rooted,
        "to_scale": to_scale and bool(sizes.any()),
        "offsets": nodes.offsets.tolist(),
        "shown": shown,
    }
    return about, {"codes": nodes.codes.astype("<i2"), "lengths": lengths.astype("<u2")}


def _on_grid(points: Points) -> tuple[np.ndarray, dict[str, Any]]:
    """Coordinates in 16 bits, and how to read them back."""
    values = np.nan_to_num(points.values[:, :2])
    origin, unit = values.min(axis=0), float(np.ptp(values, axis=0).max()) / _PLACE_LEVELS or 1.0
    places = np.rint((values - origin) / unit).astype("<u2")
    return places, {"origin": origin.tolist(), "unit": unit}


def _in_words(trees: TreeSet, views: dict[str, Any], colours: str) -> str:
    """Clusters were made to fit the trees, so how much of a map they explain is no finding."""
    words = []
    for name, view in views.items():
        share = view["explained_by_groups"] if colours else None
        sets = "" if share is None else f", and the {colours} account for {share:.0%} of its spread"
        fit = "" if view["correlation"] is None else f" (r = {view['correlation']:.2f})"
        words.append(f"The {name} map is {_grade(view)}{fit}{sets}.")
    if trees.complete:
        firsts = (trees.unrooted() if trees.root_is_guessed else trees).topologies[0]
        topologies = counted(len(firsts), "topology", "topologies")
        words.insert(0, f"The {counted(len(trees), 'tree')} have {topologies}.")
    return " ".join(words)


def _grade(view: dict[str, Any]) -> str:
    fit = 1 - view["stress"] if view["correlation"] is None else view["correlation"]
    return "faithful" if fit >= 0.85 else "rough" if fit >= 0.5 else "poor"


def _faithfulness(view: dict[str, Any]) -> str:
    correlation = view["correlation"]
    fit = "" if correlation is None else f" correlate {correlation:.2f} with the true ones and"
    return f"This map is {_grade(view)}: its distances{fit} have stress {view['stress']:.2f}."


def _columns(
    trees: TreeSet, rows: Ints, groups: Labels | None, clusters: Labels | None
) -> list[tuple[str, list[Any]]]:
    """What the map can be coloured by, the default first."""
    shown, columns = trees[rows], {}
    for name, labels in (("set", groups), ("file", None), ("cluster", clusters)):
        if labels is not None:
            found = labels.of(trees)[rows].astype(str).tolist()
            columns[name] = ["" if label == NO_GROUP else label for label in found]
        elif name == "file" and 1 < len(trees.sources) < len(trees):
            columns["file" if groups else "set"] = shown.records["source"].tolist()
    if trees.sampling == "chain":
        columns["chain"] = (shown.chains + 1).tolist()
        columns["position in the chain"] = shown.records["number"].tolist()
    elif len(trees.sources) < len(trees):
        columns["position in the file"] = shown.records["number"].tolist()
    if trees.has_lengths:
        columns["tree length"] = shown.total_lengths().tolist()
    columns["taxa"] = shown.present.sum(axis=1).tolist()
    columns |= {name: values.tolist() for name, values in shown.columns.items()}
    plain = [(name, _plain(values)) for name, values in columns.items()]
    return [each for each in plain if len(set(each[1])) > 1][:_MOST_COLUMNS] or plain[:1]


def _plain(values: Sequence[Any]) -> list[Any]:
    """For JSON: gaps as None, and fractions to five digits."""

    def rounded(number: float) -> float | None:
        if not np.isfinite(number):
            return None
        return number if number.is_integer() else float(f"{number:.5g}")

    return [rounded(x) if isinstance(x, float) else None if x == "" else x for x in values]


def _cell(name: str) -> str:
    """A name as a cell of a TSV file."""
    name = str(as_text(name))
    return '"' + name.replace('"', '""') + '"' if '"' in name or not name.isprintable() else name
