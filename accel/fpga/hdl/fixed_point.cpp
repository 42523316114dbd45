#include "accel/fpga/hdl/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "accel/kernel.h"
#include "accel/leaves.h"
#include "io/base/error.h"

namespace deepwood::hdl {
namespace {

using Exact = long double;

// So that a double, and with it the test bench, holds any margin exactly.
constexpr int kMostMarginBits = std::numeric_limits<double>::digits;

// The most that rounding a result of this size changes it.
Exact rounding_error(Exact size, Precision precision) {
  return with_real(precision, [&]<class Real>(Real) {
    return size * std::numeric_limits<Real>::epsilon() / 2 +
           std::numeric_limits<Real>::denorm_min();
  });
}

// A margin in real numbers: the constant, and for each tree one of its values, none negative.
struct RealMargin {
  Exact constant = 0;
  Exact range = 0;
  std::vector<std::pair<uint32_t, std::vector<Exact>>> trees;
  Exact cpu_error = 0;

  // The most that the CPU's result so far can be, in size.
  Exact size() const {
    return std::max(std::abs(constant), std::abs(constant + range)) + cpu_error;
  }

  void add(uint32_t tree, std::span<const double> leaves, Precision precision) {
    const auto [least, greatest] = std::ranges::minmax(leaves);
    std::vector<Exact>& values = trees.emplace_back(tree, std::vector<Exact>()).second;
    for (const double leaf : leaves) values.push_back(Exact{leaf} - least);
    constant += least;
    range += Exact{greatest} - least;
    cpu_error += rounding_error(size(), precision);
    if (!std::ranges::all_of(values, [](Exact value) { return std::isfinite(value); })) range = NAN;
  }

  // x * factor + shift, in which the CPU rounds x, the argument and the result.
  void map(Exact factor, Exact shift, Precision precision) {
    const Exact before = size() * std::abs(factor);
    constant = constant * factor + shift;
    range = 0;
    for (auto& [tree, values] : trees) {
      for (Exact& value : values) value *= factor;
      const auto [least, greatest] = std::ranges::minmax(values);
      for (Exact& value : values) value -= least;
      constant += least;
      range += greatest - least;
    }
    cpu_error *= std::abs(factor);
    cpu_error += rounding_error(2 * before + std::abs(shift), precision);
    cpu_error += rounding_error(size(), precision);
  }
};

std::vector<RealMargin> real_margins(const Schema& schema, std::span<const Tree> trees) {
  std::vector<RealMargin> margins;
  for (const Forest& forest : schema.forests) {
    for (const double base : forest.base) {
      margins.emplace_back().constant = weighted(base, 1, forest.sum);
    }
  }
  const Destinations destinations(schema);
  for (uint32_t t = 0; t < trees.size(); ++t) {
    const Destination to = destinations.of(trees[t].role);
    if (to.leaf_kind == LeafKind::kLinear) {
      fail(ErrorKind::kUnsupported, "linear leaves cannot be unrolled");
    }
    const size_t leaves = trees[t].leaf_count();
    std::vector<double> values(to.width * leaves);
    for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
      spread_leaf(trees[t], leaf, to.precision, &values[leaf], leaves);
    }
    for (uint32_t i = 0; i < to.width; ++i) {
      margins[to.sum + i].add(t, std::span(values).subspan(i * leaves, leaves), to.precision);
    }
  }

  const auto check = [&] {
    for (const RealMargin& margin : margins) {
      if (std::isfinite(static_cast<double>(margin.range + margin.size()))) continue;
      fail(ErrorKind::kUnsupported, "a margin that can be infinite or NaN has no fixed-point form");
    }
  };
  check();
  for (const Step& step : schema.head.to_margin) {
    const bool divides = step.op == Op::kAverage || step.op == Op::kDivide;
    if (!divides && step.op != Op::kAdd && step.op != Op::kMultiply) {
      fail(ErrorKind::kUnsupported, "margins that are not linear in the leaves cannot be unrolled");
    }
    const size_t end = step.count == 0 ? margins.size() : step.first + step.count;
    for (size_t m = step.first; m < end; ++m) {
      const Exact given = step.arguments[step.arguments.size() == 1 ? 0 : m - step.first];
      const Exact factor = divides ? 1 / given : given;
      margins[m].map(step.op == Op::kAdd ? 1 : factor, step.op == Op::kAdd ? given : 0,
                     step.in_float32 ? Precision::kFloat32 : schema.head.arithmetic);
    }
  }
  // A margin that meets no step is still rounded to the head's type.
  for (RealMargin& margin : margins) {
    margin.cpu_error += rounding_error(margin.size(), schema.head.arithmetic);
  }
  check();
  return margins;
}

// Each tree's rounding errors lie in a known range, and the constant centres their sum.
void quantise(const RealMargin& real, FixedPoint& fixed) {
  const auto scaled = [&](Exact value) { return std::ldexp(value, fixed.fraction_bits); };
  FixedMargin& margin = fixed.margins.emplace_back();
  Exact low = 0;
  Exact high = 0;
  uint64_t range = 0;
  for (const auto& [tree, values] : real.trees) {
    Addend addend = {tree, {}};
    Exact least = 0;
    Exact greatest = 0;
    for (const Exact value : values) {
      addend.values.push_back(std::llround(scaled(value)));
      least = std::min(least, addend.values.back() - scaled(value));
      greatest = std::max(greatest, addend.values.back() - scaled(value));
    }
    low += least;
    high += greatest;
    addend.greatest = std::ranges::max(addend.values);
    range += addend.greatest;
    if (addend.greatest > 0) margin.addends.push_back(std::move(addend));
  }
  margin.constant = std::llround(scaled(real.constant) - (low + high) / 2);
  const Exact offset = margin.constant - scaled(real.constant);
  const Exact error = std::max(std::abs(offset + low), std::abs(offset + high));
  fixed.leaf_error = std::max<double>(fixed.leaf_error, std::ldexp(error, -fixed.fraction_bits));
  for (const int64_t end : {margin.constant, margin.constant + static_cast<int64_t>(range)}) {
    fixed.bits = std::max<int>(fixed.bits, 1 + std::bit_width<uint64_t>(end < 0 ? ~end : end));
  }
}

}  // namespace

FixedPoint choose_fixed_point(const Schema& schema, std::span<const Tree> trees,
                              double most_error) {
  const std::vector<RealMargin> margins = real_margins(schema, trees);
  Exact size = 0;
  Exact range = 0;
  Exact cpu_error = 0;
  for (const RealMargin& margin : margins) {
    size = std::max(size, margin.size());
    range = std::max(range, margin.range);
    cpu_error = std::max(cpu_error, margin.cpu_error);
  }
  const Exact usual = std::max(range / 65536, cpu_error);

  FixedPoint fixed;
  for (int bits = 2; bits < kMostMarginBits; ++bits) {
    fixed = {};
    fixed.fraction_bits = bits - 2 - std::ilogb(size);
    // With room for this analysis's own rounding.
    fixed.cpu_error = static_cast<double>(cpu_error * (1 + 0x1p-8L));
    for (const RealMargin& margin : margins) quantise(margin, fixed);
    if (most_error > 0 ? fixed.error() <= most_error : fixed.leaf_error <= usual) return fixed;
  }
  if (most_error == 0) return fixed;
  fail(ErrorKind::kInvalidArgument,
       "an error of {} cannot be promised; with the CPU's own rounding, the least is {:.3g}",
       most_error, fixed.error() * 1.005);
}

}  // namespace deepwood::hdl
