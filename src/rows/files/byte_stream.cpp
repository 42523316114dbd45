#include "src/rows/files/byte_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "io/base/error.h"
#include "src/rows/files/inflater.h"

namespace deepwood {
namespace {

// A writer that is silent for this long has paused, and may be waiting for its answers.
constexpr int kPauseMilliseconds = 1;
// A steady trickle never pauses, so no row waits longer than this for the rest of its batch.
constexpr std::chrono::milliseconds kLongestWait{100};

constexpr size_t kLargestRead = size_t{1} << 30;

bool readable_within(int file, int milliseconds) {
  pollfd request{file, POLLIN, 0};
  return poll(&request, 1, milliseconds) > 0;
}

}  // namespace

struct ByteStream::Gzip {
  Gzip(Budget& budget, const std::string& name)
      : memory(budget.reserve(kGzipMemory, "inflating the rows")), inflater(name) {}

  bool has_work() const { return !unread.empty() || holds_output; }

  Reservation memory;
  Inflater inflater;
  bool holds_output = false;
  bool between_members = false;
  std::array<char, 16 << 10> input;
  std::span<char> unread;  // of `input`
};

ByteStream::ByteStream(const std::string& path, Budget& budget, Reading reading)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_system(name_, "open it", errno);
  if (S_ISREG(status.st_mode)) {
    origin_ = std::clamp<off_t>(lseek(file_.get(), 0, SEEK_CUR), 0, status.st_size);
    size_ = status.st_size - origin_;
  }

  std::array<char, 2> magic{};
  size_t count = read_raw(std::span(magic).first(1));
  if (magic[0] == '\x1f') count += read_raw(std::span(magic).last(1));
  peeked_.assign(magic.data(), count);
  ended_ = count == 0;
  if (reading == kInflated && peeked_ == "\x1f\x8b") gzip_ = std::make_unique<Gzip>(budget, name_);
}

ByteStream::ByteStream(std::string name, std::string_view text)
    : name_(std::move(name)), text_(text), size_(text.size()) {}

ByteStream::~ByteStream() = default;

size_t ByteStream::read(std::span<char> into, bool wait) {
  size_t total = 0;
  while (total < into.size() && !ended_) {
    const bool waiting = wait && total == 0;
    if (!waiting && !has_more_now()) break;
    const auto room = into.subspan(total, std::min(into.size() - total, kLargestRead));
    const size_t count = gzip_ ? inflate_some(room) : read_raw(room);
    if (!gzip_) ended_ = count == 0;
    total += count;
    if (waiting) deadline_ = std::chrono::steady_clock::now() + kLongestWait;
  }
  return total;
}

bool ByteStream::has_more_now() const {
  if (size_ || (gzip_ && gzip_->has_work())) return true;
  return std::chrono::steady_clock::now() < deadline_ &&
         readable_within(file_.get(), kPauseMilliseconds);
}

size_t ByteStream::read_raw(std::span<char> into) {
  if (!peeked_.empty()) {
    const size_t count = peeked_.copy(into.data(), into.size());
    peeked_.erase(0, count);
    return count;
  }
  if (!file_) {
    const size_t count = text_.copy(into.data(), into.size());
    text_.remove_prefix(count);
    position_ += count;
    return count;
  }
  for (;;) {
    const ssize_t count = ::read(file_.get(), into.data(), into.size());
    if (count >= 0) {
      position_ += count;
      return count;
    }
    if (errno == EAGAIN) {
      readable_within(file_.get(), -1);  // a parent can leave standard input non-blocking
    } else if (errno != EINTR) {
      fail_system(name_, "read it", errno);
    }
  }
}

size_t ByteStream::inflate_some(std::span<char> into) {
  if (!gzip_->has_work()) {
    gzip_->unread = std::span(gzip_->input).first(read_raw(gzip_->input));
    if (gzip_->unread.empty()) {
      if (!gzip_->between_members) {
        fail(ErrorKind::kBadRows, "{}: the gzip data is cut short; copy the file again", name_);
      }
      ended_ = true;
      return 0;
    }
  }
  std::span<char> room = into;
  gzip_->between_members = gzip_->inflater.inflate(gzip_->unread, room);
  gzip_->holds_output = room.empty() && !gzip_->between_members;
  return into.size() - room.size();
}

std::optional<double> ByteStream::share_read() const {
  if (ended_) return 1.0;
  if (size() == 0) return std::nullopt;
  const uint64_t unread = gzip_ ? gzip_->unread.size() : 0;
  return std::min(1.0, static_cast<double>(position_ - unread) / static_cast<double>(size()));
}

void ByteStream::read_at(uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(file_.get(), into.data(), into.size(), origin_ + offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(name_, "read it", errno);
    if (count == 0) fail(ErrorKind::kIo, "{}: the file shrank while it was being read", name_);
    into = into.subspan(count);
    offset += count;
  }
}

}  // namespace deepwood
