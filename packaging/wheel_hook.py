"""Puts an installation of the runtime inside the wheel's `omptarget` package."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Installation(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("omptarget cannot be installed as editable: leave out -e")
        # `cargo xtask package` has one ready.
        prefix = os.environ.get("OMPTARGET_WHEEL_PREFIX") or self._install()
        build_data["force_include"][prefix] = "omptarget"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + self._xtask("wheel-platform", prefix)

    def _install(self) -> str:
        # Removed when the hook is.
        self._folder = tempfile.TemporaryDirectory()
        self._xtask("install", "--prefix", self._folder.name)
        return self._folder.name

    def _xtask(self, *arguments: str) -> str:
        if shutil.which("cargo") is None:
            raise RuntimeError("building omptarget needs Rust, and cargo is not on PATH")
        return subprocess.check_output(["cargo", "xtask", *arguments], cwd=self.root, text=True).strip()
