#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <random>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "io/fetcher.h"
#include "io/file_read.h"
#include "io/file_source.h"
#include "io/memory_source.h"
#include "tests/support/faulty_source.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

constexpr size_t kPage = kReadAlignment;

// Its size is no multiple of the alignment.
const std::string& contents() {
  static const std::string text = [] {
    std::string bytes(1000 * kPage + 123, 0);
    std::minstd_rand random(1);
    for (char& byte : std::span(bytes)) byte = static_cast<char>(random() >> 8);
    return bytes;
  }();
  return text;
}

std::vector<Extent> random_extents(uint64_t seed, uint32_t count, uint32_t largest) {
  std::mt19937_64 random(seed);
  std::vector<Extent> extents;
  for (uint32_t tag = 0; tag < count; ++tag) {
    const auto size = static_cast<uint32_t>(random() % (largest + 1));
    const uint64_t last = contents().size() - size;
    extents.push_back({tag == 0 ? last : random() % last, size, tag});
  }
  return extents;
}

std::vector<Extent> spaced_extents(uint32_t count, uint32_t size, size_t step) {
  std::vector<Extent> extents;
  extents.reserve(count);
  for (uint32_t tag = 0; tag < count; ++tag) extents.push_back({tag * step, size, tag});
  return extents;
}

struct Reader {
  Reader(BlockSource& source, size_t staging_size)
      : staging(staging_size, kPage), fetcher(source, staging.span(), counters) {}

  // Tags must be positions in `extents`.
  void expect_exact(const std::vector<Extent>& extents = random_extents(1, 200, 5000)) {
    std::vector<Extent> reordered = extents;
    std::vector<int> exact(extents.size());
    fetcher.fetch(reordered, [&](uint32_t tag, std::span<const std::byte> bytes) {
      const Extent& wanted = extents.at(tag);
      const auto truth = std::string_view(contents()).substr(wanted.offset, wanted.size);
      exact[tag] += text_of(bytes) == truth ? 1 : 1000;
    });
    EXPECT_EQ(exact, std::vector<int>(extents.size(), 1));
  }

  AlignedBuffer staging;
  ReadCounters counters;
  Fetcher fetcher;
};

class Fetching : public ::testing::Test {
 protected:
  Faults faults;
  FaultySource source{open_memory_source(bytes_of(contents()), "bytes"), faults};
};

TEST_F(Fetching, DeliversEachExtentOnceWhateverTheStagingAndOrder) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    faults.reorder = seed % 3 != 0;
    const uint32_t largest = seed % 4 == 0 ? 40000 : seed % 4 == 1 ? 100 : 4096;
    Reader reader(source, Fetcher::least_staging(largest) + seed * seed / 30 * kPage);
    reader.expect_exact(random_extents(seed, 1 + seed * 37 % 700, largest));
  }
}

TEST_F(Fetching, MergesNeighboursAndReadsEachPageOnce) {
  Reader reader(source, 64 * kPage);
  reader.expect_exact(spaced_extents(3200, 900, 1024));
  EXPECT_EQ(reader.counters.bytes, 800 * kPage);
  EXPECT_EQ(reader.counters.reads, 800 / 16);
}

TEST_F(Fetching, RefusesExtentsOutsideTheSourceOrLargerThanStaging) {
  Reader reader(source, 4 * kPage);
  for (const uint64_t offset : {uint64_t{contents().size() - 9}, UINT64_MAX - 5}) {
    EXPECT_TRUE(fails(ErrorKind::kDamaged, "bytes: 10 bytes at byte", [&] {
      reader.expect_exact({{offset, 10, 0}});
    }));
  }
  EXPECT_TRUE(fails(ErrorKind::kBudget, "do not fit", [&] {
    reader.expect_exact({{1, 4 * kPage, 0}});
  }));
}

TEST_F(Fetching, WorksAgainAfterAFailureAtAnyRead) {
  Reader reader(source, 16 * kPage);
  const auto extents = spaced_extents(40, 10, 9 * kPage);
  for (size_t read = 0; read < extents.size(); ++read) {
    faults.failing_read = faults.reads + read;
    EXPECT_TRUE(fails(ErrorKind::kIo, "Input/output", [&] { reader.expect_exact(extents); }));
    reader.expect_exact(extents);
  }
}

TEST(FileRead, ResumesShortAndInterruptedReads) {
  const AlignedBuffer buffer(3 * kPage, kPage);
  for (const bool direct : {false, true}) {
    const OpenFile file{"f", Descriptor(), 100 * kPage, direct};
    FileRead read({kPage, buffer.span(), 0});
    EXPECT_FALSE(read.advance(file, -EINTR));
    EXPECT_FALSE(read.advance(file, kPage + 10));
    EXPECT_EQ(read.offset(), 2 * kPage + (direct ? 0 : 10));
    EXPECT_EQ(read.buffer().data(), buffer.data() + read.offset() - kPage);
    EXPECT_TRUE(fails(ErrorKind::kIo, "f: cannot read at byte", [&] { read.advance(file, -EIO); }));
    EXPECT_TRUE(read.advance(file, static_cast<ssize_t>(read.buffer().size())));
  }
}

class OnDisk : public ::testing::Test {
 protected:
  std::unique_ptr<BlockSource> open(IoMode mode = IoMode::kAuto) const {
    return open_file_source(path, mode, make_ring_pool());
  }

