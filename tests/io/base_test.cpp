#include <gtest/gtest.h>
#include <sys/mman.h>

#include <latch>
#include <optional>
#include <random>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "io/base/fork.h"
#include "io/base/host.h"
#include "io/base/size.h"
#include "io/base/thread_pool.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

constexpr size_t kK = 1024;
constexpr size_t kM = kK * kK;

TEST(Size, ReadsWhatPeopleWrite) {
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("512K"), 512 * kK);
  for (const char* text : {"64M", "64m", "64MB", "64Mi", "64MiB", "64 mb"}) {
    EXPECT_EQ(parse_size(text), 64 * kM) << text;
  }
  EXPECT_EQ(parse_size("1.5G"), 1536 * kM);
  for (const char* text : {"", "M", "-1M", "1X", "1,5G", "nan", "inf", "1e3", "1MM", "9999999T"}) {
    EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, text, [&] { parse_size(text); })) << text;
  }
}

TEST(Size, FormatsRoundingUpByLittle) {
  EXPECT_EQ(format_size(0), "0");
  EXPECT_EQ(format_size(64 * kM), "64M");
  EXPECT_EQ(format_size(kM + 1), "1025K");
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const size_t bytes = random() >> (14 + i % 50);
    const size_t back = parse_size(format_size(bytes));
    ASSERT_GE(back, bytes);
    ASSERT_LE(back - bytes, std::max(bytes / 100 + 1, kK));
  }
}

