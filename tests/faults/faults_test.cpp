// Whatever goes wrong beneath the engine, a call gives the right answer or a clear error, and the
// model works afterwards.
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "io/memory_source.h"
#include "tests/faults/known_forest.h"
#include "tests/faults/system_faults.h"
#include "tests/support/faulty_source.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

constexpr size_t kRoomy = size_t{64} << 20;

struct Packed {
  Packed(uint64_t seed, uint32_t trees, uint32_t leaves, uint32_t block_size,
         Layout layout = Layout::kBlockset, bool compress = false)
      : forest(seed, trees, leaves) {
    forest.pack(path, block_size, layout, compress);
    bytes = read_file(path);
    summary = Model(context_of(kRoomy), path).summary();
  }

  std::unique_ptr<BlockSource> source(Faults& faults) const {
    return std::make_unique<FaultySource>(open_memory_source(bytes_of(bytes), "m.wood"), faults);
  }

  KnownForest forest;
  Folder folder;
  std::string path = folder / "m.wood";
  std::string bytes;
  Summary summary;
};

// Larger than its least budget, with several levels of cells.
const Packed& deep() {
  static const Packed packed(1, 10, 4096, 512);
  return packed;
}

const Packed& deep_trex() {
  static const Packed packed(1, 10, 4096, 512, Layout::kTrex);
  return packed;
}

const Packed& shallow() {
  static const Packed packed(2, 40, 32, 4096);
  return packed;
}

// Whether `call` failed. It must give the right answer, or else an error that names the file.
bool right_or_refused(ErrorKind kind, const std::function<bool()>& call) {
  try {
    EXPECT_TRUE(call()) << "a wrong answer";
    return false;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    EXPECT_NE(std::string_view(error.what()).find("m.wood"), std::string::npos) << error.what();
    return true;
  }
}

// Fails each allocation of `call` in turn, thinning out as they go on, and runs `check` after each.
void fail_allocations(const std::function<void()>& call, const std::function<void()>& check) {
  int64_t point = 0;
  for (bool reached = true; reached; point += 1 + point / 40) {
    bool refused = false;
    system_faults.allocations_left = point;
    try {
      call();
    } catch (const std::bad_alloc&) {
      refused = true;
    }
    reached = system_faults.allocations_left.exchange(-1) < 0;
    ASSERT_TRUE(reached || !refused);
    check();
  }
  EXPECT_GT(point, 10);
}

// A context keeps idle scratch until the room is wanted.
void expect_all_given_back(Budget& budget) {
  EXPECT_NO_THROW(const Reservation all = budget.reserve(budget.limit(), "everything"));
}

enum class Room : uint8_t { kLeast, kCanopy, kTrexCanopy, kEverything };

class EachBudget : public ::testing::TestWithParam<Room> {
 protected:
  std::shared_ptr<Context> context(size_t threads = 1) const {
    if (GetParam() == Room::kLeast) return context_of(packed.summary.least_memory, threads);
    const size_t memory = GetParam() == Room::kEverything ? kRoomy : packed.summary.canopy_memory;
    return context_of(memory, threads, IoMode::kAuto);
  }

  void expect_working(const Model& model, size_t rounds = 4) const {
    for (size_t round = 0; round < rounds; ++round) {
      EXPECT_TRUE(forest.agrees_in_round(model, round)) << "round " << round;
    }
  }

  const Packed& packed = GetParam() == Room::kTrexCanopy ? deep_trex() : deep();
  const KnownForest& forest = packed.forest;
  Faults faults;
  Folder folder;
};

INSTANTIATE_TEST_SUITE_P(, EachBudget,
                         ::testing::Values(Room::kLeast, Room::kCanopy, Room::kTrexCanopy,
                                           Room::kEverything));

TEST_P(EachBudget, ShortAndInterruptedReads) {
  const Setting without_rings("DEEPWOOD_IO_URING", "0");
  const uint64_t before = system_faults.stutters;
  system_faults.stutter = true;
  EXPECT_NO_THROW(expect_working(Model(context(2), packed.path), 8));
  system_faults.stutter = false;
  EXPECT_GT(system_faults.stutters, before + 100);
}

