"""Stage 1, the embedding, and all stages in one run."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treecli.api import (
    Context,
    InputError,
    Ints,
    Metric,
    Order,
    Plot,
    Points,
    Reading,
    Result,
    Table,
    TreeSet,
    order_of,
)
from treecli_ddbc import explaining
from treecli_ddbc.clustering import NO_THRESHOLD, Cutoff, cluster
from treecli_ddbc.discrepancy import Settings, measure, taken_points
from treecli_ddbc.effects import decompose
from treecli_ddbc.findings import further_findings, main_findings, view_in_words
from treecli_ddbc.labelling import chance_of
from treecli_ddbc.plots import Layout, discrepancy_plot, distribution_plot, samples_plot
from treecli_ddbc.pool import Pool, Sample
from treecli_ddbc.tables import depths
from treecli_ddbc.verdict import Verdict, decisive, judge
from treecli_ddbc.views import View, views_of

_MOST_MAPPED_EXACTLY, _MOST_TREES_MAPPED, _LANDMARKS = 1000, 3000, 100


class Estimate(NamedTuple):
    """Stage 1's result, the view that its tables are of, and the sentences of lesser weight."""

    result: Result
    view: View
    details: list[str]


def estimate(context: Context, pool: Pool, metric: Metric | None, settings: Settings) -> Estimate:
    """See the step `ddbc-discrepancy`."""
    ordered = bool(settings.permutations and not settings.block_size and not pool.matched)
    orders = [order_of(context, s) if ordered else _unordered(s) for s in (pool.x, pool.y)]
    worth = [order.effective_size for order in orders]
    views = views_of(context, pool, metric, sum(worth) if settings.adaptive else None)
    sites = max((view.sites for view in views), key=np.max)  # Those of the finest view.
    rounds = taken_points(context, pool, sites, settings)
    options = settings.block_size, settings.permutations
    chances = [
        chance_of(context, pool, sites, rounds[0], readings, *options)
        for readings in Order.together(orders).values()
    ]
    measurements = {v.name: measure(context, pool, v, rounds, chances, settings) for v in views}
    tested = None
    if pool.uncut and settings.permutations:  # Matching leaves too little power for neighbourhoods.
        a, b = pool.uncut
        tested = context.run("test", a=a, b=b, metric=metric, permutations=settings.permutations)
    verdicts = judge(list(measurements.values()), chances, settings, tested)
    verdict, differ = decisive(verdicts)
    found, own = measurements[verdict.view], verdict.views[verdict.view]

    independent = verdict.chance.blocks == [len(pool.x), len(pool.y)] and settings.permutations
    data = {
        **_summary(verdict),
        "differ": differ,
        "view": verdict.view,
        **{key: own[key] for key in ("jsd", "jsd_null", "threshold", "sampled")},
        "jsd_fine": float(found.observed.estimates[-1, 0].clip(0, 1)) if independent else None,
        "permutations": len(verdict.chance.labellings),
        "k": settings.k(rounds[0]),
        "samples": pool.titles,
        "sizes": [len(pool.x), len(pool.y)],
        "effective_size": worth if ordered else None,
        "blocks": verdict.chance.blocks if settings.permutations else None,
        "reading": verdict.chance.label,
        "readings": {each.chance.label: _summary(each) for each in verdicts},
    }
    reason = ""
    if differ is not False and settings.permutations:
        shown = verdict if differ else verdicts[-1]
        # Lengths hold the topology too, so a clade that differs is the plainer reason.
        seen = (measurements[name].view for name in shown.differs_in or shown.views)
        by_topology = any(view.ignores_lengths for view in seen)
        sides = pool.labels == 0, pool.labels == 1
        data["contrast"] = explaining.contrast(context, _as_given(pool, found.view), *sides)
        reason = explaining.in_words(data["contrast"], *pool.titles, by_topology=by_topology)
    columns = dict(found.columns)
    if settings.permutations:
        columns["threshold"] = np.full(len(pool.labels), own["threshold"] or np.inf)
    table = pool.table(**columns)
    plots = {"distribution": distribution_plot(depths(table), table["weight"], own["threshold"])}
    said = [line for line in main_findings(pool, verdicts, settings, reason) if line]
    details = further_findings(pool, verdict, settings)
    result = Result(data, {"discrepancy": table, "graph": found.graph}, said + details, plots)
    return Estimate(result, found.view, details)


