// Large CPU results, in huge pages that are kept for reuse. They reach torch through DLPack.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "bindings/dlpack.h"
#include "bindings/python.h"

namespace lfh {
namespace {

constexpr size_t kHugePage = 2 << 20, kRememberedSizes = 256;
constexpr int kMostDimensions = 8;

struct Pages {
  void* data;
  size_t size;
};

class Pool {
 public:
  Pages take(size_t size, size_t idle_limit, size_t grown_limit) {
    size += -size % kHugePage;
    {
      const std::lock_guard lock(mutex);
      idle_limit_ = std::clamp(idle_limit_, idle_limit, grown_limit);
      // The latest first: it may still be in the cache.
      for (auto pages = idle_.end(); pages != idle_.begin();) {
        const Pages found = *--pages;
        if (found.size < size || found.size - size > size / 4) continue;
        idle_.erase(pages);
        idle_bytes_ -= found.size;
        return found;
      }
      // A step that asks again for what was just released is repeating, and gets room to keep it.
      // Any other size ends that.
      const auto again = std::find(released_.begin(), released_.end(), size);
      idle_limit_ =
          again == released_.end() ? idle_limit : smaller(idle_limit_ + size, grown_limit);
      if (again != released_.end()) released_.erase(again);
    }
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef MADV_HUGEPAGE
    if (data != MAP_FAILED) madvise(data, size, MADV_HUGEPAGE);
#endif
    return {data == MAP_FAILED ? nullptr : data, size};
  }

  void give_back(Pages pages) {
    const std::lock_guard lock(mutex);
    if (pages.size > idle_limit_) return release(pages);
    idle_.push_back(pages);
    for (idle_bytes_ += pages.size; idle_bytes_ > idle_limit_; idle_.erase(idle_.begin())) {
      release(idle_.front());
      idle_bytes_ -= idle_.front().size;
    }
  }

  size_t idle_bytes() const { return idle_bytes_; }

  std::mutex mutex;

 private:
  void release(Pages pages) {
    munmap(pages.data, pages.size);
    if (released_.size() == kRememberedSizes) released_.erase(released_.begin());
    released_.push_back(pages.size);
  }

  std::vector<Pages> idle_;
  std::vector<size_t> released_;
  size_t idle_bytes_ = 0, idle_limit_ = 0;
};

Pool& pool = *new Pool;  // Never destroyed: tensors may outlive the module.

// It begins as DLPack's DLManagedTensor does.
struct Lease : dlpack::Tensor {
  Lease() : Tensor{nullptr, dlpack::kCpu, 0, 0, 0, 0, 1, sizes, steps, 0} {}

  void* context = nullptr;
  void (*release)(Lease*) = [](Lease* lease) {
    pool.give_back(lease->pages);
    delete lease;
  };

  Pages pages;
  int64_t sizes[kMostDimensions], steps[kMostDimensions];
};

// A capsule for `from_dlpack`, which renames it when it takes the memory over.
py::object lease(const py::tuple& shape, int type_code, int type_bytes, size_t bytes,
                 size_t idle_limit, size_t growth) {
  auto made = std::make_unique<Lease>();
  made->dimensions = shape.size();
  if (made->dimensions > kMostDimensions) throw py::value_error("too many dimensions");
  for (int64_t axis = made->dimensions - 1, step = 1; axis >= 0; step *= made->sizes[axis--]) {
    made->sizes[axis] = shape[axis].cast<int64_t>();
    made->steps[axis] = step;
  }
  made->type_code = type_code;
  made->type_bits = 8 * type_bytes;
  made->pages = pool.take(bytes, idle_limit, growth * idle_limit);
  if (!(made->data = made->pages.data)) return py::none();
  return py::reinterpret_steal<py::object>(
      PyCapsule_New(made.release(), "dltensor", [](PyObject* capsule) {
        if (!PyCapsule_IsValid(capsule, "dltensor")) return;
        auto* unused = static_cast<Lease*>(PyCapsule_GetPointer(capsule, "dltensor"));
        unused->release(unused);
      }));
}

}  // namespace

void define_pool(py::module_& module) {
  // A child process must not inherit the lock from a thread that it does not have.
  pthread_atfork([] { pool.mutex.lock(); }, [] { pool.mutex.unlock(); },
                 [] { pool.mutex.unlock(); });
  module.def("lease", lease);
  module.def("idle_bytes", [] { return pool.idle_bytes(); });
}

}  // namespace lfh
