"""The decorators through which all numba code is compiled and cached."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import event
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from treecli.kernels.cache import KernelCache
from treecli.kernels.fragments import FragmentCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Without its runtime numba cannot allocate, and so stops counting references to arrays,
# which otherwise costs more than the arithmetic in small functions.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {"forceinline": True, "pipeline_class": FragmentCompiler, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first call, cached, serial, without the GIL.

    A kernel allocates nothing: the caller hands it its output and scratch arrays.
    """
    return _cached(function, Compiler)


def rolled_kernel(function: Function) -> Function:
    """Like `kernel`, for loops of a few turns whose number varies. Unrolled, they are slower."""
    return _cached(function, _RolledCompiler)


class _RolledCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        binding.set_option("treecli", "-unroll-runtime=false")
        try:
            return super().compile_extra(function)
        finally:
            binding.set_option("treecli", "-unroll-runtime=true")


def _cached(function: Function, compiler: type) -> Function:
    compiled = numba.njit(nogil=True, pipeline_class=compiler, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile on every run.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled into each of them."""
    return cast(Function, register_jitable(**_INLINED)(function))


def vectorised(function: Function) -> Function:
    """Like `inline`, but sums may be regrouped so that the loop can use SIMD."""
    return cast(Function, register_jitable(fastmath={"reassoc"}, **_INLINED)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].__module__.startswith("treecli"):
            self.given = True
            logging.getLogger("treecli").info("compiling for this machine; later runs skip this")

    def on_end(self, compilation: Any) -> None:
        """numba requires both methods of a listener."""


event.register("numba:compile", _CompilationNotice())
