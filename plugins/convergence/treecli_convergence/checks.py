"""Each check of the runs, from the step's data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from treecli.api import counted, listing
from treecli_convergence.traces import NOTABLE_BURNIN

Data = dict[str, Any]

_GOOD_ASDSF = 0.01
_USUAL_SDSF = 0.1  # A stricter limit is taken at its word.
_GOOD_ESS = 500
_GOOD_RHAT = 1.01
_CHANCE_OF_RHAT = 5  # Exceeded with probability 0.0004 by two runs, and 0.014 by one.
_CHANCE_OF_WORST_RHAT = 8  # With probability 0.000006 by two runs: 1% among 1,700 edges.
_ERRORS_OF_PSRF = 3
_MOST_NAMED = 4
_MOST_LOGGED = 16
_MEASURES = {
    "frechet_ess": "Fréchet",
    "median_pseudo_ess": "median pseudo",
    "min_pseudo_ess": "minimum pseudo",
}
_KINDS = {"lengths": "Lengths", "ages": "Ages", "log": "Parameters"}
DISAGREE = "the runs disagree in "
TOO_FEW = "there are too few independent samples"


@dataclass(frozen=True)
class Limits:
    """What passes; see the step's options."""

    max_asdsf: float
    max_sdsf: float
    min_ess: float
    psrf_tolerance: float


class Check(NamedTuple):
    """`reason` is the few words that a failure adds to the verdict, and `plot` shows it."""

    name: str
    status: Literal["fail", "caution", "pass", "undefined"]
    text: str
    reason: str = ""
    plot: str = "trace"


def checks_of(data: Data, limits: Limits) -> list[Check]:
    """All of them, in the order in which their failures are told."""
    return [
        *_movement(data),
        *_agreement(data, limits),
        _size(data, limits),
        *_parameters(data, limits),
        _burnin(data),
    ]


def shortfalls(data: Data, limits: Limits) -> list[float]:
    """Every effective size that fails.

    The ESS of 250 independent draws is estimated under 200 one time in six. So where a run has
    enough samples, a low estimate counts only if their autocorrelation is significant.
    """
    sizes = [_tree_ess(run) for run in data["runs"] if _has_too_few_trees(run, limits)]
    return sizes + [run["ess"] for row in data["parameters"] for run in short_runs(row, limits)]


def least_ess(data: Data) -> float | None:
    """Of any run, in its trees or in any parameter. None if some run has none."""
    if any(run["effective_size"] is None for run in data["runs"]):
        return None
    sizes = [row["ess"] for row in data["parameters"] if row["ess"] and not row["selected"]]
    return float(min(*map(_tree_ess, data["runs"]), *sizes, math.inf))


def ess_by_distance(data: Data) -> float:
    """The least Fréchet ESS or median pseudo-ESS of any run; infinite if none has one."""
    sizes = (run[key] for run in data["runs"] for key in ("frechet_ess", "median_pseudo_ess"))
    return float(min(filter(None, sizes), default=math.inf))


def severity(row: Data, limits: Limits) -> float:
    """Orders the parameters: those on which runs disagree, and then those of least ESS."""
    if disagrees(row, limits):
        return float(row["rhat"])
    return -math.inf if row["selected"] else -float(row["ess"] or math.inf)


def _tree_ess(run: Data) -> float:
    """The minimum pseudo-ESS is left out: as the least of many estimates it is always low."""
    sizes = (run[key] for key in ("effective_size", "frechet_ess", "median_pseudo_ess"))
    return float(min(size for size in sizes if size is not None))


def _has_too_few_trees(run: Data, limits: Limits) -> bool:
    if run["effective_size"] is None:
        return False
    counts = run["autocorrelation_time"] > 1 or run["trees"] < limits.min_ess
    return counts and _tree_ess(run) < limits.min_ess


def short_runs(row: Data, limits: Limits) -> list[Data]:
    """The runs in which a series' ESS fails; see `shortfalls`."""
    return [
        run
        for run in row["runs"]
        if (run["ess"] or math.inf) < limits.min_ess
        and not row["selected"]
        and (run["autocorrelated"] or run["samples"] < limits.min_ess)
    ]


def disagrees(row: Data, limits: Limits) -> bool:
    """Whether R-hat is over its limit; where chance might explain that, by more than it would.

    By chance, (R-hat² - 1) times the ESS of a half-run is χ²(k) / k - 1, for k + 1 half-runs.
    """
    rhat, ess = row["rhat"] or 1, row["ess"] or math.inf
    excess = (rhat**2 - 1) * ess / 2
    if row["selected"]:
        beyond_chance = len(row["runs"]) > 1 and excess > _CHANCE_OF_WORST_RHAT
    else:
        beyond_chance = ess >= limits.min_ess or excess > _CHANCE_OF_RHAT
    return bool(rhat > 1 + limits.psrf_tolerance and beyond_chance)


