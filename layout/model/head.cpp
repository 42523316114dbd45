#include "layout/model/head.h"

#include <algorithm>
#include <cmath>

#include "io/base/error.h"

namespace deepwood {
namespace {

bool takes_argument(Op op) {
  return op == Op::kAdd || op == Op::kMultiply || op == Op::kAverage || op == Op::kDivide;
}

size_t columns_of(const Step& step, size_t width) {
  return step.count == 0 ? width - step.first : step.count;
}

size_t columns_of(const Target& target) {
  return target.rule == Rule::kArgmax ? target.labels.size() : 1;
}

size_t validate_steps(std::span<const Step> steps, size_t width) {
  constexpr size_t kMaxSteps = size_t{1} << 18;
  if (steps.size() > kMaxSteps) fail(ErrorKind::kBadModel, "the head has too many steps");
  for (const Step& step : steps) {
    if (step.first >= width || step.count > width - step.first) {
      fail(ErrorKind::kBadModel, "a step of the head reaches past its {} columns", width);
    }
    const size_t given = step.arguments.size();
    if (takes_argument(step.op) ? given != 1 && given != columns_of(step, width) : given != 0) {
      fail(ErrorKind::kBadModel, "a step of the head has {} arguments for {} columns", given,
           columns_of(step, width));
    }
    width = width_after({&step, 1}, width);
  }
  return width;
}

template <class Real>
Real softplus(Real x) {
  return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}

template <class Real>
Real sigmoid(Real x) {
  // XGBoost caps the exponent, so that a float never overflows.
  const Real exponent = sizeof(Real) == 4 ? std::min<Real>(-x, 88.7F) : -x;
  return 1 / (1 + std::exp(exponent));
}

template <class Real>
void softmax(std::span<double> row) {
  const auto greatest = static_cast<Real>(*std::ranges::max_element(row));
  double total = 0;
  for (double& x : row) {
    x = std::exp(static_cast<Real>(x) - greatest);
    total += x;
  }
  for (double& x : row) x = static_cast<Real>(x) / static_cast<Real>(total);
}

template <class Real>
void accumulate_expectiles(std::span<double> row) {
  for (size_t j = 1; j < row.size(); ++j) {
    const Real gap = static_cast<Real>(1e-6) + softplus(static_cast<Real>(row[j]));
    row[j] = static_cast<Real>(row[j - 1]) + gap;
  }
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
  switch (step.op) {
    case Op::kAdd:
      return each([](Real x, Real a) { return x + a; });
    case Op::kMultiply:
      return each([](Real x, Real a) { return x * a; });
    case Op::kAverage:
    case Op::kDivide:
      return each([](Real x, Real a) { return x / a; });
    case Op::kSigmoid:
      return each([](Real x, Real) { return sigmoid(x); });
    case Op::kExp:
      return each([](Real x, Real) { return std::exp(x); });
    case Op::kExp2:
      return each([](Real x, Real) { return std::exp2(x); });
    case Op::kSoftplus:
      return each([](Real x, Real) { return softplus(x); });
    case Op::kSignedSquare:
      return each([](Real x, Real) { return x * std::abs(x); });
    case Op::kHinge:
      return each([](Real x, Real) { return x > 0 ? 1.0 : 0.0; });
    case Op::kSoftmax:
      return each_row(softmax<Real>);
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
    case Op::kCount:
      return;
  }
}

}  // namespace

void validate(const Head& head, size_t sums) {
  const size_t margins = validate_steps(head.to_margin, sums);
  const size_t scores = validate_steps(head.link, margins);
  size_t used = 0;
  for (const Target& target : head.targets) {
    if (target.rule == Rule::kArgmax ? target.labels.empty() : target.labels.size() != 2) {
      fail(ErrorKind::kBadModel, "a target cannot have {} labels", target.labels.size());
    }
    used += columns_of(target);
  }
  const size_t available = head.labels_from_margins ? margins : scores;
  if (used > available) {
    fail(ErrorKind::kBadModel, "the labels need {} outputs, but the model has {}", used, available);
  }
}

size_t width_after(std::span<const Step> steps, size_t width) {
  const auto collapses = [](const Step& step) { return step.op == Op::kArgmax; };
  return std::ranges::any_of(steps, collapses) ? 1 : width;
}

void run_steps(std::span<const Step> steps, Precision arithmetic, double* values, size_t rows,
               size_t width, size_t stride) {
  const auto run = arithmetic == Precision::kFloat32 ? run_step<float> : run_step<double>;
  for (const Step& step : steps) {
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
