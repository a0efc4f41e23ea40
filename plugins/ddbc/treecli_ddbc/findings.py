"""The verdicts in sentences."""

from collections.abc import Sequence

from treecli.api import Order
from treecli_ddbc.discrepancy import Settings
from treecli_ddbc.pool import Pool
from treecli_ddbc.verdict import Verdict, decisive

_FEW_BLOCKS = 6
_VIEWS = {
    "topology": "topology",
    "lengths": "branch lengths",
    "raw": "the columns as given",
    "standardised": "the standardised columns",
}


def view_in_words(name: str) -> str:
    """What a view looks at."""
    return _VIEWS.get(name, f"{name} distance")


def main_findings(
    pool: Pool, verdicts: Sequence[Verdict], settings: Settings, reason: str
) -> list[str]:
    """The answer, with `reason`, a sentence on the largest difference; then each reading's."""
    (verdict, differ), cautious = decisive(verdicts), verdicts[0]
    both, noun, scale = " and ".join(pool.titles), pool.noun, f"{settings.most:.2g}"
    size = (
        f"Jensen-Shannon divergence is {_bits(verdict.divergence)} on a scale from 0 (alike) to "
        f"{scale} (no overlap)"
    )
    worth = _pair([reading.effective_size for reading in cautious.chance.readings])
    worth = f"they are worth only {worth} independent {noun}s"
    if not settings.permutations:
        return [f"Between {both} the {size}. It was not tested."]
    # A test of scarce chains misses even a wide gap, so its silence must not come first.
    is_scarce = any(reading.is_scarce for reading in cautious.chance.readings)
    is_weak = differ is False and is_scarce and len(verdicts) == 1 and not settings.block_size
    if differ is not None and not is_weak:
        few = min(verdict.chance.blocks) < _FEW_BLOCKS and not settings.block_size
        doubt = f"{'As chains' if differ else 'But'} {worth}." * few
        parts = f"{_outcome(verdict, both)}: their {size}.", doubt, reason
        return [" ".join(filter(None, parts))]
    if settings.block_size:
        return [
            f"Too few blocks to judge whether {both} differ: at --block-size "
            f"{settings.block_size:,} they hold {_pair(verdict.chance.blocks)}.",
            f"Their {size}, and was not tested. Give a smaller --block-size, or none.",
        ]
    if cautious.p_value is None or is_weak:
        seen = f"As sampled, {both} are {_separation(verdict, settings)}"
        seen += f" (Jensen-Shannon divergence {_bits(verdict.divergence)} of at most {scale})."
    else:
        seen = f"Whether {both} differ depends on what their order means."
    as_chains = f"{worth}, too few to test that"
    if cautious.p_value is not None:
        as_chains = f"{worth}, and {_outcome(cautious, 'them', 'they')}"
    if len(verdicts) == 1:
        return [f"{seen} But {as_chains}.", reason, "Longer chains would settle it."]
    outcomes = as_chains, _outcome(verdicts[1], "them", "they")
    clauses = Order.clauses(each.chance.label for each in verdicts)
    return [" ".join([seen, *map("{}, {}.".format, clauses, outcomes)]), reason]


def further_findings(pool: Pool, verdict: Verdict, settings: Settings) -> list[str]:
    """Each view's numbers, and what the order or a sample did to the test."""
    findings = []
    if len(verdict.views) > 1:
        parts = (
            f"{_bits(view['divergence'])} in {view_in_words(name)}"
            + (f" (p = {view['p_value']:.2g})" if view["p_value"] else "")
            for name, view in verdict.views.items()
        )
        findings.append(f"The divergence is {' and '.join(parts)}.")
    chance, sizes = verdict.chance, [len(pool.x), len(pool.y)]
    if verdict.p_value and chance.blocks != sizes and not settings.block_size:
        findings.append(
            f"Successive {pool.noun}s are alike, so the samples are worth "
            f"{_pair([reading.effective_size for reading in chance.readings])} independent ones, "
            "and were permuted in blocks."
        )
    if fitted := [
        f"{view['sampled']:,}{_within([name])}"
        for name, view in verdict.views.items()
        if view["sampled"]
    ]:
        findings.append(
            f"Neighbourhoods were found among a sample of the {pool.noun}s ({', '.join(fitted)}), "
            f"and each of the {sum(sizes):,} was counted at the nearest of those; --exact uses all."
        )
    return findings


def _outcome(verdict: Verdict, both: str, subject: str | None = None) -> str:
    p_value = f"(p = {verdict.p_value:.2g})"
    if verdict.differs_in:
        return f"{subject or both} differ{_within(verdict.differs_in)} {p_value}"
    where = _within(list(verdict.views), " or ")
    return f"{'no' if subject else 'No'} difference was found between {both}{where} {p_value}"


def _within(names: Sequence[str], joint: str = " and ") -> str:
    """Nothing for a table's columns as given, which go without saying."""
    if "raw" in names:
        return ""
    return " in " + joint.join(map(view_in_words, names))


def _separation(verdict: Verdict, settings: Settings) -> str:
    share = verdict.divergence / settings.most
    if share < 0.1:
        return "much alike"
    return f"{'well' if share > 0.7 else 'partly'} separated{_within([verdict.view])}"


def _bits(divergence: float) -> str:
    return f"{divergence:.2f}" if divergence > 0.005 else f"{round(divergence, 4):.1g}"


def _pair(numbers: Sequence[float]) -> str:
    return " and ".join(f"{number:,.0f}" for number in numbers)
