#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "layout/model/builder.h"
#include "src/import/catboost/features.h"
#include "src/import/charged.h"
#include "src/import/json.h"

namespace deepwood {

// Turns the CTRs that splits use into counters, one for each combination of columns: first
// `slot` for every split, then `add_table` for every table, then `finish`.
class CatBoostCtrs {
 public:
  // `info` is "features_info". All three must outlive this object.
  CatBoostCtrs(JsonValue info, CatBoostFeatures& features, Budget& budget);

  // The slot that the split with this "split_index" and border tests.
  uint32_t slot(size_t split_index, double border, ModelSink& builder);
  bool any_used() const { return !combinations_.empty(); }
  // Takes one value of "ctr_data".
  void add_table(JsonValue table);
  std::vector<Counter> finish();

 private:
  struct Ctr {
    JsonValue json;
    size_t first_split;
    std::optional<uint32_t> slot;
  };
  // What one CTR gives for one combination of categories.
  struct Entry {
    uint64_t hash;
    uint32_t output;
    float value;
  };
  struct Combination {
    std::vector<CounterPart> parts;
    std::vector<float> unseen;  // by output
    ChargedVector<Entry> entries;
  };
  struct Use {
    JsonValue json;
    uint32_t combination;
    uint32_t output;
  };

  uint32_t combination_of(JsonValue elements);
  Counter build(Combination combination);

  CatBoostFeatures& features_;
  Budget& budget_;
  Reservation counter_memory_;
  std::vector<Ctr> ctrs_;
  std::vector<Combination> combinations_;
  std::map<std::string, uint32_t> combination_numbers_;
  std::multimap<std::string_view, Use> awaiting_table_;
};

}  // namespace deepwood
