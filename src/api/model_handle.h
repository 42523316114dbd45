#pragma once

#include <memory>

#include "src/api/boundary.h"
#include "src/engine/model.h"
#include "src/query/shap.h"

struct dw_context {
  std::shared_ptr<deepwood::Context> context;
};

struct dw_model {
  deepwood::Model model;
  deepwood::Shap shap{model};
};

namespace deepwood::api {

// Runs work(const Model&) as `guarded` does.
template <class Work>
dw_status with_model(const dw_model* handle, const Work& work) noexcept {
  return guarded([&] { work(non_null(handle, "model")->model); });
}

inline Output to_output(dw_output output) {
  static_assert(static_cast<int>(Output::kShap) == DW_OUTPUT_SHAP);
  check_choice(output, DW_OUTPUT_SHAP, "output");
  return static_cast<Output>(output);
}

}  // namespace deepwood::api
