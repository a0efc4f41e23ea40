"""Bulk ESS and rank-normalised R-hat (Vehtari et al. 2021), as in Stan and ArviZ."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from treecli.api import Floats, integrated_time
from treecli_convergence.runs import spaced

FEWEST_DRAWS = 8  # Four in each half.

_FALSE_ALARMS = 0.01
_LARGEST_RHAT = 999.0  # Stands for infinity, where each run is constant at its own value.


class Series(NamedTuple):
    """One quantity along some runs. `kind` is 'lengths', 'ages' or 'log'.

    One that was `selected` as the worst of many has too low an ESS, so only its R-hat is judged.
    """

    name: str
    kind: str
    runs: list[str]
    draws: list[Floats]
    selected: bool = False

    @property
    def varies(self) -> bool:
        """Whether it does by more than rounding."""
        pooled = np.concatenate(self.draws)
        return bool(len(pooled) and np.ptp(pooled) > 1e-9 * abs(pooled).max())


def diagnosed(series: Series, looks: int) -> dict[str, Any]:
    """A row of the results. `looks` is the number of traces that are examined in all."""
    sizes = [_defined(bulk_ess(draws[None])) for draws in series.draws]
    shortest = min(map(len, series.draws))
    chains = np.array([draws[spaced(np.arange(len(draws)), shortest)] for draws in series.draws])
    critical = -NormalDist().inv_cdf(_FALSE_ALARMS / looks)
    return {
        "name": series.name,
        "kind": series.kind,
        "selected": series.selected,
        "ess": min((size for size in sizes if size is not None), default=None),
        "combined_ess": _defined(bulk_ess(chains)),
        "rhat": _defined(rhat(chains)),
        "runs": [
            {
                "name": run,
                "samples": len(draws),
                "median": float(np.median(draws)),
                "ess": size,
                "autocorrelated": _lag_one_score(draws) > critical,
            }
            for run, draws, size in zip(series.runs, series.draws, sizes, strict=True)
        ],
    }


def bulk_ess(chains: Floats) -> float:
    """Of (chains, draws): the ESS of the halves' normal scores. NaN if constant or too short."""
    if chains.shape[1] < FEWEST_DRAWS:
        return math.nan
    scores = _normal_scores(_halves(chains))
    return scores.size / integrated_time(scores)


def rhat(chains: Floats) -> float:
    """The greater of the split R-hats of the draws' scores and of their deviations' scores."""
    if chains.shape[1] < FEWEST_DRAWS:
        return math.nan
    halves = _halves(chains)
    folded = abs(halves - np.median(halves))
    return max(_scale_reduction(_normal_scores(each)) for each in (halves, folded))


def _scale_reduction(chains: Floats) -> float:
    """√((n - 1) / n + variance of the chains' means / mean variance within them)."""
    between, within = chains.mean(axis=1).var(ddof=1), chains.var(axis=1, ddof=1).mean()
    if within < 1e-12:
        return _LARGEST_RHAT if between > 1e-12 else 1.0
    return math.sqrt(1 - 1 / chains.shape[1] + between / within)


def _halves(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(values: Floats) -> Floats:
    """Φ⁻¹((rank - 3/8) / (n + 1/4)), where ties share their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[which].reshape(values.shape))


def _lag_one_score(draws: Floats) -> float:
    """√n ρ(1) of the normal scores, which is standard normal for independent draws."""
    scores = _normal_scores(draws)
    scores -= scores.mean()
    if (squares := scores @ scores) <= 1e-9:
        return 0.0
    return float(math.sqrt(len(draws)) * (scores[1:] @ scores[:-1]) / squares)


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
