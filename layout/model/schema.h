#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "layout/model/counter.h"
#include "layout/model/head.h"
#include "layout/model/transform.h"

// All of a model but its trees. Each `fields` lists what the file stores, in order; each enum ends
// in kCount so that the reader can check its range.
namespace deepwood {

enum class Coding : uint8_t {
  kNumber,  // numbers, as they are
  kNames,   // text, replaced by its position in Column::names
  kValues,  // numbers, replaced by their position in Column::values
  kHash,    // text, replaced by CatBoost's 32-bit hash of it
  kCount
};

// What becomes of a category that training never saw.
enum class Unknown : uint8_t { kError, kMissing, kOther /* in no split's set */, kCount };

struct Column {
  std::string name;  // empty in every column if the model has no names
  Coding coding = Coding::kNumber;
  std::vector<std::string> names;
  std::vector<double> values;
  Unknown unknown = Unknown::kMissing;

  static auto fields(auto& c) { return std::tie(c.name, c.coding, c.names, c.values, c.unknown); }
  bool operator==(const Column&) const = default;
};

enum class SlotKind : uint8_t {
  kNumber,             // the value's key
  kNumberOrZero,       // the same, but a value within InputRules::tiny of zero is missing
  kCategory,           // truncated to a code; below 0 or from 2^24 up is kOtherKey
  kTruncatedCategory,  // truncated first, so -0.5 is code 0; -1 and less, or from 2^31, is other
  kMember,             // the position of the value in Slot::members, else kOtherKey
  kCounter,            // the key of a value of Schema::counters[Slot::source]
  kCount
};

// One key that splits test. NaN gives kMissingKey in every kind.
struct Slot {
  uint32_t source = 0;   // a column, or for kCounter a counter
  uint32_t feature = 0;  // the framework's own number for it
  SlotKind kind = SlotKind::kNumber;
  Precision rounding = Precision::kFloat64;  // applied first; kFloat32 if the keys are
  std::vector<double> members;               // ascending
  uint32_t output = 0;                       // which of a counter's values
  // The last of the Schema::transforms that the column's value goes through, before all else.
  uint32_t transform = kNoTransform;
  // Not empty if the slot stands for all the outputs of a one-hot encoder. Its key then says which
  // is hot, and each split's set is one code. This is the framework's feature for each code.
  std::vector<uint32_t> hot_features = {};

  // The framework's number for the feature that a split tests, given its set, if it has one.
  uint32_t own_feature(std::span<const uint32_t> set) const {
    return !set.empty() && set[0] < hot_features.size() ? hot_features[set[0]] : feature;
  }
  bool is_categorical() const {
    return kind == SlotKind::kCategory || kind == SlotKind::kTruncatedCategory ||
           kind == SlotKind::kMember;
  }
  static auto fields(auto& s) {
    return std::tie(s.source, s.feature, s.kind, s.rounding, s.members, s.output, s.transform,
                    s.hot_features);
  }
  bool operator==(const Slot&) const = default;
};

// What an entry that a sparse matrix leaves out stands for.
enum class Absent : uint8_t { kMissing, kZero, kRefused, kCount };

// How the framework treats input before any tree sees it.
struct InputRules {
  Absent absent = Absent::kMissing;
  double missing_marker = std::numeric_limits<double>::quiet_NaN();  // also means missing
  double tiny = 0;                // in dense input, a value this close to zero becomes zero
  bool refuse_missing = false;    // a missing value makes a bad row
  bool refuse_infinity = false;   // so does one that is infinite after rounding
  bool arrays_hold_codes = true;  // plain numbers in a kNames or kValues column are codes already
  bool integer_arrays_round_to_float = false;
  bool names_were_rewritten = false;  // the framework replaced white space in names by '_'

  static auto fields(auto& r) {
    return std::tie(r.absent, r.missing_marker, r.tiny, r.refuse_missing, r.refuse_infinity,
                    r.arrays_hold_codes, r.integer_arrays_round_to_float, r.names_were_rewritten);
  }
};

// Trees that add into their own run of sums, in tree order. The head gets all forests' sums,
// side by side.
struct Forest {
  Precision sum = Precision::kFloat64;
  std::vector<double> base;  // where each sum starts

  static auto fields(auto& f) { return std::tie(f.sum, f.base); }
  bool operator==(const Forest&) const = default;
};

// What a per-row offset does.
enum class OffsetRule : uint8_t {
  kAdds,          // it is added to the margin
  kReplacesBase,  // the sum starts from it, instead of Forest::base
  kCount
};

// A fact for people and front ends, such as the objective. It never affects an answer.
struct Property {
  std::string key;
  std::string value;

  static auto fields(auto& p) { return std::tie(p.key, p.value); }
};

struct Schema {
  std::vector<Column> columns;
  InputRules input;
  std::vector<Transform> transforms;  // none, unless the model is a pipeline or joins unlike ones
  std::vector<Typing> typings;
  std::vector<Counter> counters;
  std::vector<Forest> forests;
  OffsetRule offset = OffsetRule::kAdds;
  Head head;
  std::vector<Property> properties;

  // The builder fills these in.
  Precision keys = Precision::kFloat32;
  std::vector<Slot> slots;
  std::vector<uint32_t> raw_columns;     // those whose values linear leaves need
  std::vector<uint32_t> raw_transforms;  // for each of those, as in Slot; or empty

  size_t sum_count() const;
  static auto fields(auto& s) {
    return std::tie(s.columns, s.input, s.counters, s.forests, s.offset, s.head, s.properties,
                    s.keys, s.slots, s.raw_columns, s.transforms, s.typings, s.raw_transforms);
  }
};

inline constexpr size_t kMaxColumns = size_t{1} << 24;
inline constexpr size_t kMaxSlots = size_t{1} << 24;
inline constexpr size_t kMaxSums = 65535;

// Throws kBadModel unless every index and count in `schema` is in range.
void validate(const Schema& schema);

}  // namespace deepwood
