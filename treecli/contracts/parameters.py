"""Parameters read from a signature and a docstring, and the one check of their values."""

from __future__ import annotations

import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from treecli.data import values
from treecli.errors import InputError, unknown
from treecli.system.source import Source

REQUIRED = inspect.Parameter.empty

# Annotations may name TreeSet without importing it, which would import numpy.
_VALUE_TYPES = {name: getattr(values, name, None) or type(name, (), {}) for name in values.KINDS}
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Option:
    """Extra facts about a parameter, given as `Annotated[int, Option(minimum=1)]`.

    Attributes:
        flags: Further command-line spellings, such as '-B'. For a boolean, a long one is false.
        minimum: The least value allowed.
        maximum: The greatest value allowed.
        whole: For an input of trees that are no sample, such as the ends of a geodesic: the
            command's burn-in and thinning pass it by.
        formerly: The key's name in pipelines that an earlier release stored.
        among: For an input of tables: the input of trees among whose files they may be named.
            The step gets a list of them.
        help: The help, where `Args:` has none: an alias then declares an option for many steps.
    """

    flags: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    whole: bool = False
    formerly: str | None = None
    among: str | None = None
    help: str = ""


@dataclass(frozen=True)
class Parameter:
    """One parameter of a step or component. `types` are its union's members, None left out."""

    name: str
    types: tuple[Any, ...]
    default: Any
    help: str
    option: Option
    positional: bool

    @functools.cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of value it takes, if it is an input."""
        names = (getattr(member, "__name__", "") for member in self.types)
        return tuple(values.KINDS[name] for name in names if name in values.KINDS)

    @functools.cached_property
    def component(self) -> str | None:
        """The kind of component it takes, such as 'metric', if any."""
        return getattr(self.types[0], "kind", None)

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values of its `Literal` members."""
        literals = (member for member in self.types if typing.get_origin(member) is Literal)
        return tuple(choice for member in literals for choice in typing.get_args(member))

    @property
    def expects(self) -> str:
        """The values allowed, in words."""
        limits = (("at least", self.option.minimum), ("at most", self.option.maximum))
        bounds = [f"{words} {bound:,}" for words, bound in limits if bound is not None]
        return ", ".join([" or ".join(dict.fromkeys(map(_in_words, self.types))), *bounds])

    def check(self, value: Any) -> Any:
        """`value` as the declared type, or an `InputError` that says what is allowed."""
        import msgspec

        plain = value.tolist() if hasattr(value, "tolist") else value
        for member in self.types:
            try:
                return self._converted(plain, member)
            except (TypeError, ValueError, msgspec.ValidationError):
                continue
        raise InputError(f"'{self.name}' must be {self.expects}, not {value!r}")

    def _converted(self, value: Any, member: Any) -> Any:
        import msgspec

        if typing.get_origin(member) is list:
            items = value if isinstance(value, list | tuple) else [value]
            return [self._converted(item, typing.get_args(member)[0]) for item in items]
        if member is Path:
            return Path(value)
        if member is Source:
            return value if isinstance(value, Source) else Source.of_table(value)
        converted = msgspec.convert(value, member, strict=not isinstance(value, str))
        if member in (int, float):
            low = -sys.float_info.max if self.option.minimum is None else self.option.minimum
            high = sys.float_info.max if self.option.maximum is None else self.option.maximum
            if not low <= converted <= high:
                raise ValueError(value)
        return converted


@functools.cache
def parameters_of(declaration: Any) -> dict[str, Parameter]:
    """The parameters of a function or dataclass, with help from its docstring's `Args:`."""
    signature = inspect.signature(declaration).parameters
    hints = typing.get_type_hints(declaration, localns=_VALUE_TYPES, include_extras=True)
    helps = _argument_help(declaration)
    found = {}
    for name, parameter in signature.items():
        hint, option = hints[name], Option()
        if typing.get_origin(hint) is Annotated:
            hint, option = typing.get_args(hint)[:2]
        is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
        members = typing.get_args(hint) if is_union else (hint,)
        members = tuple(member for member in members if member is not type(None))
        positional = parameter.kind is not parameter.KEYWORD_ONLY
        text = helps.get(name, option.help)
        found[name] = Parameter(name, members, parameter.default, text, option, positional)
    return found


def checked(parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `given` that are among `parameters`, checked. None means not given."""
    names = [name for name in parameters if given.get(name) is not None]
    return {name: parameters[name].check(given[name]) for name in names}


def refuse_unknown(given: Iterable[str], known: Iterable[str], what: str = "key") -> None:
    """Raise for the first of `given` that is not `known`."""
    allowed = set(known)
    for name in given:
        if name not in allowed:
            raise unknown(what, name, allowed)


def description(declaration: Any) -> str:
    """A docstring up to its `Args:`."""
    return (inspect.getdoc(declaration) or "").split("\nArgs:")[0].strip()


def _argument_help(declaration: Any) -> dict[str, str]:
    helps = {}
    for owner in reversed(getattr(declaration, "__mro__", [declaration])):
        section = inspect.cleandoc(owner.__doc__ or "").partition("\nArgs:")[2]
        for name, text in re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE):
            helps[name] = " ".join(text.split())
    return helps


def _in_words(member: Any) -> str:
    if typing.get_origin(member) is Literal:
        return "one of " + ", ".join(map(str, typing.get_args(member)))
    if typing.get_origin(member) is list:
        return f"a list, each item {_in_words(typing.get_args(member)[0])}"
    alternatives = map(_in_words, typing.get_args(member))
    return _TYPE_WORDS.get(member) or " or ".join(alternatives) or "a path"