TEST_P(EachBudget, Signals) {
  const Repeater signals = interrupt_this_thread();
  expect_working(Model(context(2), packed.path), 12);
}

TEST_P(EachBudget, OneFailedReadAtAnyPoint) {
  faults.reorder = true;
  for (uint64_t read = 0;; read += 1 + read / 6) {
    faults.reads = 0;
    faults.failing_read = read;
    const auto shared = context(2);
    std::optional<Model> model;
    const bool failed = right_or_refused(ErrorKind::kIo, [&] {
      model.emplace(shared, packed.source(faults));
      return forest.agrees(*model, 1) && forest.agrees(*model);
    });
    ASSERT_EQ(failed, faults.reads > read);
    if (!failed) break;
    if (model) expect_working(*model);
    model.reset();
    expect_all_given_back(shared->budget);
  }
}

TEST_P(EachBudget, DeviceThatFailsOrFlipsBitsNowAndThen) {
  for (const ErrorKind kind : {ErrorKind::kIo, ErrorKind::kDamaged}) {
    const Model model(context(2), packed.source(faults));
    (kind == ErrorKind::kIo ? faults.failure_rate : faults.flip_rate) = 0.1;
    size_t failures = 0;
    for (size_t round = 0; round < 60; ++round) {
      failures += right_or_refused(kind, [&] { return forest.agrees_in_round(model, round); });
    }
    EXPECT_GT(failures, 0);
    faults.heal();
    expect_working(model);
  }
}

TEST_P(EachBudget, FileTruncatedOrRewrittenAndThenRestored) {
  const Packed other(3, 10, 4096, 512);
  for (const std::string& spoiled :
       {packed.bytes.substr(0, packed.bytes.size() / 2), other.bytes}) {
    const Model model(context(), folder.write("m.wood", packed.bytes));
    EXPECT_TRUE(forest.agrees(model, 1));
    folder.write("m.wood", spoiled);
    EXPECT_TRUE(right_or_refused(ErrorKind::kDamaged, [&] { return forest.agrees(model); }));
    folder.write("m.wood", packed.bytes);
    expect_working(model);
  }
}

TEST_P(EachBudget, FileReplacedOrRemoved) {
  const std::string path = folder.write("m.wood", packed.bytes);
  const Model model(context(), path);
  shallow().forest.pack(path);
  EXPECT_TRUE(shallow().forest.agrees(Model(context_of(kRoomy), path)));
  ASSERT_EQ(unlink(path.c_str()), 0);
  expect_working(model);
}

TEST_P(EachBudget, FailedAllocationWhileOpeningOrPredicting) {
  const auto shared = context(2);
  std::optional<Model> model;
  bool right = true;
  fail_allocations(
      [&] {
        model.emplace(shared, packed.path);
        right = forest.agrees(*model, 1) && forest.agrees(*model, 100);
      },
      [&] {
        EXPECT_TRUE(right && (!model || forest.agrees(*model, 20)));
        model.reset();
        expect_all_given_back(shared->budget);
      });
}

TEST_P(EachBudget, ForkAfterOpening) {
  const Model model(context(), packed.path);
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(0, in_child([&] { expect_working(model); }));
    expect_working(model);
  }
}

TEST_P(EachBudget, ForkWhileOtherThreadsPredict) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not survive a fork beside threads";
  for (size_t attempt = 0; attempt < 8; ++attempt) {
    auto model = std::make_unique<Model>(context(3), packed.path);
    std::atomic<size_t> round{attempt};
    const auto predict = [&] { EXPECT_TRUE(forest.agrees_in_round(*model, round++)); };
    const Repeater a(predict), b(predict);
    for (int i = 0; i < 2; ++i) {
      ASSERT_EQ(0, in_child([&] {
                  expect_working(*model);
                  model.reset();
                }));
    }
  }
}

