#include <mutex>
#include <string>

#include "src/api/caller_rows.h"
#include "src/api/model_handle.h"

using namespace deepwood;
using namespace deepwood::api;

namespace {

void* checked_answers(void* answers, size_t capacity, size_t rows, size_t width) {
  size_t needed = 0;
  if (__builtin_mul_overflow(rows, width, &needed) || needed > capacity) {
    fail(ErrorKind::kInvalidArgument, "`answers` holds {} numbers, but {} rows need {} each",
         capacity, rows, width);
  }
  return needed == 0 ? answers : non_null(answers, "answers");
}

const double* checked_offsets(const dw_predict_options& options, size_t rows, const Model& model) {
  if (options.offsets == nullptr && options.offset_count == 0) return nullptr;
  const size_t width = model.width(Output::kMargin);
  size_t needed = 0;
  if (__builtin_mul_overflow(rows, width, &needed) || needed != options.offset_count) {
    fail(ErrorKind::kInvalidArgument, "there are {} offsets, but {} rows take {} each",
         options.offset_count, rows, width);
  }
  return non_null(options.offsets, "offsets");
}

template <class Real>
dw_status predict_row(const dw_model* model, const Real* row, size_t columns, dw_output output,
                      double* answers, size_t capacity) {
  return with_model(model, [&](const Model& m) {
    constexpr ValueType kType = sizeof(Real) == 4 ? ValueType::kFloat32 : ValueType::kFloat64;
    Request request;
    request.output = to_output(output);
    request.answers = checked_answers(answers, capacity, 1, m.width(request.output));
    m.predict({1, Matrix{non_null(row, "row"), kType, columns, 0, sizeof(Real)}}, request);
  });
}

}  // namespace

dw_status dw_predict(const dw_model* model, const dw_rows* rows, const dw_predict_options* options,
                     void* answers, size_t capacity) {
  return with_model(model, [&](const Model& m) {
    const CallerRows input(rows);
    const size_t count = input.get().count;
    const dw_predict_options given = read_sized(options, "options");
    check_choice(given.answer_type, DW_FLOAT32, "answer_type");

    Request request;
    request.output = to_output(given.output);
    request.answers = checked_answers(answers, capacity, count, m.width(request.output));
    request.answer_type =
        given.answer_type == DW_FLOAT32 ? Precision::kFloat32 : Precision::kFloat64;
    request.offsets = checked_offsets(given, count, m);
    request.chunk_rows = given.chunk_rows;
    request.rows.unknown = to_unknown(given.unknown);
    std::mutex reporting;
    if (given.on_bad_row != nullptr) {
      request.rows.on_bad_row = [&](size_t row, std::string_view reason) {
        const std::string terminated(reason);
        const std::lock_guard lock(reporting);
        given.on_bad_row(given.user, row, terminated.c_str());
      };
    }
    if (given.cancelled != nullptr) {
      request.cancelled = [&] { return given.cancelled(given.user) != 0; };
    }
    m.predict(input.get(), request);
  });
}

dw_status dw_predict_row(const dw_model* model, const double* row, size_t columns, dw_output output,
                         double* answers, size_t capacity) {
  return predict_row(model, row, columns, output, answers, capacity);
}

dw_status dw_predict_row_float(const dw_model* model, const float* row, size_t columns,
                               dw_output output, double* answers, size_t capacity) {
  return predict_row(model, row, columns, output, answers, capacity);
}
