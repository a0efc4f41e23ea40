"""Joining the rows of a table to trees or points: by name, and by position only without names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from treecli.errors import InputError, spelling_hint
from treecli.wording import counted, listing


def names_of(items: Any) -> Sequence[str]:
    """The label of each tree, or the name of each row."""
    return items.labels if hasattr(items, "records") else items.rows  # type: ignore[no-any-return]


def has_names(items: Any) -> bool:
    """Whether trees or rows have names of their own, and not just their positions."""
    if hasattr(items, "records"):
        return bool(items.records["name"].astype(bool).any())
    return any(name != str(index) for index, name in enumerate(items.rows))


def spellings(items: Any) -> list[Sequence[str]]:
    """The ways in which a table may name `items`: as results do, bare, or by their files."""
    found = [names_of(items)]
    if hasattr(items, "records") and len(items.sources) == 1:  # As among other files.
        file = PurePath(items.sources[0]).name
        found.append([f"{file}:{label}" for label in items.labels])
    elif hasattr(items, "records"):
        found.append(items.records["name"].tolist())
        if len(items.sources) == len(items):
            found += [items.sources, [PurePath(source).name for source in items.sources]]
    return found


def rows_by_name(keys: Sequence[str], items: Any, source: str) -> list[int]:
    """For each of `items`, the row with its name, or -1."""
    numbers = sorted(int(key) for key in keys if key.isdecimal())
    if (
        not has_names(items)
        and numbers == [*range(1, len(numbers) + 1)]
        and len(keys) <= len(numbers) + 1 > 1
    ):
        order = sorted((int(key), row) for row, key in enumerate(keys) if key.isdecimal())
        return [order[position][1] for position in rows_by_position(len(order), items, source)]
    rows = {key: row for row, key in enumerate(keys) if key}
    names = max(spellings(items), key=lambda names: sum(name in rows for name in names))
    wanted = set(names)
    for name, count in Counter(key for key in keys if key in wanted).most_common(1):
        if count > 1:
            raise InputError(f"{source}: '{name}' is listed twice")
    absent, spare = sorted(wanted - rows.keys()), sorted(rows.keys() - wanted)
    if hint := absent and spare and spelling_hint([*absent, *spare]):
        raise InputError(f"{source}: {hint}")
    if len(absent) == len(wanted):
        raise InputError(
            f"{source} names {listing(keys, 3)}, and the input has {listing(names, 3)}; "
            "use these names, or a single column in file order"
        )
    return [rows.get(name, -1) for name in names]


def rows_by_position(count: int, items: Any, source: str) -> Sequence[int]:
    """For each of `items`, its row among `count` that have no names."""
    if count == len(items):
        return range(count)
    if hasattr(items, "records") and len(items.sources) == 1:
        numbers = items.records["number"]
        if count == numbers.max() + 1:  # Rows for the whole file, before burn-in.
            return numbers.tolist()  # type: ignore[no-any-return]
    raise InputError(
        f"{source}: {counted(count, 'label')} for {counted(len(items), 'item')}; "
        "give one label each, or two columns: name and group"
    )
