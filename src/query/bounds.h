#pragma once

#include <span>

#include "src/engine/model.h"
#include "src/query/boxes.h"

namespace deepwood {

// Limits that hold for every prediction in which some columns lie anywhere in their ranges, and the
// others are as in a row. Thread-safe; the model and the ranges must outlive it, and the ranges'
// ends may change between calls.
class Bounds {
 public:
  // `output` is kScore or kMargin. Throws kUnsupported if the head cannot be bounded.
  Bounds(const Model& model, std::span<const Range> ranges, Output output);

  // Numbers in each row's answer: a lower and then an upper limit for each of the output's.
  size_t width() const { return 2 * model_.width(output_); }
  const BoxProgram& program() const { return program_; }

  // Request::output is not looked at.
  void run(const Rows& rows, const Request& request) const;

 private:
  class Worker;

  const Model& model_;
  std::span<const Range> ranges_;
  Output output_;
  BoxProgram program_;
};

}  // namespace deepwood
