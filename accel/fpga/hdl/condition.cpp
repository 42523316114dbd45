#include "accel/fpga/hdl/condition.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "index/key.h"
#include "io/base/error.h"

namespace deepwood::hdl {
namespace {

double rounded_to(Precision precision, double value) {
  return precision == Precision::kFloat32 ? static_cast<float>(value) : value;
}

// What the feature program and the split make of one number.
bool sends_right(const Schema& schema, const Tree& tree, const Node& node, double value) {
  const Slot& slot = schema.slots[node.slot()];
  const double tiny = rounded_to(schema.keys, schema.input.tiny);
  value = rounded_to(schema.keys, value);
  if (value == rounded_to(schema.keys, schema.input.missing_marker)) return !node.missing_left();
  value = rounded_to(slot.rounding, std::abs(value) <= tiny ? 0 : value);
  if (slot.kind == SlotKind::kNumberOrZero && std::abs(value) <= tiny) return !node.missing_left();
  if (!node.is_set()) return value > port_value(node.threshold, schema.keys);

  double code = std::trunc(value);
  if (slot.kind == SlotKind::kMember) {
    const auto member = std::ranges::lower_bound(slot.members, value);
    if (member == slot.members.end() || *member != value) return false;
    code = static_cast<double>(member - slot.members.begin());
  }
  if (slot.kind == SlotKind::kCategory && (value < 0 || value >= 0x1p24)) return false;
  return code < 0x1p31 && std::ranges::binary_search(tree.set(node), code, {},
                                                     [](uint32_t in) -> double { return in; });
}

// The side can change only where a rounded number reaches or passes one of these.
std::vector<double> landmarks(const Schema& schema, const Tree& tree, const Node& node) {
  const Slot& slot = schema.slots[node.slot()];
  std::vector<double> marks;
  if (!std::isnan(schema.input.missing_marker)) {
    marks.push_back(rounded_to(schema.keys, schema.input.missing_marker));
  }
  if (schema.input.tiny > 0 || slot.kind == SlotKind::kNumberOrZero) {
    const double tiny = rounded_to(schema.keys, schema.input.tiny);
    marks.insert(marks.end(), {-tiny, tiny});
  }
  if (!node.is_set()) {
    marks.push_back(port_value(node.threshold, schema.keys));
    return marks;
  }
  marks.push_back(-1);
  for (const uint32_t code : tree.set(node)) {
    if (slot.kind != SlotKind::kMember) marks.insert(marks.end(), {code + 0.0, code + 1.0});
    if (code < slot.members.size()) marks.push_back(slot.members[code]);
  }
  return marks;
}

// The least key of a port whose number passes, or one past infinity's.
template <class Passes>
int64_t first_key(Precision port, const Passes& passes) {
  int64_t low = -infinite_key(port);
  for (int64_t high = infinite_key(port) + 1; low < high;) {
    const int64_t middle = std::midpoint(low, high);
    if (passes(port_value(middle, port))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace

double port_value(int64_t key, Precision port) {
  return port == Precision::kFloat32 ? from_key(static_cast<int32_t>(key)) : from_key(key);
}

int64_t infinite_key(Precision port) {
  return port == Precision::kFloat32 ? to_key(std::numeric_limits<float>::infinity())
                                     : to_key(std::numeric_limits<double>::infinity());
}

Condition condition_of(const Schema& schema, const Tree& tree, const Node& node, Precision port) {
  const Slot& slot = schema.slots[node.slot()];
  if (slot.kind == SlotKind::kCounter || schema.columns[slot.source].coding == Coding::kHash) {
    fail(ErrorKind::kUnsupported, "CatBoost's categories cannot be unrolled");
  }
  if (slot.transform != kNoTransform) {
    fail(ErrorKind::kUnsupported,
         "a pipeline's transforms cannot be unrolled; pack its last step alone");
  }

  std::vector<int64_t> candidates;
  for (const double mark : landmarks(schema, tree, node)) {
    for (const Precision precision : {schema.keys, slot.rounding}) {
      const auto reaches = [&](double value) { return rounded_to(precision, value) >= mark; };
      const auto passes = [&](double value) { return rounded_to(precision, value) > mark; };
      candidates.insert(candidates.end(), {first_key(port, reaches), first_key(port, passes)});
      if (schema.keys == slot.rounding) break;
    }
  }
  std::ranges::sort(candidates);

  bool side = sends_right(schema, tree, node, -std::numeric_limits<double>::infinity());
  Condition condition = {slot.source, !node.missing_left(), side, {}};
  for (const int64_t key : candidates) {
    if (key > infinite_key(port)) break;
    if (sends_right(schema, tree, node, port_value(key, port)) == side) continue;
    side = !side;
    condition.cuts.push_back(key);
  }
  return condition;
}

}  // namespace deepwood::hdl
