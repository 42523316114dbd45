#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "layout/model/transform.h"

namespace deepwood {

// What one column contributes to a combination.
enum class PartKind : uint8_t {
  kCategory,  // its category's hash
  kEquals,    // whether that hash is `value`
  kAbove,     // whether its number, rounded to float32, is above `value`
  kAboveOrMissing,
  kCount
};

struct CounterPart {
  uint32_t column = 0;
  PartKind kind = PartKind::kCategory;
  double value = 0;
  uint32_t transform = kNoTransform;  // as in Slot

  static auto fields(auto& p) { return std::tie(p.column, p.kind, p.value, p.transform); }
  bool operator==(const CounterPart&) const = default;
};

// Numbers looked up by a combination of columns: all of CatBoost's CTRs over that combination,
// worked out in advance, so that one look-up serves them all. The table is a perfect hash, which
// takes no branch, needs no set-up, and cannot be made slow by a crafted file.
struct Counter {
  std::vector<CounterPart> parts;
  uint32_t width = 1;            // values an entry; Slot::output picks one
  std::vector<uint32_t> pilots;  // by bucket: the factor that sends its hashes to their entries
  std::vector<uint64_t> hashes;  // by entry
  std::vector<float> values;     // entry by entry, then one more for all unseen combinations

  // Whether its entries are the categories of one column.
  bool lists_categories() const {
    return parts.size() == 1 && parts[0].kind == PartKind::kCategory;
  }
  static auto fields(auto& c) { return std::tie(c.parts, c.width, c.pilots, c.hashes, c.values); }
  bool operator==(const Counter&) const = default;
};

inline constexpr size_t kMaxCounterParts = 64;

// A counter that knows the combinations with these distinct `hashes`, and gives `unseen` for every
// combination until its values are set.
Counter make_counter(std::vector<CounterPart> parts, std::span<const uint64_t> hashes,
                     std::span<const float> unseen);

// Throws kBadModel unless `counter` is safe to evaluate on a model of that many columns.
void validate(const Counter& counter, size_t columns);

// The entry of the combination with this hash; `hashes.size()` if it is unseen.
uint32_t find_entry(const Counter& counter, uint64_t hash);

// The entries of `count` rows. `inputs[p]` holds the decoded values of the column of `parts[p]`: a
// category is its hash, as an unsigned 32-bit number. Call it once for all of a counter's slots.
void find_entries(const Counter& counter, std::span<const double* const> inputs, size_t count,
                  uint32_t* entries);

// Value `output`, which is below `width`, of each of `count` entries.
void read_values(const Counter& counter, uint32_t output, const uint32_t* entries, size_t count,
                 float* values);

}  // namespace deepwood
