#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/atomic_file.h"
#include "layout/format/checksum.h"
#include "layout/format/format.h"

namespace deepwood {

// Lays units and sections out in a file, front to back.
class ContainerWriter {
 public:
  // The file must be empty, and outlive the writer.
  ContainerWriter(AtomicFile& file, uint32_t block_size);

  uint64_t size() const { return file_.size() + borrowed_; }

  // Bytes that take their place in the model, but that the caller stores elsewhere: `file` goes
  // without them.
  void add_borrowed(Bytes bytes);
  // Straight after what came before.
  Ref add_unit(Bytes unit);
  // Packed into blocks, so that none that fits a block straddles two. Earlier units tend to share
  // earlier blocks.
  std::vector<Ref> add_in_blocks(std::span<const Buffer> units);
  void add_section(SectionType type, bool required, Bytes bytes);
  // Makes the section of that type start at the same place in a page as `other` does in its file.
  void align_like(const Section& other) { models_.push_back(other); }
  // What is written from now on is needed for any first prediction.
  void start_tail() { tail_ = size(); }
  // Writes the header.
  void finish();

 private:
  void write(Bytes bytes);
  void pad_to(uint64_t offset);

  AtomicFile& file_;
  uint64_t block_size_;
  Header header_;
  std::vector<Section> models_;
  size_t sections_ = 0;
  uint64_t borrowed_ = 0;
  uint64_t tail_ = 0;
  FileHasher hasher_;
};

}  // namespace deepwood