def _movement(data: Data) -> Iterator[Check]:
    stuck = [run["name"] for run in data["runs"] if run["never_moves"]]
    fixed = [run["name"] for run in data["runs"] if run["one_topology"] and run["trees"] > 1]
    if stuck:
        text = f"all trees kept of {listing(stuck)} are the same"
        yield Check("Movement", "fail", text, "a run never moves")
    elif fixed:
        yield Check("Movement", "caution", f"only the lengths change in {listing(fixed)}")
    if data["copies"]:
        pairs = listing([f"{copy} repeats {original}" for original, copy in data["copies"]])
        text = f"{pairs}, so their agreement shows nothing. Give each run its own seed"
        yield Check("Independence", "fail", text, "a run is a copy of another")
    for run in data["runs"]:
        if run["looks_merged"]:
            text = (
                f"{run['name']} looks like runs that were merged with their burn-in, as "
                f"{run['looks_merged']}. If so, only the first lost it; give the runs' own files"
            )
            yield Check("Merging", "caution", text)


def _agreement(data: Data, limits: Limits) -> Iterator[Check]:
    if len(data["runs"]) == 1:
        yield Check("ASDSF and tree PSRF", "undefined", "they compare runs, and there is one")
        return
    reason, kind = f"{DISAGREE}topology", data["compares"][:-1]
    if (asdsf := data["asdsf"]) is None:
        yield Check("ASDSF", "caution", f"undefined, as no {kind} reaches --min-frequency")
    else:
        text = (
            f"{asdsf:.4f} over {counted(data['compared'], kind)}; the limit is "
            f"{limits.max_asdsf:g}, and under {min(_GOOD_ASDSF, limits.max_asdsf):g} is very good"
        )
        status = _status(asdsf > limits.max_asdsf, asdsf > _GOOD_ASDSF)
        yield Check("ASDSF", status, text, reason, "split-frequencies")
        # Among many splits, chance alone takes one past the usual limit even in good runs.
        text = f"{data['max_sdsf']:.4f}; the limit is {limits.max_sdsf:g}"
        outside = data["max_sdsf"] > limits.max_sdsf
        excused = max(data["max_sdsf_beyond_chance"], _USUAL_SDSF) <= limits.max_sdsf
        # In runs that are too short it still fails, but as their shortness, not as disagreement.
        cause = "" if excused else reason
        excused &= least_ess(data) is not None and not shortfalls(data, limits)
        if outside and excused:
            text += f", but among so many {kind}s Monte Carlo error could explain it"
        status = _status(outside and not excused, outside)
        yield Check("Max SDSF", status, text, cause, "split-frequencies")
    if (psrf := data["psrf"]) is None:
        yield Check("Tree PSRF", "undefined", "a run has no spread")
    else:
        text = "{:.3f}, from {} to {}".format(psrf, *data["psrf_runs"])
        text += f"; it should be within {limits.psrf_tolerance:g} of 1"
        outside = abs(psrf - 1) > limits.psrf_tolerance
        real = abs(math.log(psrf)) > _ERRORS_OF_PSRF * data["psrf_log_error"]
        if outside and not real:
            text += ", but it rests on too few independent trees to count"
        if data["uses_lengths"]:
            reason = f"the runs disagree by {data['metric']} distance"
        yield Check("Tree PSRF", _status(outside and real, outside), text, reason)


def _size(data: Data, limits: Limits) -> Check:
    runs = data["runs"]
    if stuck := [run["name"] for run in runs if run["never_moves"]]:
        return Check("ESS", "fail", f"there is no variance in {listing(stuck)}", "ESS undefined")
    if short := [run["name"] for run in runs if run["effective_size"] is None]:
        return Check("ESS", "fail", f"too few trees in {listing(short)}", "there are too few trees")
    failing = [run for run in runs if _has_too_few_trees(run, limits)]
    worst = min(failing or runs, key=_tree_ess)
    text = (
        f"{worst['name']} has an effective size of {worst['effective_size']:,.0f} in "
        f"{counted(worst['trees'], 'tree')}, over topology and lengths"
    )
    if worst["frechet_ess"] is not None:
        values = ", ".join(f"{words} {worst[key]:,.0f}" for key, words in _MEASURES.items())
        text += f" (ESS by {data['metric']} distance: {values})"
    text += f"; {limits.min_ess:g} is needed"
    if limits.min_ess < _GOOD_ESS:
        text += f", and {_GOOD_ESS} is good"
    if not failing and _tree_ess(worst) < limits.min_ess:
        text += ". No autocorrelation shows, so the lower figure is put down to chance"
    if data["references_sampled"]:
        text += f". Pseudo-ESS and PSRF use a sample of {max(r['references'] for r in runs):,} "
        text += "reference trees a run"
    least = min(min(_tree_ess(run), run["min_pseudo_ess"] or math.inf) for run in runs)
    doubtful = _tree_ess(worst) < _GOOD_ESS or least < limits.min_ess
    # If the distances mix well, the effective size is low for the lengths or ages.
    by_lengths = ess_by_distance(data) >= limits.min_ess and data["parameters"]
    plot = "parameters" if by_lengths else "trace"
    return Check("ESS", _status(bool(failing), doubtful), text, TOO_FEW, plot)


