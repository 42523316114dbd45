#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "tools/python/native/binding.h"
#include "tools/python/native/rows.h"

namespace deepwood::python {
namespace {

// What the callbacks of one call share.
struct Call {
  Signals signals;
  std::vector<std::pair<size_t, std::string>> bad_rows;
};

// Spreads the probabilities at the start of `values` into pairs (1 - p, p).
template <class Real>
void add_complements(void* values, size_t rows) {
  auto* numbers = static_cast<Real*>(values);
  for (size_t row = rows; row-- > 0;) {
    const Real probability = numbers[row];
    numbers[2 * row] = 1 - probability;
    numbers[2 * row + 1] = probability;
  }
}

void doubles_to_integers(char* values, size_t count) {
  for (char* at = values; at != values + count * sizeof(double); at += sizeof(double)) {
    double real = 0;
    std::memcpy(&real, at, sizeof real);
    const int64_t integer = std::isnan(real) ? -1 : static_cast<int64_t>(real);
    std::memcpy(at, &integer, sizeof integer);
  }
}

// The ranges of one call of `bounds`. Each is (column, low, high, relative), and its ends are one
// number each, or one for each row.
class Ranges {
 public:
  explicit Ranges(const nb::list& ranges) : kept_(ranges) {
    for (const nb::handle range : ranges) {
      PyArrayObject* low = as_array(range[1], 1);
      PyArrayObject* high = as_array(range[2], 1);
      for (PyArrayObject* end : {low, high}) {
        if (!PyArray_ISCARRAY_RO(end) || number_type(end) != DW_FLOAT64) {
          nb::raise_type_error("expected contiguous float64 ends");
        }
      }
      const size_t count = std::min(PyArray_SIZE(low), PyArray_SIZE(high));
      if (count != 1) rows_left_ = std::min(rows_left_, count);
      next_.push_back({nb::cast<size_t>(range[0]), static_cast<const double*>(PyArray_DATA(low)),
                       static_cast<const double*>(PyArray_DATA(high)), count != 1,
                       nb::cast<bool>(range[3])});
    }
  }

  std::vector<dw_range> take(size_t rows) {
    if (rows > rows_left_) throw nb::index_error("there are more rows than ends of a range");
    rows_left_ -= rows;
    std::vector<dw_range> taken = next_;
    for (dw_range& range : next_) {
      range.low += range.per_row * rows;
      range.high += range.per_row * rows;
    }
    return taken;
  }

 private:
  nb::object kept_;
  std::vector<dw_range> next_;
  size_t rows_left_ = SIZE_MAX;
};

// One output of a model, as a NumPy array of the type and shape that the caller expects.
class Predictor {
 public:
  // `like` has the answer's type. For labels it also lists them, target after target.
  Predictor(nb::handle model, dw_output output, nb::handle like, bool flat, bool complement)
      : owner_(nb::borrow(model)),
        model_(nb::cast<const Model&>(model).handle.get()),
        like_(nb::borrow(like)),
        output_(output),
        complement_(complement) {
    check(dw_model_width(model_, output, &width_));
    PyArrayObject* array = as_array(like, 1);
    const std::optional<dw_type> type = number_type(array);
    bool suits = type && (*type == DW_FLOAT64 || *type == DW_FLOAT32);
    if (output == DW_OUTPUT_LABEL) {
      suits = count_labels() == static_cast<size_t>(PyArray_SIZE(array)) &&
              (PyArray_ISOBJECT(array) || !PyDataType_REFCHK(PyArray_DESCR(array)));
    } else if (output == DW_OUTPUT_LEAF) {
      suits = type == DW_INT64;
    } else if (type == DW_FLOAT32) {
      answer_type_ = DW_FLOAT32;
    }
    const bool real = output != DW_OUTPUT_LABEL && output != DW_OUTPUT_LEAF;
    if (!suits || ((flat || complement) && width_ != 1) || (complement && (flat || !real))) {
      throw nb::value_error("the form of the answer does not suit the model");
    }
    dimensions_ = flat ? 1 : 2;
  }