TEST(Host, TakesTheTightestCgroupOfVersion2) {
  const Folder root;
  root.write("proc/meminfo", "MemTotal:  9000000 kB\nMemAvailable:    8000000 kB\n");
  EXPECT_EQ(available_memory(root.path()), 8000000 * kK);
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pod/memory.max", "1000000\n");
  root.write("sys/fs/cgroup/pod/memory.current", "900000\n");
  root.write("sys/fs/cgroup/pod/memory.stat", "anon 1\ninactive_file 500000\nactive_file 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(available_memory(root.path()), 700000);
  EXPECT_EQ(available_cores(root.path()), 1);
}

TEST(Host, FindsAContainersCgroupOfVersion1AtTheRoot) {
  const Folder root;
  root.write("proc/meminfo", "MemAvailable: 8000000 kB\n");
  root.write("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_memory(root.path()), 4000);
  EXPECT_EQ(available_cores(root.path()), 1);
}

TEST(AlignedBuffer, IsAlignedAndWritableAtAnySize) {
  for (const size_t size : {size_t{1}, 5000 * size_t{1}, 200 * kK + 1, 3 * kM + 5}) {
    for (const size_t alignment : {64, 4096, 65536}) {
      AlignedBuffer first(size, alignment);
      const AlignedBuffer buffer = std::move(first);
      ASSERT_EQ(buffer.size(), size);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % alignment, 0);
      buffer.span().front() = buffer.span().back() = std::byte{1};
    }
  }
  EXPECT_THROW(AlignedBuffer{SIZE_MAX}, std::bad_alloc);
}

TEST(AlignedBuffer, GivesLargeBuffersBackToTheKernel) {
  if (kSanitized) GTEST_SKIP() << "sanitized builds use the heap";
  void* address = AlignedBuffer(kM).data();
  EXPECT_EQ(msync(address, kM, MS_ASYNC), -1);
}

TEST(ForkSafeMutex, ChildFindsNestedLocksFreeAndTheirDataWhole) {
  ForkSafeMutex first;
  ForkSafeMutex second;
  int halves = 0;
  const Repeater holder([&] {
    usleep(200);
    const std::lock_guard outer(first);
    ++halves;
    usleep(200);
    const std::lock_guard inner(second);
    ++halves;
  });
  const uint32_t parent = fork_generation();
  for (int i = 0; i < 20; ++i) {
    ASSERT_EQ(0, in_child([&] {
                EXPECT_TRUE(first.try_lock() && second.try_lock());
                EXPECT_EQ(halves % 2, 0);
                EXPECT_NE(fork_generation(), parent);
              }));
  }
}

TEST(Budget, CountsAndGivesBack) {
  Budget budget(1000);
  {
    Reservation kept = budget.reserve(100, "a");
    budget.grow(kept, 300, "a");
    budget.grow(kept, 200, "a");
    EXPECT_EQ(budget.used(), 300);
    const Reservation working = budget.reserve_working(10, 5000, "b");
    EXPECT_EQ(working.size(), 700);
    EXPECT_FALSE(budget.try_reserve(1));
    kept = Reservation();
    EXPECT_TRUE(budget.try_reserve(300));
  }
  EXPECT_EQ(budget.used(), 0);
  EXPECT_EQ(budget.peak(), 1000);
}

TEST(Budget, RefusalNamesThePurposeAndTheLeastThatWorks) {
  Budget budget(64 * kK);
  const Reservation kept = budget.reserve(40 * kK, "the schema");
  EXPECT_TRUE(fails(ErrorKind::kBudget, "64K is too small for scoring; it needs at least 91K",
                    [&] { budget.reserve_working(50 * kK + 1, kM, "scoring"); }));
  EXPECT_TRUE(fails(ErrorKind::kBudget, "absurd", [&] { budget.reserve(SIZE_MAX, "absurd"); }));
  EXPECT_EQ(budget.used(), 40 * kK);
}

TEST(Budget, ReclaimsLowRanksFirstAndNoMoreThanItMust) {
  Budget budget(1000);
  std::optional<Reservation> dear = budget.try_reserve(500);
  std::optional<Reservation> cheap = budget.try_reserve(500);
  const auto second = budget.add_reclaimer(2, [&](size_t) { dear.reset(); });
  const auto first = budget.add_reclaimer(0, [&](size_t) { cheap.reset(); });
  budget.reserve(400, "a");
  EXPECT_TRUE(dear && !cheap);
  budget.reclaim(1000, 2);
  EXPECT_TRUE(dear);
  EXPECT_EQ(budget.reserve(900, "a").size(), 900);
}

TEST(Budget, GivesUpOnMemoryThatIsNeverHandedBack) {
  Budget budget(1000);
  const auto stuck = budget.try_reserve(600);
  budget.add_reclaimer(0, [](size_t) { ADD_FAILURE() << "called after its removal"; });
  EXPECT_TRUE(fails(ErrorKind::kBudget, "at least 2K", [&] { budget.reserve(600, "a"); }));
}

TEST(Budget, LargeRequestIsNotStarvedBySmallOnes) {
  Budget budget(1000);
  const auto small = [&] {
    const Reservation working = budget.reserve_working(100, 300, "small");
    usleep(200);
  };
  const Repeater a(small), b(small), c(small);
  for (int i = 0; i < 50; ++i) ASSERT_EQ(budget.reserve_working(1000, 1000, "all").size(), 1000);
  EXPECT_EQ(budget.peak(), 1000);
}

TEST(Budget, ChildDoesNotWaitForItsParentsWorkingMemory) {
  Budget budget(1000);
  const Reservation kept = budget.reserve(100, "a");
  Reservation working = budget.reserve_working(900, 900, "b");
  EXPECT_EQ(0, in_child([&] {
              const Reservation own = budget.reserve_working(900, 900, "b");
              working = Reservation();
              EXPECT_EQ(budget.used(), 1000);
            }));
}

void expect_all_to_meet(ThreadPool& pool) {
  std::latch all(static_cast<ptrdiff_t>(pool.size()));
  std::vector<int> calls(pool.size());
  pool.run(100, [&](size_t worker) {
    ++calls.at(worker);
    all.arrive_and_wait();
  });
  EXPECT_EQ(calls, std::vector<int>(pool.size(), 1));
}

TEST(ThreadPool, RethrowsAndCarriesOn) {
  ThreadPool pool(4);
  std::latch both(2);
  EXPECT_TRUE(fails(ErrorKind::kIo, "from 1", [&] {
    pool.run(2, [&](size_t worker) {
      both.arrive_and_wait();
      if (worker == 1) fail(ErrorKind::kIo, "from {}", worker);
    });
  }));
  expect_all_to_meet(pool);
}

TEST(ThreadPool, ServesSeveralCallersAndNestedCalls) {
  ThreadPool pool(3);
  const auto count = [&] {
    std::atomic<int> next{0};
    std::atomic<int> done{0};
    pool.run(3, [&](size_t) {
      while (next++ < 50) pool.run(2, [&](size_t worker) { done += worker == 0; });
    });
    EXPECT_EQ(done, 50);
  };
  const Repeater other(count);
  for (int i = 0; i < 100; ++i) count();
}

TEST(ThreadPool, StartsAgainInAChild) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not survive a fork beside threads";
  auto pool = std::make_unique<ThreadPool>(3);
  const Repeater busy([&] { expect_all_to_meet(*pool); });
  for (int i = 0; i < 10; ++i) {
    ASSERT_EQ(0, in_child([&] {
                expect_all_to_meet(*pool);
                pool.reset();
              }));
  }
}

}  // namespace
}  // namespace deepwood::test