def _parameters(data: Data, limits: Limits) -> Iterator[Check]:
    """One check for each kind of series."""
    for kind, name in _KINDS.items():
        rows = [row for row in data["parameters"] if row["kind"] == kind and row["ess"]]
        apart = [
            row for row in data["parameters"] if row["kind"] == kind and disagrees(row, limits)
        ]
        short = sorted((row for row in rows if short_runs(row, limits)), key=lambda row: row["ess"])
        if apart:
            yield _apart(name, apart, limits)
        if short:
            yield _short(name, short, limits)
        if rows and not (apart or short):
            slowest = min(rows, key=lambda row: (row["selected"], row["ess"]))
            furthest = max(rows, key=lambda row: row["rhat"] or 1)
            text = (
                f"the least ESS is {slowest['ess']:,.0f} ({slowest['name']}), and the greatest "
                f"R-hat {furthest['rhat'] or 1:.3f} ({furthest['name']})"
            )
            doubtful = slowest["ess"] < limits.min_ess or (furthest["rhat"] or 1) > _GOOD_RHAT
            yield Check(name, _status(False, doubtful), text)


def _short(name: str, rows: list[Data], limits: Limits) -> Check:
    """`rows` come slowest first."""
    text = f"the ESS of {rows[0]['name']} is {_by_run(rows[0], 'ess', ',.0f')}"
    text += f"; {limits.min_ess:g} is needed"
    if rows[1:] and rows[0]["kind"] == "log":
        others = [f"{row['name']} ({row['ess']:,.0f})" for row in rows[1:]]
        text += f". Also short: {listing(others, _MOST_LOGGED)}"
    return Check(f"{name}, ESS", "fail", text, TOO_FEW, "parameters")


def _apart(name: str, rows: list[Data], limits: Limits) -> Check:
    """Told by the first that is nearly the worst: the root says more than some clade."""
    greatest = max(row["rhat"] for row in rows)
    row = next(row for row in rows if row["rhat"] - 1 >= 0.5 * (greatest - 1))
    text = (
        f"R-hat is {row['rhat']:.2f} for {row['name']}, with median {_by_run(row, 'median', '.4g')}"
        f"; the limit is {1 + limits.psrf_tolerance:g}"
    )
    if others := [other["name"] for other in rows if other is not row and other["kind"] == "log"]:
        text += f". It is also exceeded by {listing(others, _MOST_NAMED)}"
    what = row["name"] if row["kind"] == "log" else row["kind"]
    reason = DISAGREE + what if len(row["runs"]) > 1 else "a run is not stationary"
    return Check(f"{name}, R-hat", "fail", text, reason, "parameters")


def _by_run(row: Data, key: str, style: str) -> str:
    known = [run for run in row["runs"] if run[key] is not None]
    return listing([f"{run[key]:{style}} in {run['name']}" for run in known], _MOST_NAMED)


def _burnin(data: Data) -> Check:
    runs = data["runs"]
    if drifting := [run["name"] for run in runs if run["stationary"] is False]:
        text = f"the trace of {listing(drifting)} is not level before its last quarter. Run longer"
        return Check("Burn-in", "fail", text, "a run is not stationary")
    if data["suggested_burnin"] is None:
        return Check("Burn-in", "undefined", "there are too few trees to suggest one")
    late = max(runs, key=lambda run: run["settles_after"] / run["trees"])
    text = "no trace calls for more"
    if late["settles_after"]:
        text = f"the trace of {late['name']} levels off after {late['settles_after']:,} of the "
        text += f"{late['trees']:,} trees kept"
    notable = late["settles_after"] > NOTABLE_BURNIN * late["trees"]
    advice = f"{text}; --burnin {data['suggested_burnin']:g} is suggested"
    return Check("Burn-in", _status(False, notable), advice)


def _status(fails: bool, doubtful: bool = False) -> Literal["fail", "caution", "pass"]:
    return "fail" if fails else "caution" if doubtful else "pass"
