#include "layout/model/counter.h"

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <random>
#include <set>

#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr std::array kUnseen = {-1.0F, -2.0F};

TEST(Counter, GivesEveryHashAnEntryOfItsOwn) {
  std::mt19937_64 random(1);
  for (const size_t size : {0, 1, 2, 7, 100, 20000}) {
    std::vector<uint64_t> hashes(size);
    for (uint64_t& hash : hashes) hash = random();
    const Counter counter = make_counter({{}}, hashes, kUnseen);
    validate(counter, 1);
    std::set<uint32_t> entries;
    for (const uint64_t hash : hashes) entries.insert(find_entry(counter, hash));
    EXPECT_EQ(entries.size(), size);
    EXPECT_FALSE(entries.contains(counter.hashes.size()));

    const uint32_t unseen = find_entry(counter, random());
    EXPECT_EQ(unseen, counter.hashes.size());
    float value = 0;
    read_values(counter, 1, &unseen, 1, &value);
    EXPECT_EQ(value, kUnseen[1]);
  }
}

TEST(Counter, RefusesKeysThatAreNotDistinctHashes) {
  EXPECT_THROW(make_counter({{}}, std::array<uint64_t, 2>{5, 5}, kUnseen), Error);
  std::vector<uint64_t> crowded(1000);
  for (size_t i = 0; i < crowded.size(); ++i) crowded[i] = i;
  EXPECT_THROW(make_counter({{}}, crowded, kUnseen), Error);
}

TEST(Counter, RefusesWhatWouldReadOutOfBounds) {
  const std::pair<const char*, std::function<void(Counter&)>> damages[] = {
      {"no parts", [](Counter& c) { c.parts.clear(); }},
      {"too many parts", [](Counter& c) { c.parts.resize(kMaxCounterParts + 1); }},
      {"column out of range", [](Counter& c) { c.parts[0].column = 1; }},
      {"no buckets", [](Counter& c) { c.pilots.clear(); }},
      {"one bucket", [](Counter& c) { c.pilots.resize(1); }},
      {"three buckets", [](Counter& c) { c.pilots.resize(3); }},
      {"no entries", [](Counter& c) { c.hashes.clear(), c.values.resize(c.width); }},
      {"no width", [](Counter& c) { c.width = 0, c.values.clear(); }},
      {"too few values", [](Counter& c) { c.values.pop_back(); }},
  };
  for (const auto& [name, damage] : damages) {
    Counter counter = make_counter({{}}, std::array<uint64_t, 1>{5}, kUnseen);
    damage(counter);
    EXPECT_THROW(validate(counter, 1), Error) << name;
  }
}

}  // namespace
}  // namespace deepwood
