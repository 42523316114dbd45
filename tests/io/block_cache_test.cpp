#include "io/block_cache.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

using Priority = BlockCache::Priority;
constexpr size_t kLimit = size_t{1} << 20;

std::string piece(uint64_t offset, size_t size) {
  return std::to_string(offset).append(size, static_cast<char>(offset)).substr(0, size);
}

struct Cache {
  explicit Cache(size_t limit = kLimit) : budget(limit) {}

  // Reads as the engine does, and says whether it was a hit.
  bool read(uint64_t offset, size_t size = 1000, Priority priority = Priority::kNormal) {
    const BlockCache::Pin pin = cache.find({owner, offset});
    if (pin) {
      EXPECT_EQ(text_of(*pin), piece(offset, size));
    } else {
      cache.insert({owner, offset}, bytes_of(piece(offset, size)), priority);
    }
    return pin != nullptr;
  }

  size_t hits(uint64_t first, size_t count, size_t size = 1000,
              Priority priority = Priority::kNormal) {
    size_t found = 0;
    for (uint64_t offset = first; offset < first + count; ++offset) {
      found += read(offset, size, priority);
    }
    return found;
  }

  Budget budget;
  BlockCache cache{budget};
  uint64_t owner = cache.new_owner();
};

TEST(BlockCache, ScanLeavesTheHotEntries) {
  Cache c;
  c.hits(0, 400);
  c.hits(0, 400);
  c.hits(10000, 20000);
  EXPECT_EQ(c.hits(0, 400), 400);
}

TEST(BlockCache, FollowsAChangeOfWorkingSet) {
  Cache c;
  for (const uint64_t first : {0, 10000, 20000}) {
    for (int round = 0; round < 12; ++round) c.hits(first, 600);
    EXPECT_GE(c.hits(first, 600), 570) << first;
  }
}

TEST(BlockCache, HighEntriesDisplaceNormalOnesAndNeverTheReverse) {
  Cache c;
  for (int round = 0; round < 3; ++round) c.hits(10000, 900);
  c.hits(0, 700, 1000, Priority::kHigh);
  for (int round = 0; round < 3; ++round) c.hits(20000, 3000);
  c.budget.reclaim(kLimit, BlockCache::kHighRank);
  EXPECT_EQ(c.cache.held(Priority::kNormal), 0);
  EXPECT_EQ(c.cache.held(Priority::kHigh), c.budget.used());
  EXPECT_EQ(c.hits(0, 700), 700);
  c.budget.reserve(kLimit, "everything");
  EXPECT_EQ(c.budget.used(), 0);
}

TEST(BlockCache, FootprintIsEnoughAndNotFarOff) {
  for (const size_t size : {50, 1000, 4096, 9000, 65536}) {
    for (const size_t count : {1, 30, 8000000 / static_cast<int>(size + 500)}) {
      const size_t footprint = BlockCache::footprint(count, count * size, size);
      Cache c(footprint);
      c.hits(0, count, size, Priority::kHigh);
      EXPECT_EQ(c.hits(0, count, size), count) << size;
      EXPECT_LE(footprint, 2 * c.budget.used() + 3 * std::max<size_t>(size, 16384)) << size;
    }
  }
}

TEST(BlockCache, PinOutlivesEvictionAndItsOwner) {
  Cache c;
  c.read(7);
  BlockCache::Pin pin = c.cache.find({c.owner, 7});
  c.hits(100, 5000);
  c.cache.drop_owner(c.owner);
  EXPECT_FALSE(c.cache.find({c.owner, 7}));
  EXPECT_EQ(text_of(*pin), piece(7, 1000));
  EXPECT_GT(c.budget.used(), 1000);
  pin.reset();
  EXPECT_EQ(c.budget.used(), 0);
}

TEST(BlockCache, OwnersDoNotSeeOrDropEachOthersEntries) {
  Cache c;
  c.hits(0, 100);
  const uint64_t other = c.cache.new_owner();
  EXPECT_FALSE(c.cache.find({other, 1}));
  c.cache.insert({other, 1}, bytes_of("other"), Priority::kNormal);
  EXPECT_EQ(text_of(*c.cache.find({other, 1})), "other");
  c.cache.drop_owner(other);
  EXPECT_EQ(c.hits(0, 100), 100);
}

TEST(BlockCache, ThreadsGetTheRightBytesWhileMemoryIsTakenAway) {
  Cache c(kLimit / 4);
  std::atomic<uint32_t> seeds{0};
  std::atomic<size_t> hits{0};
  const auto churn = [&] {
    std::mt19937 random(seeds++);
    const Reservation working = c.budget.reserve_working(random() % 150000, 0, "scratch");
    for (int i = 0; i < 300; ++i) {
      const uint64_t offset = random() % (1 + random() % 500);
      hits += c.read(offset, offset % 97 == 1 ? 20000 : offset * 131 % 3000,
                     offset % 10 == 0 ? Priority::kHigh : Priority::kNormal);
    }
  };
  const Repeater a(churn), b(churn);
  for (int i = 0; i < 60; ++i) {
    churn();
    if (i % 10 == 0 && !kSanitized) {
      EXPECT_EQ(in_child(churn), 0);
    }
  }
  EXPECT_GT(hits, 1000);
}

TEST(BlockCache, ReclaimingLowersTheResidentSet) {
  if (kSanitized) GTEST_SKIP() << "sanitized builds use the heap";
  const auto resident = [] {
    const std::string pages = read_file("/proc/self/statm");
    return std::stol(pages.substr(pages.find(' '))) * getpagesize();
  };
  constexpr long kLarge = 32 << 20;
  Cache c(kLarge);
  const long before = resident();
  c.hits(0, 100000, 500);
  EXPECT_NEAR(resident() - before, kLarge, kLarge / 16.0);
  const Reservation most = c.budget.reserve(kLarge * 3 / 4, "scratch");
  EXPECT_NEAR(resident() - before, kLarge / 4.0, kLarge / 16.0);
}

}  // namespace
}  // namespace deepwood::test
