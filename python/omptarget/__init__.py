"""Import this before any extension that offloads, and that extension runs on the omptarget runtime.

The loader takes a library that is already loaded under a soname before it searches any path. So this
loads the runtime under each of LLVM's sonames, as `omptarget run` does for a program.
"""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

__all__ = ["prefix"]

prefix: Path = Path(__file__).resolve().parent
"""The installation, with `bin`, `lib` and `include`. Give it to CMake as `omptarget_ROOT`."""

# LLVM's runtime has no such function.
_OWN_SYMBOL = "omptarget_describe_devices"


def _loaded_as(soname: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return None


def _load() -> None:
    # In this order the runtime comes before the forwarders, which depend on it.
    files = sorted((prefix / "lib").glob("libomptarget.so*"))
    if not files:
        raise ImportError(f"there is no runtime in {prefix / 'lib'}: install omptarget with pip")
    loaded = {file: _loaded_as(file.name) for file in files}
    for library in loaded.values():
        if library is not None and not hasattr(library, _OWN_SYMBOL):
            raise ImportError(
                "LLVM's libomptarget is already loaded: import omptarget before any extension that "
                "offloads, or start Python with `omptarget run`"
            )
    # Another installation that is preloaded stays in charge, since two would not share their mappings.
    for file, library in loaded.items():
        if library is None:
            ctypes.CDLL(str(file), os.RTLD_GLOBAL)


_load()
