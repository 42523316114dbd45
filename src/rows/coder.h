#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "layout/model/schema.h"
#include "src/rows/short_names.h"

namespace deepwood {

// Why a cell has no number. It travels as the payload of a NaN, so that a decoded dictionary is a
// plain array and the usual case has no branch.
enum class Flaw : uint8_t {
  kMissing,
  kUnseen,
  kNotNumber,
  kNotHashable,
  kBadPosition,
  kUnseenMissing
};

inline constexpr uint64_t kQuietNanBits = 0x7ff8000000000000;
constexpr double flawed(Flaw flaw) {
  return std::bit_cast<double>(kQuietNanBits | static_cast<uint64_t>(flaw));
}
constexpr Flaw flaw_of(double nan) { return static_cast<Flaw>(std::bit_cast<uint64_t>(nan) & 7); }
inline constexpr double kMissingValue = flawed(Flaw::kMissing);

// CatBoost's hash of a category that is a number and not NaN, or Flaw::kNotHashable.
double number_to_hash(double number);

// Applies one column's Coding. Thread-safe; the column must outlive it.
class Coder {
 public:
  Coder(const Column& column, const InputRules& rules);

  Coding coding() const { return column_->coding; }
  // Each gives the column's number for a cell, or a flaw.
  double from_text(std::string_view text) const {
    const std::optional<uint32_t> code = short_names_.find(text);
    return code ? *code : from_any_text(text);
  }
  double from_number(double number) const;
  // What stands for `category` in a matrix.
  std::optional<double> matrix_code(std::string_view category) const;
  size_t memory_size() const;

 private:
  double from_any_text(std::string_view text) const;
  size_t bucket_of(uint64_t hash) const { return ((hash >> 32) * (starts_.size() - 1)) >> 32; }
  size_t locate(uint64_t hash) const;
  double find_name(std::string_view name) const;
  double find_value(double value) const;
  double number_to_name(double number) const;

  const Column* column_;
  const InputRules* rules_;
  ShortNames short_names_;
  // The hashes of the names or values, ascending, and the code of each. Their top bits say where to
  // start; the rest is a binary search, so a file crafted to collide cannot make it slow.
  std::vector<uint64_t> sorted_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> codes_;
};

}  // namespace deepwood
