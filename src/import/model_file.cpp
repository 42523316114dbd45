#include "src/import/model_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "io/base/descriptor.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr size_t kZlibMemory = size_t{64} << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// Most formats need two passes, and a pipe allows one.
Stream copy_to_temporary(std::FILE* pipe, const std::string& path, std::span<char> buffer) {
  constexpr std::string_view kAction = "copy it to a temporary file";
  Stream copy(std::tmpfile(), std::fclose);
  if (!copy) fail_system(path, kAction, errno);
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe)) {
    if (std::fwrite(buffer.data(), 1, count, copy.get()) != count)
      fail_system(path, kAction, errno);
  }
  if (std::ferror(pipe) != 0) fail_system(path, "read", errno);
  if (std::fflush(copy.get()) != 0) fail_system(path, kAction, errno);
  return copy;
}

}  // namespace

ModelFile::ModelFile(std::string path, Budget& budget, std::function<void(double)> on_progress)
    : path_(std::move(path)),
      budget_(budget),
      memory_(budget.reserve(kBufferSize + kZlibMemory, "reading the model file")),
      file_(nullptr, gzclose),
      buffer_(kBufferSize + 1) {
  Stream stream(std::fopen(path_.c_str(), "rbe"), std::fclose);
  if (!stream) fail_system(path_, "open", errno);
  if (lseek(fileno(stream.get()), 0, SEEK_CUR) < 0) {
    stream = copy_to_temporary(stream.get(), path_, buffer_);
  }
  attach(fileno(stream.get()));

  if (peek(kByteOrderMark.size()).starts_with(kByteOrderMark)) consume(kByteOrderMark.size());
  start_ = offset();
  // Set last, since the look at the first bytes is no progress.
  on_progress_ = std::move(on_progress);
}

void ModelFile::attach(int source) {
  struct stat status {};
  if (fstat(source, &status) != 0) fail_system(path_, "open", errno);
  stored_size_ = status.st_size;

  // zlib closes the descriptor that it is given.
  const int descriptor = fcntl(source, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail_system(path_, "open", errno);
  lseek(descriptor, 0, SEEK_SET);
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    close(descriptor);
    throw std::bad_alloc();
  }
}

void ModelFile::fill() {
  std::memmove(buffer_.data(), buffer_.data() + next_, end_ - next_);
  buffer_offset_ += next_;
  end_ -= next_;
  next_ = 0;

  const int count = gzread(file_.get(), buffer_.data() + end_, kBufferSize - end_);
  if (count <= 0) {
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) fail_system(path_, "read", errno);
    if (code == Z_MEM_ERROR) throw std::bad_alloc();
    if (code != Z_OK) fail(ErrorKind::kBadModel, "its gzip data is damaged or cut short");
  } else {
    end_ += count;
  }
  buffer_[end_] = '\0';

  if (on_progress_ && stored_size_ != 0) {
    const double share = std::min(1.0, static_cast<double>(gzoffset(file_.get())) / stored_size_);
    on_progress_(progress_from_ + share * (progress_to_ - progress_from_));
  }
}

void ModelFile::drain(uint64_t count, const std::function<void(std::string_view)>& take) {
  while (count != 0) {
    const std::string_view piece = peek().substr(0, count);
    if (piece.empty()) fail(ErrorKind::kBadModel, "the file is cut short at byte {}", offset());
    take(piece);
    consume(piece.size());
    count -= piece.size();
  }
}

void ModelFile::read(void* out, size_t count) {
  char* next = static_cast<char*>(out);
  drain(count, [&](std::string_view piece) { next += piece.copy(next, piece.size()); });
}

void ModelFile::skip(uint64_t count) {
  drain(count, [](std::string_view) {});
}

std::optional<std::string_view> ModelFile::read_line() {
  if (peek().empty()) return std::nullopt;
  long_line_.clear();
  std::string_view line;
  for (std::string_view bytes = peek(); !bytes.empty(); bytes = peek()) {
    const size_t end = bytes.find('\n');
    line_was_whole_ = end != std::string_view::npos;
    line = bytes.substr(0, end);
    consume(line.size() + (line_was_whole_ ? 1 : 0));
    if (!line_was_whole_ || !long_line_.empty()) {
      budget_.grow(line_memory_, 2 * (long_line_.size() + line.size()), "a line of the model file");
      line = long_line_.append(line);
    }
    if (line_was_whole_) break;
  }
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

void ModelFile::seek(uint64_t offset) {
  if (offset >= buffer_offset_ && offset <= buffer_offset_ + end_) {
    next_ = offset - buffer_offset_;
    return;
  }
  if (gzseek(file_.get(), static_cast<z_off_t>(offset), SEEK_SET) < 0)
    fail_system(path_, "seek", errno);
  buffer_offset_ = offset;
  next_ = end_ = 0;
  buffer_[0] = '\0';
}

uint64_t ModelFile::make_seekable(uint64_t limit) {
  const auto check = [&](uint64_t size) {
    if (size > limit) fail(ErrorKind::kBadModel, "it is over {} bytes, its format's limit", limit);
  };
  if (gzdirect(file_.get()) == 0) {
    constexpr std::string_view kAction = "decode it to a temporary file";
    const Stream copy(std::tmpfile(), std::fclose);
    if (!copy) fail_system(path_, kAction, errno);
    seek(0);
    for (std::string_view bytes = peek(); !bytes.empty(); bytes = peek()) {
      check(offset() + bytes.size());
      if (std::fwrite(bytes.data(), bytes.size(), 1, copy.get()) != 1) {
        fail_system(path_, kAction, errno);
      }
      consume(bytes.size());
    }
    if (std::fflush(copy.get()) != 0) fail_system(path_, kAction, errno);
    attach(fileno(copy.get()));
    buffer_offset_ = next_ = end_ = 0;
    fill();
  }
  check(stored_size_);
  return stored_size_;
}

void ModelFile::start_pass(double from, double to) {
  progress_from_ = from;
  progress_to_ = to;
  seek(start_);
}

}  // namespace deepwood
