// Plans: the allocations and launches of a pass, with all their arguments packed but the addresses.
// lfh_ext/kernels/_plan.py records them, and finds them again by their inputs' signature.
#include <cstring>

#include "bindings/call.h"

namespace lfh {
namespace {

class Signature {
 public:
  template <class T>
  bool add(const T* values, size_t count) {
    if (size_ + count * sizeof(T) > sizeof bytes_) return false;
    std::memcpy(bytes_ + size_, values, count * sizeof(T));
    size_ += count * sizeof(T);
    return true;
  }

  template <class T>
  bool add(T value) {
    return add(&value, 1);
  }

  // False unless a kernel can take the tensor as it is.
  bool add_tensor(py::handle tensor) {
    static const py::handle is_neg = intern("is_neg"), requires_grad = intern("requires_grad");
    if (tensor.is_none()) return add('N');
    if (!is_plain(tensor)) return false;
    dlpack::Tensor view{};
    if (torch.exchange->view(tensor.ptr(), &view)) return PyErr_Clear(), false;
    // An empty tensor has no address.
    if (!view.data || !is_contiguous(view) || !is_served(view)) return false;
    if (owned(PyObject_CallMethodNoArgs(tensor.ptr(), is_neg.ptr())).ptr() == Py_True) return false;
    const bool needs =
        tracking && owned(PyObject_GetAttr(tensor.ptr(), requires_grad.ptr())).ptr() == Py_True;
    bytes_[0] |= needs;
    const int32_t form[] = {view.device_type, view.device, view.type_code, view.type_bits,
                            view.dimensions};
    return add(needs ? 'G' : 'T') && add(form, 5) && add(view.shape, view.dimensions);
  }

  bool add_setting(PyObject* value) {
    if (value == Py_None) return add('N');
    if (PyBool_Check(value)) return add(value == Py_True ? '1' : '0');
    if (PyFloat_CheckExact(value)) return add('f') && add(PyFloat_AS_DOUBLE(value));
    if (PyLong_CheckExact(value)) {
      int overflow;
      return add('i') && add(PyLong_AsLongLongAndOverflow(value, &overflow)) && !overflow;
    }
    if (!PyUnicode_CheckExact(value) || !PyUnicode_IS_ASCII(value)) return false;
    const Py_ssize_t length = PyUnicode_GET_LENGTH(value);
    return add('s') && add(length) && add(PyUnicode_1BYTE_DATA(value), length);
  }

  py::object bytes() const { return owned(PyBytes_FromStringAndSize(bytes_, size_)); }

  explicit Signature(bool tracking) : tracking(tracking) { bytes_[0] = 0; }

 private:
  static bool is_plain(py::handle tensor) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(torch.plain_types.ptr()); ++i) {
      if (py::type::handle_of(tensor).is(py::handle(PyTuple_GET_ITEM(torch.plain_types.ptr(), i))))
        return true;
    }
    return false;
  }

  static bool is_contiguous(const dlpack::Tensor& view) {
    for (int64_t axis = view.dimensions - 1, step = 1; axis >= 0; step *= view.shape[axis--]) {
      if (!view.shape[axis] || (view.shape[axis] > 1 && view.strides[axis] != step)) return false;
    }
    return true;
  }

  static bool is_served(const dlpack::Tensor& view) {
#ifdef LFH_WITH_CUDA
    if (view.device_type == dlpack::kCuda) return view.device == integer(torch.current_gpu());
#endif
    return view.device_type == dlpack::kCpu;
  }

  const bool tracking;
  char bytes_[1024];
  size_t size_ = 1;
};

// signature(args, tensors, first_setting, tracking) -> bytes, or None unless kernels can take
// `args[:tensors]` as they are. It holds all that a pass can know without reading their values.
// Its first byte says whether, with `tracking`, any of them needs a gradient.
PyObject* signature(PyObject*, PyObject* const* given, Py_ssize_t count) {
  return for_python([&]() -> py::object {
    if (count != 4 || !PyTuple_Check(given[0])) throw py::type_error("expected a tuple, and more");
    const int64_t size = PyTuple_GET_SIZE(given[0]), tensors = integer(given[1]);
    Signature found(given[3] == Py_True);
    found.add<int32_t>(integer(owned(PyObject_CallNoArgs(torch.get_num_threads.ptr()))));
    for (int64_t i = 0; i < smaller(tensors, size); ++i) {
      if (!found.add_tensor(PyTuple_GET_ITEM(given[0], i))) return py::none();
    }
    for (int64_t i = larger(tensors, integer(given[2])); i < size; ++i) {
      if (!found.add_setting(PyTuple_GET_ITEM(given[0], i))) return py::none();
    }
    return found.bytes();
  });
}

