#include "layout/model/transform.h"

#include <algorithm>
#include <cmath>

#include "io/base/error.h"

namespace deepwood {
namespace {

// The edges or the keys.
std::span<const double> marks_of(const Transform& transform) {
  return std::span(transform.arguments).subspan(1, transform.arguments.size() / 2);
}

bool has_sound_arguments(const Transform& transform) {
  const size_t given = transform.arguments.size();
  switch (transform.op) {
    case TransformOp::kAdd:
    case TransformOp::kMultiply:
    case TransformOp::kDivide:
    case TransformOp::kAbove:
    case TransformOp::kFlush:
    case TransformOp::kEquals:
      return given == 1;
    case TransformOp::kClip:
    case TransformOp::kReplace:
      return given == 2;
    case TransformOp::kSteps:
    case TransformOp::kLookUp:
    case TransformOp::kLookUpKnown: {
      if (given % 2 == 0) return false;
      const auto out_of_order = [](double a, double b) { return std::isnan(a) || a > b; };
      const std::span<const double> marks = marks_of(transform);
      return std::ranges::adjacent_find(marks, out_of_order) == marks.end();
    }
    default:
      return given == 0;
  }
}

bool keeps_or_reverses_order(const Transform& transform) {
  switch (transform.op) {
    case TransformOp::kReplace:
    case TransformOp::kEquals:
      return std::isnan(transform.arguments[0]);
    case TransformOp::kSteps: {
      const auto values = std::span(transform.arguments).last(transform.arguments.size() / 2);
      const auto falls = [](double a, double b) { return !(a <= b); };
      return values.empty() || (!falls(transform.arguments[0], values[0]) &&
                                std::ranges::adjacent_find(values, falls) == values.end());
    }
    case TransformOp::kLog:  // a negative number becomes missing
    case TransformOp::kLog1p:
    case TransformOp::kMissAbsent:
    case TransformOp::kLookUp:
    case TransformOp::kLookUpKnown:
    case TransformOp::kHash:
      return false;
    default:
      return true;
  }
}

}  // namespace

void validate(std::span<const Transform> transforms, std::span<const Typing> typings,
              size_t columns) {
  for (size_t t = 0; t < typings.size(); ++t) {
    const auto reaches = [](const std::vector<uint32_t>& numbers, size_t limit) {
      return !numbers.empty() && std::ranges::max(numbers) >= limit;
    };
    if (reaches(typings[t].columns, columns) || reaches(typings[t].earlier, t)) {
      fail(ErrorKind::kBadModel, "typing {} names a column or a typing that is out of range", t);
    }
  }
  std::vector<uint16_t> lengths;
  for (const Transform& transform : transforms) {
    const size_t t = lengths.size();
    if ((transform.after != kNoTransform && transform.after >= t) ||
        (transform.typing != kNoTyping && transform.typing >= typings.size())) {
      fail(ErrorKind::kBadModel, "transform {} names a transform or a typing that is out of range",
           t);
    }
    if (!has_sound_arguments(transform)) {
      fail(ErrorKind::kBadModel, "the {} arguments of transform {} do not suit it",
           transform.arguments.size(), t);
    }
    lengths.push_back(transform.after == kNoTransform ? 1 : lengths[transform.after] + 1);
    if (lengths.back() > kMaxChain) {
      fail(ErrorKind::kBadModel, "a column goes through more than {} transforms", kMaxChain);
    }
  }
}

std::vector<uint32_t> chain_to(std::span<const Transform> transforms, uint32_t last) {
  std::vector<uint32_t> chain;
  for (; last != kNoTransform; last = transforms[last].after) chain.push_back(last);
  std::ranges::reverse(chain);
  return chain;
}

bool is_monotone(std::span<const Transform> transforms, uint32_t last) {
  return std::ranges::all_of(chain_to(transforms, last), [&](uint32_t t) {
    return transforms[t].when == When::kSparse || keeps_or_reverses_order(transforms[t]);
  });
}

}  // namespace deepwood
