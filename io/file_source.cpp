#include "io/file_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "io/base/error.h"
#include "io/file_read.h"
#include "io/ring_pool.h"
#include "io/serial_queue.h"

namespace deepwood {
namespace {

// Without io_uring, reads overlap by asking the page cache for all of them before copying any.
class PreadQueue final : public SerialQueue {
 public:
  explicit PreadQueue(const OpenFile& file) : file_(file) {}

 private:
  void announce(const Read& read) override {
    if (file_.direct) return;
    posix_fadvise(file_.descriptor.get(), static_cast<off_t>(read.offset),
                  static_cast<off_t>(read.buffer.size()), POSIX_FADV_WILLNEED);
  }

  void carry_out(const Read& whole) override {
    for (FileRead read(whole);;) {
      const ssize_t count = pread(file_.descriptor.get(), read.buffer().data(),
                                  read.buffer().size(), static_cast<off_t>(read.offset()));
      if (read.advance(file_, count < 0 ? -errno : count)) return;
    }
  }

  const OpenFile& file_;
};

OpenFile open_file(const std::string& path) {
  // Opening a FIFO would otherwise wait for a writer.
  OpenFile file{path, Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
  struct stat status {};
  if (!file.descriptor || fstat(file.descriptor.get(), &status) != 0) {
    fail_system(path, "open", errno);
  }
  if (S_ISDIR(status.st_mode)) fail_system(path, "open", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::kIo,
         "{}: not a regular file, so it cannot be read out of order; save it as one", path);
  }
  file.size = static_cast<uint64_t>(status.st_size);
  return file;
}

// Some file systems refuse the flag, and others only the first read.
bool try_direct(int descriptor) {
  alignas(kReadAlignment) std::array<std::byte, kReadAlignment> block;
  return fcntl(descriptor, F_SETFL, O_DIRECT) == 0 &&
         TEMP_FAILURE_RETRY(pread(descriptor, block.data(), block.size(), 0)) >= 0;
}

class FileSource final : public BlockSource {
 public:
  FileSource(const std::string& path, IoMode mode, std::shared_ptr<RingPool> rings)
      : file_(open_file(path)), rings_(std::move(rings)) {
    const int descriptor = file_.descriptor.get();
    has_rings_ = rings_->open_queue(file_) != nullptr;
    // Direct reads without a ring would go one at a time.
    if (mode == IoMode::kDirect || (mode == IoMode::kAuto && has_rings_)) {
      file_.direct = try_direct(descriptor);
    }
    if (file_.direct) return;
    if (mode == IoMode::kDirect) fail_system(path, "use direct reads (try buffered ones)", errno);
    if (fcntl(descriptor, F_SETFL, 0) != 0) fail_system(path, "open", errno);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
  }

  const std::string& name() const override { return file_.path; }
  uint64_t size() const override { return file_.size; }

  std::string_view method() const override {
    if (uses_rings()) return file_.direct ? "io_uring+direct" : "io_uring+buffered";
    return file_.direct ? "pread+direct" : "pread+buffered";
  }

  ReadCost cost() const override {
    ReadCost cost = kFlashCost;
    if (file_.direct && !uses_rings()) cost.per_read = cost.latency;
    return cost;
  }

  std::unique_ptr<ReadQueue> open_queue() override {
    std::unique_ptr<ReadQueue> queue = has_rings_ ? rings_->open_queue(file_) : nullptr;
    return queue ? std::move(queue) : std::make_unique<PreadQueue>(file_);
  }

 private:
  bool uses_rings() const { return has_rings_ && !rings_->refused(); }

  OpenFile file_;
  std::shared_ptr<RingPool> rings_;
  bool has_rings_ = false;
};

}  // namespace

std::shared_ptr<RingPool> make_ring_pool() { return std::make_shared<RingPool>(); }

std::unique_ptr<BlockSource> open_file_source(const std::string& path, IoMode mode,
                                              std::shared_ptr<RingPool> rings) {
  return std::make_unique<FileSource>(path, mode, std::move(rings));
}

}  // namespace deepwood
