// The extension module. Each kernel adds itself, from its own file in this folder.
#include "bindings/python.h"
#include "cuda/compress.h"
#include "cuda/tuning.h"
#include "host/cliques.h"
#include "host/compress.h"
#include "host/isa.h"
#include "host/parallel.h"
#include "host/schedule.h"
#include "sampling/neighbours.h"

using namespace lfh;

PYBIND11_MODULE(LFH_MODULE, module) {
  define_kernels(module);
  define_plans(module);
  define_pool(module);
  define_forest(module);
  define_hyperlink(module);

  module.def("compress", [](py::handle index, int32_t nnz, std::array<int32_t, 2> counts,
                            py::handle by_node, py::handle by_edge, int chunk_length, int threads) {
    const int64_t* ids = static_cast<int64_t*>(address_of(index));
    const std::array packed{static_cast<int32_t*>(address_of(by_node)),
                            static_cast<int32_t*>(address_of(by_edge))};
    const py::gil_scoped_release unlocked;
    return bit_cast<std::array<std::array<int32_t, 4>, 2>>(
        compress(ids, nnz, counts, packed, chunk_length, threads));
  });

  module.def("schedule",
             [](py::handle rows, py::handle transposed, int threads, py::handle buffer) {
               const Rows given = rows_from(rows), other = rows_from(transposed);
               int32_t* out = static_cast<int32_t*>(address_of(buffer));
               return without_gil([&] { return schedule(given, other, threads, out); });
             });

  // `allocate(links)` gives the index and the values, which are returned once they are filled.
  module.def("cliques", [](py::handle by_node, py::handle by_edge, py::handle weights,
                           bool self_loops, int threads, py::function allocate) {
    const Cliques graph{rows_from(by_node), rows_from(by_edge), self_loops, threads};
    std::vector<int64_t> offsets(graph.by_node.count + int64_t{1});
    without_gil([&] { graph.count(offsets.data()); });
    const py::tuple out = allocate(offsets.back());
    const auto* given = static_cast<float*>(address_of(weights));
    auto* index = static_cast<int64_t*>(address_of(out[0]));
    auto* values = static_cast<float*>(address_of(out[1]));
    without_gil([&] { graph.fill(offsets.data(), given, index, values); });
    return out;
  });

  module.def("sample_members", [](const ListArrays& rows, const Array<int32_t>& positions,
                                  const Array<int64_t>& chosen, const Array<int64_t>& ends,
                                  uint64_t seed, py::handle out, int threads) {
    int64_t* found = static_cast<int64_t*>(address_of(out));
    without_gil([&] {
      sampling::sample_members(view_of(rows), positions.data(), chosen.data(), ends.data(),
                               chosen.size(), seed, found, threads);
    });
  });

  module.def("instruction_sets", supported_isas);
  module.def("instruction_set", current_isa_name);
  module.def("use_instruction_set", use_isa);
  module.attr("has_threads") = has_threads();

  module.attr("cuda_build") = LFH_CUDA_BUILD;
  module.attr("cuda_widest_fused_head") = cuda::kWidestFusedHead;
#ifdef LFH_WITH_CUDA
  module.def("cuda_versions", cuda::versions);
#endif
  module.def("cuda_chunk_length", cuda::chunk_length);
  module.def(
      "override_cuda_tuning",
      [](int vectors, int in_flight, int slice_bytes, int chunk_length, int staging_threshold) {
        cuda::overrides = {vectors, in_flight, slice_bytes, chunk_length, staging_threshold};
      },
      py::arg("vectors") = 0, py::arg("in_flight") = 0, py::arg("slice_bytes") = 0,
      py::arg("chunk_length") = 0, py::arg("staging_threshold") = 0);
}
