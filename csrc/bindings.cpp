// Python's view of the kernels. Tensors arrive as objects with `data_ptr()`, already checked.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "common/kernels.h"
#include "cuda/compress.h"
#include "cuda/tuning.h"
#include "features/features.h"
#include "host/compress.h"
#include "host/isa.h"
#include "host/parallel.h"
#include "sampling/negatives.h"
#include "sampling/neighbours.h"

namespace py = pybind11;
using namespace lfh;

namespace {

int64_t call_for_integer(py::handle object, py::handle method) {
  const auto result =
      py::reinterpret_steal<py::object>(PyObject_CallMethodNoArgs(object.ptr(), method.ptr()));
  if (!result) throw py::error_already_set();
  return result.cast<int64_t>();
}

template <class T = void>
T* address_of(py::handle tensor) {
  static const py::handle name = PyUnicode_InternFromString("data_ptr");
  return tensor.is_none() ? nullptr : reinterpret_cast<T*>(call_for_integer(tensor, name));
}

// Hands Python's arguments out in order, each converted to the type of the field that takes it.
class Arguments {
 public:
  explicit Arguments(const py::tuple& items) : items_(items) {}

  template <class T>
  T next() {
    if (used_ == items_.size()) throw py::type_error("too few arguments for this build's kernel");
    const py::handle item = PyTuple_GET_ITEM(items_.ptr(), used_++);
    if constexpr (std::is_pointer_v<T>) {
      return address_of<std::remove_pointer_t<T>>(item);
    } else if constexpr (std::is_same_v<T, Scalars>) {
      static const py::handle name = PyUnicode_InternFromString("element_size");
      return {address_of(item), !item.is_none() && call_for_integer(item, name) == 2};
    } else if constexpr (std::is_same_v<T, Rows>) {
      const int32_t* buffer = address_of<int32_t>(item);
      const auto [count, others, nnz, chunk_length, num_chunks, longest, shuffled] =
          next<std::array<int32_t, 7>>();
      return {{buffer, count, nnz, chunk_length},
              count,
              others,
              nnz,
              chunk_length,
              num_chunks,
              longest,
              shuffled};
    } else {
      return item.cast<T>();
    }
  }

  // Braces are evaluated from left to right, and nested structs are filled field by field.
  template <class Args, size_t... Index>
  Args fill(std::index_sequence<Index...>) {
    const Args args{(void(Index), Field{*this})...};
    if (used_ != items_.size()) throw py::type_error("too many arguments for this build's kernel");
    return args;
  }

 private:
  struct Field {
    Arguments& from;

    template <class T>
    operator T() const {
      if constexpr (std::is_same_v<T, AttentionInputs>) {
        return {*this, *this, *this, *this, *this, *this, *this, *this, *this};
      } else if constexpr (std::is_same_v<T, AttentionState>) {
        return {*this, *this, *this};
      } else {
        return from.next<T>();
      }
    }
  };

  const py::tuple& items_;
  size_t used_ = 0;
};

template <class Args>
void dispatch(const Args& args, const Launch& launch) {
#ifdef LFH_WITH_CUDA
  if (launch.device >= 0) return cuda::run(args, launch);
#endif
#ifdef LFH_WITH_CPU
  if constexpr (!std::is_same_v<Args, cuda::Compress>) {
    if (launch.device < 0) {
#ifdef __x86_64__
      if (current_isa() == Isa::kAvx512) return avx512::run(args, launch);
      if (current_isa() == Isa::kAvx2) return avx2::run(args, launch);
#endif
      return baseline::run(args, launch);
    }
  }
#endif
  throw std::runtime_error("this build has no kernels for the device");
}

// Python passes (dtype, device, queue, (the fields of Args, in order)); Rows take two places.
template <class Args, size_t Fields>
void define_kernel(py::module_& module, const char* name) {
  module.def(name, [](int dtype, int device, int64_t queue, const py::tuple& fields) {
    const Args args = Arguments(fields).fill<Args>(std::make_index_sequence<Fields>{});
    const py::gil_scoped_release unlocked;
    dispatch(args, {static_cast<Dtype>(dtype), device, queue});
  });
}

// Samplers and features take NumPy arrays, already checked. Lists are (offsets, items).
template <class T>
using Array = py::array_t<T, py::array::c_style>;
using ListArrays = std::pair<Array<int32_t>, Array<int32_t>>;

sampling::Span span_of(const Array<int32_t>& items) { return {items.data(), items.size()}; }

sampling::ListsView view_of(const ListArrays& lists) {
  return {lists.first.data(), lists.second.data(), lists.first.size() - 1};
}

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release released;
  return work();
}

