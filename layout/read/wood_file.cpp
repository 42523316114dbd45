#include "layout/read/wood_file.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"
#include "layout/format/archive.h"
#include "layout/format/cell.h"
#include "layout/format/checksum.h"

namespace deepwood {
namespace {

constexpr size_t kPieceSize = size_t{32} << 10;

void require(bool holds, const char* what) {
  if (!holds) fail(ErrorKind::kDamaged, "{} malformed", what);
}

void check(const Section& section, Bytes bytes) {
  if (checksum(bytes, section.offset) != section.checksum) {
    fail(ErrorKind::kDamaged, "the section at offset {} fails its checksum", section.offset);
  }
}

void validate(const Totals& totals, uint64_t file_size, size_t pages) {
  if (totals.layout != Layout::kBlockset) {
    fail(ErrorKind::kUnsupported, "its layout is unknown to this version of deepwood; upgrade");
  }
  require(totals.largest_unit <= kMaxUnitSize && totals.dictionary_leaves <= kMaxDictionaryLeaves &&
              totals.trees <= file_size / sizeof(TreeEntry) && totals.widest_tree <= kMaxSums &&
              pages == (totals.trees + size_t{kTreesPerPage} - 1) / kTreesPerPage &&
              std::max({totals.cells, totals.canopy_cells, totals.canopy_bytes, totals.cell_bytes,
                        totals.note_bytes}) <= file_size &&
              totals.decoded_canopy_bytes <= kMaxFileSize &&
              std::isfinite(totals.reads_per_row + totals.cold_reads_per_row),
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

WoodFile::WoodFile(std::unique_ptr<BlockSource> source, Budget& budget)
    : source_(std::move(source)), budget_(budget) {
  read_header();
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
  check(directory, pieces[0].into);
  check(totals, pieces[1].into);
  check(schema, encoded);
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
    if (section.type > SectionType::kProbes && section.required != 0) {
      fail(ErrorKind::kUnsupported, "it needs section type {}, which is new; upgrade deepwood",
           static_cast<int>(section.type));
    }
  }
}

const Section& WoodFile::section(SectionType type) const {
  const auto* found = std::ranges::find(header_.sections, type, &Section::type);
  if (found == header_.sections.end()) {
    fail(ErrorKind::kDamaged, "section type {} is missing", static_cast<int>(type));
  }
  return *found;
}

void WoodFile::read(std::span<const Piece> pieces) const {
  std::vector<Extent> extents;
  std::vector<std::byte*> targets;
  for (const Piece& piece : pieces) {
    for (size_t done = 0; done < piece.into.size(); done += kPieceSize) {
      const auto size = static_cast<uint32_t>(std::min(kPieceSize, piece.into.size() - done));
      extents.push_back({piece.offset + done, size, static_cast<uint32_t>(targets.size())});
      targets.push_back(&piece.into[done]);
    }
  }
  const AlignedBuffer staging(kStaging, kReadAlignment);
  Fetcher(*source_, staging.span(), counters_).fetch(extents, [&](uint32_t tag, Bytes bytes) {
    std::memcpy(targets[tag], bytes.data(), bytes.size());
  });
}

size_t WoodFile::memory_size() const {
  return sizeof(*this) + schema_memory_ + totals_.trees * sizeof(TreeEntry) +
         section(SectionType::kDictionary).size;
}

// Threads that race each read a copy, and the first one's is kept: a lock held over reads would
// hold up `fork`.
void WoodFile::load_tables() const {
  const Section& stored = section(SectionType::kDictionary);
  const Reservation memory = budget_.reserve_working(kStaging, kStaging, "reading the directory");
  if (loaded_) return;
  std::vector<TreeEntry> trees(totals_.trees);
  Buffer dictionary(stored.size);
  std::vector<Piece> pieces;
  for (size_t page = 0; page < pages_.size(); ++page) {
    const size_t first = page * kTreesPerPage;
    const size_t count = std::min<size_t>(kTreesPerPage, trees.size() - first);
    require(pages_[page].size() == count * sizeof(TreeEntry), "the directory is");
    pieces.push_back(
        {pages_[page].offset(), std::as_writable_bytes(std::span(&trees[first], count))});
  }
  pieces.push_back({stored.offset, dictionary});
  read(pieces);
  for (size_t page = 0; page < pages_.size(); ++page) check(pages_[page], pieces[page].into);
  check(stored, dictionary);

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
  tables_ = {std::move(trees), leaves};
  loaded_.store(true, std::memory_order_release);
}

std::vector<Probe> WoodFile::read_probes(Reservation& memory) const {
  constexpr size_t kMaxProbes = 64;
  const Section& stored = section(SectionType::kProbes);
  size_t held = 0;
  const auto charge = [&](size_t bytes) { budget_.grow(memory, held += bytes, "stored answers"); };
  charge(stored.size);
  Buffer encoded(stored.size);
  read(std::array{Piece{stored.offset, encoded}});
  check(stored, encoded);
  std::vector<Probe> probes;
  Decoder(encoded, charge).decode_all(probes);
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
  const Reservation memory =
      budget_.reserve_working(kStaging + kPieceSize, size_t{1} << 20, "hashing the file");
  Buffer buffer(memory.size() - kStaging);
  FileHasher hasher;
  for (uint64_t at = sizeof(Header); at < header_.file_size; at += buffer.size()) {
    const auto part = std::span(buffer).first(std::min(buffer.size(), header_.file_size - at));
    read(std::array{Piece{at, part}});
    hasher.add(part);
    progress(static_cast<double>(at) / static_cast<double>(header_.file_size));
  }
  if (hasher.id() != header_.id) fail(ErrorKind::kDamaged, "its contents fail their checksum");
}

}  // namespace deepwood
