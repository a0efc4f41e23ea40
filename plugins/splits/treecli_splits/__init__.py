"""Metrics that compare splits, split frequencies, consensus trees, and what sets groups apart."""

from treecli.api import Metric, Step, hookimpl
from treecli_splits.metrics import KuhnerFelsenstein, RobinsonFoulds, WeightedRobinsonFoulds
from treecli_splits.steps import consensus, contrast, splits

TREECLI_API = 1


@hookimpl
def treecli_metrics() -> list[type[Metric]]:
    return [RobinsonFoulds, WeightedRobinsonFoulds, KuhnerFelsenstein]


@hookimpl
def treecli_analyses() -> list[Step]:
    return [splits, consensus, contrast]
