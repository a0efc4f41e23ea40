"""The findings of `test`."""

from __future__ import annotations

from typing import Any

import numpy as np

from treecli.api import Bools, capitalised, counted, listing, with_and
from treecli_twosample.evidence import Evidence
from treecli_twosample.looks import ROOT
from treecli_twosample.outcomes import LEVEL, Comparison, Outcome

Data = dict[str, Any]

_CLEAR = 0.01
_MOST_NAMED = 4
_EFFECTS = {
    "mean": ("Means: {statistic:.3g} apart", ", or {effect_size:.2g} standard deviations"),
    "variance": ("Variances: {statistic:.3g} apart", ", a ratio of {effect_size:.3g}"),
    "spread": ("Spreads: {statistic:.3g} apart", ", a ratio of {effect_size:.3g}"),
    "energy": ("Energy: {statistic:.3g}", ", or {effect_size:.2g} of its upper limit"),
}
_IF_CHAINS = "If their order is a chain's"
_IF_NOT = "If the order means nothing"


def headline(data: Data, comparison: Comparison, evidence: Evidence) -> str:
    """The answer: one verdict, or one for each reading of the order where they disagree.

    Where chains are too short for a test, or for its silence to mean much, what was seen leads.
    """
    subject, leading = _sets(list(data["samples"].values())), comparison.leading
    first, last = comparison.outcomes[0], comparison.outcomes[-1]
    both_agree = first is not last and data["differ"] is not None
    if "separation" in data and not both_agree:
        return _with_shortage(data, _seen(data, subject, evidence), first, last)
    if both_agree or first is last:
        return f"{subject} {_verdict(data, leading)}{_sign(leading, evidence)}."
    return (
        f"{subject}, if their order is a chain's, {_verdict(data, first)}. {_IF_NOT}, they "
        f"{_verdict(data, last)}{_sign(last, evidence)}. Say which with --sampling."
    )


def _with_shortage(data: Data, seen: str, first: Outcome, last: Outcome) -> str:
    """What was seen, and why the first reading cannot say whether that is chance."""
    if first.block_size == 1:
        return f"{seen} No test is possible: one side has a single tree."
    if first is last or not last.scores:
        return f"{seen} {capitalised(_shortage(data, first))}."
    return (
        f"{seen} {_IF_CHAINS}, {_shortage(data, first)}. {_IF_NOT}, they {_verdict(data, last)}. "
        "Say which with --sampling."
    )


def details(data: Data, names: list[str], comparison: Comparison, evidence: Evidence) -> list[str]:
    """Which sets differ and in which views, marked as conditional where the readings disagree."""
    outcome = comparison.telling
    disputed = len(comparison.outcomes) > 1 and data["differ"] is None
    by_reading = {
        each.label: _about_pairs(names, each) for each in comparison.outcomes if each.pairs
    }
    sentences = by_reading.get(outcome.label, [])
    if disputed or any(own != sentences for own in by_reading.values()):
        sentences = [_given(label, each) for label, own in by_reading.items() for each in own]
    views = _about_views(outcome, evidence) if len(outcome.views) > 1 else []
    return sentences + [_given(outcome.label, each) if disputed else each for each in views]


def _given(label: str, sentence: str) -> str:
    return f"{_IF_CHAINS if label == 'chain' else _IF_NOT}: {sentence[0].lower()}{sentence[1:]}"


def _about_views(outcome: Outcome, evidence: Evidence) -> list[str]:
    """A sentence for each of several views."""
    sentences = []
    for view, p_value in outcome.views.items():
        if view in found_in(outcome):
            sign = evidence.of_view(view, outcome)
            verb = "differs" if view == "topology" else "differ"
            said = f" {verb} (p = {p_value:.3g}){sign and f': {sign}'}"
        elif view in outcome.differs_in:
            said = (
                f": the geodesic distance tells the sets apart (p = {p_value:.3g}), as topology "
                "alone would make it; the lengths of their shared edges do not"
            )
        else:
            said = f": not told apart (p = {p_value:.3g}"
            said += " by itself, but not allowing for two views)" if p_value <= LEVEL else ")"
        sentences.append(f"{capitalised(view)}{said}.")
    if "lengths" in found_in(outcome) and outcome.of_look("lengths", "ages") <= LEVEL:
        sentences += evidence.ages()
    return sentences


def found_in(outcome: Outcome) -> list[str]:
    """The views that differ in their own right. Geodesic distances respond to topology too."""
    views = outcome.differs_in
    own = min(outcome.of_look("lengths", look) for look in ("edges", "spread", "ages"))
    return views[:1] if views == ["topology", "lengths"] and own > LEVEL else views


def about_root(outcome: Outcome, places: dict[str, str]) -> str:
    """`places` describes the usual root of each of two sets."""
    where = ", and on ".join(f"{place} of {name}" for name, place in places.items())
    return (
        f"The root's place differs (p = {outcome.of_look(ROOT, ROOT):.3g}): it is on {where}. Only "
        "the trees' shape suggests that they are rooted, so this is no part of the verdict; "
        "--rooted makes it so."
    )


def differing_pairs(outcome: Outcome) -> Bools:
    """(sets, sets) whether two differ in some view."""
    least = np.min(list(outcome.pairs.values()), axis=0)
    return np.asarray((least <= LEVEL) & bool(outcome.differ))


