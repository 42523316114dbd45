#include "layout/read/wood_file.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "index/space.h"
#include "io/base/aligned_buffer.h"
#include "io/base/error.h"
#include "layout/format/archive.h"
#include "layout/format/cell.h"
#include "layout/format/checksum.h"

namespace deepwood {
namespace {

constexpr size_t kPieceSize = size_t{32} << 10;
constexpr size_t kMostStaging = size_t{4} << 20;
constexpr size_t kDecodedParts = 6;  // times their stored size

void require(bool holds, const char* what) {
  if (!holds) fail(ErrorKind::kDamaged, "{} malformed", what);
}

void check(const Section& section, Bytes bytes) {
  if (checksum(bytes, section.offset) != section.checksum) {
    fail(ErrorKind::kDamaged, "the section at offset {} fails its checksum", section.offset);
  }
}

void validate(const Totals& totals, uint64_t file_size, size_t pages) {
  if (totals.layout >= Layout::kCount) {
    fail(ErrorKind::kUnsupported, "its layout is unknown to this version of deepwood; upgrade");
  }
  require(totals.largest_unit <= kMaxUnitSize && totals.dictionary_leaves <= kMaxDictionaryLeaves &&
              totals.trees <= file_size / sizeof(TreeEntry) && totals.widest_tree <= kMaxSums &&
              pages <= totals.trees &&
              std::max({totals.cells, totals.canopy_cells, totals.canopy_bytes, totals.cell_bytes,
                        totals.note_bytes, totals.index_bytes}) <= file_size &&
              totals.decoded_canopy_bytes <= kMaxFileSize &&
              std::isfinite(totals.reads_per_row + totals.cold_reads_per_row +
                            totals.pages_per_row + totals.unsettled_per_row),
          "the totals are");
}

bool is_valid(const TreeEntry& tree, const Schema& schema, const Totals& totals) {
  return tree.forest < schema.forests.size() && tree.leaf_kind < LeafKind::kCount &&
         tree.width >= 1 && (tree.width == 1 || tree.leaf_kind == LeafKind::kVector) &&
         tree.width <= totals.widest_tree &&
         size_t{tree.output} + tree.width <= schema.forests[tree.forest].base.size() &&
         tree.levels >= 1 && tree.levels <= tree.cells && tree.cells <= tree.footprint &&
         tree.bytes <= kMaxFileSize && tree.splits <= tree.bytes / 2 && tree.depth <= tree.splits &&
         tree.mean_depth >= 0 && tree.mean_depth <= static_cast<float>(tree.depth) + 1 &&
         std::isfinite(tree.weight);
}

}  // namespace

template <class Pointer>
void WoodFile::check_piece(const Pointer& pointer, Bytes bytes) const {
  try {
    check(pointer, bytes);
  } catch (const Error&) {
    forget();
    throw;
  }
}

WoodFile::WoodFile(std::unique_ptr<BlockSource> source, Budget& budget)
    : source_(std::move(source)), budget_(budget) {
  read_header();
  if (is_distant()) read_tail();
  const Section& directory = section(SectionType::kDirectory);
  const Section& totals = section(SectionType::kTotals);
  const Section& schema = section(SectionType::kSchema);
  require(totals.size == sizeof(Totals) && directory.size % sizeof(Ref) == 0, "a section is");

  // A small schema is read even where the budget has no room for it, so that the refusal can name
  // a budget that is enough for everything.
  constexpr size_t kUncharged = size_t{1} << 20;
  Reservation memory;
  const auto charge = [&](size_t bytes) {
    schema_memory_ += bytes;
    const size_t held = schema_memory_ + schema.size;
    if (held > kUncharged) budget_.grow(memory, held, "the model's names and tables");
  };
  charge(directory.size);
  Buffer encoded(schema.size);
  pages_.resize(directory.size / sizeof(Ref));
  const std::array<Piece, 3> pieces = {
      Piece{directory.offset, std::as_writable_bytes(std::span(pages_))},
      Piece{totals.offset, std::as_writable_bytes(std::span(&totals_, 1))},
      Piece{schema.offset, encoded}};
  read(pieces);
  check_piece(directory, pieces[0].into);
  check_piece(totals, pieces[1].into);
  check_piece(schema, encoded);
  validate(totals_, header_.file_size, pages_.size());
  Decoder(encoded, charge).decode_all(schema_);
  try {
    validate(schema_);
  } catch (const Error& error) {
    fail(ErrorKind::kDamaged, "{}", error.what());
  }
}

void WoodFile::read_header() {
  const uint64_t size = source_->size();
  header_.magic = {};
  const auto bytes = std::as_writable_bytes(std::span(&header_, 1));
  read(std::array{Piece{0, bytes.first(std::min<uint64_t>(size, sizeof(Header)))}});
  if (header_.magic != kMagic) {
    fail(ErrorKind::kDamaged, "it does not start as a .wood file does; `deepwood pack` makes one");
  }
  if (size < sizeof(Header)) fail(ErrorKind::kDamaged, "it is truncated to {} bytes", size);
  if (checksum(header_) != header_.checksum) {
    forget();
    fail(ErrorKind::kDamaged, "the header fails its checksum");
  }
  if (header_.version != kFormatVersion) {
    fail(ErrorKind::kUnsupported, "it has format version {}, and this deepwood reads {}; upgrade",
         header_.version, kFormatVersion);
  }
  if (size != header_.file_size) {
    fail(ErrorKind::kDamaged, "it is {}: it has {} bytes, and should have {}",
         size < header_.file_size ? "truncated" : "too long", size, header_.file_size);
  }
  for (const Section& section : header_.sections) {
    require(section.offset <= size && section.size <= size - section.offset, "the header is");
    if (section.type >= SectionType::kCount && section.required != 0) {
      fail(ErrorKind::kUnsupported, "it needs section type {}, which is new; upgrade deepwood",
           static_cast<int>(section.type));
    }
  }
}

// One round then serves the schema, the tables and the top cells.
void WoodFile::read_tail() {
  const size_t size = header_.tail_size;
  require(size <= header_.file_size, "the header is");
  if (size > std::min(budget_.limit() / 8, kMostStaging)) return;
  const size_t staging = size + kStaging;
  const std::optional<Reservation> memory = budget_.try_reserve(size + staging);
  if (!memory) return;
  tail_.resize(size);
  read(std::array{Piece{header_.file_size - size, tail_}}, staging);
  trusts_tail_ = true;
}

void WoodFile::forget() const {
  trusts_tail_ = false;
  source_->forget();
}

void WoodFile::fetch(std::span<Extent> extents, std::span<std::byte> staging,
                     const std::function<void(uint32_t, Bytes)>& deliver) const {
  if (trusts_tail_.load(std::memory_order_relaxed)) {
    const uint64_t start = header_.file_size - tail_.size();
    const auto is_outside = [&](const Extent& extent) {
      return extent.offset < start || extent.offset + extent.size > header_.file_size;
    };
    const std::span held(std::partition(extents.begin(), extents.end(), is_outside), extents.end());
    extents = extents.first(extents.size() - held.size());
    try {
      for (const Extent& extent : held) {
        deliver(extent.tag, Bytes(tail_).subspan(extent.offset - start, extent.size));
      }
    } catch (const Error&) {
      forget();
      throw;
    }
  }
  Fetcher(*source_, staging, counters_).fetch(extents, deliver);
}

size_t WoodFile::section_size(SectionType type) const {
  const auto* found = std::ranges::find(header_.sections, type, &Section::type);
  return found == header_.sections.end() ? 0 : found->size;
}

const Section& WoodFile::section(SectionType type) const {
  const auto* found = std::ranges::find(header_.sections, type, &Section::type);
  if (found == header_.sections.end()) {
    fail(ErrorKind::kDamaged, "section type {} is missing", static_cast<int>(type));
  }
  return *found;
}

Reservation WoodFile::reserve_staging(size_t bytes) const {
  const size_t most = kStaging + (is_distant() ? std::min(2 * bytes, kMostStaging) : 0);
  return budget_.reserve_working(kStaging, most, "reading the model's tables");
}

void WoodFile::read(std::span<const Piece> pieces, size_t staging) const {
  std::vector<Extent> extents;
  std::vector<std::byte*> targets;
  for (const Piece& piece : pieces) {
    for (size_t done = 0; done < piece.into.size(); done += kPieceSize) {
      const auto size = static_cast<uint32_t>(std::min(kPieceSize, piece.into.size() - done));
      extents.push_back({piece.offset + done, size, static_cast<uint32_t>(targets.size())});
      targets.push_back(&piece.into[done]);
    }
  }
  const AlignedBuffer buffer(align_down(staging, kReadAlignment), kReadAlignment);
  fetch(extents, buffer.span(),
        [&](uint32_t tag, Bytes bytes) { std::memcpy(targets[tag], bytes.data(), bytes.size()); });
}

size_t WoodFile::memory_size() const {
  return sizeof(*this) + schema_memory_ + tail_.size() + totals_.trees * sizeof(TreeEntry) +
         section(SectionType::kDictionary).size + kDecodedParts * section_size(SectionType::kParts);
}

std::vector<Part> WoodFile::decode_parts(Bytes bytes) const {
  std::vector<Part> parts;
  if (bytes.empty()) return parts;
  check_piece(section(SectionType::kParts), bytes);
  size_t held = bytes.size();
  Decoder(bytes, [&](size_t more) {
    require((held += more) <= kDecodedParts * bytes.size(), "the list of parts is");
  }).decode_all(parts);
  require(are_valid(parts, header_.file_size, schema_, totals_.dictionary_leaves),
          "the list of parts is");
  return parts;
}

// Threads that race each read a copy, and the first one's is kept: a lock held over reads would
// hold up `fork`.
void WoodFile::load_tables() const {
  const Section& stored = section(SectionType::kDictionary);
  const Reservation memory = reserve_staging(stored.size + totals_.trees * sizeof(TreeEntry));
  if (loaded_) return;
  std::vector<TreeEntry> trees(totals_.trees);
  Buffer dictionary(stored.size);
  std::vector<Piece> pieces;
  std::span<std::byte> unread = std::as_writable_bytes(std::span(trees));
  for (const Ref& page : pages_) {
    require(page.size() % sizeof(TreeEntry) == 0 && page.size() <= unread.size(),
            "the directory is");
    pieces.push_back({page.offset(), unread.first(page.size())});
    unread = unread.subspan(page.size());
  }
  require(unread.empty(), "the directory is");
  pieces.push_back({stored.offset, dictionary});
  Buffer listed(section_size(SectionType::kParts));
  if (!listed.empty()) pieces.push_back({section(SectionType::kParts).offset, listed});
  read(pieces, memory.size());
  for (size_t page = 0; page < pages_.size(); ++page) check_piece(pages_[page], pieces[page].into);
  check_piece(stored, dictionary);
  std::vector<Part> parts = decode_parts(listed);

  const LeafTable leaves{static_cast<LeafFormat>(totals_.dictionary_format),
                         totals_.dictionary_leaves, dictionary.data()};
  leaves.validate(dictionary.size());
  // Trees cannot claim more than the file has, so reading them all takes time by its size.
  uint64_t unclaimed = header_.file_size;
  uint16_t forest = 0;
  for (const TreeEntry& tree : trees) {
    require(
        is_valid(tree, schema_, totals_) && tree.footprint <= unclaimed && tree.forest >= forest,
        "a tree's entry in the directory is");
    unclaimed -= tree.footprint;
    forest = tree.forest;
  }

  const std::lock_guard lock(mutex_);
  if (loaded_) return;
  dictionary_ = std::move(dictionary);
  tables_ = {std::move(trees), leaves, std::move(parts)};
  loaded_.store(true, std::memory_order_release);
}

Buffer WoodFile::read_section(SectionType type) const {
  const Section& stored = section(type);
  const Reservation staging = reserve_staging(stored.size);
  Buffer bytes(stored.size);
  read(std::array{Piece{stored.offset, bytes}}, staging.size());
  check_piece(stored, bytes);
  return bytes;
}

template <class T>
T WoodFile::decode_section(SectionType type, Reservation& memory) const {
  size_t held = 0;
  const auto charge = [&](size_t bytes) { budget_.grow(memory, held += bytes, "a stored table"); };
  charge(section_size(type));
  T value;
  Decoder(read_section(type), charge).decode_all(value);
  return value;
}

std::optional<Comparison> WoodFile::read_comparison() const {
  if (section_size(SectionType::kComparison) == 0) return std::nullopt;
  Reservation memory;
  auto comparison = decode_section<Comparison>(SectionType::kComparison, memory);
  const auto is_slot = [&](uint32_t slot) { return slot < schema_.slots.size(); };
  require(
      comparison.curve.size() <= kMaxCurveAxes && std::ranges::all_of(comparison.curve, is_slot),
      "the comparison of layouts is");
  return comparison;
}

std::vector<Probe> WoodFile::read_probes(Reservation& memory) const {
  constexpr size_t kMaxProbes = 64;
  auto probes = decode_section<std::vector<Probe>>(SectionType::kProbes, memory);
  const auto fits = [&](const Probe& probe) {
    return probe.keys.size() == schema_.slots.size() &&
           probe.raw.size() == schema_.raw_columns.size() &&
           probe.sums.size() == schema_.sum_count();
  };
  require(probes.size() <= kMaxProbes && std::ranges::all_of(probes, fits),
          "the stored answers are");
  return probes;
}

void WoodFile::check_id(const std::function<void(double)>& progress) const {
  const Reservation memory = budget_.reserve_working(
      kStaging + kPieceSize, is_distant() ? 2 * kMostStaging : size_t{1} << 20, "hashing the file");
  const size_t staging = std::max(kStaging, is_distant() ? memory.size() / 16 * 9 : 0);
  Buffer buffer(memory.size() - staging);
  FileHasher hasher;
  for (uint64_t at = sizeof(Header); at < header_.file_size; at += buffer.size()) {
    const auto part = std::span(buffer).first(std::min(buffer.size(), header_.file_size - at));
    read(std::array{Piece{at, part}}, staging);
    hasher.add(part);
    progress(static_cast<double>(at) / static_cast<double>(header_.file_size));
  }
  if (hasher.id() != header_.id) fail(ErrorKind::kDamaged, "its contents fail their checksum");
}

}  // namespace deepwood
