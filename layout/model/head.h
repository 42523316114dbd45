#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace deepwood {

enum class Precision : uint8_t { kFloat32, kFloat64, kCount };

// `a` is the step's argument for the column at hand.
enum class Op : uint8_t {
  kAdd,           // x + a
  kMultiply,      // x * a
  kAverage,       // x / a, where a counts trees; joining forests adds their counts
  kDivide,        // x / a
  kSigmoid,       // 1 / (1 + exp(-x))
  kExp,           // exp(x)
  kExp2,          // 2^x
  kSoftplus,      // log(1 + exp(x))
  kSignedSquare,  // x * |x|
  kHinge,         // 1 if x > 0, else 0
  kSoftmax,       // over the step's columns
  kSort,          // the step's columns, ascending
  kExpectiles,    // x[j] = x[j - 1] + 1e-6 + softplus(x[j]), from the second column on
  kArgmax,        // the row becomes one column: the position of its first maximum
  kExpm1,         // exp(x) - 1
  kLog,           // log(x)
  kSquare,        // x * x
  kAtMost,        // the lesser of x and a
  kNormalize,     // x over the sum of the step's columns; a if that sum is 0
  kInterpolate,   // linearly, and level beyond the ends; the arguments are rising xs, then their ys
  kBlend,         // the same, computed as a weighted mean of the two ys
  kCopy,          // the row's column a; the row grows if the step's columns reach past its end
  kAddColumn,     // x + the row's column a
  kKeep,          // the row becomes the step's columns
  kLogit,         // log(x / (1 - x)), rounded as SciPy's is
  kCount
};

struct Step {
  Op op = Op::kAdd;
  std::vector<double> arguments;  // none, one for all columns, or one a column
  uint32_t first = 0;             // the columns that it applies to
  uint32_t count = 0;             // 0: all from `first` on
  bool in_float32 = false;        // whatever Head::arithmetic says

  static auto fields(auto& s) {
    return std::tie(s.op, s.arguments, s.first, s.count, s.in_float32);
  }
  bool operator==(const Step&) const = default;
};

enum class Rule : uint8_t {
  kArgmax,   // the first maximum of as many columns as there are labels
  kAbove,    // the second label if one column is above the threshold
  kAtLeast,  // the same, or equal to it
  kCount
};

enum class LabelType : uint8_t { kInteger, kReal, kText, kBoolean, kCount };

// One thing that a classifier decides. Targets take their columns one after another.
struct Target {
  Rule rule = Rule::kArgmax;
  double threshold = 0;
  LabelType type = LabelType::kInteger;
  std::vector<std::string> labels;  // as text, whatever their type

  static auto fields(auto& t) { return std::tie(t.rule, t.threshold, t.type, t.labels); }
  bool operator==(const Target&) const = default;
};

// sums -> `to_margin` -> margins -> `link` -> scores; `targets` turn one of the two into labels.
// The steps that scikit-learn's wrappers add are in `link` and `to_label`, so the margins are
// always the forests' own, side by side.
struct Head {
  Precision arithmetic = Precision::kFloat64;  // of every step, and so of margins and scores
  std::vector<Step> to_margin;
  std::vector<Step> link;
  std::vector<Target> targets;  // none, unless the model is a classifier
  bool labels_from_margins = false;
  std::vector<Step> to_label = {};  // what those margins go through first
  uint32_t spare_columns = 0;       // that the steps need beside the sums; the builder sets it

  // From margins to what the targets read.
  std::span<const Step> label_steps() const { return labels_from_margins ? to_label : link; }
  static auto fields(auto& h) {
    return std::tie(h.arithmetic, h.to_margin, h.link, h.targets, h.labels_from_margins, h.to_label,
                    h.spare_columns);
  }
  bool operator==(const Head&) const = default;
};

// Throws kBadModel unless the head suits `sums` columns.
void validate(const Head& head, size_t sums);

// What Head::spare_columns must be. Throws as `validate` does.
uint32_t count_spare_columns(const Head& head, size_t sums);

// The number of columns that `steps` leave of `width`.
size_t width_after(std::span<const Step> steps, size_t width);

// Runs `steps` in place on `rows` rows of `width` columns. Rows are `stride` apart, which is at
// least the model's sums plus Head::spare_columns.
void run_steps(std::span<const Step> steps, Precision arithmetic, double* values, size_t rows,
               size_t width, size_t stride);

// Writes, for each target, the position of one row's label in Target::labels.
void decide(std::span<const Target> targets, const double* row, double* positions);

}  // namespace deepwood
