#include "io/file_read.h"

#include <cerrno>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"

namespace deepwood {

bool FileRead::advance(const OpenFile& file, ssize_t answer) {
  if (answer == -EINTR || answer == -EAGAIN) return false;
  if (answer < 0) {
    fail_system(file.path, fmt::format("read at byte {}", offset()), static_cast<int>(-answer));
  }
  const size_t reached = start_ + static_cast<size_t>(answer);
  if (reached == read_.buffer.size() || read_.offset + reached >= file.size) return true;
  if (reached <= done_) {
    fail(ErrorKind::kDamaged,
         "{}: the file was truncated while it was open: it had {} bytes, and byte {} is gone; "
         "update a model by renaming a new file over it",
         file.path, file.size, read_.offset + reached);
  }
  done_ = reached;
  start_ = file.direct ? align_down(reached, kReadAlignment) : reached;
  return false;
}

}  // namespace deepwood
