"""What `treecli info` says about a set of trees."""

import functools
from typing import Any

import numpy as np

from treecli.builtin.occupancy import occupancy
from treecli.data.columns import SUPPORT_FIELD, known, support_scale
from treecli.data.records import by_source
from treecli.data.results import Result
from treecli.data.treeset import TreeSet
from treecli.errors import spelling_hint
from treecli.wording import counted, listing

_MOST_LISTED = 50


def describe(trees: TreeSet) -> Result:
    """Facts about all the trees and, under 'files', about each file's."""
    facts, runs = _facts(trees), by_source(trees.records)
    files = [
        {"file": trees.records["source"][run][0], **(_facts(trees[run]) if runs[1:] else facts)}
        for run in runs
    ]
    findings = [f"{each['file']}: {_in_words(each)}" for each in files[:_MOST_LISTED]]
    if len(files) > _MOST_LISTED:
        findings.append(f"And {counted(len(files) - _MOST_LISTED, 'more file')}; --json lists all")
    if len(files) > 1:
        findings.insert(0, f"{len(files):,} files: {_in_words(facts, len(files))}")
    findings.append(f"Taxa: {listing(facts['taxa'], 10)}")
    if not facts["same_taxa"] and (hint := spelling_hint(facts["taxa"])):
        findings.append(hint.strip())
    if facts["columns"]:
        findings.append(f"Columns of the trees: {listing(facts['columns'], 10)}")
    if facts["annotations"]:
        findings.append(f"Annotations of the edges: {listing(facts['annotations'], 10)}")
    if facts["same_taxa"]:
        return Result(facts | {"files": files}, findings=findings)
    result = occupancy(trees.restricted(facts["taxa"]))
    result.data = facts | result.data | {"files": files}
    result.findings = result.findings[:1] + findings + result.findings[1:]
    return result


def _supports(trees: TreeSet) -> dict[str, Any] | None:
    """How many inner edges have a support, on what scale, and in how many fields."""
    if not trees.edge_columns:
        return None
    fields = [
        column.inner
        for name, column in trees.edge_columns.items()
        if SUPPORT_FIELD.fullmatch(name) and column.inner.dtype != object
    ]
    highest = functools.reduce(np.fmax, fields, trees.support)
    if not (edges := int(known(highest).sum())):
        return None
    return {"edges": edges, "scale": support_scale(highest), "fields": max(1, len(fields))}


def _supports_in_words(found: dict[str, Any]) -> str:
    fields = f" in {found['fields']} fields" if found["fields"] > 1 else ""
    return f"supports from 0 to {found['scale']}{fields}"


def _facts(trees: TreeSet) -> dict[str, Any]:
    tips = trees.present.sum(axis=1)
    taxa = [trees.taxa[taxon] for taxon in np.flatnonzero(trees.present.any(axis=0))]
    sizes = trees.lengths[:, 0], trees.pendant[..., 0]
    missing = sum(int(np.isnan(each).sum()) for each in sizes)
    negative = sum(int((each < 0).sum()) for each in sizes)
    first = trees[0]
    first_has_lengths = not np.isnan(np.vstack([first.lengths, first.pendant[first.present]])).all()
    totals, two_way = trees.total_lengths(), first.root_degrees()[0] == 2
    return {
        "trees": len(trees),
        "taxa": taxa,
        "same_taxa": bool(tips.min() == len(taxa)),
        "complete_trees": int((tips == len(taxa)).sum()),
        "rooting": trees.rooting,
        "root_is_guessed": trees.root_is_guessed,
        "dated": trees.dated,
        "sampled_ancestors": int(trees.sampled_ancestors().any(axis=0).sum()),
        "supports": _supports(trees),
        "annotations": [
            name
            for name, each in trees.edge_columns.items()
            if not name.startswith("support") and any(known(part).any() for part in each[:3])
        ],
        "columns": list(trees.columns),
        "chains": len(set(trees.chains.tolist())),
        "from_generation_0": bool(trees.records["generation"][0] == 0),
        "weighted": trees.weighted,
        "edge_dimension": trees.dimension,
        "missing_lengths": missing,
        "negative_lengths": negative if trees.dimension == 1 else 0,
        "median_length": float(np.median(totals))
        if missing < len(trees.ids) + tips.sum()
        else None,
        "first_tree": {
            "taxa": int(tips[0]),
            "rooting_marker": str(first.records["marker"][0]) or None,
            "length": float(totals[0]) if first_has_lengths else None,
            "unrooted_splits": len(first.ids) - bool(first.rooted and len(first.ids) and two_way),
        },
    }


def _in_words(facts: dict[str, Any], files: int = 1) -> str:
    length = facts["median_length"]
    parts = [
        counted(facts["trees"], "tree"),
        facts["chains"] > files and counted(facts["chains"], "chain"),
        counted(len(facts["taxa"]), "taxon", "taxa"),
        not facts["same_taxa"] and "not all in every tree",
        "mixed rooting" if facts["rooting"] == "mixed" else facts["rooting"],
        facts["dated"] and "dated",
        (n := facts["sampled_ancestors"]) and counted(n, "sampled ancestor"),
        (found := facts["supports"]) and _supports_in_words(found),
        facts["weighted"] and "weighted",
        facts["edge_dimension"] > 1 and f"vector edges of size {facts['edge_dimension']}",
        "no lengths" if length is None else f"median length {length:.4g}",
        length is not None and (n := facts["missing_lengths"]) and counted(n, "missing length"),
        (n := facts["negative_lengths"]) and counted(n, "negative length"),
        facts["from_generation_0"] and "sampled from generation 0 (analyses drop the first 25%)",
    ]
    return ", ".join(str(part) for part in parts if part)
