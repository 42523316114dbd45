#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "tools/python/native/binding.h"

namespace deepwood::python {

// Empty unless `array` has two dimensions, and numbers that the library reads in place.
std::optional<dw_matrix> view_matrix(PyArrayObject* array);

// One batch of a caller's rows. It keeps alive whatever it points to, and never changes.
class Rows {
 public:
  static Rows* matrix(nb::handle array);
  // From the DLPack capsule of a matrix on a CUDA device.
  static Rows* on_device(nb::handle capsule);
  static Rows* csr(nb::handle values, nb::handle indices, nb::handle row_starts, size_t columns);
  // Each column is (name, values, valid, dictionary), as _native.pyi describes.
  static Rows* table(size_t count, const nb::list& columns);
  // From the capsules of a record batch.
  static Rows* arrow(nb::handle schema, nb::handle array);

  const dw_rows& view() const { return view_; }

 private:
  explicit Rows(size_t count);
  nb::handle keep(nb::handle object);
  dw_text text(nb::handle object);
  dw_column column(nb::handle values, size_t count);
  dw_column object_column(PyArrayObject* array);

  dw_rows view_{};
  dw_matrix matrix_{};
  dw_csr csr_{};
  std::vector<dw_column> columns_;
  std::deque<dw_column> dictionaries_;
  std::vector<std::vector<double>> numbers_;
  std::vector<std::vector<dw_text>> texts_;
  std::vector<nb::object> kept_;
};

}  // namespace deepwood::python
