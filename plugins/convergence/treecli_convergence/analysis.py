"""The `converge` step: measure, judge, and gather the result."""

import math
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Metric,
    Order,
    Result,
    Table,
    TreeSet,
    counted,
    listing,
    order_of,
)
from treecli_convergence import lengths, logs, plots
from treecli_convergence.checks import Limits, severity
from treecli_convergence.frequencies import (
    Comparison,
    beyond_chance,
    compare_splits,
    has_one_topology,
)
from treecli_convergence.merging import merging_of
from treecli_convergence.mixing import MEASURES, Mixing, mixings_of
from treecli_convergence.psrf import log_error, spreads_between, tree_psrf
from treecli_convergence.runs import Run, copies, position_column, runs_of, spaced
from treecli_convergence.scalars import FEWEST_DRAWS, Series, diagnosed
from treecli_convergence.strips import Reducer
from treecli_convergence.traces import still_to_drop, trace_from
from treecli_convergence.verdict import judge

Data = dict[str, Any]

_TREES_ON_THE_MAP = 1000
_WORST_SPLITS = 5
_WORST_SERIES = 4
_NAMES_IN_THE_TABLE = 2_000_000


class Settings(NamedTuple):
    """The step's options, besides its limits."""

    metric: Metric | None
    min_frequency: float
    references: int | None
    exact: bool


