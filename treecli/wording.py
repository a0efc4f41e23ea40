"""Numbers, lists and names as sentences and plots give them."""

from collections.abc import Iterable, Sequence

_ROUNDING_OF_A_SUM = 1e-9


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 tree', '2,000 trees'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """'95%'. Only none is 0% and only all is 100%: shares near them get decimals, as in '99.7%'."""
    if 0 < share < 0.01:
        return f"{max(100 * share, 0.001):.1g}%"
    if 0.99 < share < 1 - _ROUNDING_OF_A_SUM:
        return f"{min(100 * share, 99.9):.3g}%"
    return f"{share:.0%}"


def p_text(p_value: float, least: float = 1e-10) -> str:
    """'p = 0.0014'; or 'p < 1e-10' below `least`, where the test's digits mean nothing."""
    return f"p < {least:g}" if p_value < least else f"p = {p_value:.2g}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def with_and(words: Iterable[str]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def capitalised(text: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves names within as they are."""
    return text[:1].upper() + text[1:]


def shortened(name: str, most: int) -> str:
    """At most `most` characters. The middle goes, as long names tend to differ at their ends."""
    head = most // 2
    return name if len(name) <= most else f"{name[:head]}…{name[len(name) - (most - head - 1) :]}"
