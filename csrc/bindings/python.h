// What the files that use pybind11 share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "common/rows.h"
#include "sampling/groups.h"

namespace lfh {

namespace py = pybind11;

// A tensor's memory; null for None or an empty tensor. Any other tensor without memory is refused.
void* address_of(py::handle tensor);
// One order of an Incidence.
Rows rows_from(py::handle rows);

// Samplers and features take NumPy arrays, already checked. Lists are (offsets, items).
template <class T>
using Array = py::array_t<T, py::array::c_style>;
using ListArrays = std::pair<Array<int32_t>, Array<int32_t>>;

inline sampling::Span span_of(const Array<int32_t>& items) { return {items.data(), items.size()}; }

inline sampling::ListsView view_of(const ListArrays& lists) {
  return {lists.first.data(), lists.second.data(), lists.first.size() - 1};
}

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release released;
  return work();
}

void define_kernels(py::module_& module);
void define_plans(py::module_& module);
void define_forest(py::module_& module);
void define_pool(py::module_& module);
void define_hyperlink(py::module_& module);

}  // namespace lfh
