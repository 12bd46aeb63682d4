"""What goes into the extension, and with which flags."""

import os
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pybind11

from . import toolchain
from .ninja_build import Unit, build

MODULE = "_lfh_ext"
SOURCES = Path(__file__).resolve().parents[1] / "csrc"
LANGUAGE = ["-std=c++17", f"-I{SOURCES}"]
SHARED = ["-fPIC", "-fvisibility=hidden"]
PYTHON_HEADERS = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
HOST_FOLDERS = ["host", "sampling", "features"]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mprfchw"]
X86_SETS = {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]}


def host_units(module: str, compiler: Sequence[str], defines: Sequence[str]) -> list[Unit]:
    """The bindings, and what is built once whatever the back ends."""
    command = [*compiler, *PYTHON_HEADERS, f"-DLFH_MODULE={module}", *defines]
    bindings = units_of("bindings/*.cpp", command)
    rest = [unit for folder in HOST_FOLDERS for unit in units_of(f"{folder}/*.cpp", compiler)]
    return [*bindings, *rest]


def units_of(pattern: str, command: Sequence[str], prefix: str = "") -> list[Unit]:
    return [
        Unit(f"{prefix or source.parent.name}_{source.stem}", source, command)
        for source in sorted(SOURCES.glob(pattern))
    ]


def cpu_units(compiler: Sequence[str]) -> list[Unit]:
    sets = {"baseline": [], **(X86_SETS if platform.machine() == "x86_64" else {})}
    units = [
        unit
        for name, flags in sets.items()
        for unit in units_of("cpu/**/*.cpp", [*compiler, "-O3", f"-DLFH_ISA={name}", *flags], name)
    ]
    # Their hundreds of loops are unrolled by hand; -O3 would only copy each of them several times.
    return [
        replace(unit, command=[*unit.command, "-O2"])
        if unit.source.stem in ("tiles", "hop")
        else unit
        for unit in units
    ]


def cuda_units(nvcc: str, codes: Sequence[str], flags: Sequence[str] = ()) -> list[Unit]:
    targets = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    host = [f"-Xcompiler={flag}" for flag in SHARED]
    sweep = ["-DLFH_SWEEP"] if os.environ.get("LFH_EXT_SWEEP") == "1" else []
    return units_of("cuda/*.cu", [nvcc, *LANGUAGE, "-O3", *host, *targets, *sweep, *flags])


def link(objects: Sequence[Path], flags: Sequence[str], target: Path) -> None:
    if sys.platform == "darwin":
        flags = [*flags, "-undefined", "dynamic_lookup"]
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([*toolchain.cxx(), "-shared", *objects, *flags, "-o", target], check=True)


def build_extension(folder: Path, target: Path) -> None:
    if sys.platform == "win32":
        raise RuntimeError("lfh_ext needs GCC or Clang; on Windows, install it under WSL")
    compiler = [*toolchain.cxx(), *LANGUAGE, *SHARED, "-O2"]
    openmp = toolchain.openmp_flags()
    objects, libraries, defines, cuda_build = [], [*openmp], ["-DLFH_WITH_CPU"], ""
    if cuda := toolchain.find_cuda():
        codes = toolchain.architectures(cuda.known)
        try:
            objects = build(cuda_units(cuda.nvcc, codes), folder)
        except subprocess.CalledProcessError:
            raise RuntimeError(
                "the CUDA kernels did not compile (see above); LFH_EXT_CUDA=0 builds without them"
            ) from None
        # Our copy of the CUDA runtime stays private, so it cannot clash with torch's.
        libraries += [*cuda.library_flags, "-lcudart_static", "-ldl", "-lrt", "-lpthread"]
        libraries += ["-Wl,--exclude-libs,ALL"]
        defines.append("-DLFH_WITH_CUDA")
        cuda_build = f"nvcc {cuda.version} for {', '.join(codes)}"
    defines.append(f'-DLFH_CUDA_BUILD="{cuda_build}"')
    units = [*host_units(MODULE, [*compiler, *openmp], defines), *cpu_units(compiler)]
    link([*build(units, folder), *objects], libraries, target)