  // None unless `rows` is a plain matrix of numbers.
  nb::object quick(nb::handle rows) const {
    if (!PyArray_CheckExact(rows.ptr())) return nb::none();
    auto* array = reinterpret_cast<PyArrayObject*>(rows.ptr());
    const std::optional<dw_matrix> matrix = view_matrix(array);
    if (!matrix) return nb::none();
    dw_rows view{};
    view.size = sizeof view;
    view.count = PyArray_DIM(array, 0);
    view.matrix = &*matrix;
    Call call;
    return predict(view, {}, call);
  }

  // The answers, and the bad rows with their reasons.
  nb::tuple run(const Rows& rows, nb::handle offsets, dw_unknown unknown, bool go_on) const {
    dw_predict_options options = options_for(offsets, unknown);
    if (go_on) {
      options.on_bad_row = [](void* user, size_t row, const char* reason) {
        static_cast<Call*>(user)->bad_rows.emplace_back(row, reason);
      };
    }
    Call call;
    const nb::object answers = predict(rows.view(), options, call);
    nb::list bad_rows;
    for (const auto& [row, reason] : call.bad_rows) {
      bad_rows.append(nb::make_tuple(row, nb::bytes(reason.c_str())));
    }
    return nb::make_tuple(answers, bad_rows);
  }

  // For one call, whose batches take the ranges' ends in turn.
  Predictor bounding(const nb::list& ranges) const {
    if (complement_ || output_ > DW_OUTPUT_MARGIN) throw nb::value_error("no bounds for this form");
    Predictor made = *this;
    made.width_ *= 2;
    made.dimensions_ = 2;
    made.ranges_ = std::make_shared<Ranges>(ranges);
    return made;
  }

  Predictor stopping(dw_early_exit when, double tolerance, double confidence) const {
    Predictor made = *this;
    made.early_exit_ = when;
    made.tolerance_ = tolerance;
    made.confidence_ = confidence;
    return made;
  }

  nb::str explain(const Rows& row, nb::handle offsets, dw_unknown unknown, size_t top,
                  nb::handle margin, const nb::list& trees) const {
    Call call;
    dw_predict_options how = options_for(offsets, unknown);
    complete(how, call);
    const size_t chosen = margin.is_none() ? 0 : nb::cast<size_t>(margin);
    std::vector<size_t> numbers;
    for (const nb::handle tree : trees) numbers.push_back(nb::cast<size_t>(tree));
    const dw_explain_options options{sizeof options, top, margin.is_none() ? nullptr : &chosen,
                                     numbers.data(), numbers.size()};
    std::string text;
    size_t length = 1 << 16;
    while (length >= text.size()) {
      text.resize(length + 1);
      run_released([&] {
        return dw_explain(model_, &row.view(), &how, &options, text.data(), text.size(), &length);
      });
    }
    return nb::str(text.data(), length);
  }

 private:
  static dw_predict_options options_for(nb::handle offsets, dw_unknown unknown) {
    dw_predict_options options{};
    options.unknown = unknown;
    if (!offsets.is_none()) {
      PyArrayObject* array = as_array(offsets, 2);
      if (!PyArray_ISCARRAY_RO(array) || number_type(array) != DW_FLOAT64) {
        nb::raise_type_error("expected contiguous float64 offsets");
      }
      options.offsets = static_cast<const double*>(PyArray_DATA(array));
      options.offset_count = PyArray_SIZE(array);
    }
    return options;
  }

  PyArrayObject* like() const { return reinterpret_cast<PyArrayObject*>(like_.ptr()); }

  size_t count_labels() {
    size_t total = 0;
    for (size_t target = 0; target < width_; ++target) {
      dw_target_info info{};
      info.size = sizeof info;
      check(dw_model_target(model_, target, &info));
      first_labels_.push_back(std::exchange(total, total + info.labels));
    }
    return total;
  }

