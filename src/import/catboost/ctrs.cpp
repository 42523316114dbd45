#include "src/import/catboost/ctrs.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "src/import/number.h"

namespace deepwood {
namespace {

// The exporter lists its hash table's empty bucket as if it were an entry.
constexpr uint64_t kEmptyBucket = std::numeric_limits<uint64_t>::max();

// A CTR is a share, smoothed by a prior, and all in float32.
class Formula {
 public:
  Formula(JsonValue ctr, JsonValue table)
      : target_(ctr["target_border_idx"].integer<uint32_t>()),
        prior_part_(float_of(ctr["prior_numerator"])),
        prior_whole_(float_of(ctr["prior_denomerator"])),  // so spelled in the file
        shift_(float_of(ctr["shift"])),
        scale_(float_of(ctr["scale"])) {
    const std::string_view type = ctr["ctr_type"].string();
    if (type == "Borders") {
      kind_ = Kind::kClassesAbove;
    } else if (type == "Buckets") {
      kind_ = Kind::kOneClass;
    } else if (type == "BinarizedTargetMeanValue" || type == "FloatTargetMeanValue") {
      kind_ = Kind::kMean;
    } else if (type == "Counter" || type == "FeatureFreq") {
      kind_ = Kind::kFrequency;
      all_rows_ = table["counter_denominator"].number();
    } else {
      fail(ErrorKind::kUnsupported, "CatBoost's CTR type \"{:.40}\" is not supported", type);
    }
  }

  float unseen() const { return share(0, all_rows_); }

  // From the `count` numbers that start at `first`.
  float value(JsonValue numbers, size_t first, size_t count) const {
    const auto number = [&](size_t i) {
      if (i >= count) fail(ErrorKind::kBadModel, "a CTR's table has too few numbers an entry");
      return numbers.at(first + i).number();
    };
    if (kind_ == Kind::kFrequency) return share(number(0), all_rows_);
    if (kind_ == Kind::kMean) return share(number(0), number(1));
    double whole = 0;
    double above = 0;
    for (size_t i = 0; i < count; ++i) {
      whole += number(i);
      above += i > target_ ? number(i) : 0;
    }
    return share(kind_ == Kind::kOneClass ? number(target_) : above, whole);
  }

 private:
  enum class Kind : uint8_t { kClassesAbove, kOneClass, kMean, kFrequency };

  float share(double part, double whole) const {
    const float ratio =
        (static_cast<float>(part) + prior_part_) / (static_cast<float>(whole) + prior_whole_);
    return (ratio + shift_) * scale_;
  }

