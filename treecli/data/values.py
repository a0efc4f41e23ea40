"""The kinds of value, besides trees, that pass between steps."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treecli.data.joining import names_of, rows_by_name, rows_by_position
from treecli.errors import InputError
from treecli.system.messages import Messages
from treecli.system.source import natural_order, title_of
from treecli.wording import listing

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from treecli.kernels.arrays import Bools, Floats

Items = Any  # A TreeSet, Points or Distances: things with a name for each row.

NO_GROUP = "-1"
FEWEST_SHARED = 4  # Taxa on which two trees can be compared: on fewer, unrooted ones are all alike.
_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "none", "n.d.", "?", "-", "."}
_TEXT_GUARD = re.compile(r"^'(?='*[-=+@\t\r])")


def is_missing(cell: str) -> bool:
    """Whether a cell is one of the usual marks for no value. 'Na' is sodium."""
    return cell.lower() in _MISSING and cell != "Na"


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return _TEXT_GUARD.sub("", cell)


@dataclass(frozen=True, eq=False)
class _Matrix:
    values: Floats
    rows: Sequence[str]
    columns: Sequence[str]
    source: str = ""
    _: KW_ONLY
    sampling: str = "unknown"
    about: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        """The file that it came from, as a list."""
        return [self.source]

    @property
    def title(self) -> str:
        """What sentences call it."""
        return title_of(self.sources)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.values.__array__(dtype, copy=copy)

    def to_pandas(self) -> pd.DataFrame:
        """A data frame, indexed by name, with any columns `about` the rows."""
        import pandas as pd

        frame = pd.DataFrame(self.values, pd.Index(self.rows, name="name"), list(self.columns))
        return frame.assign(**self.about)

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(max_rows=12, max_cols=12)


class Points(_Matrix):
    """A numeric table: `values` has a row for each of `rows` and a column for each of `columns`."""

    def __getitem__(self, which: Any) -> Points:
        import numpy as np

        chosen = np.atleast_1d(np.arange(len(self))[which])
        rows = [self.rows[row] for row in chosen]
        about = {name: np.asarray(column)[chosen] for name, column in self.about.items()}
        return replace(self, values=self.values[chosen], rows=rows, about=about)


@dataclass(frozen=True, eq=False)
class Distances(_Matrix):
    """Distances from each of `rows` to each of `columns`; as a step's input, square and symmetric.

    `file` is set where the values were written straight to an `.npy` file.
    """

    file: Path | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    """A group for each tree or row; matched by name where `rows` is given, else by position."""

    values: Sequence[Any] | np.ndarray
    rows: Sequence[str] | None = None
    source: str = ""
    about: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        import numpy as np

        return np.array(self.values, dtype)

    def of(self, items: Items) -> np.ndarray:
        """The group of each tree or row of `items`, in their order; -1 where it is missing."""
        import numpy as np

        values = self.as_given(items)
        # 'None' and '-' can name a group, as of those given no treatment.
        is_gap = {
            text: text == "-1.0" or (is_missing(text) and text.lower() not in ("none", "-"))
            for text in set(map(str, values.tolist()))
        }
        if values.dtype.kind not in "fO" and not any(is_gap.values()):
            return values
        kept = [-1 if x is None or is_gap[str(x)] else x for x in values.tolist()]
        return np.array([int(x) if isinstance(x, float) and x.is_integer() else x for x in kept])

    def as_given(self, items: Items) -> np.ndarray:
        """The value for each tree or row of `items`, as for a response; missing if it has none."""
        import numpy as np

        rows = np.array(self.rows_of(items), np.int64)
        values = np.array(self.values)[rows]
        if rows.min(initial=0) < 0:
            is_text = values.dtype.kind in "UO"
            values = np.where(rows < 0, "" if is_text else np.nan, values)
        return values

    def rows_of(self, items: Items) -> Sequence[int]:
        """For each tree or row of `items`, the position of its value, or -1."""
        source = self.source or "the labels"
        if self.rows is None:
            # One value too many, unlike all the others, heads a file's column.
            is_headed = bool(self.source) and self.values[0] not in self.values[1:]
            if is_headed and len(self) != len(items) and not str(self.values[0]).isdecimal():
                return [row + 1 for row in rows_by_position(len(self) - 1, items, source)]
            return rows_by_position(len(self), items, source)
        if list(self.rows) == list(names_of(items)):
            return range(len(self))
        return rows_by_name(self.rows, items, source)

    def to_pandas(self) -> pd.Series[Any]:
        """A series, indexed by name."""
        import pandas as pd

        names = pd.Index(range(len(self)) if self.rows is None else self.rows, name="name")
        return pd.Series(self.__array__(), names, name="label")

    def members(self, items: Items) -> dict[str, Bools]:
        """Which of `items` are in each group. The label -1 is no group."""
        import numpy as np

        names, codes = np.unique(self.of(items).astype(str), return_inverse=True)
        groups = sorted(enumerate(names.tolist()), key=lambda group: natural_order(group[1]))
        return {name: codes == code for code, name in groups if name != NO_GROUP}

    def two(
        self, context: Messages, trees: Items, between: Sequence[str | int] | None
    ) -> dict[str, Bools]:
        """The members of the two groups named, or else of the two largest, or of all if fewer."""
        members = self.members(trees)
        largest = sorted(members, key=lambda name: -members[name].sum())[:2]
        names = [str(name) for name in between or (name for name in members if name in largest)]
        if between and (len(names) != 2 or names[0] == names[1]):
            raise InputError(
                f"--between needs two different groups, and was given {listing(names)}"
            )
        for name in names:
            if name not in members:
                raise InputError(
                    f"{self.source or 'the groups'}: no tree is in the group '{name}'; "
                    f"use two of {listing(list(members))}"
                )
        if not between and len(members) > 2:
            context.warn(
                f"of {len(members):,} groups the two largest are compared, {' and '.join(names)}; "
                "name others with --between"
            )
        return {name: members[name] for name in names}


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length, of numbers or text."""

    columns: Mapping[str, Sequence[Any] | np.ndarray]
    source: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def numbers(self, name: str) -> Floats:
        """A column as numbers, NaN where missing. Other text raises `InputError`."""
        import numpy as np

        cells = self.columns[name]
        try:
            return np.array(
                [np.nan if isinstance(x, str) and is_missing(x) else x for x in cells], float
            )
        except ValueError as error:
            raise InputError(f"{self.source or 'the table'}, column '{name}': {error}") from None

    def to_pandas(self) -> pd.DataFrame:
        """A data frame."""
        import pandas as pd

        return pd.DataFrame({name: list(column) for name, column in self.columns.items()})

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(max_rows=12, max_cols=12)


KINDS = {
    "TreeSet": "trees",
    "Points": "points",
    "Distances": "distances",
    "Labels": "labels",
    "Table": "table",
}


def kind_of(value: object) -> str | None:
    """'trees', 'points', 'distances', 'labels' or 'table'; None for anything else."""
    own = type(value).__module__.startswith("treecli.")
    return KINDS.get(type(value).__name__) if own else None
