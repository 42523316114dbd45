// Folders, child processes and signals, for tests that go through the operating system.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include "io/base/descriptor.h"
#include "io/base/error.h"

namespace deepwood::test {

// A sanitizer's own allocator and threads do not survive a fork beside running threads.
#ifdef DEEPWOOD_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void write_file(const std::string& path, std::string_view text) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644));
  ASSERT_EQ(write(file.get(), text.data(), text.size()), static_cast<ssize_t>(text.size())) << path;
}

inline std::string read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY));
  std::string text;
  char part[65536];
  for (ssize_t size = 0; (size = read(file.get(), part, sizeof part)) > 0;) text.append(part, size);
  return text;
}

// A new folder, removed with all that it holds.
class Folder {
 public:
  Folder() : path_(::testing::TempDir() + "deepwood-XXXXXX") {
    if (!mkdtemp(path_.data())) fail_system(path_, "create", errno);
  }
  Folder(const Folder&) = delete;
  ~Folder() {
    const auto erase = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
    nftw(path_.c_str(), erase, 8, FTW_DEPTH | FTW_PHYS);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Makes the folders on the way too.
  std::string write(const std::string& name, std::string_view text) const {
    for (size_t at = 0; (at = name.find('/', at + 1)) != std::string::npos;) {
      mkdir((*this / name.substr(0, at)).c_str(), 0755);
    }
    write_file(*this / name, text);
    return *this / name;
  }

  std::set<std::string> names() const {
    std::set<std::string> names;
    DIR* folder = opendir(path_.c_str());
    while (const dirent* entry = readdir(folder)) names.insert(entry->d_name);
    closedir(folder);
    names.erase(".");
    names.erase("..");
    return names;
  }

 private:
  std::string path_;
};

// Whether `action` throws an Error of that kind, whose message holds `words`.
inline ::testing::AssertionResult fails(ErrorKind kind, std::string_view words,
                                        const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

// Runs `body` in a forked child, and returns its wait status: 0 unless it fails an expectation,
// throws, dies or hangs.
inline int in_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

// Repeats `step` on a thread of its own, for as long as this lives.
class Repeater {
 public:
  explicit Repeater(std::function<void()> step)
      : thread_([this, step = std::move(step)] {
          for (; !stop_; ++rounds_) step();
        }) {
    while (rounds_ == 0) std::this_thread::yield();
  }
  ~Repeater() {
    stop_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> stop_{false};
  std::atomic<size_t> rounds_{0};
  std::thread thread_;
};

// Keeps interrupting the calling thread's system calls, with a signal that does not restart them.
inline Repeater interrupt_this_thread() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  return Repeater([target = pthread_self()] {
    pthread_kill(target, SIGUSR1);
    usleep(20);
  });
}

// Sets an environment variable for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace deepwood::test
