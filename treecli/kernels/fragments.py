"""Compiling a function that only kernels call as far as LLVM's own language, and no further.

numba would optimise it and make machine code of it, and do so again in each of its callers, though
only the kernel's copy ever runs. That would be a quarter of a first run.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_MOST_BYTES_OPTIMISED = 12_000


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Small loops are vectorised best apart from their callers; the rest can wait."""
        if len(self._final_module.as_bitcode()) < _MOST_BYTES_OPTIMISED:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _no_entry_point(*_: Any) -> Any:
    """numba files the function under a built-in one of its own, and never calls that."""
    return [].append


class FragmentCompiler(Compiler):  # type: ignore[misc]
    """The `pipeline_class` for such functions."""

    # numba asks anew for each kind of caller: a kernel, or another such function.
    _compiled: ClassVar[dict[Any, Any]] = {}

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        fragment = _Fragment(target.codegen(), "fragment")
        super().__init__(
            typing, target.subtarget(get_executable=_no_entry_point), fragment, *others
        )

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """The function, compiled once for these types of arguments."""
        key = function, tuple(self.state.args)
        if key not in self._compiled:
            self._compiled[key] = super().compile_extra(function)
        return self._compiled[key]._replace(metadata={})
