#include <mutex>
#include <string>
#include <vector>

#include "src/api/caller_rows.h"
#include "src/api/model_handle.h"
#include "src/query/bounds.h"
#include "src/query/explain.h"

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

// A caller's rows and options, checked.
class Call {
 public:
  Call(const Model& model, const dw_rows* rows, const dw_predict_options* options)
      : input_(rows), given_(read_sized(options, "options")) {
    check_choice(given_.answer_type, DW_FLOAT32, "answer_type");
    request_.output = to_output(given_.output);
    request_.answer_type =
        given_.answer_type == DW_FLOAT32 ? Precision::kFloat32 : Precision::kFloat64;
    request_.offsets = checked_offsets(given_, input_.get().count, model);
    request_.chunk_rows = given_.chunk_rows;
    check_choice(given_.early_exit, DW_EARLY_EXIT_NEVER, "early_exit");
    request_.early_exit = static_cast<EarlyExit>(given_.early_exit);
    request_.tolerance = given_.tolerance;
    if (given_.confidence != 0) request_.confidence = given_.confidence;
    request_.rows.unknown = to_unknown(given_.unknown);
    if (given_.on_bad_row != nullptr) {
      request_.rows.on_bad_row = [this](size_t row, std::string_view reason) {
        const std::string terminated(reason);
        const std::lock_guard lock(reporting_);
        given_.on_bad_row(given_.user, row, terminated.c_str());
      };
    }
    if (given_.cancelled != nullptr) {
      request_.cancelled = [this] { return given_.cancelled(given_.user) != 0; };
    }
  }

  const Rows& rows() const { return input_.get(); }
  const Request& request() const { return request_; }
  Output output() const { return request_.output; }
  const Request& into(void* answers, size_t capacity, size_t width) {
    request_.answers = checked_answers(answers, capacity, rows().count, width);
    return request_;
  }

 private:
  CallerRows input_;
  dw_predict_options given_;
  std::mutex reporting_;
  Request request_;
};

template <class Real>
dw_status predict_row(const dw_model* model, const Real* row, size_t columns, dw_output output,
                      double* answers, size_t capacity) {
  return with_model(model, [&](const Model& m) {
    constexpr ValueType kType = sizeof(Real) == 4 ? ValueType::kFloat32 : ValueType::kFloat64;
    Request request;
    request.output = to_output(output);
    request.answers = checked_answers(answers, capacity, 1, m.width(request.output));
    model->shap.predict({1, Matrix{non_null(row, "row"), kType, columns, 0, sizeof(Real)}},
                        request);
  });
}

}  // namespace

dw_status dw_predict(const dw_model* model, const dw_rows* rows, const dw_predict_options* options,
                     void* answers, size_t capacity) {
  return with_model(model, [&](const Model& m) {
    Call call(m, rows, options);
    model->shap.predict(call.rows(), call.into(answers, capacity, m.width(call.output())));
  });
}

dw_status dw_bounds(const dw_model* model, const dw_rows* rows, const dw_range* ranges,
                    size_t range_count, const dw_predict_options* options, void* answers,
                    size_t capacity) {
  return with_model(model, [&](const Model& m) {
    Call call(m, rows, options);
    std::vector<Range> checked;
    for (size_t i = 0; i < range_count; ++i) {
      const dw_range& range = non_null(ranges, "ranges")[i];
      const size_t stride = range.per_row != 0 ? 1 : 0;
      checked.push_back({static_cast<uint32_t>(std::min<size_t>(range.column, UINT32_MAX)),
                         range.relative != 0,
                         {non_null(range.low, "low"), stride},
                         {non_null(range.high, "high"), stride}});
    }
    const Bounds bounds(m, checked, call.output());
    bounds.run(call.rows(), call.into(answers, capacity, bounds.width()));
  });
}

dw_status dw_explain(const dw_model* model, const dw_rows* row, const dw_predict_options* how,
                     const dw_explain_options* options, char* buffer, size_t capacity,
                     size_t* length) {
  return with_model(model, [&](const Model& m) {
    const Call call(m, row, how);
    const dw_explain_options given = read_sized(options, "options");
    ExplainOptions chosen;
    if (given.top != 0) chosen.top = given.top;
    if (given.margin != nullptr) chosen.margin = *given.margin;
    if (given.tree_count != 0)
      chosen.trees.assign(non_null(given.trees, "trees"), given.trees + given.tree_count);
    copy_out(explain(m, model->shap, call.rows(), call.request(), chosen), buffer, capacity,
             length);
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