  Folder folder;
  std::string path = folder.write("data", contents());
};

TEST_F(OnDisk, SaysWhyAPathCannotBeRead) {
  mkfifo((folder / "pipe").c_str(), 0600);
  for (const auto& [name, words] : {std::pair{"absent", "absent: cannot open: No such file"},
                                    {".", "Is a directory"},
                                    {"pipe", "not a regular file"}}) {
    path = folder / name;
    EXPECT_TRUE(fails(ErrorKind::kIo, words, [&] { open(); }));
  }
}

TEST_F(OnDisk, ReadsThroughSmallGapsOnly) {
  const auto source = open();
  Reader far(*source, 256 * kPage);
  far.expect_exact(spaced_extents(100, 500, 8 * kPage));
  EXPECT_EQ(far.counters.bytes, 100 * kPage);
  Reader near(*source, 256 * kPage);
  near.expect_exact(spaced_extents(100, 500, 2 * kPage));
  EXPECT_LE(near.counters.reads, 5);
}

// Makes one system call fail in this process from now on, as a container's profile does.
bool refuse(uint32_t call) {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST_F(OnDisk, FallsBackWhereASandboxRefusesIoUring) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp";
  for (const uint32_t call : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    EXPECT_EQ(0, in_child([&] {
                ASSERT_TRUE(refuse(call));
                const auto source = open();
                EXPECT_EQ(source->method(), "pread+buffered");
                Reader(*source, 32 * kPage).expect_exact();
              }));
  }
}

TEST_F(OnDisk, RecoversWhenIoUringIsRefusedLater) {
  if (!open()->method().starts_with("io_uring")) GTEST_SKIP() << "no io_uring";
  EXPECT_EQ(0, in_child([&] {
              const auto source = open();
              Reader reader(*source, 32 * kPage);
              ASSERT_TRUE(refuse(SYS_io_uring_enter));
              EXPECT_TRUE(fails(ErrorKind::kIo, "not permitted", [&] { reader.expect_exact(); }));
              reader.expect_exact();
            }));
}

class EachMethod : public OnDisk, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const bool direct = GetParam().ends_with("direct");
    const bool ring = GetParam().starts_with("io_uring");
    if (direct && !Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECT))) {
      GTEST_SKIP() << "no O_DIRECT";
    }
    const Setting setting("DEEPWOOD_IO_URING", ring ? "1" : "0");
    source = open(direct ? IoMode::kDirect : IoMode::kBuffered);
    // A kernel that has io_uring objects to the null argument, and not to the call.
    if (ring && (syscall(SYS_io_uring_setup, 1, nullptr) >= 0 || errno != EFAULT)) {
      GTEST_SKIP() << "no io_uring";
    }
    ASSERT_EQ(source->method(), GetParam());
  }

  std::unique_ptr<BlockSource> source;
};

INSTANTIATE_TEST_SUITE_P(, EachMethod,
                         ::testing::Values("io_uring+direct", "io_uring+buffered", "pread+direct",
                                           "pread+buffered"));

TEST_P(EachMethod, ReadsExactlyBesideOtherThreadsAndSignals) {
  const Repeater other([&] { Reader(*source, 32 * kPage).expect_exact(); });
  const Repeater signals = interrupt_this_thread();
  Reader reader(*source, 1024 * kPage);
  for (uint32_t seed = 0; seed < 5; ++seed) reader.expect_exact(random_extents(seed, 600, 4096));
}

TEST_P(EachMethod, WorksAgainAfterTheCallerThrows) {
  Reader reader(*source, 256 * kPage);
  auto extents = random_extents(2, 200, 100);
  std::erase_if(extents, [](const Extent& extent) { return extent.size == 0; });
  EXPECT_TRUE(fails(ErrorKind::kCancelled, "stop", [&] {
    reader.fetcher.fetch(extents, [](uint32_t, auto) { fail(ErrorKind::kCancelled, "stop"); });
  }));
  reader.expect_exact();
}

TEST_P(EachMethod, ReportsTruncationAndStillReadsWhatIsLeft) {
  Reader reader(*source, 64 * kPage);
  ASSERT_EQ(truncate(path.c_str(), 500 * kPage + 77), 0);
  for (const uint64_t page : {499, 500, 700}) {
    EXPECT_TRUE(fails(ErrorKind::kDamaged, "truncated while it was open", [&] {
      reader.expect_exact({{page * kPage, 2 * kPage, 0}});
    }));
  }
  reader.expect_exact(spaced_extents(50, 100, 10 * kPage));
}

TEST_P(EachMethod, KeepsReadingAFileThatWasReplaced) {
  ASSERT_EQ(rename(folder.write("new", "other").c_str(), path.c_str()), 0);
  Reader(*source, 64 * kPage).expect_exact();
}

TEST_P(EachMethod, ParentAndChildBothReadAfterAFork) {
  Reader reader(*source, 64 * kPage);
  reader.expect_exact();
  std::optional<Repeater> other;
  if (!kSanitized) other.emplace([&] { Reader(*source, 32 * kPage).expect_exact(); });
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(0, in_child([&] { reader.expect_exact(); }));
    reader.expect_exact();
  }
}

}  // namespace
}  // namespace deepwood::test