TEST(SharedBudget, ManyThreadsAndModelsStayRightAndWithinIt) {
  const size_t least = deep().summary.least_memory + shallow().summary.least_memory;
  for (const size_t memory : {least, 2 * least, deep().summary.resident_memory + least, kRoomy}) {
    const auto shared = context_of(memory, 3);
    {
      const Model large(shared, deep().path);
      const Model small(shared, shallow().path);
      std::atomic<size_t> round{0};
      const auto use = [&](const Packed& packed, const Model& model) {
        EXPECT_NO_THROW(EXPECT_TRUE(packed.forest.agrees_in_round(model, round++))) << memory;
      };
      const Repeater a([&] { use(deep(), large); }), b([&] { use(deep(), large); });
      const Repeater c([&] { use(shallow(), small); }), d([&] { use(shallow(), small); });
      for (int i = 0; i < 30; ++i) use(shallow(), Model(shared, shallow().path));
    }
    EXPECT_LE(shared->budget.peak(), memory);
    expect_all_given_back(shared->budget);
  }
}

class Packing : public ::testing::Test {
 protected:
  void expect_only(std::string_view bytes) const {
    EXPECT_TRUE(read_file(path) == bytes);
    EXPECT_EQ(folder.names().size(), 1);
  }

  Folder folder;
  std::string path = folder.write("m.wood", "old");
};

TEST_F(Packing, FullDiskLeavesTheOldFile) {
  const auto size = static_cast<int64_t>(deep().bytes.size());
  for (const int64_t space : {int64_t{0}, int64_t{100}, size / 2, size - 1}) {
    system_faults.disk_space = space;
    const auto refused = fails(ErrorKind::kIo, "m.wood: cannot write: No space left",
                               [&] { deep().forest.pack(path, 512); });
    system_faults.disk_space = -1;
    EXPECT_TRUE(refused);
    expect_only("old");
  }
}

TEST_F(Packing, FailedAllocationLeavesTheOldFile) {
  for (const Layout layout : {Layout::kBlockset, Layout::kTrex}) {
    const Packed packed(2, 4, 200, 512, layout);
    folder.write("m.wood", "old");
    bool finished = false;
    fail_allocations(
        [&] {
          packed.forest.pack(path, 512, layout);
          finished = true;
        },
        [&] { expect_only(finished ? packed.bytes : "old"); });
  }
}

// As disks, networks and people spoil files.
std::string corrupt(std::string bytes, const std::string& other, std::mt19937& random) {
  const size_t at = random() % bytes.size();
  const size_t run = std::min<size_t>(1 + random() % (1 << random() % 13), bytes.size() - at);
  switch (random() % 8) {
    case 0:
      return bytes.substr(0, at);
    case 1:
      return bytes.replace(at, run, run, '\0');
    case 2:
      return bytes.replace(at, run, bytes.substr(random() % (bytes.size() - run + 1), run));
    case 3:
      return bytes.replace(at, run, other.substr(std::min(at, other.size()), run));
    case 4:
      return bytes.insert(at, bytes.substr(at, run));
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
      return bytes;
  }
}

TEST(Corruption, TenThousandGiveNoWrongNumberAndNonePassesVerification) {
  const std::array<Packed, 4> files = {
      Packed(4, 3, 256, 512), Packed(5, 3, 256, 512, Layout::kBlockset, true),
      Packed(7, 3, 256, 512, Layout::kTrex), Packed(6, 3, 256, 512)};
  const auto shared = context_of(kRoomy);
  std::mt19937 random(1);
  size_t refusals = 0;
  for (size_t trial = 0; trial < 10000 && !HasFailure();) {
    const Packed& packed = files[trial % 3];
    const std::string bytes = corrupt(packed.bytes, files[3].bytes, random);
    if (bytes == packed.bytes) continue;
    SCOPED_TRACE(++trial);
    std::optional<Model> model;
    refusals += right_or_refused(ErrorKind::kDamaged, [&] {
      model.emplace(shared, open_memory_source(bytes_of(bytes), "m.wood"));
      return packed.forest.agrees_in_round(*model, random());
    });
    if (model) {
      EXPECT_TRUE(fails(ErrorKind::kDamaged, "m.wood", [&] { model->verify(); }));
    }
  }
  EXPECT_GT(refusals, 2500);
  EXPECT_LT(refusals, 10000);
}

}  // namespace
}  // namespace deepwood::test
