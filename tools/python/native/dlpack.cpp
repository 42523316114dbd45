#include <nanobind/ndarray.h>

#include <array>
#include <memory>

#include "tools/python/native/rows.h"

namespace deepwood::python {
namespace {

using Tensor = nb::ndarray<nb::ro>;

dw_type type_of(const Tensor& tensor) {
  using Code = nb::dlpack::dtype_code;
  const nb::dlpack::dtype half = {static_cast<uint8_t>(Code::Float), 16, 1};
  const std::array<std::pair<nb::dlpack::dtype, dw_type>, 12> types = {{
      {nb::dtype<double>(), DW_FLOAT64},
      {nb::dtype<float>(), DW_FLOAT32},
      {half, DW_FLOAT16},
      {nb::dtype<int8_t>(), DW_INT8},
      {nb::dtype<int16_t>(), DW_INT16},
      {nb::dtype<int32_t>(), DW_INT32},
      {nb::dtype<int64_t>(), DW_INT64},
      {nb::dtype<bool>(), DW_UINT8},
      {nb::dtype<uint8_t>(), DW_UINT8},
      {nb::dtype<uint16_t>(), DW_UINT16},
      {nb::dtype<uint32_t>(), DW_UINT32},
      {nb::dtype<uint64_t>(), DW_UINT64},
  }};
  for (const auto& [dtype, type] : types) {
    if (tensor.dtype() == dtype) return type;
  }
  nb::raise_type_error("rows on a GPU must hold integers, or floats of 16, 32 or 64 bits");
}

}  // namespace

Rows* Rows::on_device(nb::handle capsule) {
  auto tensor = std::make_unique<Tensor>(nb::cast<Tensor>(capsule, false));
  const size_t dimensions = tensor->ndim();
  if (dimensions != 1 && dimensions != 2) {
    throw nb::value_error("rows on a GPU must have one or two dimensions");
  }
  std::unique_ptr<Rows> rows(new Rows(dimensions == 2 ? tensor->shape(0) : 1));
  const auto size = static_cast<ptrdiff_t>(tensor->itemsize());
  const size_t columns = tensor->shape(dimensions - 1);
  rows->matrix_ = {tensor->data(), type_of(*tensor), columns,
                   dimensions == 2 ? tensor->stride(0) * size : 0,
                   tensor->stride(dimensions - 1) * size};
  rows->view_.matrix = &rows->matrix_;
  rows->view_.on_device = 1;
  rows->keep(nb::capsule(tensor.release(),
                         [](void* owned) noexcept { delete static_cast<Tensor*>(owned); }));
  return rows.release();
}

}  // namespace deepwood::python
