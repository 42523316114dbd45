#include "src/repo/module/volume_writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <tuple>

#include "io/base/aligned_buffer.h"
#include "io/published.h"
#include "io/read_range.h"

namespace deepwood::repo {

void sync_folder(const std::string& folder) {
  const Descriptor opened(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened || (fsync(opened.get()) != 0 && errno != EINVAL)) fail_system(folder, "sync", errno);
}

VolumeWriter::VolumeWriter(const std::string& repository, uint64_t volume, uint64_t size)
    : repository_(repository), volume_(volume) {
  for (;; ++volume_) {
    path_ = volume_path(repository, volume_);
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) fail_system(path_, "open", errno);
    // A writer that was killed may have left some bytes, which are garbage.
    start_ = end_ = align_up(status.st_size, kReadAlignment);
    if (start_ == 0 || start_ + size <= kFullVolume) return;
  }
}

VolumeWriter::~VolumeWriter() {
  if (end_ != start_) std::ignore = ftruncate(file_.get(), static_cast<off_t>(start_));
}

Splice VolumeWriter::append(BlockSource& source, uint64_t offset, uint64_t size,
                            const std::function<void()>& poll) {
  const Splice splice{offset, align_up(size, kReadAlignment), volume_, end_};
  auto position = static_cast<off_t>(end_);
  end_ += splice.size;
  read_range(source, offset, size, [&](std::span<const std::byte> bytes) {
    poll();
    while (!bytes.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(pwrite(file_.get(), bytes.data(), bytes.size(), position));
      if (count < 0) fail_system(path_, "write", errno);
      bytes = bytes.subspan(count);
      position += count;
    }
  });
  if (ftruncate(file_.get(), static_cast<off_t>(end_)) != 0) fail_system(path_, "write", errno);
  return splice;
}

void VolumeWriter::keep() {
  if (TEMP_FAILURE_RETRY(fsync(file_.get())) != 0) fail_system(path_, "write", errno);
  sync_folder(volumes_folder(repository_));
  start_ = end_;
}

}  // namespace deepwood::repo
