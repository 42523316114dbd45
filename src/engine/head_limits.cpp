#include "src/engine/head_limits.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "accel/leaves.h"

namespace deepwood {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

enum class Trend : uint8_t {
  kMonotone,        // each result only rises, or only falls, with the step's inputs
  kNearlyMonotone,  // but for the last bits, which the maths library does not promise
  kSpecial,
  kUnknown,
};

Trend trend_of(Op op) {
  switch (op) {
    case Op::kAdd:
    case Op::kMultiply:
    case Op::kAverage:
    case Op::kDivide:
    case Op::kSignedSquare:
    case Op::kHinge:
    case Op::kSort:
    case Op::kAtMost:
    case Op::kCopy:
    case Op::kAddColumn:
    case Op::kKeep:
      return Trend::kMonotone;
    case Op::kSigmoid:
    case Op::kExp:
    case Op::kExp2:
    case Op::kSoftplus:
    case Op::kExpectiles:
    case Op::kExpm1:
    case Op::kLog:
    case Op::kLogit:
      return Trend::kNearlyMonotone;
    case Op::kSoftmax:
    case Op::kArgmax:
    case Op::kSquare:
    case Op::kNormalize:
    case Op::kInterpolate:
    case Op::kBlend:
      return Trend::kSpecial;
    default:
      return Trend::kUnknown;
  }
}

// Moves both ends outwards by that many roundings of `size`, and rounds them as the head does.
void widen(double& low, double& high, double roundings, double size, Precision arithmetic) {
  with_real(arithmetic, [&]<class Real>(Real) {
    using Limits = std::numeric_limits<Real>;
    const auto slack = [&](double end) {
      const double scale = std::min<double>(std::max(std::abs(end), size), Limits::max());
      return roundings * (scale * Limits::epsilon() + Limits::denorm_min());
    };
    low = static_cast<Real>(std::min<double>(low, Limits::max()) - slack(low));
    high = static_cast<Real>(high + slack(high));
  });
}

void widen_after(Op op, std::span<double> low, std::span<double> high, Precision arithmetic) {
  // Expectiles are a running sum, so each carries the errors of those before it.
  const bool sums = op == Op::kExpectiles;
  for (size_t j = 0; j < low.size(); ++j) {
    const double size = sums ? std::max(std::abs(low[0]), std::abs(high[0])) : 0;
    widen(low[j], high[j], 4.0 * static_cast<double>(sums ? j + 1 : 1), size, arithmetic);
    const bool any_sign = sums || op == Op::kExpm1 || op == Op::kLog || op == Op::kLogit;
    if (!any_sign) low[j] = std::max(low[j], 0.0);
    if (op == Op::kSigmoid) high[j] = std::min(high[j], 1.0);
  }
}

// Column j's share when it is at `own[j]` and all the others are at `others`; `otherwise` where
// doubles cannot tell.
void shares_against(std::span<const double> own, std::span<const double> others, double otherwise,
                    double* shares) {
  const size_t top = std::ranges::max_element(others) - others.begin();
  double rest = 0;  // apart from the greatest, which would swallow it
  for (size_t i = 0; i < others.size(); ++i) {
    shares[i] = std::exp(others[i] - others[top]);
    if (i != top) rest += shares[i];
  }
  for (size_t j = 0; j < own.size(); ++j) {
    const double mine = std::exp(own[j] - others[top]);
    const double total = mine + (j == top ? rest : 1 + (rest - shares[j]));
    shares[j] = total > 1e-290 && total < kUnbounded ? mine / total : otherwise;
  }
}

void limit_softmax(std::span<double> low, std::span<double> high, Precision arithmetic,
                   double* scratch) {
  // An exponent is rounded before it is used, and past 1500 its result is zero in any case.
  const double spread = std::ranges::max(high) - std::ranges::min(low);
  const double roundings = 4 * std::min(1500.0, spread) + 2 * static_cast<double>(low.size()) + 8;
  double* lower = scratch;
  double* upper = scratch + low.size();
  shares_against(low, high, 0, lower);
  shares_against(high, low, 1, upper);
  for (size_t j = 0; j < low.size(); ++j) {
    widen(lower[j], upper[j], roundings, 0, arithmetic);
    low[j] = lower[j] < 1e-17 ? 0 : lower[j];  // where a term may have underflowed
    high[j] = std::clamp(upper[j], 1e-17, 1.0);
  }
}

// The first and the last column that could be the first maximum.
std::pair<double, double> possible_maxima(std::span<const double> low,
                                          std::span<const double> high) {
  const size_t leader = std::ranges::max_element(low) - low.begin();
  size_t first = leader;
  size_t last = leader;
  for (size_t j = 0; j < low.size(); ++j) {
    if (j < first && high[j] >= low[leader]) first = j;
    if (j > last && high[j] > low[leader]) last = j;
  }
  return {first, last};
}

void limit_normalize(std::span<double> low, std::span<double> high, double otherwise,
                     Precision arithmetic) {
  const double least = std::accumulate(low.begin(), low.end(), 0.0);
  const double most = std::accumulate(high.begin(), high.end(), 0.0);
  const bool are_weights = std::ranges::min(low) >= 0 && most < 1e38;
  for (size_t j = 0; j < low.size(); ++j) {
    // Taking a column out of a total again costs a rounding of that total.
    const double doubt = 2 * static_cast<double>(low.size()) * 0x1p-52;
    double lower = low[j] == 0 ? 0 : low[j] / (low[j] + (most - high[j]) + doubt * most);
    double upper =
        high[j] == 0 ? 0 : high[j] / (high[j] + std::max(0.0, least - low[j] - doubt * least));
    widen(lower, upper, 2 * static_cast<double>(low.size()) + 4, 0, arithmetic);
    low[j] = std::max(std::min(lower, least == 0 ? otherwise : lower), std::min(otherwise, 0.0));
    high[j] = std::max(std::min(upper, 1.0), least == 0 ? otherwise : 0);
    if (!are_weights) low[j] = -(high[j] = kUnbounded);
  }
}

// What a piecewise step gives at its corners between two inputs, beside `low` and `high`.
void include_corners(const Step& step, double from, double to, Precision arithmetic, double& low,
                     double& high) {
  if (step.op == Op::kSquare) {
    if (from < 0 && to > 0) low = 0;
    return;
  }
  const std::span<const double> xs(step.arguments.data(), step.arguments.size() / 2);
  const std::span<const double> ys(xs.end(), xs.size());
  widen(from, to, 1, 0, arithmetic);  // the corners are rounded too
  for (size_t i = std::ranges::lower_bound(xs, from) - xs.begin(); i < xs.size() && xs[i] <= to;
       ++i) {
    low = std::min(low, ys[i]);
    high = std::max(high, ys[i]);
  }
  const auto [least, most] = std::ranges::minmax(ys);
  widen(low, high, 8, std::max(-least, most), arithmetic);
  if (least >= 0 && std::ranges::is_sorted(ys)) low = std::max(low, 0.0);
}

void limit_row(const Step& step, Precision arithmetic, double* low_row, double* high_row,
               size_t width, double* scratch) {
  const size_t count = step.count == 0 ? width - step.first : step.count;
  const std::span low(low_row + step.first, count);
  const std::span high(high_row + step.first, count);
  const bool point = std::ranges::equal(low, high);
  if (step.op == Op::kArgmax) {
    std::tie(*low_row, *high_row) = possible_maxima(low, high);
    return;
  }
  const auto round = [&](double& end) { end = weighted(end, 1, arithmetic); };
  if (trend_of(step.op) == Trend::kSpecial) {
    std::ranges::for_each(low, round);
    std::ranges::for_each(high, round);
  }
  if (!point && step.op == Op::kSoftmax) return limit_softmax(low, high, arithmetic, scratch);
  if (!point && step.op == Op::kNormalize) {
    return limit_normalize(low, high, step.arguments[0], arithmetic);
  }
  std::ranges::copy(high, std::ranges::copy(low, scratch).out);
  run_steps({&step, 1}, arithmetic, low_row, 1, width, width);
  run_steps({&step, 1}, arithmetic, high_row, 1, width, width);
  const Trend trend = trend_of(step.op);
  for (size_t j = 0; j < count; ++j) {
    if (low[j] > high[j]) std::swap(low[j], high[j]);
    if (std::isnan(low[j]) || std::isnan(high[j])) {
      low[j] = -(high[j] = kUnbounded);
    } else if (!point && trend == Trend::kSpecial) {
      include_corners(step, scratch[j], scratch[count + j], arithmetic, low[j], high[j]);
    }
  }
  if (!point && trend == Trend::kNearlyMonotone) widen_after(step.op, low, high, arithmetic);
}

}  // namespace

