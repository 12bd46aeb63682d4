// Python's view of the negative sampler and of the predictors' hot loops.
#include "bindings/python.h"
#include "features/features.h"
#include "sampling/negatives.h"

namespace lfh {
namespace {

void define_negative_sampler(py::module_& module) {
  using sampling::NegativeSampler;
  py::class_<NegativeSampler>(module, "NegativeSampler", py::module_local())
      .def(py::init([](const ListArrays& observed, const ListArrays& excluded, int32_t num_nodes,
                       const Array<int32_t>& nodes, int64_t most, int64_t pair_budget,
                       uint64_t seed) {
        return without_gil([&] {
          return std::make_unique<NegativeSampler>(view_of(observed), view_of(excluded), num_nodes,
                                                   span_of(nodes), most, pair_budget, seed);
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
        sampler.write(static_cast<int64_t*>(address_of(index)));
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

void define_hyperlink(py::module_& module) {
  define_negative_sampler(module);
  define_features(module);
}

}  // namespace lfh
