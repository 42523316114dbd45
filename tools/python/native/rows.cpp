#include "tools/python/native/rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "src/rows/arrow.h"

// Of the Arrow C stream interface.
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

namespace deepwood::python {
namespace {

template <class T>
T* from_capsule(nb::handle capsule, const char* name) {
  auto* pointer = static_cast<T*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (pointer == nullptr) throw nb::python_error();
  if (pointer->release == nullptr) throw nb::value_error("the Arrow data was already released");
  return pointer;
}

template <class T>
nb::capsule new_capsule(const char* name, T*& pointer) {
  pointer = new T{};
  return nb::capsule(pointer, name, [](void* owned) noexcept {
    const std::unique_ptr<T> data(static_cast<T*>(owned));
    if (data->release != nullptr) data->release(data.get());
  });
}

// The stream's schema, or its next batch, in a capsule; None at its end.
template <class T>
nb::object read_stream(nb::handle capsule, int (*ArrowArrayStream::*read)(ArrowArrayStream*, T*),
                       const char* name) {
  auto* stream = from_capsule<ArrowArrayStream>(capsule, "arrow_array_stream");
  T* into = nullptr;
  nb::capsule made = new_capsule(name, into);
  int code = 0;
  {
    const nb::gil_scoped_release released;
    code = (stream->*read)(stream, into);
  }
  if (code != 0) {
    const char* cause = stream->get_last_error(stream);
    PyErr_Format(PyExc_OSError, "the Arrow stream failed: %s", cause ? cause : strerror(code));
    throw nb::python_error();
  }
  if (into->release == nullptr) return nb::none();
  return made;
}

PyArrayObject* contiguous(nb::handle object) {
  PyArrayObject* array = as_array(object, 1);
  if (!PyArray_ISCARRAY_RO(array)) nb::raise_type_error("expected a contiguous array");
  return array;
}

bool is_text(PyObject* cell) { return PyUnicode_Check(cell) || PyBytes_Check(cell); }

// NaN for whatever stands for a missing value.
double to_number(PyObject* cell) {
  const std::string_view type = Py_TYPE(cell)->tp_name;
  if (cell == Py_None || type.ends_with("NAType") || type.ends_with("NaTType")) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const double number = PyFloat_AsDouble(cell);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

}  // namespace

std::optional<dw_matrix> view_matrix(PyArrayObject* array) {
  const std::optional<dw_type> type = number_type(array);
  if (!type || PyArray_NDIM(array) != 2) return std::nullopt;
  return dw_matrix{PyArray_DATA(array), *type, static_cast<size_t>(PyArray_DIM(array, 1)),
                   PyArray_STRIDE(array, 0), PyArray_STRIDE(array, 1)};
}

Rows::Rows(size_t count) {
  view_.size = sizeof view_;
  view_.count = count;
}

nb::handle Rows::keep(nb::handle object) { return kept_.emplace_back(nb::borrow(object)); }

dw_text Rows::text(nb::handle object) {
  if (PyBytes_Check(object.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(keep(object));
    return {bytes.c_str(), bytes.size()};
  }
  const nb::handle string = PyUnicode_Check(object.ptr()) ? keep(object) : keep(nb::str(object));
  Py_ssize_t length = 0;
  const char* data = PyUnicode_AsUTF8AndSize(string.ptr(), &length);
  if (data == nullptr) throw nb::python_error();
  return {data, static_cast<size_t>(length)};
}

// A column of Python objects becomes numbers if they lose nothing by it, and otherwise text.
dw_column Rows::object_column(PyArrayObject* array) {
  const size_t count = PyArray_DIM(array, 0);
  const auto cell = [&](size_t row) {
    PyObject* object = nullptr;
    std::memcpy(static_cast<void*>(&object), PyArray_GETPTR1(array, row), sizeof(PyObject*));
    return object == nullptr ? Py_None : object;
  };
  dw_column made{};
  std::vector<double> numbers;
  while (numbers.size() < count && !is_text(cell(numbers.size()))) {
    PyObject* object = cell(numbers.size());
    const double number = to_number(object);
    if (std::abs(number) >= 0x1p53 && PyIndex_Check(object)) break;
    numbers.push_back(number);
  }
  if (numbers.size() == count) {
    made.type = DW_FLOAT64;
    made.data = numbers_.emplace_back(std::move(numbers)).data();
    made.stride = sizeof(double);
    return made;
  }
  std::vector<dw_text>& texts = texts_.emplace_back(count);
  // Equal cells are mostly one object, which need be read and kept only once.
  struct Seen {
    PyObject* object;
    dw_text text;
  };
  std::vector<Seen> seen(std::bit_ceil(std::min<size_t>(count, 1024)));
  for (size_t row = 0; row < count; ++row) {
    PyObject* object = cell(row);
    Seen& entry =
        seen[(reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15 >> 40) & (seen.size() - 1)];
    if (entry.object != object) {
      const bool is_missing = !is_text(object) && std::isnan(to_number(object));
      entry = {object, is_missing ? dw_text{} : text(object)};
    }
    texts[row] = entry.text;
  }
  made.type = DW_TEXT;
  made.data = texts.data();
  made.stride = sizeof(dw_text);
  return made;
}

dw_column Rows::column(nb::handle values, size_t count) {
  dw_column made{};
  if (nb::isinstance<nb::tuple>(keep(values))) {
    made.arrow_schema = from_capsule<ArrowSchema>(values[0], "arrow_schema");
    made.arrow_array = from_capsule<ArrowArray>(values[1], "arrow_array");
    return made;
  }
  PyArrayObject* array = as_array(values, 1);
  if (static_cast<size_t>(PyArray_DIM(array, 0)) != count) {
    throw nb::value_error("the columns differ in length");
  }
  if (PyArray_TYPE(array) == NPY_OBJECT) return object_column(array);
  made.type = require_number_type(array);
  made.data = PyArray_DATA(array);
  made.stride = PyArray_STRIDE(array, 0);
  return made;
}

Rows* Rows::matrix(nb::handle array) {
  PyArrayObject* numbers = as_array(array, 2);
  const std::optional<dw_matrix> view = view_matrix(numbers);
  if (!view) nb::raise_type_error("expected an array of numbers");
  std::unique_ptr<Rows> rows(new Rows(PyArray_DIM(numbers, 0)));
  rows->keep(array);
  rows->matrix_ = *view;
  rows->view_.matrix = &rows->matrix_;
  return rows.release();
}

Rows* Rows::csr(nb::handle values, nb::handle indices, nb::handle row_starts, size_t columns) {
  PyArrayObject* value_array = contiguous(values);
  PyArrayObject* index_array = contiguous(indices);
  PyArrayObject* start_array = contiguous(row_starts);
  if (PyArray_SIZE(start_array) == 0 || PyArray_SIZE(index_array) != PyArray_SIZE(value_array) ||
      require_number_type(index_array) != require_number_type(start_array)) {
    throw nb::value_error("the arrays of the sparse matrix do not belong together");
  }
  std::unique_ptr<Rows> rows(new Rows(PyArray_SIZE(start_array) - 1));
  rows->keep(nb::make_tuple(values, indices, row_starts));
  rows->csr_ = {.values = PyArray_DATA(value_array),
                .indices = PyArray_DATA(index_array),
                .row_starts = PyArray_DATA(start_array),
                .type = require_number_type(value_array),
                .index_type = require_number_type(index_array),
                .entries = static_cast<size_t>(PyArray_SIZE(value_array)),
                .columns = columns};
  rows->view_.csr = &rows->csr_;
  return rows.release();
}

Rows* Rows::table(size_t count, const nb::list& columns) {
  std::unique_ptr<Rows> rows(new Rows(count));
  rows->columns_.reserve(columns.size() + 1);  // never null, even without columns
  for (const nb::handle given : columns) {
    const nb::object name = given[0];
    const nb::object valid = given[2];
    const nb::object dictionary = given[3];
    dw_column made{};
    try {
      made = rows->column(given[1], count);
      if (!dictionary.is_none()) {
        made.dictionary_size = nb::len(dictionary);
        made.dictionary =
            &rows->dictionaries_.emplace_back(rows->column(dictionary, made.dictionary_size));
      }
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      nb::raise_from(error, PyExc_TypeError, "column %zu (%R) holds neither numbers nor text",
                     rows->columns_.size(), name.ptr());
    }
    made.name = rows->text(name);
    if (!valid.is_none()) {
      PyArrayObject* bits = contiguous(rows->keep(valid));
      if (static_cast<size_t>(PyArray_NBYTES(bits)) * 8 < count) {
        throw nb::value_error("a column's mask is too short");
      }
      made.valid = static_cast<const uint8_t*>(PyArray_DATA(bits));
    }
    rows->columns_.push_back(made);
  }
  rows->view_.columns = rows->columns_.data();
  rows->view_.column_count = rows->columns_.size();
  return rows.release();
}

Rows* Rows::arrow(nb::handle schema, nb::handle array) {
  const auto* batch = from_capsule<ArrowArray>(array, "arrow_array");
  std::unique_ptr<Rows> rows(new Rows(batch->length));
  rows->keep(nb::make_tuple(schema, array));
  rows->view_.arrow_schema = from_capsule<ArrowSchema>(schema, "arrow_schema");
  rows->view_.arrow_array = batch;
  return rows.release();
}

void bind_rows(nb::module_& module) {
  nb::class_<Rows>(module, "Rows")
      .def_static("matrix", Rows::matrix)
      .def_static("on_device", Rows::on_device)
      .def_static("csr", Rows::csr)
      .def_static("table", Rows::table)
      .def_static("arrow", Rows::arrow)
      .def("__len__", [](const Rows& rows) { return rows.view().count; });
  module.def("arrow_schema", [](nb::handle stream) {
    return read_stream(stream, &ArrowArrayStream::get_schema, "arrow_schema");
  });
  module.def("arrow_next", [](nb::handle stream) {
    return read_stream(stream, &ArrowArrayStream::get_next, "arrow_array");
  });
}

}  // namespace deepwood::python