constexpr size_t kMostTensors = 48, kStackBytes = 16 << 10;

// Tensors are numbered: the inputs, then the allocations, then a buffer on the stack.
struct Plan {
  struct Address {
    int64_t field, tensor, offset;
  };
  struct Step {
    const Kernel* kernel;
    Dtype dtype;
    std::vector<char> args;
    std::vector<Address> addresses;
  };

  size_t inputs;
  std::vector<py::object> allocators;
  std::vector<Step> steps;
  std::vector<int> results;  // -1 for None
  py::object launches;       // keeps alive what the steps point to

  py::object run(PyObject* const* given) const {
    py::object tensors[kMostTensors];
    alignas(64) char stack[kStackBytes];
    char* memory[kMostTensors + 1];
    const size_t count = inputs + allocators.size();
    memory[count] = stack;
    for (size_t i = 0; i < count; ++i) {
      tensors[i] = i < inputs ? py::reinterpret_borrow<py::object>(given[i])
                              : owned(PyObject_CallNoArgs(allocators[i - inputs].ptr()));
      memory[i] = static_cast<char*>(address_of(tensors[i]));
    }
    Launch launch = launch_for(tensors[count - 1]);
    without_gil([&] {
      for (const Step& step : steps) {
        char args[kLargestArgs];
        std::memcpy(args, step.args.data(), step.args.size());
        for (const Address& address : step.addresses) {
          const char* pointer = memory[address.tensor] + address.offset;
          std::memcpy(args + address.field, &pointer, sizeof pointer);
        }
        launch.dtype = step.dtype;
        step.kernel->run(args, launch);
      }
    });
    py::tuple out(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      PyTuple_SET_ITEM(out.ptr(), i,
                       Py_NewRef(results[i] < 0 ? Py_None : tensors[results[i]].ptr()));
    }
    return out;
  }
};

PyObject* run_plan(PyObject* self, PyObject* const* given, Py_ssize_t count) {
  const auto& plan = *static_cast<const Plan*>(PyCapsule_GetPointer(self, nullptr));
  return for_python([&] {
    if (static_cast<size_t>(count) < plan.inputs) throw py::type_error("too few tensors");
    return plan.run(given);
  });
}

// Each launch is (function, like, fields). A value with a `place` stands for (tensor, offset).
py::object make_plan(size_t inputs, std::vector<py::object> allocators, const py::list& launches,
                     std::vector<int> results) {
  if (allocators.empty() || inputs + allocators.size() > kMostTensors) return py::none();
  auto plan = std::make_unique<Plan>(Plan{inputs, allocators, {}, results, launches});
  for (const py::handle launch : launches) {
    const auto [function, like, fields] =
        launch.cast<std::tuple<py::object, py::object, py::dict>>();
    const Kernel& kernel = kernel_of(function);
    Plan::Step step{&kernel, dtype_of(like), std::vector<char>(kernel.size), {}};
    for (const auto& [name, value] : fields) {
      const int64_t field = fill_field(function, step.args.data(), name, value);
      if (!py::hasattr(value, "place")) continue;
      const auto [tensor, offset] = value.attr("place").cast<std::pair<int64_t, int64_t>>();
      step.addresses.push_back({field, tensor, offset});
    }
    plan->steps.push_back(std::move(step));
  }
  static PyMethodDef method = method_of("plan", run_plan, METH_FASTCALL);
  const py::capsule self(plan.release(), [](void* made) { delete static_cast<Plan*>(made); });
  return owned(PyCFunction_New(&method, self.ptr()));
}

}  // namespace

void define_plans(py::module_& module) {
  static PyMethodDef method = method_of("signature", signature, METH_FASTCALL);
  module.attr("signature") = owned(PyCFunction_New(&method, nullptr));
  module.def("plan", make_plan);
  module.attr("plan_stack_bytes") = kStackBytes;
}

}  // namespace lfh
