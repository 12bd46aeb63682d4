#!/usr/bin/env bash
# Checks a real GPU in under 10 minutes, in an environment that already holds torch and the
# build and test requirements. Name stages to run only those: build tests sanitizers benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."

build() {
  local own="print('%d.%d' % __import__('torch').cuda.get_device_capability())"
  TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-$(python -c "$own")}" LFH_EXT_CUDA=1 \
    python -m pip install --quiet --no-build-isolation --no-deps --force-reinstall .
  python -c "import _lfh_ext; print(_lfh_ext.cuda_build)"
}

tests() {
  python -m pytest -q -k "cuda and not emulator"
}

sanitizers() {
  local tool running=()
  for tool in memcheck racecheck initcheck synccheck; do
    # initcheck must also see torch's kernels, which write our inputs.
    local ours=(--kernel-name kns=3lfh)
    [ "$tool" != initcheck ] || ours=()
    # Without torch's caching allocator, each tensor has bounds of its own and starts unwritten.
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 \
      compute-sanitizer --tool "$tool" "${ours[@]}" --error-exitcode 1 --print-limit 5 \
      python -m pytest -q tests/kernels/test_execution.py -k in_every_layout 2>&1 |
      sed -u "s/^/$tool: /" &
    running+=($!)
  done
  for job in "${running[@]}"; do wait "$job"; done
}

benchmark() {
  python benchmarks/kernels.py --device cuda
}

stages=("$@")
[ $# -gt 0 ] || stages=(build tests sanitizers benchmark)
for stage in "${stages[@]}"; do
  echo "== $stage"
  "$stage"
  echo "== $stage passed, ${SECONDS}s in"
done
