"""Compiles and links one shared module through a generated build.ninja."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unit:
    """One object file: `command` is the compiler with its flags."""

    name: str
    source: Path
    command: Sequence[str]


def build(units: Sequence[Unit], folder: Path) -> list[Path]:
    """Compile what is out of date, and return the object files."""
    lines = [
        "rule compile",
        "  command = $compiler -MD -MF $out.d -c $in -o $out",
        "  description = compiling $out",
        "  depfile = $out.d",
        "  deps = gcc",
    ]
    for unit in units:
        source = _escape(str(unit.source)).replace(" ", "$ ").replace(":", "$:")
        lines.append(f"build {unit.name}.o: compile {source}")
        lines.append(f"  compiler = {_escape(shlex.join(unit.command))}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "build.ninja").write_text("\n".join(lines) + "\n")
    jobs = os.environ.get("MAX_JOBS", str(min(os.cpu_count() or 1, 16)))
    targets = [f"{unit.name}.o" for unit in units]
    subprocess.run([_ninja(), "-C", str(folder), "-j", jobs, *targets], check=True)
    return [folder / target for target in targets]


def _ninja() -> str:
    if found := shutil.which("ninja"):
        return found
    import ninja  # In a virtual environment that is not activated, it is not on the PATH.

    return str(Path(ninja.BIN_DIR) / "ninja")


def _escape(text: str) -> str:
    return text.replace("$", "$$")
