"""Builds the .cu files into a test-only module that runs on the emulator, under ASan and UBSan."""

import os
import subprocess
import sysconfig
from pathlib import Path

from buildtools import extension, ninja_build, toolchain

MODULE = "_lfh_ext_emulated"
HEADER = Path(__file__).with_name("cuda_emulator.h")
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COMPILER = [
    *toolchain.cxx(),
    *extension.LANGUAGE,
    *extension.SHARED,
    *["-fno-strict-aliasing", "-fcf-protection=none", "-U_FORTIFY_SOURCE"],
]
# Compiling takes longer than running, and checks that are calls compile in half the time.
QUICKLY = ["-Og", "-g1", "--param=asan-instrumentation-with-call-threshold=0"]
AS_CUDA = [*COMPILER, *SANITIZE, *QUICKLY, "-x", "c++", "-include", str(HEADER)]


def build_module(folder):
    defines = ["-DLFH_WITH_CUDA", '-DLFH_CUDA_BUILD="emulated"']
    host = extension.host_units(MODULE, COMPILER, defines)
    units = extension.units_of("cuda/*.cu", AS_CUDA) + host
    target = folder / (MODULE + sysconfig.get_config_var("EXT_SUFFIX"))
    extension.link(ninja_build.build(units, folder), SANITIZE, target)
    return target


def runtime_library(name):
    """The compiler's own copy of a library, or None."""
    command = [*toolchain.cxx(), f"-print-file-name={name}"]
    path = Path(subprocess.run(command, text=True, capture_output=True, check=True).stdout.strip())
    return path if path.is_absolute() else None


def environment(order):
    # ASan must load first, and needs libstdc++ beside it to see exceptions.
    return os.environ | {
        "LD_PRELOAD": f"{runtime_library('libasan.so')} {runtime_library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0",
        "LFH_EMULATOR_ORDER": order,
        "OMP_NUM_THREADS": "1",
    }