def standing_out(outcome: Outcome) -> list[int]:
    """The sets that differ from some other, then the rest; the most remote first."""
    gaps = outcome.gaps[next(iter(outcome.differs_in or outcome.views))]
    remoteness = gaps.sum(axis=1) - gaps.diagonal()
    return list(np.lexsort((-remoteness, ~differing_pairs(outcome).any(axis=1))).tolist())


def _about_pairs(names: list[str], outcome: Outcome) -> list[str]:
    """For each view that differs, which of over two sets differ from which."""
    sentences = []
    for view in outcome.differs_in:
        differing, parts = outcome.pairs[view] <= LEVEL, list[str]()
        total = int(differing.sum()) // 2
        # Name the set in most of the pairs that are left, until none are.
        while differing.any() and len(parts) < _MOST_NAMED:
            counts = differing.sum(axis=1)
            first = max(standing_out(outcome), key=counts.__getitem__)
            others = [names[other] for other in np.flatnonzero(differing[first])]
            everyone = len(others) == len(names) - 1
            parts.append(f"{names[first]} from {'all others' if everyone else listing(others, 6)}")
            differing[first] = differing[:, first] = False
        rest = "; the table of pairs has the rest" if differing.any() else ""
        count = len(names) * (len(names) - 1) // 2
        said = f"{total:,} of the {count:,} pairs of groups differ: {'; '.join(parts)}{rest}"
        said = said if total else "no two groups differ enough to be named"
        sentences.append(f"{capitalised(_in([view]).strip())}, {said}.")
    return sentences


def about_tests(data: Data, metric: str) -> list[str]:
    """The four tests of two sets."""
    sentences = []
    for name, test in data["tests"].items():
        statistic, effect = _EFFECTS[name]
        wanted = statistic.replace(":", f" ({metric}):", 1)
        wanted += "" if test["effect_size"] is None else effect
        conditional = test["p_value"] is None or data["differ"] is None
        sentences.append((wanted + ("." if conditional else "; p = {p_value:.3g}.")).format(**test))
    return sentences


def about_method(data: Data, outcome: Outcome) -> str:
    """What was permuted."""
    units, size = outcome.units, int(outcome.units.sizes.max())
    up_to = "up to " if units.sizes.min() < size else ""
    what = f"{len(units.sizes):,} blocks of {up_to}{size:,} trees" if size > 1 else "single trees"
    if size > outcome.block_size:
        what = what.replace("blocks", "random bundles")
    if units.paired:
        what = "the labels within pairs of trees that were matched by their taxa"
    sentence = f"The p-values come from {counted(outcome.permutations, 'permutation')} of {what}"
    if outcome.label == "chain" and outcome.block_size > 1:
        sentence += f"; as chains, the sets are worth {_worth(data)} independent trees"
    return f"{sentence}."


def _sets(samples: list[Data]) -> str:
    if len(samples) == 2:
        return " and ".join(f"{s['name']} ({counted(s['trees'], 'tree')})" for s in samples)
    if len(samples) <= _MOST_NAMED:
        return with_and(s["name"] for s in samples)
    return f"The {len(samples)} groups"


def _in(views: list[str]) -> str:
    named = views[0] not in ("topology", "lengths")
    return f" by {views[0]} distance" if named else f" in {' and in '.join(views)}"


def _verdict(data: Data, outcome: Outcome) -> str:
    """The words that follow the sets' names."""
    if outcome.differ is None:
        least = max(outcome.units.least_p_value, outcome.resolution)
        cause = "trees" if outcome.units.least_p_value > LEVEL else "permutations"
        return f"cannot be told apart with so few {cause}: no p-value can be below {least:.2g}"
    p_value = f"(p = {outcome.p_value:.3g})"
    if outcome.differ:
        return f"differ{_in(found_in(outcome))} {p_value}"
    verdict = f"are not told apart{_in(list(outcome.views)).replace('and in', 'or')} {p_value}"
    rooted_apart = data["root"] is not None and data["root"]["p_value"] <= LEVEL
    return verdict + ("; only the root's place differs" if rooted_apart else "")


def _sign(outcome: Outcome, evidence: Evidence) -> str:
    """That of the first view that differs clearly, or else at all."""
    views = sorted(found_in(outcome), key=lambda view: outcome.views[view] > _CLEAR)
    sign = next(filter(None, (evidence.of_view(view, outcome) for view in views)), "")
    return sign and f": {sign}"


def _seen(data: Data, subject: str, evidence: Evidence) -> str:
    seen, signs = data["separation"], "".join(f"; {sign}" for sign in evidence.untested())
    if len(data["samples"]) > 2:
        subject = f"Of {len(data['samples'])} groups, {' and '.join(seen['sets'])}"
    return (
        f"{subject} are {seen['between']:.3g} apart on average ({seen['metric']} distance), "
        f"against {seen['within']:.3g} within a set{signs}."
    )


def _shortage(data: Data, outcome: Outcome) -> str:
    if "autocorrelation_time" not in data:
        counts = " and ".join(f"{count:,}" for count in outcome.units.counts)
        return f"they make only {counts} blocks, too few for a test; use a smaller --block-size"
    purpose = (
        f"to tell that from chance (p = {outcome.p_value:.3g})" if outcome.scores else "for a test"
    )
    return f"they are worth only {_worth(data)} independent trees, too few {purpose}"


def _worth(data: Data) -> str:
    sizes = [sample["effective_size"] for sample in data["samples"].values()]
    if len(sizes) == 2:
        return f"{sizes[0]:,.0f} and {sizes[1]:,.0f}"
    return f"{min(sizes):,.0f} to {max(sizes):,.0f}"
