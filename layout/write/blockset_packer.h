#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/atomic_file.h"
#include "io/base/budget.h"
#include "layout/format/compression.h"
#include "layout/model/reference.h"
#include "layout/write/cell_encoder.h"
#include "layout/write/container_writer.h"
#include "layout/write/dictionary.h"
#include "layout/write/prober.h"

namespace deepwood {

struct BlocksetOptions {
  uint32_t block_size = 4096;
  bool compress = false;
  std::span<const KeyedRow> sample;  // what is likely to be visited; if empty, cover says
};

// Writes the BLOCKSET layout in one pass: each tree's cells together, in tree order, but for the
// top cells, which lie beside those of the neighbouring trees.
class BlocksetPacker final : public TreeSink {
 public:
  // The file, the budget and the sample must outlive the packer. It does not commit the file.
  BlocksetPacker(AtomicFile& file, Budget& budget, const BlocksetOptions& options);

  void begin(Precision keys) override { keys_ = keys; }
  void add(const Tree& tree) override;
  void finish(const Schema& schema) override;

 private:
  void estimate_visits(const Tree& tree);
  struct Stored {
    Ref ref;
    size_t footprint;  // with its notes
  };
  std::vector<Stored> store(std::span<EncodedCell> cells);
  void flush_tops();
  void flush_page();

  Budget& budget_;
  BlocksetOptions options_;
  Reservation memory_;
  ContainerWriter writer_;
  Precision keys_ = Precision::kFloat32;
  Dictionary dictionary_;
  Prober prober_;
  Compressor compressor_;
  Totals totals_;
  std::vector<Ref> pages_;
  std::vector<TreeEntry> page_;    // the last few lack their roots,
  std::vector<EncodedCell> tops_;  // which wait here
  size_t top_bytes_ = 0;
  // By leaf of the tree in hand.
  std::vector<uint16_t> places_;
  std::vector<double> visits_;
};

}  // namespace deepwood
