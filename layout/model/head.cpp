#include "layout/model/head.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/base/error.h"
#include "io/base/vectors.h"
#include "layout/model/exponential.h"

namespace deepwood {
namespace {

size_t columns_of(const Step& step, size_t width) {
  return step.count == 0 ? width - step.first : step.count;
}

size_t columns_of(const Target& target) {
  return target.rule == Rule::kArgmax ? target.labels.size() : 1;
}

bool has_sound_arguments(const Step& step, size_t width) {
  const std::span<const double> given = step.arguments;
  switch (step.op) {
    case Op::kAdd:
    case Op::kMultiply:
    case Op::kAverage:
    case Op::kDivide:
    case Op::kAtMost:
      return given.size() == 1 || given.size() == columns_of(step, width);
    case Op::kNormalize:
      return given.size() == 1;
    case Op::kInterpolate:
    case Op::kBlend: {
      const auto xs = given.first(given.size() / 2);
      const auto fails_to_rise = [](double a, double b) { return !(a < b); };
      return !xs.empty() && given.size() % 2 == 0 &&
             std::ranges::adjacent_find(xs, fails_to_rise) == xs.end();
    }
    case Op::kCopy:
    case Op::kAddColumn:
      return given.size() == columns_of(step, width) && std::ranges::all_of(given, [&](double a) {
               return a >= 0 && a < static_cast<double>(width);
             });
    default:
      return given.empty();
  }
}

// Returns the last width, and raises `widest` to the greatest.
size_t validate_steps(std::span<const Step> steps, size_t width, size_t& widest) {
  constexpr size_t kMaxSteps = size_t{1} << 18;
  constexpr size_t kMaxWidth = size_t{1} << 18;
  if (steps.size() > kMaxSteps) fail(ErrorKind::kBadModel, "the head has too many steps");
  for (const Step& step : steps) {
    const size_t end = size_t{step.first} + std::max<size_t>(step.count, 1);
    const bool may_grow = step.op == Op::kCopy && step.count != 0 && step.first <= width;
    if (end > (may_grow ? kMaxWidth : width)) {
      fail(ErrorKind::kBadModel, "a step of the head reaches past its {} columns", width);
    }
    if (!has_sound_arguments(step, width)) {
      fail(ErrorKind::kBadModel,
           "a step of the head has {} arguments for {} columns, or wrong ones",
           step.arguments.size(), columns_of(step, width));
    }
    width = width_after({&step, 1}, width);
    widest = std::max(widest, width);
  }
  return width;
}

template <class Real>
Real softplus(Real x) {
  return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}

template <class Real>
Real logit(Real x) {
  if (x < 0.3 || x > 0.65) return std::log(x / (1 - x));
  // Near a half, the quotient would lose the digits of a small result.
  const Real offset = 2 * (x - Real{0.5});
  return std::log1p(offset) - std::log1p(-offset);
}

template <class Real>
void exponentiate_rows(double* values, size_t count, size_t rows, size_t stride) {
  if (count == stride) return exponentiate<Real>({values, rows * count});
  for (size_t r = 0; r < rows; ++r) exponentiate<Real>({values + r * stride, count});
}

// In passes over all rows, so that no exponential or division waits for another.
template <class Real>
void softmax(double* values, size_t count, size_t rows, size_t stride) {
  const auto each_row = [=](auto change) {
    with_vectors([=](auto /*bytes*/) DEEPWOOD_INLINE {
      for (size_t r = 0; r < rows; ++r) change(values + r * stride);
    });
  };
  each_row([count](double* row) DEEPWOOD_INLINE {
    double greatest = row[0];
    for (size_t c = 1; c < count; ++c) greatest = std::max(greatest, row[c]);
    for (size_t c = 0; c < count; ++c)
      row[c] = static_cast<Real>(row[c]) - static_cast<Real>(greatest);
  });
  exponentiate_rows<Real>(values, count, rows, stride);
  each_row([count](double* row) DEEPWOOD_INLINE {
    const auto total = static_cast<Real>(std::accumulate(row, row + count, 0.0));
    for (size_t c = 0; c < count; ++c) row[c] = static_cast<Real>(row[c]) / total;
  });
}

template <class Real>
void accumulate_expectiles(std::span<double> row) {
  for (size_t j = 1; j < row.size(); ++j) {
    const Real gap = static_cast<Real>(1e-6) + softplus(static_cast<Real>(row[j]));
    row[j] = static_cast<Real>(row[j - 1]) + gap;
  }
}

template <class Real>
void normalize(std::span<double> row, double otherwise) {
  Real total = 0;
  for (const double x : row) total += static_cast<Real>(x);
  for (double& x : row) x = total == 0 ? otherwise : static_cast<Real>(x) / total;
}

// Rounds as NumPy's interp does in float64, and as SciPy's interp1d does otherwise.
template <class Real>
Real interpolate(const Step& step, Real x) {
  const size_t knots = step.arguments.size() / 2;
  const double* xs = step.arguments.data();
  const double* ys = xs + knots;
  if (knots == 1) return static_cast<Real>(ys[0]);
  x = std::min(std::max(x, static_cast<Real>(xs[0])), static_cast<Real>(xs[knots - 1]));
  const size_t high = std::lower_bound(xs + 1, xs + knots - 1, x) - xs;
  const auto x0 = static_cast<Real>(xs[high - 1]);
  const auto x1 = static_cast<Real>(xs[high]);
  const auto y0 = static_cast<Real>(ys[high - 1]);
  const auto y1 = static_cast<Real>(ys[high]);
  if (step.op == Op::kBlend) return (x - x0) / (x1 - x0) * y1 + (x1 - x) / (x1 - x0) * y0;
  return sizeof(Real) == 8 && x == x1 ? y1 : (y1 - y0) / (x1 - x0) * (x - x0) + y0;
}

double first_maximum(const double* row, size_t count) {
  return static_cast<double>(std::max_element(row, row + count) - row);
}

template <class Real>
void run_step(const Step& step, size_t count, double* values, size_t rows, size_t stride) {
  const auto each_row = [&](auto change) {
    for (size_t r = 0; r < rows; ++r) change(std::span(values + r * stride + step.first, count));
  };
  const auto each = [&](auto function) {
    for (size_t c = 0; c < count; ++c) {
      const size_t given = step.arguments.size();
      const auto a = static_cast<Real>(given == 0 ? 0 : step.arguments[given == 1 ? 0 : c]);
      each_row([&](std::span<double> row) { row[c] = function(static_cast<Real>(row[c]), a); });
    }
  };
  const auto each_with_column = [&](auto function) {
    for (size_t c = 0; c < count; ++c) {
      const double* other = values + static_cast<size_t>(step.arguments[c]);
      double* own = values + step.first + c;
      for (size_t r = 0; r < rows; ++r) function(own[r * stride], other[r * stride]);
    }
  };
  switch (step.op) {
    case Op::kAdd:
      return each([](Real x, Real a) { return x + a; });
    case Op::kMultiply:
      return each([](Real x, Real a) { return x * a; });
    case Op::kAverage:
    case Op::kDivide:
      return each([](Real x, Real a) { return x / a; });
    case Op::kSigmoid:
      // XGBoost caps the exponent, so that a float never overflows.
      each([](Real x, Real) { return sizeof(Real) == 4 ? std::min<Real>(-x, 88.7F) : -x; });
      exponentiate_rows<Real>(values + step.first, count, rows, stride);
      return each([](Real x, Real) { return 1 / (1 + x); });
    case Op::kExp:
      return exponentiate_rows<Real>(values + step.first, count, rows, stride);
    case Op::kExp2:
      return each([](Real x, Real) { return std::exp2(x); });
    case Op::kSoftplus:
      // As LightGBM and Treelite have it, overflow included.
      return each([](Real x, Real) { return std::log1p(std::exp(x)); });
    case Op::kSignedSquare:
      return each([](Real x, Real) { return x * std::abs(x); });
    case Op::kHinge:
      return each([](Real x, Real) { return x > 0 ? 1.0 : 0.0; });
    case Op::kSoftmax:
      return softmax<Real>(values + step.first, count, rows, stride);
    case Op::kSort:
      return each_row([](std::span<double> row) {
        std::ranges::sort(row,
                          [](double a, double b) { return std::is_lt(std::weak_order(a, b)); });
      });
    case Op::kExpectiles:
      return each_row(accumulate_expectiles<Real>);
    case Op::kArgmax:
      return each_row([&](std::span<double> row) {
        *(row.data() - step.first) = first_maximum(row.data(), row.size());
      });
    case Op::kExpm1:
      return each([](Real x, Real) { return std::expm1(x); });
    case Op::kLog:
      return each([](Real x, Real) { return std::log(x); });
    case Op::kLogit:
      return each([](Real x, Real) { return logit(x); });
    case Op::kSquare:
      return each([](Real x, Real) { return x * x; });
    case Op::kAtMost:
      return each([](Real x, Real a) { return std::min(x, a); });
    case Op::kNormalize:
      return each_row([&](std::span<double> row) { normalize<Real>(row, step.arguments[0]); });
    case Op::kInterpolate:
    case Op::kBlend:
      return each_row([&](std::span<double> row) {
        for (double& x : row) x = interpolate(step, static_cast<Real>(x));
      });
    case Op::kCopy:
      return each_with_column([](double& x, double other) { x = other; });
    case Op::kAddColumn:
      return each_with_column(
          [](double& x, double other) { x = static_cast<Real>(x) + static_cast<Real>(other); });
    case Op::kKeep:
      return each_row([&](std::span<double> row) {
        for (double& x : row) *(&x - step.first) = x;
      });
    case Op::kCount:
      return;
  }
}

}  // namespace

uint32_t count_spare_columns(const Head& head, size_t sums) {
  size_t widest = sums;
  const size_t margins = validate_steps(head.to_margin, sums, widest);
  validate_steps(head.link, margins, widest);
  validate_steps(head.to_label, margins, widest);
  return widest - sums;
}

void validate(const Head& head, size_t sums) {
  if (head.spare_columns != count_spare_columns(head, sums)) {
    fail(ErrorKind::kBadModel, "the head's count of spare columns does not suit its steps");
  }
  size_t used = 0;
  for (const Target& target : head.targets) {
    if (target.rule == Rule::kArgmax ? target.labels.empty() : target.labels.size() != 2) {
      fail(ErrorKind::kBadModel, "a target cannot have {} labels", target.labels.size());
    }
    used += columns_of(target);
  }
  const size_t available = width_after(head.label_steps(), width_after(head.to_margin, sums));
  if (used > available) {
    fail(ErrorKind::kBadModel, "the labels need {} outputs, but the model has {}", used, available);
  }
}

size_t width_after(std::span<const Step> steps, size_t width) {
  for (const Step& step : steps) {
    if (step.op == Op::kArgmax) width = 1;
    if (step.op == Op::kKeep) width = columns_of(step, width);
    if (step.op == Op::kCopy) width = std::max<size_t>(width, step.first + step.count);
  }
  return width;
}

void run_steps(std::span<const Step> steps, Precision arithmetic, double* values, size_t rows,
               size_t width, size_t stride) {
  for (const Step& step : steps) {
    const bool narrow = step.in_float32 || arithmetic == Precision::kFloat32;
    const auto run = narrow ? run_step<float> : run_step<double>;
    run(step, columns_of(step, width), values, rows, stride);
    width = width_after({&step, 1}, width);
  }
}

void decide(std::span<const Target> targets, const double* row, double* positions) {
  for (const Target& target : targets) {
    if (target.rule == Rule::kArgmax) {
      *positions++ = first_maximum(row, target.labels.size());
    } else {
      const bool tie = target.rule == Rule::kAtLeast && *row == target.threshold;
      *positions++ = *row > target.threshold || tie ? 1 : 0;
    }
    row += columns_of(target);
  }
}

}  // namespace deepwood
