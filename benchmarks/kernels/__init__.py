"""The kernels' benchmark. The others share its structures, clocks and reports."""

import os
import sys
import warnings

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # The profiler would log each start and stop.
os.environ.setdefault("DGLBACKEND", "pytorch")
warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant)|Synchronization debug")

# Our results come in huge pages and are reused. These give the peers the first, and then both.
ALLOCATORS = {
    "huge_pages_seconds": {"THP_MEM_ALLOC_ENABLE": "1"},
    "reuse_seconds": {
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
        "glibc.malloc.trim_threshold=4000000000"
    },
}


def restart_with_equal_allocators() -> None:
    """Torch's results and ours then come in huge pages, and up to 4 GB of freed ones is reused."""
    variables = ALLOCATORS["reuse_seconds"] | {"LFH_EXT_POOL_MB": "4000"}
    if not variables.items() <= os.environ.items():  # They are read when a process starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | variables)
