// Threads for the CPU kernels, built once for the baseline instruction set.
#pragma once

#include <cstdint>

namespace lfh {

using TaskFunction = void (*)(const void* context, int64_t task, void* scratch);

// Runs tasks [0, count) in any order. Each thread has `scratch_bytes` of its own.
void run_tasks(int64_t count, int threads, int64_t scratch_bytes, TaskFunction function,
               const void* context);

template <class Task>
void parallel_for(int64_t count, int threads, int64_t scratch_bytes, const Task& task) {
  run_tasks(
      count, threads, scratch_bytes,
      [](const void* context, int64_t index, void* scratch) {
        (*static_cast<const Task*>(context))(index, scratch);
      },
      &task);
}

bool has_threads();

}  // namespace lfh
