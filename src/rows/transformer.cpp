#include "src/rows/transformer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "io/base/vectors.h"
#include "src/rows/coder.h"
#include "src/rows/search.h"

namespace deepwood {
namespace {

constexpr double kUnseenKey = flawed(Flaw::kUnseen);
constexpr double kNoNumber = flawed(Flaw::kMissing);

template <class Function>
void change_each(std::span<double> values, const Function& function) {
  if (values.size() == 1) {
    values[0] = function(values[0]);
    return;
  }
  with_vectors([=](auto /*bytes*/) DEEPWOOD_INLINE {
    const Function change = function;
    for (double& x : values) x = change(x);
  });
}

template <class Predicate>
bool holds_for_any(std::span<const double> values, const Predicate& predicate) {
  if (values.size() == 1) return predicate(values[0]);
  return with_vectors([=](auto /*bytes*/) DEEPWOOD_INLINE {
    int64_t any = 0;
    for (const double x : values) any |= predicate(x) ? 1 : 0;
    return any != 0;
  });
}

bool is_nan(double x) { return x != x; }  // NOLINT(misc-redundant-expression): this is vectorised

bool is_look_up(TransformOp op) {
  return op == TransformOp::kLookUp || op == TransformOp::kLookUpKnown;
}

void take_steps(std::span<const double> arguments, std::span<double> values) {
  const size_t count = arguments.size() / 2;
  const std::span<const double> edges = arguments.subspan(1, count);
  for (double& x : values) {
    const size_t passed = upper_position(edges, x);
    const double value = arguments[passed == 0 ? 0 : count + passed];
    // An absent entry stays one, if its value is zero.
    x = is_nan(x) ? kNoNumber : value == 0 && x == 0 ? x : value;
  }
}

// For the operators that neither refuse nor look up. `round` makes a number the type of the step.
template <class Round>
void compute(const Transform& transform, std::span<double> values, Round round) {
  const auto argument = [&](size_t i) {
    const double given = i < transform.arguments.size() ? transform.arguments[i] : 0;
    return transform.rounds_arguments ? round(given) : given;
  };
  const double a = argument(0);
  const double b = argument(1);
  const auto each = [&](auto function) {
    change_each(values, [=](double x) DEEPWOOD_INLINE { return round(function(round(x))); });
  };
  switch (transform.op) {
    case TransformOp::kAdd:
      return each([a](double x) { return x + a; });
    case TransformOp::kMultiply:
      // A product that underflows is a stored zero, and must not look absent.
      return each([a, round](double x) { return round(x * a) + (x == 0 ? -0.0 : 0.0); });
    case TransformOp::kDivide:
      return each([a](double x) { return x / a; });
    case TransformOp::kClip:
      return each([a, b](double x) { return std::min(std::max(x, a), b); });
    case TransformOp::kLog:
      return each([](double x) { return std::log(x); });
    case TransformOp::kLog1p:
      return each([](double x) { return std::log1p(x); });
    case TransformOp::kAbove:
      return each([a](double x) { return x > a ? 1.0 : 0.0; });
    case TransformOp::kFlush:
      return each([a](double x) { return std::abs(x) <= a ? 0.0 : x; });
    case TransformOp::kDropZero:
      return each([](double x) { return x == 0 ? -0.0 : x; });
    case TransformOp::kMissAbsent:
      return each([](double x) {
        return std::bit_cast<int64_t>(x) == std::numeric_limits<int64_t>::min() ? kNoNumber : x;
      });
    case TransformOp::kReplace:
      if (is_nan(a)) return each([b](double x) { return is_nan(x) ? b : x; });
      return each([a, b](double x) { return x == a ? b : x; });
    case TransformOp::kEquals:
      if (is_nan(a)) return each([](double x) { return is_nan(x) ? 1.0 : 0.0; });
      return each([a](double x) { return x == a ? 1.0 : 0.0; });
    default:
      return each([](double x) { return x; });
  }
}

}  // namespace

Promotion promotion_of(ValueType type) {
  switch (type) {
    case ValueType::kFloat32:
      return Promotion::kIsFloat32;
    case ValueType::kInt8:
    case ValueType::kInt16:
    case ValueType::kUint8:
    case ValueType::kUint16:
    case ValueType::kBit:
      return Promotion::kFitsFloat32;
    default:
      return Promotion::kNeedsFloat64;
  }
}

std::vector<uint8_t> resolve_typings(std::span<const Typing> typings,
                                     std::span<const Promotion> columns) {
  std::vector<uint8_t> float32;
  float32.reserve(typings.size());
  for (const Typing& typing : typings) {
    bool any = typing.has_float32 || !typing.earlier.empty();
    bool all = std::ranges::all_of(typing.earlier, [&](uint32_t t) { return float32[t] != 0; });
    for (const uint32_t column : typing.columns) {
      const Promotion promotion = columns[columns.size() == 1 ? 0 : column];
      any = any || promotion == Promotion::kIsFloat32;
      all = all && promotion != Promotion::kNeedsFloat64;
    }
    float32.push_back(any && all ? 1 : 0);
  }
  return float32;
}

Transformer::Transformer(const Transform& transform) : transform_(&transform) {
  if (!is_look_up(transform.op)) return;
  // Codes, and most categories that are numbers, are small and whole.
  const auto keys = std::span(transform.arguments).subspan(1, transform.arguments.size() / 2);
  const auto limit = static_cast<double>(8 * keys.size() + 64);
  double greatest = -1;
  for (const double key : keys) greatest = key < limit ? std::max(greatest, key) : greatest;
  table_.resize(static_cast<size_t>(greatest + 2));
  for (size_t i = 0; i < table_.size(); ++i) table_[i] = find(static_cast<double>(i) - 1);
}

double Transformer::find(double key) const {
  const std::span<const double> arguments = transform_->arguments;
  const size_t count = arguments.size() / 2;
  const std::span<const double> keys = arguments.subspan(1, count);
  const size_t at = is_nan(key) ? count - 1 : lower_position(keys, key);
  if (at >= count || (is_nan(key) ? !is_nan(keys[at]) : keys[at] != key)) return kUnseenKey;
  return is_nan(arguments[1 + count + at]) ? kNoNumber : arguments[1 + count + at];
}

bool Transformer::look_up(std::span<double> values) const {
  const double* table = table_.data();
  const auto end = static_cast<double>(table_.size()) - 1;
  const double for_missing = find(kNoNumber);
  const double missing = is_nan(for_missing) && flaw_of(for_missing) == Flaw::kUnseen
                             ? flawed(Flaw::kUnseenMissing)
                             : for_missing;
  for (double& x : values) {
    const bool near = x >= -1 && x < end;
    const auto whole = static_cast<int64_t>(near ? x : 0);
    if (static_cast<double>(whole) == x && near) [[likely]] {
      x = table[whole + 1];
    } else {
      x = is_nan(x) ? missing : find(x);
    }
  }
  return holds_for_any(values, [](double x) { return is_nan(x); });
}

bool Transformer::run(const RowTraits& rows, std::span<double> values) const {
  const Transform& transform = *transform_;
  const bool narrow = transform.typing != kNoTyping && rows.float32[transform.typing] != 0;
  const When unwanted_form = rows.sparse ? When::kDense : When::kSparse;
  const When unwanted_type = narrow ? When::kFloat64 : When::kFloat32;
  if (transform.when == unwanted_form || transform.when == unwanted_type) return false;
  if (narrow) {
    compute(transform, values, [](double x) { return static_cast<double>(static_cast<float>(x)); });
  } else if (transform.op <= TransformOp::kEquals && transform.op != TransformOp::kSteps &&
             transform.op != TransformOp::kRefuseMissing &&
             transform.op != TransformOp::kRefuseInfinity) {
    compute(transform, values, [](double x) { return x; });
  }
  switch (transform.op) {
    case TransformOp::kSteps:
      take_steps(transform.arguments, values);
      return false;
    case TransformOp::kRefuseMissing:
      return holds_for_any(values, [](double x) { return is_nan(x); });
    case TransformOp::kRefuseInfinity:
      return holds_for_any(
          values, [](double x) { return std::abs(x) == std::numeric_limits<double>::infinity(); });
    case TransformOp::kLookUp:
    case TransformOp::kLookUpKnown:
      return look_up(values);
    case TransformOp::kHash:
      for (double& x : values) x = is_nan(x) ? kNoNumber : number_to_hash(x);
      return holds_for_any(values, [](double x) { return is_nan(x); });
    default:
      return false;
  }
}

}  // namespace deepwood
