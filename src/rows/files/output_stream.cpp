#include "src/rows/files/output_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <span>

#include "io/base/error.h"

namespace deepwood {
namespace {

std::optional<struct stat> status_of(const std::string& path, int standard_stream) {
  struct stat status {};
  const int result = path == "-" ? fstat(standard_stream, &status) : stat(path.c_str(), &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

}  // namespace

OutputStream::OutputStream(const std::string& path, size_t buffer_size, Budget& budget)
    : name_(path == "-" ? "standard output" : path), buffer_(budget, buffer_size, "the answers") {
  const auto status = status_of(path, STDOUT_FILENO);
  if (path == "-" || path == "/dev/stdout") {
    stream_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (status && (S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode))) {
    stream_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    file_.emplace(path);
  }
  if (!file_ && !stream_) fail_system(name_, "open it", errno);
}

void OutputStream::put(std::string_view bytes) {
  while (!bytes.empty()) {
    char* const free = room(1);
    const size_t count = bytes.copy(free, buffer_.size() - used_);
    used_ += count;
    bytes.remove_prefix(count);
  }
}

void OutputStream::flush() {
  std::span<const char> bytes = buffer_.span().first(std::exchange(used_, 0));
  if (file_) return file_->append(std::as_bytes(bytes));
  if (text_ != nullptr) {
    text_->append(bytes.data(), bytes.size());
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = write(stream_.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes = bytes.subspan(count);
    } else if (errno == EPIPE) {
      fail(ErrorKind::kCancelled, "{}: its reader has closed it", name_);
    } else if (errno == EAGAIN) {
      pollfd request{stream_.get(), POLLOUT, 0};
      poll(&request, 1, -1);
    } else if (errno != EINTR) {
      fail_system(name_, "write it", errno);
    }
  }
}

void OutputStream::overwrite_start(std::string_view bytes) {
  flush();
  if (file_) file_->overwrite(0, std::as_bytes(std::span(bytes)));
}

void OutputStream::commit() {
  flush();
  if (file_) file_->commit();
}

void refuse_overwriting(const std::string& output, const std::string& input) {
  const auto out = status_of(output, STDOUT_FILENO);
  const auto in = status_of(input, STDIN_FILENO);
  if (out && in && S_ISREG(in->st_mode) && out->st_dev == in->st_dev && out->st_ino == in->st_ino) {
    fail(ErrorKind::kInvalidArgument, "{}: the output is also an input; write to another file",
         output == "-" ? input : output);
  }
}

}  // namespace deepwood
