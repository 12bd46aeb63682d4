#include "host/parallel.h"

#include <algorithm>
#include <atomic>
#include <memory>

#ifdef _OPENMP
#include <omp.h>
#endif
namespace lfh {

void run_tasks(int64_t count, int threads, int64_t scratch_bytes, TaskFunction function,
               const void* context) {
  if (count == 0) return;
  if (count == 1 || !has_threads()) threads = 1;
  // Allocated out here, because an exception cannot leave a parallel region.
  constexpr int64_t kLine = 64;
  const int64_t stride = (scratch_bytes / kLine + 1) * kLine;
  const std::unique_ptr<char[]> memory(new char[threads * stride + kLine]);
  char* scratch = memory.get() + -reinterpret_cast<uintptr_t>(memory.get()) % kLine;
  if (threads == 1) {
    for (int64_t task = 0; task < count; ++task) function(context, task, scratch);
    return;
  }
#ifdef _OPENMP
  std::atomic<int64_t> next{0};
#pragma omp parallel num_threads(threads)
  for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
    function(context, task, scratch + omp_get_thread_num() * stride);
  }
#endif
}

bool has_threads() {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

}  // namespace lfh
