#include "io/atomic_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>

#include "io/base/aligned_buffer.h"
#include "io/base/descriptor.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr size_t kBufferSize = size_t{128} << 10;
constexpr int kMostLinks = 40;

// Where a path leads. Holding the folder makes a later change of directory harmless.
struct Place {
  Descriptor folder;
  std::string name;
  bool in_proc = false;  // where links stand for open descriptors, not for paths
};

Place follow_links(const std::string& path) {
  Place place;
  std::string next = path;
  for (int links = 0; links < kMostLinks; ++links) {
    const size_t name_start = next.rfind('/') + 1;
    const std::string folder = next.substr(0, name_start) + ".";
    place.name = next.substr(name_start);
    place.folder = Descriptor(openat(links == 0 ? AT_FDCWD : place.folder.get(), folder.c_str(),
                                     O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!place.folder) fail_system(path, "create", errno);
    if (place.name.empty()) fail_system(path, "create", path.empty() ? ENOENT : EISDIR);
    struct statfs system {};
    place.in_proc = fstatfs(place.folder.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    std::array<char, PATH_MAX> target;
    const ssize_t size =
        readlinkat(place.folder.get(), place.name.c_str(), target.data(), target.size());
    if (size < 0 || place.in_proc) return place;
    next.assign(target.data(), static_cast<size_t>(size));
  }
  fail_system(path, "create", ELOOP);
}

// A descriptor that this process has open is shared, not opened again, so that `>>` still appends.
Descriptor open_through(const Place& place, const struct stat& status) {
  int number = -1;
  if (place.in_proc) {
    std::from_chars(place.name.data(), place.name.data() + place.name.size(), number);
  }
  struct stat own {};
  if (fstat(number, &own) == 0 && own.st_dev == status.st_dev && own.st_ino == status.st_ino) {
    return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
  }
  return Descriptor(TEMP_FAILURE_RETRY(
      openat(place.folder.get(), place.name.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY)));
}

}  // namespace

struct AtomicFile::State {
  std::string path;
  Place place;
  Descriptor file;
  bool through = false;
  off_t origin = 0;       // where the first byte goes; negative if there is no going back
  std::string temporary;  // the file's name until `commit`, if it has one
  AlignedBuffer buffer{kBufferSize};
  size_t buffered = 0;
  uint64_t written = 0;
  int error = 0;  // once bytes are lost, the file must never be committed

  ~State() {
    if (!temporary.empty()) unlinkat(place.folder.get(), temporary.c_str(), 0);
  }

  std::string descriptor_path() const { return fmt::format("/proc/self/fd/{}", file.get()); }

  // Calls `create` with hidden names until one is free.
  template <class Create>
  void name_temporary(Create create) {
    for (int attempt = 0;; ++attempt) {
      std::string name = fmt::format(".deepwood-{}-{}.tmp", getpid(), attempt);
      if (create(name.c_str())) {
        temporary = std::move(name);
        return;
      }
      if (errno != EEXIST) fail_system(path, "create", errno);
    }
  }

  void create(mode_t mode) {
    const int folder = place.folder.get();
    file = Descriptor(openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    // A nameless file can be given a name only through /proc.
    if (file && access(descriptor_path().c_str(), F_OK) == 0) return;
    name_temporary([&](const char* name) {
      file = Descriptor(openat(folder, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
      return static_cast<bool>(file);
    });
  }

  void take_over(const struct stat& old) {
    // Only root may give a file away. Rights meant for the old group must not go to another.
    const bool same_group = fchown(file.get(), old.st_uid, old.st_gid) == 0 ||
                            fchown(file.get(), static_cast<uid_t>(-1), old.st_gid) == 0;
    const mode_t others = old.st_mode & S_IRWXO;
    fchmod(file.get(), old.st_mode & (S_IRWXU | (same_group ? S_IRWXG : others << 3) | others));
  }

  void check(bool succeeded) {
    if (!succeeded) error = errno;
    if (error) fail_system(path, "write", error);
  }

  // At the end, if `offset` is negative.
  void write_all(std::span<const std::byte> bytes, off_t offset) {
    check(true);
    for (size_t done = 0; done < bytes.size();) {
      const auto rest = bytes.subspan(done);
      const ssize_t count = TEMP_FAILURE_RETRY(
          offset < 0 ? write(file.get(), rest.data(), rest.size())
                     : pwrite(file.get(), rest.data(), rest.size(), offset + done));
      check(count >= 0);
      done += static_cast<size_t>(count);
    }
    if (offset < 0) written += bytes.size();
  }

  void flush() {
    write_all(buffer.span().first(buffered), -1);
    buffered = 0;
  }

  void publish() {
    const int folder = place.folder.get();
    const auto link_as = [&, source = descriptor_path()](const char* name) {
      return linkat(AT_FDCWD, source.c_str(), folder, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (temporary.empty()) {
      if (link_as(place.name.c_str())) return;
      // A link cannot replace a file.
      name_temporary(link_as);
    }
    if (renameat(folder, temporary.c_str(), folder, place.name.c_str()) != 0) {
      fail_system(path, "replace", errno);
    }
    temporary.clear();
  }
};

AtomicFile::AtomicFile(const std::string& path) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.path = path;
  // Asking by the whole path lets the kernel apply its rules on which links may be followed.
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_system(path, "create", errno);
  state.place = follow_links(path);
  if (!exists) {
    state.create(0666);
  } else if (S_ISREG(old.st_mode) && !state.place.in_proc) {
    if (eaccess(path.c_str(), W_OK) != 0) fail_system(path, "replace", errno);
    state.create(0600);
    state.take_over(old);
  } else {
    state.through = true;
    state.file = open_through(state.place, old);
    if (!state.file) fail_system(path, "open for writing", errno);
    const bool appends = (fcntl(state.file.get(), F_GETFL) & O_APPEND) != 0;
    state.origin = appends ? -1 : lseek(state.file.get(), 0, SEEK_CUR);
  }
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::append(std::span<const std::byte> bytes) {
  State& state = *state_;
  if (bytes.size() > kBufferSize - state.buffered) state.flush();
  if (bytes.size() >= kBufferSize) return state.write_all(bytes, -1);
  std::copy_n(bytes.data(), bytes.size(), state.buffer.data() + state.buffered);
  state.buffered += bytes.size();
}

void AtomicFile::overwrite(uint64_t offset, std::span<const std::byte> bytes) {
  State& state = *state_;
  if (offset > size() || bytes.size() > size() - offset) {
    fail(ErrorKind::kInvalidArgument, "{}: cannot overwrite {} bytes at byte {} of {}", state.path,
         bytes.size(), offset, size());
  }
  if (offset >= state.written) {
    std::copy_n(bytes.data(), bytes.size(), state.buffer.data() + (offset - state.written));
    return;
  }
  if (state.origin < 0) {
    fail(ErrorKind::kIo, "{}: this output cannot be written to a stream; name a regular file",
         state.path);
  }
  if (offset + bytes.size() > state.written) state.flush();
  state.write_all(bytes, state.origin + static_cast<off_t>(offset));
}

uint64_t AtomicFile::size() const { return state_->written + state_->buffered; }

bool AtomicFile::can_read_back() const { return !state_->through; }

std::string AtomicFile::readable_path() {
  State& state = *state_;
  if (state.through) {
    fail(ErrorKind::kIo, "{}: this output has to be read back; name a regular file", state.path);
  }
  state.flush();
  return state.descriptor_path();
}

void AtomicFile::commit() {
  State& state = *state_;
  state.flush();
  if (state.through) return;
  state.check(TEMP_FAILURE_RETRY(fsync(state.file.get())) == 0);
  state.publish();
  // The file is in place by now, so a folder that cannot be read or synced is no failure.
  const Descriptor folder(openat(state.place.folder.get(), ".", O_RDONLY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

}  // namespace deepwood