  Kind kind_;
  uint32_t target_;
  float prior_part_;
  float prior_whole_;
  float shift_;
  float scale_;
  double all_rows_ = 0;
};

CounterPart read_part(JsonValue element, CatBoostFeatures& features) {
  const std::string_view kind = element["combination_element"].string();
  if (kind == "cat_feature_value") return {features.category(element).column};
  if (kind == "cat_feature_exact_value") {
    return {features.category(element).column, PartKind::kEquals, hash_of(element["value"])};
  }
  if (kind != "float_feature") {
    fail(ErrorKind::kUnsupported, "the combination element \"{:.40}\" is not supported", kind);
  }
  const CatBoostFeatures::Number& feature = features.number(element);
  return {feature.column, feature.missing_is_above ? PartKind::kAboveOrMissing : PartKind::kAbove,
          float_of(element["border"])};
}

}  // namespace

CatBoostCtrs::CatBoostCtrs(JsonValue info, CatBoostFeatures& features, Budget& budget)
    : features_(features), budget_(budget) {
  const std::optional<JsonValue> ctrs = find_list(info, "ctrs");
  if (!ctrs) return;
  size_t splits = features.split_count();
  for (const JsonValue ctr : *ctrs) {
    ctrs_.push_back({ctr, splits, {}});
    splits += count_of(ctr["borders"]);
  }
}

uint32_t CatBoostCtrs::combination_of(JsonValue elements) {
  std::vector<CounterPart> parts;
  std::string key;
  for (const JsonValue element : elements) {
    const CounterPart& part = parts.emplace_back(read_part(element, features_));
    key += fmt::format("{} {} {},", part.column, static_cast<int>(part.kind), part.value);
  }
  const auto [at, added] = combination_numbers_.try_emplace(key, combinations_.size());
  if (added) combinations_.push_back({std::move(parts), {}, {budget_, "a CTR's table"}});
  return at->second;
}

uint32_t CatBoostCtrs::slot(size_t split_index, double border, ModelSink& builder) {
  const auto after = std::ranges::upper_bound(ctrs_, split_index, {}, &Ctr::first_split);
  const auto has_border = [&](const Ctr& ctr) {
    const JsonValue borders = ctr.json["borders"];
    const size_t index = split_index - ctr.first_split;
    return index < count_of(borders) && float_of(borders.at(index)) == border;
  };
  if (after == ctrs_.begin() || !has_border(after[-1])) {
    fail(ErrorKind::kBadModel, "split_index {} is not that of a CTR's border {}", split_index,
         border);
  }
  Ctr& ctr = after[-1];
  if (!ctr.slot) {
    const uint32_t number = combination_of(ctr.json["elements"]);
    Combination& combination = combinations_[number];
    const auto output = static_cast<uint32_t>(combination.unseen.size());
    combination.unseen.emplace_back();
    awaiting_table_.emplace(ctr.json["identifier"].string(), Use{ctr.json, number, output});
    const uint32_t column = combination.parts.empty() ? 0 : combination.parts[0].column;
    ctr.slot = builder.slot({number, column, SlotKind::kCounter, Precision::kFloat32, {}, output});
  }
  return *ctr.slot;
}

void CatBoostCtrs::add_table(JsonValue table) {
  const auto [first, last] = awaiting_table_.equal_range(table.key());
  for (auto at = first; at != last; ++at) {
    const Use& use = at->second;
    const JsonValue numbers = table["hash_map"];
    const auto stride = table["hash_stride"].integer<size_t>();
    const auto is_container = [](JsonValue value) { return value.type() >= JsonType::kArray; };
    bool flat = true;
    for (const JsonValue value : numbers) flat = flat && !is_container(value);
    if (!flat || stride < 2 || numbers.size() % stride != 0) {
      fail(ErrorKind::kBadModel, "a CTR's \"hash_map\" is not a flat list of entries of {}",
           stride);
    }
    const Formula formula(use.json, table);
    Combination& combination = combinations_[use.combination];
    combination.unseen[use.output] = formula.unseen();
    for (size_t i = 0; i < numbers.size(); i += stride) {
      const auto hash = parse_number<uint64_t>(numbers.at(i).string(), "hash_map");
      if (hash == kEmptyBucket) continue;
      combination.entries.push_back({hash, use.output, formula.value(numbers, i + 1, stride - 1)});
    }
  }
  awaiting_table_.erase(first, last);
}

Counter CatBoostCtrs::build(Combination combination) {
  // The tables of one combination mostly hold the same hashes, but need not.
  ChargedVector<uint64_t> hashes(budget_, "a CTR's table");
  hashes.resize(combination.entries.size());
  std::ranges::transform(combination.entries, hashes.begin(), &Entry::hash);
  std::ranges::sort(hashes);
  hashes.resize(std::unique(hashes.begin(), hashes.end()) - hashes.begin());

  // A counter has spare entries, and takes as much again as its hashes while it is made.
  const size_t entry_size = 2 * sizeof(uint64_t) + combination.unseen.size() * sizeof(float);
  budget_.grow(counter_memory_, counter_memory_.size() + (hashes.size() * 5 / 4 + 2) * entry_size,
               "the CTRs' tables");
  Counter counter = make_counter(std::move(combination.parts), hashes, combination.unseen);
  for (const Entry& entry : combination.entries) {
    counter.values[size_t{find_entry(counter, entry.hash)} * counter.width + entry.output] =
        entry.value;
  }
  return counter;
}

std::vector<Counter> CatBoostCtrs::finish() {
  if (!awaiting_table_.empty()) {
    fail(ErrorKind::kBadModel, "\"ctr_data\" has no table for the CTR {:.300}",
         awaiting_table_.begin()->first);
  }
  std::vector<Counter> counters;
  counters.reserve(combinations_.size());
  for (Combination& combination : combinations_) counters.push_back(build(std::move(combination)));
  return counters;
}

}  // namespace deepwood