bool has_limits(std::span<const Step> steps) {
  return std::ranges::none_of(
      steps, [](const Step& step) { return trend_of(step.op) == Trend::kUnknown; });
}

void limit_steps(std::span<const Step> steps, Precision arithmetic, double* low, double* high,
                 size_t width, double* scratch) {
  for (const Step& step : steps) {
    limit_row(step, step.in_float32 ? Precision::kFloat32 : arithmetic, low, high, width, scratch);
    width = width_after({&step, 1}, width);
  }
}

HeadLimits::HeadLimits(const Schema& schema)
    : schema_(schema),
      sums_(schema.sum_count()),
      stride_(sums_ + schema.head.spare_columns),
      values_(4 * stride_) {}

void HeadLimits::set(size_t sum, double low, double high) {
  values_[sum] = std::isnan(low) ? -kUnbounded : low;
  values_[stride_ + sum] = std::isnan(high) ? kUnbounded : high;
}

size_t HeadLimits::run(std::span<const Step> steps, const double* offsets, size_t row) {
  const Head& head = schema_.head;
  double* low = values_.data();
  double* high = low + stride_;
  limit_steps(head.to_margin, head.arithmetic, low, high, sums_, high + stride_);
  const size_t margins = width_after(head.to_margin, sums_);
  for (size_t j = 0; offsets != nullptr && schema_.offset == OffsetRule::kAdds && j < margins;
       ++j) {
    low[j] = weighted(low[j] + offsets[row * margins + j], 1, head.arithmetic);
    high[j] = weighted(high[j] + offsets[row * margins + j], 1, head.arithmetic);
  }
  limit_steps(steps, head.arithmetic, low, high, margins, high + stride_);
  return width_after(steps, margins);
}

bool HeadLimits::agree_on_labels() const {
  const double* low = values_.data();
  for (const Target& target : schema_.head.targets) {
    const size_t count = target.rule == Rule::kArgmax ? target.labels.size() : 1;
    std::pair<double, double> labels;
    if (target.rule == Rule::kArgmax) {
      labels = possible_maxima({low, count}, {low + stride_, count});
    } else {
      decide({&target, 1}, low, &labels.first);
      decide({&target, 1}, low + stride_, &labels.second);
    }
    if (labels.first != labels.second) return false;
    low += count;
  }
  return true;
}

}  // namespace deepwood