  nb::object new_answers(size_t rows) const {
    npy_intp shape[] = {static_cast<npy_intp>(rows),
                        static_cast<npy_intp>(complement_ ? 2 : width_)};
    PyArray_Descr* type = PyArray_DESCR(like());
    Py_INCREF(type);
    PyObject* made =
        PyArray_NewFromDescr(&PyArray_Type, type, dimensions_, shape, nullptr, nullptr, 0, nullptr);
    if (made == nullptr) throw nb::python_error();
    return nb::steal(made);
  }

  // A bad row gets the first label, which the caller replaces.
  void write_labels(const std::vector<double>& positions, char* into) const {
    const size_t size = PyArray_ITEMSIZE(like());
    const bool objects = PyArray_ISOBJECT(like());
    for (const double* at = positions.data(); at != positions.data() + positions.size();) {
      for (const size_t first : first_labels_) {
        const size_t position = std::isnan(*at) ? 0 : static_cast<size_t>(*at);
        std::memcpy(into, PyArray_GETPTR1(like(), first + position), size);
        if (objects) Py_XINCREF(*reinterpret_cast<PyObject**>(into));
        into += size;
        ++at;
      }
    }
  }

  void complete(dw_predict_options& options, Call& call) const {
    options.size = sizeof options;
    options.output = output_;
    options.answer_type = answer_type_;
    options.cancelled = [](void* user) -> int {
      return static_cast<Call*>(user)->signals.raised();
    };
    options.user = &call;
    options.early_exit = early_exit_;
    options.tolerance = tolerance_;
    options.confidence = confidence_;
  }

  nb::object predict(const dw_rows& rows, dw_predict_options options, Call& call) const {
    complete(options, call);
    nb::object answers = new_answers(rows.count);
    char* data = PyArray_BYTES(reinterpret_cast<PyArrayObject*>(answers.ptr()));
    const size_t count = rows.count * width_;
    const bool labels = output_ == DW_OUTPUT_LABEL;
    std::vector<double> positions(labels ? count : 0);
    void* into = positions.empty() ? static_cast<void*>(data) : positions.data();
    const std::vector<dw_range> ranges =
        ranges_ ? ranges_->take(rows.count) : std::vector<dw_range>();
    run_released([&] {
      const dw_status status =
          ranges_ ? dw_bounds(model_, &rows, ranges.data(), ranges.size(), &options, into, count)
                  : dw_predict(model_, &rows, &options, into, count);
      if (status != DW_OK) return status;
      if (output_ == DW_OUTPUT_LEAF) doubles_to_integers(data, count);
      if (complement_ && answer_type_ == DW_FLOAT32) add_complements<float>(data, count);
      if (complement_ && answer_type_ == DW_FLOAT64) add_complements<double>(data, count);
      return status;
    });
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    if (labels) write_labels(positions, data);
    return answers;
  }

  nb::object owner_;
  const dw_model* model_;
  nb::object like_;
  dw_output output_;
  bool complement_;
  dw_type answer_type_ = DW_FLOAT64;
  size_t width_ = 0;
  int dimensions_ = 2;
  std::vector<size_t> first_labels_;  // by target, in `like_`
  std::shared_ptr<Ranges> ranges_;
  dw_early_exit early_exit_ = DW_EARLY_EXIT_AUTO;
  double tolerance_ = 0;
  double confidence_ = 0;
};

}  // namespace

void bind_predictor(nb::module_& module) {
  nb::class_<Predictor>(module, "Predictor")
      .def(nb::init<nb::handle, dw_output, nb::handle, bool, bool>())
      .def("bounding", &Predictor::bounding)
      .def("stopping", &Predictor::stopping)
      .def("explain", &Predictor::explain, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("quick", &Predictor::quick)
      .def("run", &Predictor::run, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace deepwood::python
