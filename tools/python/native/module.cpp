#define DEEPWOOD_IMPORTS_NUMPY
#include <ctime>

#include "tools/python/native/binding.h"

namespace deepwood::python {

void raise_status(dw_status status) {
  if (PyErr_Occurred() == nullptr) {
    const nb::bytes message(dw_last_error());
    const nb::object error =
        nb::module_::import_("deepwood._errors").attr("from_status")(status, message);
    PyErr_SetObject(error.type().ptr(), error.ptr());
  }
  throw nb::python_error();
}

bool Signals::raised() {
  constexpr int64_t kPollMs = 50;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now_ms = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  if (raised_ || now_ms < next_poll_ms_) return raised_;
  // The first poll only starts the clock, so that a short call never waits for the GIL.
  if (next_poll_ms_ != 0) {
    const nb::gil_scoped_acquire acquired;
    raised_ = PyErr_CheckSignals() != 0;
  }
  next_poll_ms_ = now_ms + kPollMs;
  return raised_;
}

PyArrayObject* as_array(nb::handle object, int dimensions) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  if (!PyArray_Check(object.ptr()) || PyArray_NDIM(array) != dimensions) {
    nb::raise_type_error("expected a NumPy array of %d dimensions", dimensions);
  }
  return array;
}

std::optional<dw_type> number_type(PyArrayObject* array) {
  if (!PyArray_ISNOTSWAPPED(array)) return std::nullopt;
  const int type = PyArray_TYPE(array);
  if (type == NPY_FLOAT) return DW_FLOAT32;
  if (type == NPY_DOUBLE) return DW_FLOAT64;
  if (type == NPY_HALF) return DW_FLOAT16;
  if (type == NPY_BOOL) return DW_UINT8;
  if (!PyTypeNum_ISINTEGER(type)) return std::nullopt;
  const int doublings = __builtin_ctz(static_cast<unsigned>(PyArray_ITEMSIZE(array)));
  return (PyTypeNum_ISSIGNED(type) ? DW_INT8 : DW_UINT8) + doublings;
}

dw_type require_number_type(PyArrayObject* array) {
  const std::optional<dw_type> type = number_type(array);
  if (!type) nb::raise_type_error("expected an array of numbers in this machine's byte order");
  return *type;
}

}  // namespace deepwood::python

NB_MODULE(_native, module) {
  using namespace deepwood::python;
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  // Models that live until the interpreter ends are no fault.
  nb::set_leak_warnings(false);
  module.def("version", dw_version);
  bind_files(module);
  bind_rows(module);
  bind_model(module);
  bind_predictor(module);
  bind_packer(module);
  bind_repository(module);
}
