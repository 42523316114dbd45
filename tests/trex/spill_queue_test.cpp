#include "layout/write/spill_queue.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <random>

#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

TEST(SpillQueue, GivesRecordsInOrderThroughSpillsAndMerges) {
  const Folder folder;
  Budget budget(SpillQueue::kLeastMemory);
  SpillQueue queue(folder / "out", budget.reserve(budget.limit(), "a test"));
  std::mt19937_64 random(1);
  std::map<SpillQueue::Key, size_t> sizes;
  uint64_t serial = 0;
  const auto push = [&](uint64_t stage) {
    const SpillQueue::Key key{stage, random() % 1000, ++serial};
    // A few are larger than all of its memory.
    const size_t size = serial % 5000 == 0 ? 600000 : random() % 1500;
    queue.push(key, {deepwood::bytes_of(serial), Buffer(size, static_cast<std::byte>(serial))});
    sizes[key] = size;
  };
  for (int i = 0; i < 12000; ++i) push(0);

  Buffer record;
  while (const auto key = queue.pop(record)) {
    const auto expected = sizes.extract(sizes.begin());
    ASSERT_EQ(*key, expected.key());
    ASSERT_EQ(load<uint64_t>(record.data()), (*key)[2]);
    ASSERT_EQ(record.size(), 8 + expected.mapped());
    ASSERT_TRUE(record.size() == 8 || record.back() == static_cast<std::byte>((*key)[2]));
    if ((*key)[0] < 2 && random() % 2 == 0) push((*key)[0] + 1);
  }
  EXPECT_TRUE(sizes.empty());
  EXPECT_GT(serial, 20000);
  EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
}

}  // namespace
}  // namespace deepwood::test
