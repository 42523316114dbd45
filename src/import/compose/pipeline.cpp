#include "src/import/compose/pipeline.h"

#include <algorithm>

#include "index/key.h"
#include "io/base/error.h"
#include "src/rows/category_hash.h"

namespace deepwood {

Pipeline::Pipeline(std::vector<Column> columns, std::vector<Typing> typings, Budget& budget)
    : columns_(std::move(columns)), typings_(std::move(typings)), budget_(&budget) {}

void Pipeline::charge(size_t bytes) {
  budget_->grow(memory_, bytes_ += bytes, "the model's pipeline");
}

PipelineValue Pipeline::add(PipelineValue from, Transform transform) {
  // Here, in the composer's index, and in the schema.
  charge(4 * (sizeof transform + transform.arguments.size() * sizeof(double)));
  transform.after = from.transform;
  transforms_.push_back(std::move(transform));
  return {from.column, static_cast<uint32_t>(transforms_.size() - 1)};
}

double Pipeline::code_of(uint32_t column, std::string_view text) {
  Column& coded = columns_.at(column);
  if (coded.coding == Coding::kHash) return catboost_hash(text);
  if (coded.coding == Coding::kValues) {
    fail(ErrorKind::kBadModel, "column {} has both numbers and text as its categories", column);
  }
  coded.coding = Coding::kNames;
  auto& codes = codes_[column];
  if (codes.empty()) {
    for (uint32_t code = 0; code < coded.names.size(); ++code)
      codes.emplace(coded.names[code], code);
  }
  const auto [entry, is_new] = codes.emplace(text, coded.names.size());
  if (is_new) {
    charge(4 * (sizeof(std::string) + text.size()));
    coded.names.emplace_back(text);
  }
  return entry->second;
}

uint32_t Pipeline::always_float32() {
  if (always_float32_ == kNoTyping) {
    always_float32_ = typings_.size();
    typings_.push_back({{}, {}, true});
  }
  return always_float32_;
}

Transform make_look_up(TransformOp op, double otherwise,
                       std::vector<std::pair<double, double>> entries) {
  // As keys, the two zeros are equal and NaN is greatest.
  const auto key_of = [](const std::pair<double, double>& entry) { return to_key(entry.first); };
  std::ranges::stable_sort(entries, {}, key_of);
  const auto same_key = [&](const auto& a, const auto& b) { return key_of(a) == key_of(b); };
  entries.erase(std::unique(entries.begin(), entries.end(), same_key), entries.end());
  Transform made{op, {otherwise}};
  for (const auto& entry : entries) made.arguments.push_back(entry.first);
  for (const auto& entry : entries) made.arguments.push_back(entry.second);
  return made;
}

}  // namespace deepwood
