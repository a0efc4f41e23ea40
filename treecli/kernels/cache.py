"""Compiled kernels on disk. Whatever is wrong with them, the kernel is compiled again."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from treecli.system.files import write_file

_MARKS = b"@kernel", b"@rolled", b"kernel(", b"@inline", b"@vectorised", b"intrinsic"
_SECONDS_TO_WAIT = 20


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache with a checked file for each signature, and so no index to race over."""

    def __init__(self, function: Callable[..., Any]) -> None:
        users_choice = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = cache_folder(function.__module__)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_choice
        self._cache_file = _Entries(Path(self.cache_path), self._impl.filename_base)
        self._compiling = contextlib.ExitStack()

    def load_overload(self, signature: Any, target: Any) -> Any:
        """The compiled kernel, or None. If another process is compiling it, that is waited for."""
        self._compiling.close()  # Still held if the last attempt failed to compile.
        found = self._load(signature, target)
        if found is None:
            with contextlib.suppress(Exception):
                import filelock

                lock = Path(self.cache_path, f"{self._impl.filename_base}.lock")
                self._compiling.enter_context(filelock.FileLock(lock, _SECONDS_TO_WAIT))
            if (found := self._load(signature, target)) is not None:
                self._compiling.close()
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled kernel, if the disk allows."""
        with contextlib.suppress(Exception), self._compiling:
            super().save_overload(signature, compiled)

    def _load(self, signature: Any, target: Any) -> Any:
        # numba would first import all of its compiler, a third of a small job's time. Code that is
        # already compiled needs only the runtime's symbols.
        with contextlib.suppress(Exception):
            rtsys.initialize(target)
            return self._load_overload(signature, target)


class _Entries:
    def __init__(self, folder: Path, kernel_name: str) -> None:
        self.folder, self.kernel_name = folder, kernel_name

    def save(self, key: Any, compiled: Any) -> None:
        content = dumps((key, compiled))
        write_file(self._path(key), [zlib.crc32(content).to_bytes(4), content])

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        if zlib.crc32(stored[4:]).to_bytes(4) != stored[:4]:
            return None
        stored_key, compiled = pickle.loads(stored[4:])
        return compiled if stored_key == key else None

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self.folder / f"{self.kernel_name}.{digest}.nbc"


def cache_folder(module: str) -> str:
    """A folder named for this processor and for all compiled source in the package of `module`."""
    return _package_folder(module.partition(".")[0])


@functools.cache
def _package_folder(package: str) -> str:
    host_processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    processor = None if numba.config.CPU_NAME == "generic" else host_processor
    target = numba.config.CPU_NAME, numba.config.CPU_FEATURES, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr((numba.__version__, processor, target)).encode())
    module = sys.modules[package]
    own = [
        path for folder in getattr(module, "__path__", ()) for path in Path(folder).rglob("*.py")
    ]
    lone = [Path(file)] if (file := getattr(module, "__file__", None)) else []
    host = [Path(__file__).with_name(name) for name in ("jit.py", "fragments.py", "bits.py")]
    for path in [*host, *sorted(own or lone)]:
        source = path.read_bytes()
        if any(mark in source for mark in _MARKS):
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("treecli")
    return str(Path(root, digest.hexdigest()[:16]))
