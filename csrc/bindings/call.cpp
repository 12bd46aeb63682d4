// Fills a kernel's struct from Python's keyword arguments, and runs it.
#include "bindings/call.h"

#include <cstring>
#include <deque>

namespace lfh {
namespace {

void fill(char* place, FieldType type, py::handle value) {
  static const py::handle itemsize = intern("itemsize");
  const auto put = [&](auto converted) { std::memcpy(place, &converted, sizeof converted); };
  switch (type) {
    case FieldType::kPointer:
      return put(address_of(value));
    case FieldType::kScalars:
      return put(Scalars{address_of(value), integer(value.attr(itemsize)) == 2});
    case FieldType::kRows:
      return put(rows_from(value));
    case FieldType::kBool:
      return put(integer(value) != 0);
    case FieldType::kInt32:
      return put(static_cast<int32_t>(integer(value)));
    case FieldType::kInt64:
      return put(integer(value));
    case FieldType::kFloat:
      return put(value.cast<float>());
    case FieldType::kDouble:
      return put(value.cast<double>());
  }
}

struct Callable {
  const Kernel& kernel;
  PyMethodDef method;
  std::vector<py::handle> names;

  // Keywords written in Python's source are interned, so their addresses tell them apart.
  const Field& field(py::handle name) const {
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].is(name)) return kernel.fields[i];
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].equal(name)) return kernel.fields[i];
    }
    throw py::type_error(std::string(kernel.name) + " has no field " + name.cast<std::string>());
  }

  int64_t fill(char* args, py::handle name, py::handle value) const {
    const Field& found = field(name);
    if (!value.is_none()) lfh::fill(args + found.offset, found.type, value);
    return found.offset;
  }
};

const Callable& callable_of(PyObject* self) {
  return *static_cast<const Callable*>(PyCapsule_GetPointer(self, nullptr));
}

PyObject* call(PyObject* self, PyObject* const* values, Py_ssize_t positional, PyObject* keywords) {
  const Callable& callable = callable_of(self);
  return for_python([&] {
    if (positional != 1 || !keywords)
      throw py::type_error("expected a tensor, then fields by name");
    char args[kLargestArgs];
    std::memset(args, 0, callable.kernel.size);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); ++i) {
      callable.fill(args, PyTuple_GET_ITEM(keywords, i), values[i + 1]);
    }
    const Launch launch = launch_for(values[0]);
    without_gil([&] { callable.kernel.run(args, launch); });
    return py::none();
  });
}

}  // namespace

Rows rows_from(py::handle rows) {
  if (!PyTuple_Check(rows.ptr()) || PyTuple_GET_SIZE(rows.ptr()) != 8) {
    throw py::type_error("expected one order of an Incidence");
  }
  int32_t sizes[7];
  for (int i = 0; i < 7; ++i) sizes[i] = integer(PyTuple_GET_ITEM(rows.ptr(), i + 1));
  const auto [count, columns, nnz, chunk_length, num_chunks, longest, shuffled] = sizes;
  if (chunk_length < 1)
    throw py::value_error("this Incidence was built while tracing; build it again");
  const auto* buffer = static_cast<const int32_t*>(address_of(PyTuple_GET_ITEM(rows.ptr(), 0)));
  return {{buffer, count, nnz, chunk_length},
          count,
          columns,
          nnz,
          chunk_length,
          num_chunks,
          longest,
          shuffled};
}

const Kernel& kernel_of(py::handle function) {
  return callable_of(PyCFunction_GetSelf(function.ptr())).kernel;
}

int64_t fill_field(py::handle function, char* args, py::handle name, py::handle value) {
  return callable_of(PyCFunction_GetSelf(function.ptr())).fill(args, name, value);
}

Dtype dtype_of(py::handle like) {
  static const py::handle name = intern("dtype");
  if (!torch.dtypes) throw std::runtime_error("the kernels are called through lfh_ext.kernels");
  const py::object given = like.attr(name);
  for (int code = 0; code < PyTuple_GET_SIZE(torch.dtypes.ptr()); ++code) {
    if (PyTuple_GET_ITEM(torch.dtypes.ptr(), code) == given.ptr()) return static_cast<Dtype>(code);
  }
  return Dtype::kFloat32;
}

Launch launch_for(py::handle like) {
  static const py::handle is_cpu = intern("is_cpu");
  const Dtype dtype = dtype_of(like);
  if (like.attr(is_cpu).ptr() == Py_True) {
#ifdef LFH_WITH_CPU
    // Asked each time: a new Python thread does not inherit the setting.
    return {dtype, -1, integer(owned(PyObject_CallNoArgs(torch.get_num_threads.ptr())))};
#else
    return {dtype, 0, 0};  // The emulator runs the CUDA kernels on CPU tensors.
#endif
  }
  const auto [device, stream] = torch.device_and_stream(like).cast<std::pair<int, int64_t>>();
  return {dtype, device, stream};
}

void* address_of(py::handle tensor) {
  static const py::handle data_ptr = intern("data_ptr"), numel = intern("numel");
  if (tensor.is_none()) return nullptr;
  const auto ask = [&](py::handle method) {
    return integer(owned(PyObject_CallMethodNoArgs(tensor.ptr(), method.ptr())));
  };
  const int64_t address = ask(data_ptr);
  if (!address && ask(numel)) {
    throw py::type_error("a kernel was given a tensor that has no memory of its own");
  }
  return reinterpret_cast<void*>(address);
}

void define_kernels(py::module_& module) {
  module.def("connect",
             [](py::tuple dtypes, py::tuple plain_types, py::object threads, py::object current_gpu,
                py::object device_and_stream, const py::capsule& exchange) {
               const auto* api = exchange.get_pointer<dlpack::ExchangeApi>();
               if (api->major_version != 1)
                 throw std::runtime_error("this torch has a newer DLPack than 1");
               torch = {dtypes.release(),      plain_types.release(),       threads.release(),
                        current_gpu.release(), device_and_stream.release(), api};
             });
  static std::deque<Callable> callables;
  for (const Kernel& kernel : bound_kernels()) {
    callables.push_back({kernel, method_of(kernel.name, call, METH_FASTCALL | METH_KEYWORDS), {}});
    Callable& callable = callables.back();
    for (const Field& field : kernel.fields) {
      const char* dot = std::strrchr(field.path, '.');
      callable.names.push_back(intern(dot ? dot + 1 : field.path));
    }
    const py::object self = owned(PyCapsule_New(&callable, nullptr, nullptr));
    module.attr(kernel.name) = owned(PyCFunction_New(&callable.method, self.ptr()));
  }
}

}  // namespace lfh
