#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "layout/model/tree.h"

// The fixed records of a .wood file, exactly as docs/format.md gives them. None has padding.
namespace deepwood {

inline constexpr std::array<char, 8> kMagic = {'\x89', 'W', 'O', 'O', 'D', '\r', '\n', '\x1a'};
inline constexpr uint32_t kFormatVersion = 1;

inline constexpr uint64_t kMaxFileSize = uint64_t{1} << 40;
inline constexpr uint32_t kMaxUnitSize = (uint32_t{1} << 24) - 1;
inline constexpr uint32_t kMinBlockSize = 512;
inline constexpr uint32_t kMaxBlockSize = 65536;
inline constexpr uint32_t kTreesPerPage = 256;

// Points to a unit: a cell, its notes, or a page. The checksum sits in the pointer so that the
// header vouches for every unit, and one from another file or place is caught.
struct Ref {
  uint32_t offset_low = 0;
  uint32_t offset_high_and_size = 0;
  uint32_t checksum = 0;

  uint64_t offset() const { return offset_low | uint64_t{offset_high_and_size & 0xFF} << 32; }
  uint32_t size() const { return offset_high_and_size >> 8; }
};
static_assert(sizeof(Ref) == 12);

enum class SectionType : uint16_t {
  kNone,
  kTotals,
  kSchema,
  kDirectory,
  kDictionary,
  kProbes,
  kSpace,
  kIndex,
  kComparison,
  kParts,
  kCount
};

struct Section {
  SectionType type = SectionType::kNone;
  uint16_t required = 0;  // a reader that does not know the type must refuse the file
  uint32_t size = 0;
  uint64_t offset = 0;
  uint64_t checksum = 0;
};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kFormatVersion;
  uint32_t tail_size = 0;  // the bytes at the end that any first prediction needs
  uint64_t file_size = 0;
  std::array<uint64_t, 2> id = {};  // the hash of all that follows the header
  std::array<Section, 14> sections = {};
  uint64_t checksum = 0;  // of the bytes before it
};
static_assert(sizeof(Header) == 384);

enum class Layout : uint8_t { kBlockset, kTrex, kCount };

// How the trees are stored, and the sums that let a reader plan before it reads any.
struct Totals {
  Layout layout = Layout::kBlockset;
  uint8_t compressed = 0;
  uint8_t dictionary_format = 0;  // a LeafFormat
  uint8_t reserved = 0;
  uint32_t dictionary_leaves = 0;
  uint32_t block_size = 0;
  uint32_t largest_unit = 0;  // stored or decompressed, of cells and notes
  uint32_t trees = 0;
  uint32_t widest_tree = 0;
  uint64_t cells = 0;
  uint64_t canopy_cells = 0;  // those with exits
  uint64_t canopy_bytes = 0;
  uint64_t cell_bytes = 0;  // of the others
  uint64_t note_bytes = 0;
  uint64_t decoded_canopy_bytes = 0;
  double reads_per_row = 0;
  double cold_reads_per_row = 0;
  uint64_t index_bytes = 0;  // of the index's pages
  uint32_t index_pages = 0;
  uint32_t cell_size = 0;  // what cells without exits were cut to
  // What the index is expected to leave a row with.
  float pages_per_row = 0;
  float unsettled_per_row = 0;  // trees that it takes to their top cell
};
static_assert(sizeof(Totals) == 112);

// A tree in the directory.
struct TreeEntry {
  Ref root;
  uint16_t forest = 0;
  uint16_t output = 0;
  uint16_t width = 0;
  LeafKind leaf_kind = LeafKind::kScalar;
  uint8_t symmetric = 0;
  uint32_t splits = 0;
  uint32_t depth = 0;
  float mean_depth = 0;    // weighted by visits
  uint32_t terms = 0;      // the sizes of Tree::terms
  uint32_t set_codes = 0;  // and of Tree::sets
  uint32_t cells = 0;
  uint32_t levels = 0;     // the most cells on one path
  uint64_t bytes = 0;      // of its cells, decompressed
  uint64_t footprint = 0;  // of its cells and notes, as stored
  double weight = 1;
  double least = 0;  // of its leaves, before the weight; infinite for linear leaves
  double greatest = 0;

  TreeRole role() const { return {leaf_kind, forest, output, width, weight}; }
};
static_assert(sizeof(TreeEntry) == 88);

enum class Workload : uint8_t { kLatency, kBatch, kCount };

// What the packer's simulation expects a row to cost.
struct RowCost {
  double reads = 0;
  double bytes = 0;
  double seconds = 0;

  static auto fields(auto& c) { return std::tie(c.reads, c.bytes, c.seconds); }
};

// The figures behind the choice of a layout.
struct Comparison {
  Workload workload = Workload::kLatency;
  bool sampled = false;  // on the user's rows, not on rows made up from the model
  RowCost blockset;
  RowCost trex;
  uint32_t cell_size = 0;       // T-REX's
  std::vector<uint32_t> curve;  // the slots that its curve runs through

  static auto fields(auto& c) {
    return std::tie(c.workload, c.sampled, c.blockset, c.trex, c.cell_size, c.curve);
  }
};

// A row, and the sums that the reference walk gave for it at pack time, starting from zero.
struct Probe {
  std::vector<int64_t> keys;
  std::vector<double> raw;
  std::vector<double> sums;

  static auto fields(auto& p) { return std::tie(p.keys, p.raw, p.sums); }
};

}  // namespace deepwood
