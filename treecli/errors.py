"""The one error that users see, and hints that go in it."""

import contextlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from treecli.wording import listing


class InputError(ValueError):
    """Bad usage or input. The message names the file, the place, the cause and the remedy."""


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Start the message of any `InputError` raised inside with `place`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest spelling."""
    import difflib

    choices = sorted(known)
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"known: {listing(choices, 30) or 'none'}"
    return InputError(f"unknown {what} '{name}'; {hint}")


def spelling_hint(names: Sequence[str]) -> str:
    """A sentence on two names that differ only in a way that is easy to miss, or nothing."""
    blurrings = {
        "by underscores against spaces": lambda name: name.replace("_", " "),
        "in how accents are encoded": lambda name: unicodedata.normalize("NFC", name),
        "in letter case": str.casefold,
    }
    for difference, blur in blurrings.items():
        seen: dict[str, str] = {}
        for name in names:
            if (other := seen.setdefault(blur(name), name)) != name:
                return (
                    f"'{other}' and '{name}' differ only {difference}; names must match exactly. "
                )
    return ""
