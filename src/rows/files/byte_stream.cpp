#include "src/rows/files/byte_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

#include "io/base/error.h"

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
  explicit Gzip(Budget& budget) : memory(budget.reserve(kGzipMemory, "inflating the rows")) {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&state, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() { inflateEnd(&state); }

  bool has_work() const { return state.avail_in > 0 || holds_output; }

  Reservation memory;
  z_stream state{};
  bool holds_output = false;
  bool between_members = false;
  std::array<char, 16 << 10> input;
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
  if (reading == kInflated && peeked_ == "\x1f\x8b") gzip_ = std::make_unique<Gzip>(budget);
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
  z_stream& state = gzip_->state;
  if (!gzip_->has_work()) {
    state.next_in = reinterpret_cast<Bytef*>(gzip_->input.data());
    state.avail_in = read_raw(gzip_->input);
    if (state.avail_in == 0) {
      if (!gzip_->between_members) {
        fail(ErrorKind::kBadRows, "{}: the gzip data is cut short; copy the file again", name_);
      }
      ended_ = true;
      return 0;
    }
  }
  state.next_out = reinterpret_cast<Bytef*>(into.data());
  state.avail_out = into.size();
  const int status = inflate(&state, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    fail(ErrorKind::kBadRows, "{}: the gzip data is damaged ({})", name_,
         state.msg != nullptr ? state.msg : zError(status));
  }
  const size_t count = into.size() - state.avail_out;
  gzip_->between_members = status == Z_STREAM_END;
  gzip_->holds_output = state.avail_out == 0 && !gzip_->between_members;
  if (gzip_->between_members) inflateReset(&state);
  return count;
}

std::optional<double> ByteStream::share_read() const {
  if (ended_) return 1.0;
  if (size() == 0) return std::nullopt;
  const uint64_t unread = gzip_ ? gzip_->state.avail_in : 0;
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