void define_negative_sampler(py::module_& module) {
  using sampling::NegativeSampler;
  py::class_<NegativeSampler>(module, "NegativeSampler", py::module_local())
      .def(py::init([](const ListArrays& observed, const ListArrays& excluded, int32_t num_nodes,
                       const Array<int32_t>& nodes, int64_t expected, int64_t pair_budget,
                       uint64_t seed) {
        return without_gil([&] {
          return std::make_unique<NegativeSampler>(view_of(observed), view_of(excluded), num_nodes,
                                                   span_of(nodes), expected, pair_budget, seed);
        });
      }))
      .def("observed_sizes",
           [](const NegativeSampler& sampler) {
             const auto& sizes = sampler.observed_sizes();
             return Array<int32_t>(sizes.size(), sizes.data());
           })
      .def("draw",
           [](NegativeSampler& sampler, int method, const Array<int32_t>& sizes, int threads) {
             Array<bool> found(sizes.size());
             const int64_t members = without_gil([&] {
               return sampler.draw(static_cast<sampling::Method>(method), span_of(sizes),
                                   found.mutable_data(), threads);
             });
             return std::pair(found, members);
           })
      .def("write", [](const NegativeSampler& sampler, py::handle index) {
        sampler.write(address_of<int64_t>(index));
      });
}

void define_neighbour_sampler(py::module_& module) {
  module.def("sample_members", [](const ListArrays& rows, const Array<int32_t>& positions,
                                  const Array<int64_t>& chosen, const Array<int64_t>& ends,
                                  uint64_t seed, py::handle out, int threads) {
    int64_t* found = address_of<int64_t>(out);
    without_gil([&] {
      sampling::sample_members(view_of(rows), positions.data(), chosen.data(), ends.data(),
                               chosen.size(), seed, found, threads);
    });
  });
}

void define_features(py::module_& module) {
  module.def("shared_neighbours",
             [](const ListArrays& graph, const Array<float>& values, const Array<int32_t>& first,
                const Array<int32_t>& second, int threads) {
               Array<float> out({first.size(), py::ssize_t{features::kChannels}});
               without_gil([&] {
                 features::shared_neighbours(view_of(graph), values.data(), span_of(first),
                                             span_of(second), out.mutable_data(), threads);
               });
               return out;
             });
  module.def("overlaps", [](const ListArrays& groups, const ListArrays& groups_of_node,
                            const Array<float>& weights, const ListArrays& candidates, int scanned,
                            int threads) {
    Array<float> out({view_of(candidates).count, int64_t{features::kOverlapFeatures}});
    without_gil([&] {
      features::overlaps(view_of(groups), view_of(groups_of_node), weights.data(),
                         view_of(candidates), scanned, out.mutable_data(), threads);
    });
    return out;
  });
  module.def("shortlist", [](const ListArrays& graph, const Array<float>& weights,
                             const ListArrays& partial, const Array<int32_t>& popular, int near,
                             int64_t width, int threads) {
    const int64_t count = view_of(partial).count;
    Array<int32_t> nodes({count, width});
    Array<float> strengths({count, width, int64_t{2}});
    without_gil([&] {
      features::shortlist(view_of(graph), weights.data(), view_of(partial), span_of(popular), near,
                          width, nodes.mutable_data(), strengths.mutable_data(), threads);
    });
    return std::pair(nodes, strengths);
  });
}

}  // namespace

PYBIND11_MODULE(LFH_MODULE, module) {
  define_kernel<Aggregate, 13>(module, "aggregate");
  define_kernel<AggregateMax, 8>(module, "aggregate_max");
  define_kernel<AggregateMaxBackward, 10>(module, "aggregate_max_backward");
  define_kernel<Scores, 6>(module, "scores");
  define_kernel<Softmax, 5>(module, "softmax");
  define_kernel<Center, 7>(module, "center");
  define_kernel<Attention, 7>(module, "attention");
  define_kernel<AttentionBackward, 11>(module, "attention_backward");

  define_kernel<cuda::Compress, 9>(module, "compress_sorted");

  module.def("id_ranges", [](py::handle index, int64_t nnz) {
    return id_ranges(address_of<int64_t>(index), nnz);
  });
  module.def("compress", [](py::handle index, int32_t nnz, std::array<int32_t, 2> counts,
                            py::handle by_node, py::handle by_edge, int chunk_length, int threads) {
    const int64_t* ids = address_of<int64_t>(index);
    const std::array packed{address_of<int32_t>(by_node), address_of<int32_t>(by_edge)};
    const py::gil_scoped_release unlocked;
    return bit_cast<std::array<std::array<int32_t, 4>, 2>>(
        compress(ids, nnz, counts, packed, chunk_length, threads));
  });

  define_negative_sampler(module);
  define_neighbour_sampler(module);
  define_features(module);

  module.def("instruction_sets", supported_isas);
  module.def("instruction_set", current_isa_name);
  module.def("use_instruction_set", use_isa);
  module.attr("has_threads") = has_threads();

  module.attr("cuda_build") = LFH_CUDA_BUILD;
  module.attr("cuda_widest_fused_head") = cuda::kWidestFusedHead;
  module.def("cuda_chunk_length", cuda::chunk_length);
  module.def(
      "override_cuda_tuning",
      [](int vectors, int in_flight, int slice_bytes, int chunk_length, int staging_threshold) {
        cuda::overrides = {vectors, in_flight, slice_bytes, chunk_length, staging_threshold};
      },
      py::arg("vectors") = 0, py::arg("in_flight") = 0, py::arg("slice_bytes") = 0,
      py::arg("chunk_length") = 0, py::arg("staging_threshold") = 0);
}
