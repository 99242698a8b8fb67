"""Where and with what a run was made."""

import platform
import re
import shutil
import subprocess
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

PACKAGES = ("drlib", "gymnasium", "mujoco", "numba", "numpy", "stable-baselines3", "torch")
OPTIONAL_PACKAGES = ("sapien",)


@cache
def get_package_versions() -> dict[str, str]:
    """Return the version of each installed package that decides what a training computes."""
    names = [*PACKAGES, *(name for name in OPTIONAL_PACKAGES if find_spec(name))]
    return {name: version(name) for name in names}


@cache
def provenance() -> dict[str, Any]:
    """Package versions, drlib's commit (None outside a checkout) and the processor."""
    versions = {"python": platform.python_version()} | get_package_versions()
    return {"versions": versions, "commit": _commit(), "processor": _processor()}


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and shutil.which("git")):
        return None

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
        return done.stdout.strip()

    edited = git("status", "--porcelain", "drlib")
    return git("rev-parse", "--short=12", "HEAD") + ("-dirty" if edited else "")


def _processor() -> str:
    # On Linux, platform.processor() is empty or names only the architecture.
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return found[1] if found else platform.processor() or platform.machine()
