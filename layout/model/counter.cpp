#include "layout/model/counter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "io/base/error.h"
#include "io/base/vectors.h"

namespace deepwood {
namespace {

// CatBoost folds part after part into a hash as h = m * (h + m * part), from zero.
constexpr uint64_t kFold = 0x4906ba494954cb65;
constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;
constexpr size_t kMaxEntries = size_t{1} << 31;
// A bucket of random hashes needs some tens of tries, and very rarely some thousands.
constexpr uint32_t kMaxPilot = 1 << 20;
constexpr size_t kMaxBucket = 32;

// The top bits of the hash; `buckets` is a power of two, from 2 up.
size_t bucket_of(uint64_t hash, size_t buckets) { return hash >> (64 - std::countr_zero(buckets)); }

uint32_t place(uint64_t hash, uint32_t pilot, uint64_t entries) {
  return (static_cast<__uint128_t>(hash * pilot) * entries) >> 64;
}

// A counter's table in locals, so that a loop need not read its sizes again after each store.
class Table {
 public:
  explicit Table(const Counter& counter) : pilots_(counter.pilots), hashes_(counter.hashes) {}

  uint32_t find(uint64_t hash) const {
    const uint32_t entry = place(hash, pilots_[bucket_of(hash, pilots_.size())], hashes_.size());
    // Seen and unseen combinations mix unpredictably, so this must not become a branch.
    const bool seen = __builtin_expect_with_probability(hashes_[entry] == hash, 1, 0.5) != 0;
    return seen ? entry : static_cast<uint32_t>(hashes_.size());
  }

