#pragma once

#include <memory>

#include "io/base/fork.h"
#include "src/engine/model.h"

namespace deepwood {

// A model's answers of Output::kShap: exact, path-dependent TreeSHAP. It keeps the trees in the
// kernel's form if the budget has room, and otherwise reads them once for each chunk of rows.
// Thread-safe, and usable in a forked child; the model must outlive it. It costs nothing until
// used.
class Shap {
 public:
  explicit Shap(const Model& model) : model_(model) {}

  // Throws kUnsupported, naming what stands in the way.
  void run(const Rows& rows, const Request& request) const;

  // The same for that output, and Model::predict for the others.
  void predict(const Rows& rows, const Request& request) const {
    request.output == Output::kShap ? run(rows, request) : model_.predict(rows, request);
  }

 private:
  struct Kept;
  class Call;

  std::shared_ptr<const Kept> kept() const;
  void keep(std::shared_ptr<const Kept> kept) const;

  const Model& model_;
  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const Kept> kept_;
  mutable std::atomic<size_t> sweeps_{0};
  mutable std::shared_ptr<void> reclaimer_;  // last, so that it goes first
};

}  // namespace deepwood
