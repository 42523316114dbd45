#include "layout/read/unit_reader.h"

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"
#include "layout/format/cell.h"
#include "layout/format/checksum.h"

namespace deepwood {

size_t UnitReader::least_staging(const WoodFile& file) {
  return Fetcher::least_staging(std::max<size_t>(file.totals().largest_unit, 1));
}

size_t UnitReader::overhead(const WoodFile& file, bool reads_notes) {
  const bool decompresses = reads_notes || file.totals().compressed != 0;
  const bool translates = file.section_size(SectionType::kParts) != 0;
  return 4 * kReadAlignment + (translates ? file.totals().largest_unit : 0) +
         (decompresses ? Decompressor::kMemory + file.totals().largest_unit : 0);
}

UnitReader::UnitReader(const WoodFile& file, size_t staging)
    : file_(file), staging_size_(align_down(staging, kReadAlignment)) {}

void UnitReader::want(const Ref& ref, uint32_t tag) {
  if (ref.size() == 0 || ref.size() > file_.totals().largest_unit) {
    fail(ErrorKind::kDamaged, "the unit at offset {} has an impossible size", ref.offset());
  }
  wanted_.push_back({ref.offset(), ref.size(), tag});
}

void UnitReader::fetch(const std::function<void(uint32_t, Bytes)>& deliver) {
  if (wanted_.empty()) return;
  if (!staging_) {
    // From the heap, which hands the same pages to the next call; fresh ones would each fault.
    size_t room = staging_size_ + kReadAlignment;
    staging_ = std::make_unique_for_overwrite<std::byte[]>(room);
    void* start = staging_.get();
    aligned_ = static_cast<std::byte*>(std::align(kReadAlignment, staging_size_, start, room));
  }
  file_.fetch(wanted_, {aligned_, staging_size_}, deliver);
  wanted_.clear();
}

Bytes UnitReader::decompress(Bytes stored) {
  decompressed_.resize(file_.totals().largest_unit);
  return decompressor_.decompress(stored, decompressed_);
}

Bytes UnitReader::open_cell(const Ref& ref, Bytes stored) {
  const WoodFile::Tables& tables = file_.tables();
  const Schema& schema = file_.schema();
  const Part* part = find_part(tables.parts, ref);
  check(part != nullptr ? part->to_origin(ref) : ref, stored);
  const Bytes cell = file_.totals().compressed != 0 ? decompress(stored) : stored;
  if (part == nullptr) {
    Cell::validate(cell, schema, tables.dictionary);
    return cell;
  }
  translated_.resize(file_.totals().largest_unit);
  return part->translate(cell, schema, tables.dictionary, translated_);
}

Bytes UnitReader::open_notes(const Ref& ref, Bytes stored) {
  const Part* part = find_part(file_.tables().parts, ref);
  check(part != nullptr ? part->to_origin(ref) : ref, stored);
  return decompress(stored);
}

}  // namespace deepwood
