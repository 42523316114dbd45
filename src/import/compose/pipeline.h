#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/schema.h"

namespace deepwood {

// A column, or what transforms make of it.
struct PipelineValue {
  uint32_t column = 0;
  uint32_t transform = kNoTransform;

  auto operator<=>(const PipelineValue&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The steps ahead of a model's forests, whether or not a tree needs them. Faults throw kBadModel.
class Pipeline {
 public:
  // The budget must outlive the pipeline.
  Pipeline(std::vector<Column> columns, std::vector<Typing> typings, Budget& budget);

  // What `transform` makes of `from`.
  PipelineValue add(PipelineValue from, Transform transform);
  // The number that stands for `text` in the column, which from then on holds text.
  double code_of(uint32_t column, std::string_view text);
  // A typing that always gives float32.
  uint32_t always_float32();

  std::vector<Column>& columns() { return columns_; }
  const std::vector<Typing>& typings() const { return typings_; }
  const std::vector<Transform>& transforms() const { return transforms_; }

 private:
  void charge(size_t bytes);

  std::vector<Column> columns_;
  std::vector<Typing> typings_;
  std::vector<Transform> transforms_;
  std::map<uint32_t, std::unordered_map<std::string, uint32_t>> codes_;  // by column
  uint32_t always_float32_ = kNoTyping;
  Budget* budget_;
  Reservation memory_;
  size_t bytes_ = 0;
};

// A look-up, from its entries in any order. The first of two equal keys wins.
Transform make_look_up(TransformOp op, double otherwise,
                       std::vector<std::pair<double, double>> entries);

}  // namespace deepwood