def _unordered(sample: Sample) -> Order:
    return Order((Reading("independent", 1.0, 1.0, np.zeros(len(sample), np.int64)),))


def _summary(verdict: Verdict) -> dict[str, Any]:
    return {key: getattr(verdict, key) for key in ("divergence", "p_value", "differs_in", "views")}


def _as_given(pool: Pool, view: View) -> View:
    """Columns are explained in their own units."""
    return view if isinstance(view.items, TreeSet) else View(view.name, pool.items)


def analyse(
    context: Context,
    pool: Pool,
    metric: Metric | None,
    settings: Settings,
    rho: Cutoff,
    deltamax: Cutoff,
    by_row: bool,
) -> Result:
    """See the step `ddbc`."""
    if deltamax == "auto" and not settings.permutations:
        raise InputError(NO_THRESHOLD)
    first, view, details = estimate(context, pool, metric, settings)
    table = first.outputs["discrepancy"]
    second = cluster(table, first.outputs["graph"], None, rho, deltamax, by_row)
    # Only plots need the map, and they are drawn after the run's executor has closed.
    drawn = _as_given(pool, view) if view.is_flat else view
    layout = functools.cache(lambda: _sketch(Context(context.seed), drawn))
    third = decompose(context, table, second.outputs["labels"], layout, _as_given(pool, view))
    for found, minimum in zip(third.data["clusters"], second.data["minima"], strict=True):
        found["minimum"] = int(minimum)
    data = first.data | {key: second.data[key] for key in ("rho", "deltamax")} | third.data
    outputs = {"labels": second.outputs["labels"], "discrepancy": table} | third.outputs
    plots = overview(layout, pool.labels, pool.titles, table) | second.plots | third.plots
    if data["clusters"]:
        plots = {"clusters": plots["clusters"]} | plots
    if len(data["views"]) > 1:
        seen = f" The view is that of {view_in_words(view.name)}."
        plots = {name: replace(plot, caption=plot.caption + seen) for name, plot in plots.items()}
    said = first.findings[: len(first.findings) - len(details)]
    if data["clusters"] and data["differ"] is None and settings.permutations:
        said.append("The clusters describe the samples as they stand; longer chains may lose them.")
    said += third.findings if data["clusters"] or data["threshold"] else []
    return Result(data, outputs, said + details, plots)


def _sketch(context: Context, view: View) -> Points:
    """A quick map for the plots. Of many trees it places some at random; the rest are NaN."""
    if isinstance(view.items, Points) or len(view.items) <= _MOST_MAPPED_EXACTLY:
        return embed(context, view)
    some = np.sort(context.rng("map").permutation(len(view.items))[:_MOST_TREES_MAPPED])
    found = embed(context, replace(view, items=view.items[some]), _LANDMARKS)
    values = np.full((len(view.items), len(found.columns)), np.nan)
    values[some] = found.values
    return Points(values, view.items.labels, found.columns)


def embed(context: Context, view: View, landmarks: int | None = None) -> Points:
    """The points as given, if they can be drawn so, and otherwise a map."""
    if isinstance(view.items, Points) and view.is_flat:
        return view.items
    # Where taxa differ, a map by distances would show what is missing; `mds` knows better.
    metric = view.metric if isinstance(view.items, TreeSet) and view.items.complete else None
    found = context.run("mds", trees=view.items, metric=metric, landmarks=metric and landmarks)
    points: Points = found.outputs["points"]
    return points


def overview(
    layout: Layout, labels: Ints, titles: tuple[str, str], discrepancy: Table | None
) -> dict[str, Plot]:
    """The plots of the two samples and of their discrepancy."""
    plots = {"samples": samples_plot(layout, labels, titles)}
    if discrepancy is not None:
        plots["discrepancy"] = discrepancy_plot(layout, depths(discrepancy))
    return plots


def require_same_points(discrepancy: Table | None, *others: Sample | None) -> None:
    """Refuse inputs that cannot be of the points in the table."""
    for other in others:
        if discrepancy is not None and other is not None and len(other) != len(discrepancy):
            raise InputError(
                f"{getattr(other, 'source', '') or 'the pair of samples'} holds {len(other):,} "
                f"points and the discrepancy table {len(discrepancy):,}; give those of one run, "
                "read alike"
            )
