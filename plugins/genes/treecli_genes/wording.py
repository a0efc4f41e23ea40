"""Words that the sentences on branches share."""

from typing import SupportsInt

from treecli.api import Order, Reading, capitalised, counted


def branch_count(count: SupportsInt) -> str:
    """'1 branch', '34 branches'."""
    return counted(int(count), "branch", "branches")


def by_reading(
    verdicts: list[str], counts: list[int], readings: dict[str, list[Reading]]
) -> list[str]:
    """Sentences from a verdict for each reading of the genes' order, and its number of branches.

    What the first, cautious, reading finds holds under both, and needs no label.
    """
    clauses, plain = Order.clauses(readings), capitalised(verdicts[0])
    if counts[0] == counts[-1]:
        return [plain]
    if counts[0]:
        return [plain, f"{clauses[-1]}, the number of such branches is {counts[-1]:,}."]
    return [f"{clause}, {verdict}" for clause, verdict in zip(clauses, verdicts, strict=True)]
