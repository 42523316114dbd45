#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/base/budget.h"
#include "io/base/fork.h"
#include "io/fetcher.h"
#include "layout/format/format.h"
#include "layout/format/leaf_table.h"
#include "layout/format/part.h"

namespace deepwood {

// An open .wood file: what it says about itself. Thread-safe, and usable in a forked child. Damage
// throws kDamaged, without the file's name.
class WoodFile {
 public:
  // What `tables` and the other readers here hold, for a moment, beside their result.
  static constexpr size_t kStaging = size_t{128} << 10;

  // Reads the header, and then the schema. `budget` bounds that work, and must outlive the file;
  // the caller reserves `memory_size` from it.
  WoodFile(std::unique_ptr<BlockSource> source, Budget& budget);

  const Header& header() const { return header_; }
  const Totals& totals() const { return totals_; }
  const Schema& schema() const { return schema_; }
  std::span<const Ref> pages() const { return pages_; }
  BlockSource& source() const { return *source_; }
  ReadCounters& counters() const { return counters_; }
  Budget& budget() const { return budget_; }
  // Whether a round of reads costs so much that fewer rounds are worth more bytes.
  bool is_distant() const { return source_->cost().latency > 1e-3; }
  // With the tables.
  size_t memory_size() const;

  struct Tables {
    std::vector<TreeEntry> trees;
    LeafTable dictionary;
    std::vector<Part> parts;
  };
  // Read on first use, which takes working memory.
  const Tables& tables() const {
    if (!loaded_.load(std::memory_order_acquire)) load_tables();
    return tables_;
  }

  // As Fetcher::fetch, but what is held of the file's tail is not read again.
  void fetch(std::span<Extent> extents, std::span<std::byte> staging,
             const std::function<void(uint32_t tag, Bytes)>& deliver) const;
  // Makes later reads go to the file itself, past any copy of its bytes.
  void forget() const;

  const Section& section(SectionType type) const;
  // 0 if the file has no such section.
  size_t section_size(SectionType type) const;
  // Checked. It takes working memory, and the caller reserves the result.
  Buffer read_section(SectionType type) const;
  std::optional<Comparison> read_comparison() const;
  // `memory` is grown to hold them.
  std::vector<Probe> read_probes(Reservation& memory) const;
  // Hashes the whole file, and compares that with its id.
  void check_id(const std::function<void(double)>& progress) const;

 private:
  struct Piece {
    uint64_t offset;
    std::span<std::byte> into;
  };
  void read(std::span<const Piece> pieces, size_t staging = kStaging) const;
  // As much as reads `bytes` in one round, if the file is distant and the budget has that.
  Reservation reserve_staging(size_t bytes) const;
  template <class Pointer>
  void check_piece(const Pointer& pointer, Bytes bytes) const;
  template <class T>
  T decode_section(SectionType type, Reservation& memory) const;
  void read_header();
  void read_tail();
  std::vector<Part> decode_parts(Bytes bytes) const;
  void load_tables() const;

  std::unique_ptr<BlockSource> source_;
  Budget& budget_;
  mutable ReadCounters counters_;
  Header header_;
  Totals totals_;
  Schema schema_;
  size_t schema_memory_ = 0;
  std::vector<Ref> pages_;
  Buffer tail_;  // of a distant file
  mutable std::atomic<bool> trusts_tail_{false};

  mutable ForkSafeMutex mutex_;
  mutable std::atomic<bool> loaded_{false};
  mutable Buffer dictionary_;
  mutable Tables tables_;
};

}  // namespace deepwood
