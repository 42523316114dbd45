#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "io/fetcher.h"
#include "layout/format/compression.h"
#include "layout/read/wood_file.h"

namespace deepwood {

// Fetches cells and notes, and checks them. One thread at a time. It allocates on first use.
class UnitReader {
 public:
  static size_t least_staging(const WoodFile& file);
  // What it holds beside its staging.
  static size_t overhead(const WoodFile& file, bool reads_notes);

  // The file, whose tables must have been read, must outlive the reader.
  UnitReader(const WoodFile& file, size_t staging);

  // Adds to what the next `fetch` reads.
  void want(const Ref& ref, uint32_t tag);
  // Calls `deliver` with each wanted unit's tag and its unchecked bytes.
  void fetch(const std::function<void(uint32_t, Bytes)>& deliver);

  // Both check, decompress and translate. The result lasts until the next call, and as long as
  // `stored`.
  Bytes open_cell(const Ref& ref, Bytes stored);
  Bytes open_notes(const Ref& ref, Bytes stored);

 private:
  Bytes decompress(Bytes stored);

  const WoodFile& file_;
  size_t staging_size_;
  std::unique_ptr<std::byte[]> staging_;
  std::byte* aligned_ = nullptr;
  std::vector<Extent> wanted_;
  Decompressor decompressor_;
  Buffer decompressed_;
  Buffer translated_;
};

}  // namespace deepwood
