#include "layout/model/schema.h"

#include <algorithm>

#include "io/base/error.h"

namespace deepwood {
namespace {

void validate_transform_number(const Schema& schema, uint32_t transform) {
  if (transform != kNoTransform && transform >= schema.transforms.size()) {
    fail(ErrorKind::kBadModel, "a feature comes from transform {}, but the model has only {}",
         transform, schema.transforms.size());
  }
}

void validate_slot(const Schema& schema, const Slot& slot) {
  validate_transform_number(schema, slot.transform);
  const bool is_counter = slot.kind == SlotKind::kCounter;
  const size_t sources = is_counter ? schema.counters.size() : schema.columns.size();
  if (slot.source >= sources) {
    fail(ErrorKind::kBadModel, "a split uses {} {}, but the model has only {}",
         is_counter ? "counter" : "feature", slot.source, sources);
  }
  if (is_counter && slot.output >= schema.counters[slot.source].width) {
    fail(ErrorKind::kBadModel, "a split uses value {} of counter {}, which has only {}",
         slot.output, slot.source, schema.counters[slot.source].width);
  }
  if (schema.keys == Precision::kFloat32 && slot.rounding != Precision::kFloat32) {
    fail(ErrorKind::kBadModel, "feature {} is a double in a model of floats", slot.source);
  }
  const auto out_of_order = [](double a, double b) { return !(a < b); };
  if (std::ranges::adjacent_find(slot.members, out_of_order) != slot.members.end()) {
    fail(ErrorKind::kBadModel, "the categories of feature {} are out of order", slot.source);
  }
}

}  // namespace

size_t Schema::sum_count() const {
  size_t count = 0;
  for (const Forest& forest : forests) count += forest.base.size();
  return count;
}

void validate(const Schema& schema) {
  if (schema.columns.empty() || schema.columns.size() > kMaxColumns) {
    fail(ErrorKind::kBadModel, "the model has {} features; it needs from 1 to {}",
         schema.columns.size(), kMaxColumns);
  }
  const auto has_no_sums = [](const Forest& forest) { return forest.base.empty(); };
  if (schema.forests.empty() || std::ranges::any_of(schema.forests, has_no_sums)) {
    fail(ErrorKind::kBadModel, "the model has no outputs");
  }
  if (schema.sum_count() > kMaxSums) {
    fail(ErrorKind::kBadModel, "the model has {} outputs; the limit is {}", schema.sum_count(),
         kMaxSums);
  }
  if (schema.slots.size() > kMaxSlots) {
    fail(ErrorKind::kBadModel, "the model tests more than {} features", kMaxSlots);
  }
  for (const Slot& slot : schema.slots) validate_slot(schema, slot);
  validate(schema.transforms, schema.typings, schema.columns.size());
  for (const Counter& counter : schema.counters) {
    validate(counter, schema.columns.size());
    for (const CounterPart& part : counter.parts) validate_transform_number(schema, part.transform);
  }
  if (!schema.raw_transforms.empty() && schema.raw_transforms.size() != schema.raw_columns.size()) {
    fail(ErrorKind::kBadModel,
         "the features of linear leaves and their transforms differ in number");
  }
  for (const uint32_t last : schema.raw_transforms) validate_transform_number(schema, last);
  for (const uint32_t column : schema.raw_columns) {
    if (column >= schema.columns.size()) {
      fail(ErrorKind::kBadModel, "a linear leaf uses feature {}, but the model has only {}", column,
           schema.columns.size());
    }
  }
  validate(schema.head, schema.sum_count());
  if (schema.offset == OffsetRule::kReplacesBase &&
      width_after(schema.head.to_margin, schema.sum_count()) != schema.sum_count()) {
    fail(ErrorKind::kBadModel, "an offset cannot replace the base unless each sum has a margin");
  }
}

}  // namespace deepwood
