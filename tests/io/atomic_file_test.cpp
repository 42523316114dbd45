#include "io/atomic_file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <random>

#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

class AtomicWrite : public ::testing::Test {
 protected:
  static void save(const std::string& to, std::string_view text) {
    AtomicFile file(to);
    file.append(bytes_of(text));
    file.commit();
  }

  void expect_untouched() const {
    EXPECT_EQ(read_file(path), "old");
    EXPECT_EQ(folder.names(), std::set<std::string>{"out"});
  }

  Folder folder;
  std::string path = folder.write("out", "old");
  std::string large = std::string(size_t{1} << 20, 'x');
};

TEST_F(AtomicWrite, AppendsAndOverwritesAppearOnlyOnCommit) {
  AtomicFile file(path);
  std::string expected;
  std::mt19937 random(1);
  for (int step = 0; step < 300; ++step) {
    const std::string text(random() % (step % 20 == 0 ? 300000 : 9000), static_cast<char>(step));
    if (step % 2 == 1 && text.size() < expected.size()) {
      const size_t back = random() % std::min<size_t>(expected.size() - text.size(), 200000);
      file.overwrite(expected.size() - text.size() - back, bytes_of(text));
      expected.replace(expected.size() - text.size() - back, text.size(), text);
    } else {
      file.append(bytes_of(text));
      expected += text;
    }
  }
  EXPECT_EQ(file.size(), expected.size());
  EXPECT_TRUE(read_file(file.readable_path()) == expected);
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_TRUE(read_file(path) == expected);
  EXPECT_EQ(folder.names().size(), 1);
}

TEST_F(AtomicWrite, AbandonedOrKilledLeavesNothing) {
  AtomicFile(path).append(bytes_of(large));
  expect_untouched();
  if (!Descriptor(open(folder.path().c_str(), O_TMPFILE | O_RDWR, 0600))) {
    GTEST_SKIP() << "no O_TMPFILE";
  }
  EXPECT_EQ(SIGKILL, in_child([&] {
              AtomicFile file(path);
              file.append(bytes_of(large));
              raise(SIGKILL);
            }));
  expect_untouched();
}

TEST_F(AtomicWrite, FileThatLostBytesCannotBeCommitted) {
  EXPECT_EQ(0, in_child([&] {
              signal(SIGXFSZ, SIG_IGN);
              rlimit limit{};
              getrlimit(RLIMIT_FSIZE, &limit);
              const rlimit small{5000, limit.rlim_max};
              AtomicFile file(path);
              setrlimit(RLIMIT_FSIZE, &small);
              const auto failed =
                  fails(ErrorKind::kIo, "out: cannot write", [&] { file.append(bytes_of(large)); });
              setrlimit(RLIMIT_FSIZE, &limit);
              EXPECT_TRUE(failed);
              EXPECT_TRUE(fails(ErrorKind::kIo, "too large", [&] { file.commit(); }));
            }));
  expect_untouched();
}

TEST_F(AtomicWrite, KeepsTheModeAndFollowsLinks) {
  chmod(path.c_str(), 0640);
  ASSERT_EQ(symlink("out", (folder / "link").c_str()), 0);
  ASSERT_EQ(symlink((folder / "new").c_str(), (folder / "dangling").c_str()), 0);
  save(folder / "link", "linked");
  const mode_t mask = umask(077);
  save(folder / "dangling", "made");
  umask(mask);
  EXPECT_EQ(read_file(path), "linked");
  EXPECT_EQ(read_file(folder / "new"), "made");
  for (const auto& [name, mode] :
       {std::pair{"out", S_IFREG | 0640}, {"new", S_IFREG | 0600}, {"link", S_IFLNK | 0777}}) {
    struct stat status {};
    lstat((folder / name).c_str(), &status);
    EXPECT_EQ(status.st_mode, mode) << name;
  }
}

TEST_F(AtomicWrite, SaysWhyAPathCannotBeWritten) {
  EXPECT_TRUE(fails(ErrorKind::kIo, "No such file", [&] { save(folder / "absent/out", ""); }));
  EXPECT_TRUE(fails(ErrorKind::kIo, "Is a directory", [&] { save(folder.path(), ""); }));
  EXPECT_TRUE(fails(ErrorKind::kIo, "Not a directory", [&] { save(path + "/", ""); }));
  expect_untouched();
}

TEST_F(AtomicWrite, WritesThroughAPipeDespiteSignals) {
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  std::string received;
  std::thread reader([&] { received = read_file(pipe); });
  {
    const Repeater signals = interrupt_this_thread();
    AtomicFile file(pipe);
    file.append(bytes_of(large));
    EXPECT_TRUE(fails(ErrorKind::kIo, "regular file", [&] { file.overwrite(0, bytes_of("y")); }));
    file.commit();
  }
  reader.join();
  EXPECT_TRUE(received == large);
}

TEST_F(AtomicWrite, AppendsThroughARedirectedDescriptor) {
  const Descriptor redirected(open(path.c_str(), O_WRONLY | O_APPEND));
  save("/dev/fd/" + std::to_string(redirected.get()), " and new");
  EXPECT_EQ(read_file(path), "old and new");
}

}  // namespace
}  // namespace deepwood::test