def diagnose(
    context: Context, given: TreeSet, tables: list[Table], limits: Limits, settings: Settings
) -> Result:
    """See the step."""
    _, metric, trees = context.views(given, settings.metric)[0]
    runs, reducer = runs_of(trees), Reducer(context, metric, trees)
    series = lengths.series_of(trees, runs) + logs.series_of(context, tables, trees, runs)
    parameters = [diagnosed(each, len(series) * len(runs)) for each in series]
    mixings = mixings_of(reducer, runs, settings.references, settings.exact)
    _announce(context, runs, mixings)

    spreads = spreads_between(reducer, runs, mixings)
    psrf = tree_psrf(spreads, mixings)
    centre = int(np.concatenate([each.references for each in mixings])[spreads.sum(1).argmin()])
    traces = [trace_from(reducer, centre, run.rows) for run in runs]
    rows: list[Data] = [
        _about_mixing(trees, run, mixing, order_of(context, given[run.rows]), series)
        | _about_burnin(run, still_to_drop(reducer, run, trace))
        | {"looks_merged": merging_of(given, run)}
        for run, mixing, trace in zip(runs, mixings, traces, strict=True)
    ]
    comparison = compare_splits(trees, runs, settings.min_frequency)
    ess = np.array([_topological_ess(row, each) for row, each in zip(rows, mixings, strict=True)])
    real = beyond_chance(comparison.frequencies, ess)
    burnins = [row["suggested_burnin"] for row in rows]
    data = _about_splits(trees, comparison, real) | {
        "psrf": psrf and psrf.value,
        "psrf_log_error": psrf and log_error(psrf, traces, ess),
        "psrf_runs": psrf and [runs[psrf.own].name, runs[psrf.other].name],
        "suggested_burnin": None if None in burnins else max(burnins),
        "metric": metric.name,
        "uses_lengths": metric.uses_lengths,
        "references_sampled": any(row["references"] < row["trees"] for row in rows),
        "sampled": _sampled(runs, mixings),
        "trace_reference": trees.place(centre),
        "copies": copies(trees, runs),
        "limits": asdict(limits),
        "runs": rows,
        "parameters": parameters,
    }
    verdict, findings, telling = judge(data, limits)

    shown = [spaced(run.rows, max(2, _TREES_ON_THE_MAP // len(runs))) for run in runs]
    points = context.run("mds", trees=trees[np.concatenate(shown)], metric=metric).outputs["points"]
    result = Result(verdict | data, {"runs": _table(rows), "map": points}, findings)
    result.plots["trace"] = plots.trace(runs, traces, rows, metric.name, position_column(trees))
    if series:
        order = np.argsort([-severity(row, limits) for row in parameters], kind="stable")
        result.outputs["parameters"] = _table(parameters, without="runs")
        result.plots["parameters"] = plots.parameters(
            [series[i] for i in order[:_WORST_SERIES]], runs
        )
    if len(comparison.ids):
        result.outputs["splits"] = _splits_table(context, trees, runs, comparison, real)
        result.plots["split-frequencies"] = plots.split_frequencies(runs, comparison, real)
    result.plots["jump-distance"] = plots.jumps(runs, mixings, metric.name)
    result.plots["map"] = plots.run_map(runs, points.values, list(map(len, shown)), metric.name)
    result.plots = {telling: result.plots[telling], **result.plots}  # The first is the answer's.
    return result


def _announce(context: Context, runs: list[Run], mixings: list[Mixing]) -> None:
    if len({len(run) for run in runs}) > 1:
        sizes = listing([f"{len(run):,}" for run in runs], 8)
        context.note(f"the runs keep unequal numbers of trees ({sizes}); each uses its own")
    if sampled := _sampled(runs, mixings):
        context.note(
            f"the Fréchet ESS, pseudo-ESS and tree PSRF use samples of {counted(sampled, 'tree')} "
            "a run; --exact uses all, as split frequencies, traces and parameters do"
        )


def _sampled(runs: list[Run], mixings: list[Mixing]) -> int | None:
    used = [len(m.rows) for run, m in zip(runs, mixings, strict=True) if len(m.rows) < len(run)]
    return max(used, default=None)


def _about_mixing(
    trees: TreeSet, run: Run, mixing: Mixing, order: Order, series: list[Series]
) -> Data:
    """The start of a run's row in the results."""
    own = [each.draws[each.runs.index(run.name)] for each in series if each.kind != "log"]
    never_moves = mixing.stuck and not any(np.ptp(draws) for draws in own)
    measurable = len(run) >= FEWEST_DRAWS - 1 and not never_moves
    return {
        "run": run.label,
        "name": run.name,
        "trees": len(run),
        "effective_size": order.effective_size if measurable else None,
        "autocorrelation_time": order.time if measurable else None,
        **{
            measure: None if math.isnan(value) else value
            for measure, value in zip(MEASURES, mixing.ess.tolist(), strict=True)
        },
        "references": len(mixing.references),
        "never_moves": never_moves,
        "one_topology": has_one_topology(trees, run),
    }


def _topological_ess(row: Data, mixing: Mixing) -> float:
    """What a run's split frequencies rest on; NaN if that is unknown."""
    return float(np.fmin(mixing.ess[:2].min(), row["effective_size"] or np.nan))


def _about_burnin(run: Run, start: int | None) -> Data:
    """The run's burn-in seems to end after `start` more trees."""
    if start is None or 4 * start >= 3 * len(run):
        stationary = None if start is None else False
        return {"stationary": stationary, "settles_after": None, "suggested_burnin": None}
    percent = min(math.ceil(round(100 * run.shares[start], 9)), 99)
    return {"stationary": True, "settles_after": start, "suggested_burnin": percent / 100}


def _about_splits(trees: TreeSet, comparison: Comparison, real: Bools) -> Data:
    ids, frequencies, sdsf = comparison
    worst = np.flatnonzero(sdsf > 0)[:_WORST_SPLITS]
    return {
        "asdsf": float(sdsf.mean()) if len(ids) else None,
        "max_sdsf": float(sdsf.max()) if len(ids) else None,
        "max_sdsf_beyond_chance": float(sdsf[real].max(initial=0)) if len(ids) else None,
        "compares": "clades" if trees.rooted else "splits",
        "compared": len(ids),
        "worst_splits": [
            {
                "taxa": taxa,
                "sdsf": float(sdsf[index]),
                "frequencies": frequencies[:, index].tolist(),
                "beyond_chance": bool(real[index]),
            }
            for index, taxa in zip(worst, trees.clades(ids[worst]), strict=True)
        ],
    }


def _splits_table(
    context: Context, trees: TreeSet, runs: list[Run], comparison: Comparison, real: Bools
) -> Table:
    """Worst first. Spelling out every split of a huge ladder would take gigabytes."""
    sizes = trees.split_sizes(comparison.ids)
    rows = slice(max(1, int(np.searchsorted(sizes.cumsum(), _NAMES_IN_THE_TABLE))))
    if rows.stop < len(sizes):
        context.note(
            f"the table lists the worst {rows.stop:,} of the {len(sizes):,} splits compared"
        )
    columns: Data = {"taxa": [",".join(taxa) for taxa in trees.clades(comparison.ids[rows])]}
    columns |= {"sdsf": comparison.sdsf[rows], "beyond_chance": real[rows]}
    by_run = zip(runs, comparison.frequencies[:, rows], strict=True)
    return Table(columns | {f"in {run.label}": own for run, own in by_run})


def _table(rows: list[Data], without: str = "") -> Table:
    return Table({column: [row[column] for row in rows] for column in rows[0] if column != without})
