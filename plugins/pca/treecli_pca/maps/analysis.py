"""The `mds` step: a map of each view, in numbers and in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treecli.api import (
    NO_GROUP,
    Context,
    Distances,
    Floats,
    InputError,
    Labels,
    Metric,
    Points,
    Result,
    TreeSet,
    counted,
    listing,
    percent,
    share_between,
)
from treecli_pca.maps import plots
from treecli_pca.maps.mapping import Map, Mapper
from treecli_pca.plots import groups_of

_ONE_TOPOLOGY = 0.9  # With this share of the trees on one dot, the lengths have more to show.
_FOLLOWS_MISSINGNESS = 0.5


def map_items(
    context: Context, items: TreeSet | Points | Distances, metric: Metric | None, dimensions: int,
    groups: Labels | None, landmarks: int | None, exact: bool,
) -> Result:  # fmt: skip
    """See the step `mds`."""
    if landmarks and exact:
        raise InputError("--exact uses every tree, so it takes no --landmarks")
    if landmarks and landmarks <= dimensions:
        raise InputError(f"{dimensions} dimensions need more than {landmarks} landmarks")
    colours = groups_of(items, groups)
    is_default = isinstance(items, TreeSet) and metric is None
    mapper = Mapper(
        context, len(items), dimensions, len(items) if exact else landmarks, robust=is_default
    )
    names: Sequence[str]
    missing = None
    if isinstance(items, TreeSet):
        maps = [mapper.of_view(view) for view in context.views(items, metric)]
        if len(maps) > 1 and _is_one_dot(maps[0].coordinates):
            maps.reverse()
        names, noun = items.labels, "tree"
        missing = None if items.complete else (~items.present).sum(axis=1)
    elif metric is not None:
        raise InputError(
            f"the metric '{metric.name}' is for trees, and {items.source or 'the input'} holds "
            "numbers; leave out --metric"
        )
    elif isinstance(items, Points):
        maps = [mapper.of_points(items, "rows", "Euclidean distance")]
        names, noun = items.rows, "row"
    else:
        maps, names, noun = [mapper.of_distances(items)], items.rows, "item"

    views = {each.name: _facts(each, names, colours, missing) for each in maps}
    columns = [f"axis_{axis + 1}" for axis in range(dimensions)]
    points = {each.name: Points(each.coordinates, names, columns) for each in maps}
    findings = [_quality(each, views[each.name], noun) for each in maps]
    findings += [line for each in maps for line in _remarks(each, views[each.name], noun)]
    first = maps[0].name
    return Result(
        {**views[first], "view": first, "views": views},
        {"points": points[first], **(points if is_default else {})},
        findings,
        {
            "map": plots.maps(maps, [view["stress"] for view in views.values()], names, colours),
            "faithfulness": plots.shepard(maps),
        },
    )


def _is_one_dot(coordinates: Floats) -> bool:
    first = coordinates[:, 0]
    return bool((first == np.quantile(first, 0.5, method="lower")).mean() >= _ONE_TOPOLOGY)


def _facts(
    found: Map, names: Sequence[str], groups: np.ndarray, missing: np.ndarray | None
) -> dict[str, Any]:
    size = found.true.max(initial=0) or 1
    true, mapped = found.true / size, found.mapped / size
    grouped = groups != NO_GROUP
    if found.robust:
        grouped[found.outliers] = False
    return {
        "stress": float(np.linalg.norm(true - mapped) / (np.linalg.norm(true) or 1)),
        "correlation": _correlation(true, mapped),
        "axis_variances": found.coordinates.var(axis=0),
        "landmarks": found.fitted,
        "sampled": found.fitted,
        "measure": found.measure,
        "outliers": [names[at] for at in found.outliers.tolist()],
        "explained_by_groups": share_between(found.coordinates[grouped], groups[grouped]),
        "missingness": None
        if missing is None
        else [_correlation(axis, missing) for axis in found.coordinates.T],
    }


def _correlation(x: np.ndarray, y: np.ndarray) -> float | None:
    if len(x) < 2 or any(np.ptp(each) <= 1e-9 * abs(each).max() for each in (x, y)):
        return None
    return float(np.corrcoef(x / abs(x).max(), y)[0, 1])


def _quality(found: Map, facts: dict[str, Any], noun: str) -> str:
    count, dimensions = found.coordinates.shape
    subject = f"The {found.name} map" if found.robust else "The map"
    subject += f" of {counted(count, noun)}"
    if not np.ptp(found.coordinates, axis=0).any() and not found.true.any():
        return f"{subject} is one dot: by {found.measure} they do not differ."
    sample = f"; axes from a random {found.fitted:,} as landmarks" if found.fitted else ""
    text = (
        f"{subject} in {counted(dimensions, 'dimension')} (by {found.measure}{sample}) has stress "
        f"{facts['stress']:.2f}, where 0 is a perfect map"
    )
    if facts["correlation"] is not None:
        text += f"; its distances correlate {facts['correlation']:.2f} with the true ones"
    if (share := facts["explained_by_groups"]) is not None:
        text += f". The groups explain {percent(share)} of its spread"
    return text + "."


def _remarks(found: Map, facts: dict[str, Any], noun: str) -> list[str]:
    where = f"the {found.name} map" if found.robust else "the map"
    remarks = []
    if outliers := facts["outliers"]:
        effect = (
            "Outliers are put at its rim, and left out of the stress."
            if found.robust
            else "Outliers can take the axes for themselves."
        )
        remarks.append(
            f"On {where}, {counted(len(outliers), noun)} {'lies' if len(outliers) == 1 else 'lie'} "
            f"far from the rest, at up to {found.farness[0]:,.3g} times the radius that holds nine "
            f"in ten: {listing(outliers)}. {effect}"
        )
    by_axis = {axis: r for axis, r in enumerate(facts["missingness"] or [], 1) if r is not None}
    if by_axis:
        follows = [str(axis) for axis, r in by_axis.items() if abs(r) >= _FOLLOWS_MISSINGNESS]
        remarks.append(
            "The number of taxa that a tree lacks correlates "
            + listing([f"{round(r, 2) + 0:.2f} with axis {axis}" for axis, r in by_axis.items()])
            + (f", so axis {listing(follows)} may show only what is missing." if follows else ".")
        )
    return remarks
