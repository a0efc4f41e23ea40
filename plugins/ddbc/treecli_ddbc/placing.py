"""Fitting a large pool on a sample: every other point counts at its nearest sampled site.

The sample is drawn without the labels, so permutations stay exact, and all labels still count.
"""

from typing import NamedTuple, cast

import numpy as np

from treecli.api import Bools, Context, Floats, Ints, Points, TreeSet
from treecli_ddbc.spaces import Between, pairs_of, scale_locally
from treecli_ddbc.survey import graph_radii
from treecli_ddbc.views import View, first_points

# Budgets, in pairs. Points and split counts are quick; a lower bound is nearly so.
_QUICK_PAIRS, _BOUNDED_PAIRS, _OTHER_PAIRS = 10_000**2, 5e7, 2_500**2
_MOST_FLAT_SITES = 100_000  # A k-d tree finds their neighbours without most pairs.
_FEWEST_FITTED = 500


class Placement(NamedTuple):
    """Each point's site, a point of each site, and the points that are a sample of true sites."""

    sites: Ints
    firsts: Ints
    sample: Bools


def exactly(view: View) -> Placement:
    """Every distinct point is a site."""
    return Placement(view.sites, first_points(view.sites), np.ones(len(view.sites), np.bool_))


def place(context: Context, view: View, taken: Ints, neighbours: int | None) -> Placement:
    """The sites that the budget allows, `taken` points first; `neighbours` scales locally."""
    whole = exactly(view)
    distinct, metric = len(whole.firsts), view.metric
    budget: float = _QUICK_PAIRS if metric is None or view.name == "topology" else _OTHER_PAIRS
    if distinct**2 <= budget or (view.is_flat and distinct <= _MOST_FLAT_SITES):
        return whole
    most = budget**0.5
    if metric is not None and metric.lower_bound:
        name, options = metric.lower_bound
        budget, metric = max(budget, _BOUNDED_PAIRS), context.component("metric", name, **options)
    count = int(min(max(budget / distinct, _FEWEST_FITTED), most))

    rng = context.rng("sample")
    order = np.r_[
        rng.permutation(taken), rng.permutation(np.setdiff1d(range(len(view.sites)), taken))
    ]
    arrivals = np.sort(first_points(view.sites[order]))[:count]
    fitted, sample = np.sort(view.sites[order[arrivals]]), np.zeros(len(order), np.bool_)
    sample[order[: arrivals[-1] + 1]] = True

    anchors, radii = view.at(whole.firsts[fitted]), None
    if neighbours:
        within = pairs_of(anchors, anchors, metric)
        radii = np.concatenate(list(context.map(_radii, (within, neighbours), within.strips())))
    # Where few trees repeat, placing them all costs less than a copy of the distinct ones.
    is_copied = isinstance(view.items, Points) or 2 * distinct < len(order)
    pairs = pairs_of(
        view.at(whole.firsts) if is_copied else cast(TreeSet, view.items), anchors, metric
    )
    found = context.map(_nearest, (pairs, neighbours, radii), pairs.strips(), "placing")
    nearest = np.concatenate(list(found))[slice(None) if is_copied else whole.firsts]
    nearest[fitted] = np.arange(count)
    return Placement(nearest[view.sites], whole.firsts[fitted], sample)


def _radii(shared: tuple[Between, int], rows: range) -> Floats:
    pairs, neighbours = shared
    return graph_radii(pairs.strip(rows), neighbours)


def _nearest(shared: tuple[Between, int | None, Floats | None], rows: range) -> Ints:
    pairs, neighbours, radii = shared
    values = pairs.strip(rows)
    if neighbours and radii is not None:
        scale_locally(values, graph_radii(values, neighbours), radii)
    return values.argmin(axis=1)  # type: ignore[no-any-return]
