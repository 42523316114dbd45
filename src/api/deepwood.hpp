// A thin C++20 wrapper of deepwood.h: handles that free themselves, and exceptions for statuses.
#ifndef DEEPWOOD_HPP
#define DEEPWOOD_HPP

#include <cmath>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "deepwood.h"

namespace dw {

class Error : public std::runtime_error {
 public:
  Error(dw_status status, const char* message) : std::runtime_error(message), status_(status) {}
  dw_status status() const { return status_; }

 private:
  dw_status status_;
};

inline void check(dw_status status) {
  if (status != DW_OK) throw Error(status, dw_last_error());
}

// A size-tagged struct with every field at its default.
template <class Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof result;
  return result;
}

namespace detail {

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

template <class T, class Create, class... Arguments>
Handle<T> create(void (*free)(T*), Create function, Arguments... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, free};
}

}  // namespace detail

class Context {
 public:
  explicit Context(const dw_context_options& options = sized<dw_context_options>())
      : handle_(detail::create(dw_context_free, dw_context_create, &options)) {}

  dw_context* get() const { return handle_.get(); }

 private:
  detail::Handle<dw_context> handle_;
};

// Move-only, and safe to share between threads.
class Model {
 public:
  explicit Model(const std::string& path, const Context& context = Context())
      : handle_(detail::create(dw_model_free, dw_model_open, context.get(), path.c_str())) {}
  // `bytes` must outlive the model.
  explicit Model(std::span<const std::byte> bytes, const Context& context = Context())
      : handle_(detail::create(dw_model_free, dw_model_open_memory, context.get(), bytes.data(),
                               bytes.size())) {}

  const dw_model* get() const { return handle_.get(); }

  dw_model_info info() const {
    auto result = sized<dw_model_info>();
    check(dw_model_get_info(get(), &result));
    return result;
  }

  dw_column_info column(size_t index) const {
    auto result = sized<dw_column_info>();
    check(dw_model_column(get(), index, &result));
    return result;
  }

  size_t width(dw_output output = DW_OUTPUT_SCORE) const {
    size_t result = 0;
    check(dw_model_width(get(), output, &result));
    return result;
  }

  std::string_view label(size_t position, size_t target = 0) const {
    dw_text text{};
    check(dw_model_label(get(), target, position, &text));
    return {text.data, text.length};
  }

  std::optional<double> category_code(size_t column, std::string_view category) const {
    double code = 0;
    check(dw_model_category_code(get(), column, category.empty() ? "" : category.data(),
                                 category.size(), &code));
    return std::isnan(code) ? std::nullopt : std::optional(code);
  }

  void predict_row(std::span<const double> row, std::span<double> answers,
                   dw_output output = DW_OUTPUT_SCORE) const {
    check(dw_predict_row(get(), row.data(), row.size(), output, answers.data(), answers.size()));
  }

  void predict_row(std::span<const float> row, std::span<double> answers,
                   dw_output output = DW_OUTPUT_SCORE) const {
    check(dw_predict_row_float(get(), row.data(), row.size(), output, answers.data(),
                               answers.size()));
  }

  std::vector<double> predict(const dw_rows& rows,
                              dw_predict_options options = sized<dw_predict_options>()) const {
    options.answer_type = DW_FLOAT64;
    std::vector<double> answers(rows.count * width(options.output));
    check(dw_predict(get(), &rows, &options, answers.data(), answers.size()));
    return answers;
  }

  // `values` holds whole rows, one after another.
  std::vector<double> predict(std::span<const double> values,
                              dw_output output = DW_OUTPUT_SCORE) const {
    return predict_dense(values, DW_FLOAT64, output);
  }

  std::vector<double> predict(std::span<const float> values,
                              dw_output output = DW_OUTPUT_SCORE) const {
    return predict_dense(values, DW_FLOAT32, output);
  }

  void verify() const { check(dw_model_verify(get(), nullptr, nullptr)); }
  std::string inspect_json() const { return text(dw_model_inspect_json); }
  std::string stats_json() const { return text(dw_model_stats_json); }

 private:
  template <class Real>
  std::vector<double> predict_dense(std::span<const Real> values, dw_type type,
                                    dw_output output) const {
    const size_t columns = info().columns;
    if (columns == 0 || values.size() % columns != 0) {
      throw Error(DW_BAD_ROWS, "the values are not a whole number of the model's rows");
    }
    const dw_matrix matrix{values.data(), type, columns,
                           static_cast<ptrdiff_t>(columns * sizeof(Real)), sizeof(Real)};
    auto rows = sized<dw_rows>();
    rows.count = values.size() / columns;
    rows.matrix = &matrix;
    auto options = sized<dw_predict_options>();
    options.output = output;
    return predict(rows, options);
  }

  // Another thread's predictions can lengthen the text between two calls.
  std::string text(dw_status (*write)(const dw_model*, char*, size_t, size_t*)) const {
    std::string result;
    size_t length = 4095;
    do {
      result.resize(length + 1);
      check(write(get(), result.data(), result.size(), &length));
    } while (length >= result.size());
    result.resize(length);
    return result;
  }

  detail::Handle<dw_model> handle_;
};

class Packer {
 public:
  explicit Packer(const std::string& path,
                  const dw_pack_options& options = sized<dw_pack_options>())
      : handle_(detail::create(dw_packer_free, dw_packer_create, path.c_str(), &options)) {}

  dw_packer* get() const { return handle_.get(); }

  void add_file(const std::string& path,
                const dw_import_options& options = sized<dw_import_options>()) {
    check(dw_packer_add_file(get(), path.c_str(), &options));
  }

  void commit() { check(dw_packer_commit(get())); }

 private:
  detail::Handle<dw_packer> handle_;
};

}  // namespace dw

#endif  // DEEPWOOD_HPP
