// Sums of decision trees, on arrays that lfh_ext/_boosting.py has checked.
#include <algorithm>

#include "bindings/python.h"
#include "host/parallel.h"

namespace lfh {
namespace {

constexpr int64_t kRowsOfATask = 128;
// Rows that descend a tree together, so that their loads overlap.
constexpr int kLanes = 8;

// A leaf is its own child on both sides.
struct Split {
  int32_t column, children[2];
};
struct Root {
  int32_t node, output;
};

struct Forest {
  const Split* splits;
  const double* values;  // A split's threshold, or a leaf's value.

  bool side(int32_t node, const double* row) const {
    const int32_t column = splits[node].column;
    if (column >= 0) return row[column] > values[node];
    return !(static_cast<int64_t>(values[node]) >> (static_cast<int64_t>(row[~column]) & 63) & 1);
  }

  void add(Root root, const double* x, int64_t width, int rows, double* out,
           int64_t outputs) const {
    int32_t nodes[kLanes];
    std::fill_n(nodes, kLanes, root.node);
    for (int32_t moved = 1; moved;) {
      moved = 0;
      for (int lane = 0; lane < rows; ++lane) {
        const int32_t node = nodes[lane];
        nodes[lane] = splits[node].children[side(node, x + lane * width)];
        moved |= nodes[lane] ^ node;
      }
    }
    for (int lane = 0; lane < rows; ++lane)
      out[lane * outputs + root.output] += values[nodes[lane]];
  }
};

}  // namespace

void define_forest(py::module_& module) {
  module.def("add_trees", [](const Array<int32_t>& splits, const Array<double>& values,
                             const Array<int32_t>& roots, const Array<double>& x,
                             Array<double>& sums, int threads) {
    const Forest forest{reinterpret_cast<const Split*>(splits.data()), values.data()};
    const auto* first_root = reinterpret_cast<const Root*>(roots.data());
    const int64_t trees = roots.shape(0), rows = x.shape(0), width = x.shape(1);
    const int64_t outputs = sums.shape(1), tasks = (rows + kRowsOfATask - 1) / kRowsOfATask;
    const double* features = x.data();
    double* out = sums.mutable_data();
    const py::gil_scoped_release unlocked;
    parallel_for(tasks, tasks > 1 ? threads : 1, 0, [&](int64_t task, void*) {
      const int64_t end = std::min(rows, (task + 1) * kRowsOfATask);
      for (const Root* root = first_root; root < first_root + trees; ++root)
        for (int64_t row = task * kRowsOfATask; row < end; row += kLanes)
          forest.add(*root, features + row * width, width, std::min<int64_t>(kLanes, end - row),
                     out + row * outputs, outputs);
    });
  });
}

}  // namespace lfh