 private:
  std::span<const uint32_t> pilots_;
  std::span<const uint64_t> hashes_;
};

// Takes an entry for each of a bucket's hashes, or none if any is taken already.
bool try_pilot(std::span<const uint64_t> bucket, uint32_t pilot, std::vector<bool>& taken) {
  for (size_t i = 0; i < bucket.size(); ++i) {
    const uint32_t entry = place(bucket[i], pilot, taken.size());
    if (taken[entry]) {
      for (const uint64_t earlier : bucket.first(i)) {
        taken[place(earlier, pilot, taken.size())] = false;
      }
      return false;
    }
    taken[entry] = true;
  }
  return true;
}

uint32_t find_pilot(std::span<const uint64_t> bucket, std::vector<bool>& taken) {
  for (uint32_t attempt = 0; attempt < kMaxPilot && bucket.size() <= kMaxBucket; ++attempt) {
    const auto pilot = static_cast<uint32_t>((attempt * kScatter) >> 32) | 1;
    if (try_pilot(bucket, pilot, taken)) return pilot;
  }
  fail(ErrorKind::kBadModel, "a counter's table repeats a hash, or its keys are not hashes");
}

// A category's hash as a signed number, plus 2^31. The sum moves the integer to the low bits of a
// double, which unlike a cast is defined for any value, and needs no vector to be narrowed.
constexpr uint64_t kSignBit = uint64_t{1} << 31;
DEEPWOOD_INLINE inline uint64_t shifted(double hash) {
  return std::bit_cast<uint64_t>(hash + (0x1p52 + kSignBit)) & 0xffffffff;
}

// Adds `weight` times the part to each row's hash, or if `kFirst` starts the hash with that.
template <bool kFirst>
DEEPWOOD_INLINE inline void add_part(const CounterPart& part, const double* values, size_t count,
                                     uint64_t weight, uint64_t* hashes) {
  const auto add = [&](auto term) DEEPWOOD_INLINE {
    for (size_t row = 0; row < count; ++row) {
      hashes[row] = (kFirst ? 0 : hashes[row]) + term(values[row]);
    }
  };
  const double value = part.value;
  switch (part.kind) {
    case PartKind::kCategory:
      return add([=](double x) { return weight * shifted(x) - weight * kSignBit; });
    case PartKind::kEquals:
      return add([=](double x) { return x == value ? weight : 0; });
    case PartKind::kAbove:
      return add([=](double x) { return static_cast<float>(x) > value ? weight : 0; });
    default:
      return add([=](double x) { return static_cast<float>(x) <= value ? 0 : weight; });
  }
}

}  // namespace

Counter make_counter(std::vector<CounterPart> parts, std::span<const uint64_t> hashes,
                     std::span<const float> unseen) {
  Counter counter;
  counter.parts = std::move(parts);
  counter.width = unseen.size();
  counter.pilots.resize(std::bit_ceil(hashes.size() / 3 + 2));
  counter.hashes.resize(hashes.size() + hashes.size() / 8 + 1);
  if (counter.hashes.size() > kMaxEntries) {
    fail(ErrorKind::kUnsupported, "a counter has {} combinations, too many", hashes.size());
  }

  // Sorting the hashes groups them by bucket. The fullest go first, while there is most room.
  std::vector<uint64_t> sorted(hashes.begin(), hashes.end());
  std::ranges::sort(sorted);
  std::vector<uint32_t> starts(counter.pilots.size() + 1);
  for (const uint64_t hash : sorted) ++starts[bucket_of(hash, counter.pilots.size()) + 1];
  std::vector<uint32_t> order(counter.pilots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t b) { return starts[b + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<bool> taken(counter.hashes.size());
  for (const uint32_t b : order) {
    const auto bucket = std::span(sorted).subspan(starts[b], starts[b + 1] - starts[b]);
    counter.pilots[b] = find_pilot(bucket, taken);
    for (const uint64_t hash : bucket) {
      counter.hashes[place(hash, counter.pilots[b], taken.size())] = hash;
    }
  }
  counter.values.reserve((counter.hashes.size() + 1) * unseen.size());
  for (size_t entry = 0; entry <= counter.hashes.size(); ++entry) {
    counter.values.insert(counter.values.end(), unseen.begin(), unseen.end());
  }
  return counter;
}

void validate(const Counter& counter, size_t columns) {
  if (counter.parts.empty() || counter.parts.size() > kMaxCounterParts) {
    fail(ErrorKind::kBadModel, "a counter combines {} columns, not 1 to {}", counter.parts.size(),
         kMaxCounterParts);
  }
  for (const CounterPart& part : counter.parts) {
    if (part.column >= columns) {
      fail(ErrorKind::kBadModel, "a counter reads column {} of {}", part.column, columns);
    }
  }
  const size_t entries = counter.hashes.size();
  if (entries == 0 || entries > kMaxEntries || counter.pilots.size() < 2 ||
      !std::has_single_bit(counter.pilots.size()) || counter.width == 0 ||
      counter.values.size() != (entries + 1) * counter.width) {
    fail(ErrorKind::kBadModel, "a counter has {} entries of width {}, {} buckets and {} values",
         entries, counter.width, counter.pilots.size(), counter.values.size());
  }
}

uint32_t find_entry(const Counter& counter, uint64_t hash) { return Table(counter).find(hash); }

void find_entries(const Counter& counter, std::span<const double* const> inputs, size_t count,
                  uint32_t* entries) {
  with_vectors([&](auto /*bytes*/) DEEPWOOD_INLINE {
    const Table table(counter);
    alignas(64) std::array<uint64_t, 512> hashes;
    for (size_t first = 0; first < count; first += hashes.size()) {
      const size_t rows = std::min(hashes.size(), count - first);
      // The fold is linear, so each part has a fixed weight, and costs one multiplication.
      uint64_t weight = kFold * kFold;
      size_t p = counter.parts.size() - 1;
      add_part<true>(counter.parts[p], inputs[p] + first, rows, weight, hashes.data());
      while (p-- > 0) {
        weight *= kFold;
        add_part<false>(counter.parts[p], inputs[p] + first, rows, weight, hashes.data());
      }
      uint32_t* found = entries + first;
#pragma GCC unroll 4
      for (size_t row = 0; row < rows; ++row) found[row] = table.find(hashes[row]);
    }
  });
}

void read_values(const Counter& counter, uint32_t output, const uint32_t* entries, size_t count,
                 float* values) {
  const float* column = counter.values.data() + output;
  const size_t width = counter.width;
#pragma GCC unroll 4
  for (size_t row = 0; row < count; ++row) values[row] = column[entries[row] * width];
}

}  // namespace deepwood
