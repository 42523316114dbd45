#include "src/rows/coder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "index/key.h"
#include "src/rows/category_hash.h"
#include "src/rows/search.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

// In a matrix, a hashed column's integers are categories, so a hash travels as (hash + 1) times
// this. Narrowed to float32 it becomes infinite, and so a bad row instead of another category.
constexpr double kHashCodeScale = 0x1p200;

constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;

uint64_t name_hash(std::string_view name) { return std::hash<std::string_view>{}(name); }

// One to one, so equal hashes mean equal values.
uint64_t value_hash(double value) {
  const auto key = static_cast<uint64_t>(to_key(value));
  return (key ^ (key >> 32)) * kScatter;
}

bool is_whole(double number) {
  return std::abs(number) < 0x1p63 && static_cast<double>(static_cast<int64_t>(number)) == number;
}

uint32_t hash_of_integer(int64_t integer) {
  const fmt::format_int text(integer);
  return catboost_hash({text.data(), text.size()});
}

}  // namespace

double number_to_hash(double number) {
  // Most categories that are integers are small ones.
  static constexpr size_t kSmall = 1024;
  static const std::array<uint32_t, kSmall> kSmallHashes = [] {
    std::array<uint32_t, kSmall> hashes{};
    for (size_t i = 0; i < kSmall; ++i) hashes[i] = hash_of_integer(static_cast<int64_t>(i));
    return hashes;
  }();
  if (is_whole(number)) {
    const auto integer = static_cast<int64_t>(number);
    return static_cast<uint64_t>(integer) < kSmall ? kSmallHashes[integer]
                                                   : hash_of_integer(integer);
  }
  const double hash = number / kHashCodeScale - 1;
  return is_whole(hash) && hash >= 0 && hash < 0x1p32 && number >= kHashCodeScale
             ? hash
             : flawed(Flaw::kNotHashable);
}

Coder::Coder(const Column& column, const InputRules& rules)
    : column_(&column),
      rules_(&rules),
      short_names_(coding() == Coding::kNames ? column.names : std::span<const std::string>()) {
  std::vector<std::pair<uint64_t, uint32_t>> entries;
  if (coding() == Coding::kNames) {
    for (const std::string& name : column.names) {
      entries.emplace_back(name_hash(name), entries.size());
    }
  } else if (coding() == Coding::kValues) {
    for (const double value : column.values)
      entries.emplace_back(value_hash(value), entries.size());
  }
  std::ranges::sort(entries);
  sorted_.reserve(entries.size());
  codes_.reserve(entries.size());
  if (coding() == Coding::kNumber || coding() == Coding::kHash) return;
  starts_.resize(4 * entries.size() + 2);
  for (const auto& [hash, code] : entries) {
    sorted_.push_back(hash);
    codes_.push_back(code);
    ++starts_[bucket_of(hash) + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

size_t Coder::locate(uint64_t hash) const {
  const size_t bucket = bucket_of(hash);
  const size_t start = starts_[bucket];
  if (start == sorted_.size() || sorted_[start] >= hash) return start;
  return start +
         lower_position(std::span(sorted_).subspan(start, starts_[bucket + 1] - start), hash);
}

double Coder::find_name(std::string_view name) const {
  const uint64_t hash = name_hash(name);
  for (size_t i = locate(hash); i < sorted_.size() && sorted_[i] == hash; ++i) {
    if (column_->names[codes_[i]] == name) return codes_[i];
  }
  return flawed(Flaw::kUnseen);
}

double Coder::find_value(double value) const {
  const uint64_t hash = value_hash(value);
  const size_t i = locate(hash);
  return i < sorted_.size() && sorted_[i] == hash ? codes_[i] : flawed(Flaw::kUnseen);
}

double Coder::number_to_name(double number) const {
  if (!is_whole(number)) return find_name(fmt::to_string(number));
  const fmt::format_int text(static_cast<int64_t>(number));
  return find_name({text.data(), text.size()});
}

double Coder::from_any_text(std::string_view text) const {
  if (coding() == Coding::kHash) return catboost_hash(text);
  if (coding() == Coding::kNames) {
    // A trained name comes first, even if it is "NA" or has space around it.
    double code = find_name(text);
    if (std::isnan(code)) code = find_name(trimmed(text));
    return std::isnan(code) && means_missing(text) ? flawed(Flaw::kMissing) : code;
  }
  const std::optional<double> number = text_to_number(text);
  if (!number) return flawed(coding() == Coding::kValues ? Flaw::kUnseen : Flaw::kNotNumber);
  return from_number(*number);
}

double Coder::from_number(double number) const {
  if (std::isnan(number)) return flawed(Flaw::kMissing);
  if (coding() == Coding::kNumber) return number;
  if (coding() == Coding::kHash) return number_to_hash(number);
  const double code = coding() == Coding::kValues ? find_value(number) : number_to_name(number);
  return std::isnan(code) && number == rules_->missing_marker ? flawed(Flaw::kMissing) : code;
}

std::optional<double> Coder::matrix_code(std::string_view category) const {
  const double code = from_text(category);
  if (std::isnan(code)) return std::nullopt;
  if (coding() == Coding::kHash) return (code + 1) * kHashCodeScale;
  if (coding() == Coding::kNumber || rules_->arrays_hold_codes) return code;
  // Such a model looks a matrix's numbers up, so only a category that is a number has a code.
  const std::optional<double> number = text_to_number(category);
  return number && from_number(*number) == code ? number : std::nullopt;
}

size_t Coder::memory_size() const {
  return sorted_.capacity() * sizeof(uint64_t) +
         (starts_.capacity() + codes_.capacity()) * sizeof(uint32_t) + short_names_.memory_size();
}

}  // namespace deepwood
