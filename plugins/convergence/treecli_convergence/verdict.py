"""The verdict in plain words, from the step's data."""

import math

from treecli.api import clade_names, counted, percent, with_and
from treecli_convergence.checks import (
    DISAGREE,
    TOO_FEW,
    Check,
    Data,
    Limits,
    checks_of,
    disagrees,
    ess_by_distance,
    least_ess,
    severity,
    short_runs,
    shortfalls,
)
from treecli_convergence.lengths import ROOT_AGE, TREE_LENGTH

_SPLITS_NAMED = 3
_NOTABLE_SDSF = 0.02
_RELIABLE_ESS = 20  # A lower one is itself overestimated: the run has not shown its slowest moves.


def judge(data: Data, limits: Limits) -> tuple[Data, list[str], str]:
    """The verdict's keys for the data, the findings, and the plot that shows the verdict best."""
    checks, short = checks_of(data, limits), shortfalls(data, limits)
    failed = any(check.status == "fail" for check in checks)
    sizes = [run["effective_size"] for run in data["runs"]]
    verdict = {
        "converged": False if failed else True if len(data["runs"]) > 1 else None,
        "checks": [{"name": c.name, "status": c.status, "text": c.text} for c in checks],
        "ess": least_ess(data),
        "effective_size": None if None in sizes else min(sizes),
        "run_longer": _rounded_up(limits.min_ess / max(1, min(short))) if short else None,
    }
    findings = [_headline(verdict | data, checks, limits)]
    findings += [f"{check.name} ({check.status}): {check.text}." for check in checks]
    splits = [
        split for split in data["worst_splits"][:_SPLITS_NAMED] if split["sdsf"] > _NOTABLE_SDSF
    ]
    names = clade_names([split["taxa"] for split in splits])
    enough = not short and verdict["ess"] is not None
    findings += [_about_split(data, *each, enough) for each in zip(splits, names, strict=True)]
    return verdict, findings, _telling_plot(checks)


def _telling_plot(checks: list[Check]) -> str:
    """That of the failure which the headline tells first."""
    failed = [check for check in checks if check.status == "fail"]
    failed.sort(key=lambda check: (not check.reason.startswith(DISAGREE), not check.reason))
    return failed[0].plot if failed else "trace"


def _headline(data: Data, checks: list[Check], limits: Limits) -> str:
    reasons = list(
        dict.fromkeys(check.reason for check in checks if check.status == "fail" and check.reason)
    )
    kinds = {row["kind"] for row in data["parameters"]}
    if reasons:
        headline = f"Not converged: {_joined(reasons)}"
    elif data["converged"]:
        covered = ["topology", *(kind for kind in ("lengths", "ages") if kind in kinds)]
        covered += ["parameters"] if "log" in kinds else []
        headline = (
            f"Converged, as far as these checks can tell: the {len(data['runs'])} runs agree in "
            f"{with_and(covered)}, and each has enough independent samples"
        )
    else:
        headline = (
            "Undecided: a second, independent run is needed to show that no peak was missed, "
            "though this one mixes well"
        )
    figures = _figures(data, limits)
    headline += f" ({'; '.join(figures)})." if figures else "."
    if any(check.name == "Merging" for check in checks):
        headline += " A file looks merged from several runs, with their burn-in."
    elif data["run_longer"]:
        headline += _advice(data, reasons)
    elif reasons and all(reason.startswith(DISAGREE) for reason in reasons):
        headline += " Each mixes well by itself, so merely running longer may not help."
    if not reasons and (cautions := sum(check.status == "caution" for check in checks)):
        headline += f" {counted(cautions, 'check gives', 'checks give')} a caution."
    return headline


def _joined(reasons: list[str]) -> str:
    """All that the runs disagree in makes one clause."""
    what = [reason.removeprefix(DISAGREE) for reason in reasons if reason.startswith(DISAGREE)]
    others = [reason for reason in reasons if not reason.startswith(DISAGREE)]
    return "; ".join([DISAGREE + with_and(what)] * bool(what) + others)


def _figures(data: Data, limits: Limits) -> list[str]:
    figures = [] if data["asdsf"] is None else [f"ASDSF {data['asdsf']:.4f}"]
    if data["effective_size"] is not None:
        figures.append(f"effective size {data['effective_size']:,.0f}")
    by_distance, notably_less = ess_by_distance(data), 0.8 * (data["effective_size"] or 0)
    if data["run_longer"] and by_distance < min(limits.min_ess, notably_less):
        what = f"{data['metric']} distances" if data["uses_lengths"] else "topology"
        figures.append(f"ESS of {what} {by_distance:,.0f}")
    # The root's age, or else the tree's length, stands for the trees; one parameter for the logs.
    logged = [row for row in data["parameters"] if row["kind"] == "log"]
    rows = [row for row in data["parameters"] if row["name"] in (TREE_LENGTH, ROOT_AGE)][-1:]
    for row in rows + sorted(logged, key=lambda row: -severity(row, limits))[:1]:
        medians = [run["median"] for run in row["runs"]]
        if disagrees(row, limits) and len(medians) > 1:
            figures.append(f"{row['name']} {min(medians):.3g} against {max(medians):.3g}")
        elif short_runs(row, limits):
            figures.append(f"ESS of {row['name']} {row['ess']:,.0f}")
    return figures


def _advice(data: Data, reasons: list[str]) -> str:
    """The ESS grows in proportion to the length of a run that has reached its distribution."""
    factor = f"{data['run_longer']:g} times as long"
    if reasons == [TOO_FEW] and (data["ess"] or 0) >= _RELIABLE_ESS:
        often = all(run["autocorrelation_time"] == 1 for run in data["runs"])
        return f" Run about {factor}{', or sample more often' if often else ''}."
    if any(reason.startswith(DISAGREE) for reason in reasons):
        return f" If they are runs of one model, run at least {factor}."
    return f" Run at least {factor}."


def _about_split(data: Data, split: Data, name: str, enough: bool) -> str:
    """Chance is offered as an explanation only where the runs are long enough to know."""
    runs = (run["name"] for run in data["runs"])
    (low, rarest), *_, (high, commonest) = sorted(zip(split["frequencies"], runs, strict=True))
    sentence = (
        f"The {data['compares'][:-1]} {name} is in {percent(high)} of {commonest} and "
        f"{percent(low)} of {rarest} (SDSF {split['sdsf']:.3f})."
    )
    if split["beyond_chance"]:
        return f"{sentence} That is more than chance."
    return sentence + (" Monte Carlo error at their ESS could explain that." if enough else "")


def _rounded_up(factor: float) -> float:
    """To a half below 3, and else to a whole number of at most two figures."""
    step = 0.5 if factor < 3 else 10 ** max(0, int(math.log10(factor)) - 1)
    return float(math.ceil(factor / step) * step)
