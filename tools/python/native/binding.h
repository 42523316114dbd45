#pragma once

#include <nanobind/nanobind.h>

// NumPy's own C API, because a call through DLPack or the buffer protocol costs more than scoring
// a row does.
#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL deepwood_numpy_api
#ifndef DEEPWOOD_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <memory>
#include <optional>

#include "src/api/deepwood.h"

// What the parts of the extension share.
namespace deepwood::python {

namespace nb = nanobind;

template <class T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

struct Model {
  Owned<dw_model, dw_model_free> handle;
};

// Raises the exception that a callback left behind, or else the one that stands for `status`.
[[noreturn]] void raise_status(dw_status status);

inline void check(dw_status status) {
  if (status != DW_OK) raise_status(status);
}

// Runs a call of the C API without the GIL.
template <class Call>
void run_released(const Call& call) {
  dw_status status = DW_OK;
  {
    const nb::gil_scoped_release released;
    status = call();
  }
  check(status);
}

// Lets Python's signal handlers run during a call that has released the GIL.
class Signals {
 public:
  // True once a handler has raised. It takes the GIL only a few times a second.
  bool raised();

 private:
  int64_t next_poll_ms_ = 0;
  bool raised_ = false;
};

// Raises TypeError unless `object` is a NumPy array of that many dimensions.
PyArrayObject* as_array(nb::handle object, int dimensions);
// Empty unless the array holds numbers that the library reads in place.
std::optional<dw_type> number_type(PyArrayObject* array);
// The same, but raises TypeError.
dw_type require_number_type(PyArrayObject* array);

void bind_files(nb::module_& module);
void bind_model(nb::module_& module);
void bind_packer(nb::module_& module);
void bind_predictor(nb::module_& module);
void bind_repository(nb::module_& module);
void bind_rows(nb::module_& module);

}  // namespace deepwood::python
