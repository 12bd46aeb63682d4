// What single calls of kernels (call.cpp) and plans of calls (plan.cpp) share.
#pragma once

#include "bindings/dlpack.h"
#include "bindings/kernel.h"
#include "bindings/python.h"

namespace lfh {

// Given by `connect`, and never released.
struct Torch {
  py::handle dtypes, plain_types, get_num_threads, current_gpu, device_and_stream;
  const dlpack::ExchangeApi* exchange;
};
inline Torch torch;

inline py::handle intern(const char* text) { return PyUnicode_InternFromString(text); }

inline py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline int64_t integer(py::handle number) {
  const int64_t value = PyLong_AsLongLong(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

// The body of a function in Python's own calling convention, which is used because pybind11's
// would cost more than a small kernel.
template <class Body>
PyObject* for_python(const Body& body) {
  try {
    return body().release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <class Function>
PyMethodDef method_of(const char* name, Function* function, int flags) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), flags,
          nullptr};
}

// The kernel behind one of the module's functions.
const Kernel& kernel_of(py::handle function);
// Sets a field among the arguments of `function`'s kernel, and returns its offset.
int64_t fill_field(py::handle function, char* args, py::handle name, py::handle value);
Dtype dtype_of(py::handle like);
Launch launch_for(py::handle like);

}  // namespace lfh
