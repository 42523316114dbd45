#pragma once

#include <string>

#include "io/base/descriptor.h"
#include "io/spliced_source.h"

namespace deepwood::repo {

// A volume takes packs until it is this large, so that a version needs few open files, and freeing
// a pack copies little else.
inline constexpr uint64_t kFullVolume = uint64_t{64} << 20;

// Appends to a volume, whose earlier bytes never change. Unless `keep` is called, what it appended
// is cut off again. Failures throw kIo.
class VolumeWriter {
 public:
  // Starts a later volume than `volume` if that has no room for `size` more bytes.
  VolumeWriter(const std::string& repository, uint64_t volume, uint64_t size);
  VolumeWriter(const VolumeWriter&) = delete;
  VolumeWriter& operator=(const VolumeWriter&) = delete;
  ~VolumeWriter();

  uint64_t volume() const { return volume_; }
  uint64_t appended() const { return end_ - start_; }
  // Copies those bytes of `source`, pads them to a whole page, and says where they went. The
  // result has the offset of the source.
  Splice append(BlockSource& source, uint64_t offset, uint64_t size,
                const std::function<void()>& poll);
  // Returns once all is on the disk.
  void keep();

 private:
  std::string repository_;
  uint64_t volume_;
  std::string path_;
  Descriptor file_;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
};

// Puts a folder's list of files on the disk.
void sync_folder(const std::string& folder);

}  // namespace deepwood::repo
