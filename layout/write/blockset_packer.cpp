#include "layout/write/blockset_packer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "io/base/error.h"
#include "layout/format/archive.h"
#include "layout/write/tree_entry.h"

namespace deepwood {
namespace {

constexpr size_t kTopRun = size_t{256} << 10;  // the bytes of top cells that lie together
constexpr size_t kFixedMemory = Dictionary::kMemory + Compressor::kMemory + 6 * kTopRun;
constexpr size_t kMergedRead = size_t{64} << 10;  // for estimates of reads

template <class T>
Buffer encoded(const T& value) {
  Buffer bytes;
  encode(value, bytes);
  return bytes;
}

}  // namespace

BlocksetPacker::BlocksetPacker(AtomicFile& file, Budget& budget, const BlocksetOptions& options)
    : budget_(budget), options_(options), writer_(file, options.block_size) {
  if (!std::has_single_bit(options.block_size) || options.block_size < kMinBlockSize ||
      options.block_size > kMaxBlockSize) {
    fail(ErrorKind::kInvalidArgument, "the block size must be a power of two from {} to {}, not {}",
         kMinBlockSize, kMaxBlockSize, options.block_size);
  }
  totals_.block_size = options.block_size;
  totals_.compressed = options.compress ? 1 : 0;
}

void BlocksetPacker::estimate_visits(const Tree& tree) {
  const auto scale_to = [&](double total) {
    const double sum = std::accumulate(visits_.begin(), visits_.end(), 0.0);
    const bool usable = std::isnormal(sum);
    for (double& share : visits_) {
      share = total * (usable ? share / sum : 1 / static_cast<double>(visits_.size()));
    }
  };
  visits_ = tree.covers;
  if (!options_.sample.empty()) {
    // Cover still ranks the leaves that the sample misses.
    scale_to(0.05 * static_cast<double>(options_.sample.size()));
    for (const KeyedRow& row : options_.sample) ++visits_[find_leaf(tree, row)];
  }
  scale_to(1);
}

std::vector<BlocksetPacker::Stored> BlocksetPacker::store(std::span<EncodedCell> cells) {
  std::vector<Stored> stored;
  std::vector<Buffer> units;
  const auto note_size = [&](size_t size) {
    totals_.largest_unit = std::max<size_t>(totals_.largest_unit, size);
  };
  for (EncodedCell& cell : cells) {
    auto header = load<CellHeader>(cell.bytes.data());
    if (!cell.notes.empty()) header.notes = writer_.add_unit(compressor_.compress(cell.notes));
    std::memcpy(cell.bytes.data(), &header, sizeof(header));
    const size_t decoded = cell.bytes.size();
    units.push_back(options_.compress ? compressor_.compress(cell.bytes) : std::move(cell.bytes));
    const size_t size = units.back().size();
    stored.push_back({{}, size + header.notes.size()});

    note_size(std::max({decoded, size, cell.notes.size(), size_t{header.notes.size()}}));
    ++totals_.cells;
    totals_.note_bytes += header.notes.size();
    (header.exits > 0 ? totals_.canopy_bytes : totals_.cell_bytes) += size;
    if (header.exits > 0) {
      ++totals_.canopy_cells;
      totals_.decoded_canopy_bytes += decoded;
    }
    cell = {};
  }
  const std::vector<Ref> refs = writer_.add_in_blocks(units);
  for (size_t i = 0; i < refs.size(); ++i) stored[i].ref = refs[i];
  return stored;
}

void BlocksetPacker::add(const Tree& tree) {
  // Per leaf: its place, its visits, two depths, and its share of the encoded cells and notes.
  constexpr size_t kPerLeaf = 2 + 8 + 8 + 32;
  budget_.grow(memory_,
               kFixedMemory + tree.leaf_count() * kPerLeaf + tree.terms.size() * kStoredTermSize +
                   tree.sets.size() * 3 * sizeof(uint32_t),
               "cutting a tree into cells");
  prober_.add(tree);
  dictionary_.place(tree, places_);
  estimate_visits(tree);
  TreeEntry entry = describe(tree, visits_);
  const std::vector<CellPlan> plans =
      cut_into_cells(tree, places_, visits_, keys_, options_.block_size);
  entry.cells = plans.size();
  entry.levels = plans.back().level + 1;
  for (const CellPlan& plan : plans) entry.bytes += plan.contents.size();

  CellEncoder encoder(tree, places_, keys_);
  for (std::span rest = std::span(plans).first(plans.size() - 1); !rest.empty();) {
    std::vector<EncodedCell> level;
    for (size_t i = 0; i < rest.size() && rest[i].level == rest[0].level; ++i) {
      level.push_back(encoder.encode(rest[i]));
      totals_.cold_reads_per_row += rest[i].visits;
      if (rest[i].contents.exits == 0) totals_.reads_per_row += rest[i].visits;
    }
    for (const Stored& cell : store(level)) {
      encoder.placed(rest[0], cell.ref);
      entry.footprint += cell.footprint;
      rest = rest.subspan(1);
    }
  }

  tops_.push_back(encoder.encode(plans.back()));
  top_bytes_ += tops_.back().bytes.size() + tops_.back().notes.size();
  page_.push_back(entry);
  ++totals_.trees;
  totals_.widest_tree = std::max(totals_.widest_tree, tree.role.width);
  if (page_.size() == kTreesPerPage) {
    flush_page();
  } else if (top_bytes_ >= kTopRun) {
    flush_tops();
  }
}

void BlocksetPacker::flush_tops() {
  const std::span entries = std::span(page_).last(tops_.size());
  const std::vector<Stored> stored = store(tops_);
  size_t all = 0;
  size_t whole_trees = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    entries[i].root = stored[i].ref;
    entries[i].footprint += stored[i].footprint;
    all += stored[i].ref.size();
    if (entries[i].cells == 1) whole_trees += stored[i].ref.size();
  }
  totals_.cold_reads_per_row += std::ceil(static_cast<double>(all) / kMergedRead);
  totals_.reads_per_row += std::ceil(static_cast<double>(whole_trees) / kMergedRead);
  tops_.clear();
  top_bytes_ = 0;
}

void BlocksetPacker::flush_page() {
  flush_tops();
  pages_.push_back(writer_.add_unit(std::as_bytes(std::span(page_))));
  page_.clear();
}

void BlocksetPacker::finish(const Schema& schema) {
  if (!page_.empty()) flush_page();
  totals_.dictionary_format = static_cast<uint8_t>(dictionary_.format());
  totals_.dictionary_leaves = dictionary_.size();
  // The last three are what opening reads, so they lie together.
  writer_.add_section(SectionType::kDictionary, true, dictionary_.encode());
  writer_.add_section(SectionType::kProbes, false, encoded(prober_.finish(schema)));
  writer_.add_section(SectionType::kDirectory, true, std::as_bytes(std::span(pages_)));
  writer_.add_section(SectionType::kTotals, true, bytes_of(totals_));
  writer_.add_section(SectionType::kSchema, true, encoded(schema));
  writer_.finish();
}

}  // namespace deepwood
