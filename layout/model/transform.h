#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

// What a pipeline does to one column's number before a forest sees it.
namespace deepwood {

inline constexpr uint32_t kNoTransform = UINT32_MAX;
inline constexpr uint32_t kNoTyping = UINT32_MAX;
inline constexpr size_t kMaxChain = 256;  // transforms, one after another

// `a` and `b` are the arguments. In comparisons for equality, NaN equals NaN. An entry that a
// sparse matrix leaves out travels as -0.0.
enum class TransformOp : uint8_t {
  kAdd,             // x + a
  kMultiply,        // x * a
  kDivide,          // x / a
  kClip,            // x, but at least a and at most b
  kLog,             // log(x)
  kLog1p,           // log(1 + x)
  kAbove,           // 1 if x > a, else 0
  kSteps,           // v[n], where n edges are at most x; of v[0], the edges, then v[1] on; or NaN
  kFlush,           // 0 if |x| <= a, else x
  kDropZero,        // a zero becomes absent
  kMissAbsent,      // absent becomes NaN
  kRefuseMissing,   // x; NaN makes a bad row
  kRefuseInfinity,  // x; an infinity makes a bad row
  kReplace,         // b if x is a, else x
  kEquals,          // 1 if x is a, else 0
  kLookUp,          // a key's value; of the value for any other x, the keys, then their values
  kLookUpKnown,     // the same, but any other x makes a bad row, unless the caller accepts those
  kHash,            // CatBoost's hash of an integer's digits
  kCount
};

// For which rows a transform applies. Others pass it unchanged.
enum class When : uint8_t { kAlways, kDense, kSparse, kFloat32, kFloat64, kCount };

// Says whether a transform works in float32, which scikit-learn does if NumPy promotes all that the
// step is given to that type. So it depends on the caller's columns, and not on the model.
struct Typing {
  std::vector<uint32_t> columns;  // that reach the step in their own type
  std::vector<uint32_t> earlier;  // typings, of values that have become real numbers
  bool has_float32 = false;       // some of the step's input always is

  static auto fields(auto& t) { return std::tie(t.columns, t.earlier, t.has_float32); }
  bool operator==(const Typing&) const = default;
};

// It is computed in float64. Under a typing that gives float32, x and the result are rounded.
struct Transform {
  TransformOp op = TransformOp::kAdd;
  std::vector<double> arguments = {};  // keys and edges ascend; a key that is NaN comes last
  uint32_t after = kNoTransform;       // the earlier transform that gives x; else the column does
  uint32_t typing = kNoTyping;
  bool rounds_arguments = false;  // whenever x is rounded
  When when = When::kAlways;

  static auto fields(auto& t) {
    return std::tie(t.op, t.arguments, t.after, t.typing, t.rounds_arguments, t.when);
  }
};

// Throws kBadModel unless all are safe to run on a model of that many columns.
void validate(std::span<const Transform> transforms, std::span<const Typing> typings,
              size_t columns);

// The transforms that lead to `last`, in the order in which they run.
std::vector<uint32_t> chain_to(std::span<const Transform> transforms, uint32_t last);

// Whether, in dense rows, the chain only rises or only falls with a number that is not missing.
bool is_monotone(std::span<const Transform> transforms, uint32_t last);

}  // namespace deepwood
