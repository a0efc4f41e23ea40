"""Whether the samples differ, in which view and by how much, under each reading of their order."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treecli.api import Floats, Result, joint_p_value
from treecli_ddbc.discrepancy import LEVEL, ROUNDING, Measurement, Settings, Statistics
from treecli_ddbc.labelling import Chance


class Verdict(NamedTuple):
    """Under one reading: `p_value`, or None if there was no test, and each view's numbers."""

    chance: Chance
    p_value: float | None
    views: dict[str, dict[str, Any]]

    @property
    def differs_in(self) -> list[str]:
        """The views in which the samples differ."""
        return [name for name, view in self.views.items() if view["threshold"]]

    @property
    def view(self) -> str:
        """The first view that shows at least half of the difference."""
        names = self.differs_in or list(self.views)
        least = self.divergence / 2
        return next(name for name in names if self.views[name]["divergence"] >= least)

    @property
    def divergence(self) -> float:
        """A view can only hide some of a difference, so the largest estimate is the best."""
        return float(max(self.views[name]["divergence"] for name in self.differs_in or self.views))


def judge(
    measurements: Sequence[Measurement],
    chances: Sequence[Chance],
    settings: Settings,
    tested: Result | None = None,
) -> list[Verdict]:
    """A verdict for each reading; by the p-values of the step `test`, if its result is given.

    A view's p-value is at least the overall one. That is closed testing, so with two views the
    chance of naming any that does not differ stays within the level.
    """
    verdicts = []
    for index, chance in enumerate(chances):
        overall, alone = None, [1.0] * len(measurements)
        if len(chance.labellings) and tested is None:
            overall, alone = _p_values(measurements, index, chance.hidden)
        elif len(chance.labellings) and tested is not None:
            overall = tested["p_value"]
            alone = [tested["views"][each.view.name]["p_value"] or 1 for each in measurements]
        views = {}
        for each, own in zip(measurements, alone, strict=True):
            by_chance = each.by_chance[index]
            p_value = overall and max(overall, own * (own > min(alone)))
            differs = p_value is not None and p_value <= LEVEL
            estimate = _best_estimate(each.observed, by_chance, settings)
            views[each.view.name] = {
                "p_value": p_value,
                "divergence": max(estimate, each.by_one_split * differs),
                "jsd": each.jsd,
                "jsd_null": float(by_chance.published.mean()) if overall else None,
                "threshold": _threshold(by_chance, chance.hidden, settings) if differs else None,
                "sampled": each.sampled,
            }
        verdicts.append(Verdict(chance, overall, views))
    return verdicts


def _p_values(
    measurements: Sequence[Measurement], reading: int, hidden: float
) -> tuple[float, list[float]]:
    """Overall, and for each view alone."""
    observed = [_looks(each.observed)[:, 0] for each in measurements]
    # Both statistics grow by chance with the variance, of which permuted blocks lose a share.
    null = [_looks(each.by_chance[reading]) / (1 - hidden) for each in measurements]
    owners = [each.view.name for each in measurements for _ in observed[0]]
    overall = joint_p_value(np.concatenate(observed), np.vstack(null), owners)
    return overall, list(map(joint_p_value, observed, null))


def _looks(statistics: Statistics) -> Floats:
    return np.array([statistics.means.round(12), statistics.energies])


def decisive(verdicts: Sequence[Verdict]) -> tuple[Verdict, bool | None]:
    """The verdict to go by, and whether the samples differ: None if that cannot be told.

    It is the more cautious of those that have a test. What is no difference even among
    independent points is none in a chain, however short.
    """
    leading = next((each for each in verdicts if each.p_value is not None), verdicts[0])
    if verdicts[0].differs_in:
        return leading, True
    return leading, None if leading.p_value is None or verdicts[-1].differs_in else False


def _best_estimate(observed: Statistics, by_chance: Statistics, settings: Settings) -> float:
    """The larger of the estimates from usual and fine neighbourhoods, as blurring only lowers one.

    Successors in a chain, or copies, raise an estimate d to about c under permutation too. What
    is left of the scale above that is stretched: (d - c) / (1 - c / most).
    """
    estimates, most = observed.estimates[:, 0], settings.most
    if by_chance.estimates.size:
        chance = by_chance.estimates.mean(axis=1)
        usable = chance <= max(chance[0], most / 2)
        estimates = ((estimates - chance) / np.maximum(1 - chance / most, ROUNDING))[usable]
    elif settings.permutations:  # Too short a chain: fine neighbourhoods hold only successors.
        estimates = estimates[:1]
    return round(float(np.clip(estimates.max(), 0, most)), 12)


def _threshold(by_chance: Statistics, hidden: float, settings: Settings) -> float:
    """The discrepancy that chance alone seldom reaches anywhere."""
    rank = int(LEVEL * (len(by_chance.means) + 1))
    mean, peak = np.sort([by_chance.means, by_chance.peaks])[:, -rank] / (1 - hidden)
    # With few blocks, chance alone makes some neighbourhoods pure, and no point could do better.
    halfway = (mean - math.log2(min(settings.theta0, 1 - settings.theta0))) / 2
    return float(min(peak, halfway)) + ROUNDING
