#include "layout/model/counter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "io/base/error.h"

namespace deepwood {
namespace {

// CatBoost folds part after part into a hash as h = m * (h + m * part), from zero.
constexpr uint64_t kFold = 0x4906ba494954cb65;
constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;
constexpr size_t kMaxEntries = size_t{1} << 31;
// A bucket of random hashes needs some tens of tries, and very rarely some thousands.
constexpr uint32_t kMaxPilot = 1 << 20;
constexpr size_t kMaxBucket = 32;

// Spreads the top half of `hash` over the numbers below `size`.
uint32_t reduce(uint64_t hash, uint64_t size) { return ((hash >> 32) * size) >> 32; }

uint32_t place(uint64_t hash, uint32_t pilot, uint64_t entries) {
  return reduce((hash ^ pilot) * kScatter, entries);
}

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
    const auto pilot = static_cast<uint32_t>((attempt * kScatter) >> 32);
    if (try_pilot(bucket, pilot, taken)) return pilot;
  }
  fail(ErrorKind::kBadModel, "a counter's table repeats a hash, or its keys are not hashes");
}

// CatBoost widens a category's hash as a signed number. The sum moves the integer to the low bits
// of a double, which unlike a cast is defined for any value.
uint64_t widen(double hash) {
  return static_cast<uint64_t>(static_cast<int32_t>(std::bit_cast<uint64_t>(hash + 0x1p52)));
}

template <class Part>
void add_part(const double* values, size_t count, uint64_t weight, uint64_t* hashes, Part part) {
  for (size_t row = 0; row < count; ++row) hashes[row] += weight * part(values[row]);
}

void add_part(const CounterPart& part, const double* values, size_t count, uint64_t weight,
              uint64_t* hashes) {
  const double value = part.value;
  const auto add = [&](auto function) { add_part(values, count, weight, hashes, function); };
  switch (part.kind) {
    case PartKind::kCategory:
      return add([](double x) { return widen(x); });
    case PartKind::kEquals:
      return add([=](double x) -> uint64_t { return x == value; });
    case PartKind::kAbove:
      return add([=](double x) -> uint64_t { return static_cast<float>(x) > value; });
    default:
      return add([=](double x) -> uint64_t { return !(static_cast<float>(x) <= value); });
  }
}

}  // namespace

Counter make_counter(std::vector<CounterPart> parts, std::span<const uint64_t> hashes,
                     std::span<const float> unseen) {
  Counter counter;
  counter.parts = std::move(parts);
  counter.width = unseen.size();
  counter.pilots.resize(hashes.size() / 2 + 1);
  counter.hashes.resize(hashes.size() + hashes.size() / 8 + 1);
  if (counter.hashes.size() > kMaxEntries) {
    fail(ErrorKind::kUnsupported, "a counter has {} combinations, too many", hashes.size());
  }

  // Sorting the hashes groups them by bucket. The fullest go first, while there is most room.
  std::vector<uint64_t> sorted(hashes.begin(), hashes.end());
  std::ranges::sort(sorted);
  std::vector<uint32_t> starts(counter.pilots.size() + 1);
  for (const uint64_t hash : sorted) ++starts[reduce(hash, counter.pilots.size()) + 1];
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
  if (entries == 0 || entries > kMaxEntries || counter.pilots.empty() ||
      counter.pilots.size() > entries || counter.width == 0 ||
      counter.values.size() != (entries + 1) * counter.width) {
    fail(ErrorKind::kBadModel, "a counter has {} entries of width {}, {} buckets and {} values",
         entries, counter.width, counter.pilots.size(), counter.values.size());
  }
}

uint32_t find_entry(const Counter& counter, uint64_t hash) {
  const auto entries = static_cast<uint32_t>(counter.hashes.size());
  const uint32_t entry = place(hash, counter.pilots[reduce(hash, counter.pilots.size())], entries);
  // Seen and unseen combinations mix unpredictably, so this must not become a branch.
  const uint32_t seen = -static_cast<uint32_t>(counter.hashes[entry] == hash);
  return entries ^ ((entries ^ entry) & seen);
}

void find_entries(const Counter& counter, std::span<const double* const> inputs, size_t count,
                  uint32_t* entries) {
  std::array<uint64_t, 256> hashes;
  for (size_t first = 0; first < count; first += hashes.size()) {
    const size_t rows = std::min(hashes.size(), count - first);
    std::fill_n(hashes.begin(), rows, 0);
    // The fold is linear, so each part has a fixed weight, and costs one multiplication.
    uint64_t weight = kFold;
    for (size_t p = counter.parts.size(); p-- > 0;) {
      weight *= kFold;
      add_part(counter.parts[p], inputs[p] + first, rows, weight, hashes.data());
    }
    for (size_t row = 0; row < rows; ++row) entries[first + row] = find_entry(counter, hashes[row]);
  }
}

void read_values(const Counter& counter, uint32_t output, const uint32_t* entries, size_t count,
                 float* values) {
  const float* column = counter.values.data() + output;
  const size_t width = counter.width;
  for (size_t row = 0; row < count; ++row) values[row] = column[entries[row] * width];
}

}  // namespace deepwood
