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

struct WriteOptions {
  uint32_t block_size = 4096;
  bool compress = false;
  std::span<const KeyedRow> sample;  // what is likely to be visited; if empty, cover says
};

// A tree on its way into a file. It lasts until the next is cut.
struct CutTree {
  TreeEntry entry;  // without its root and footprint
  std::vector<CellPlan> plans;
  CellEncoder encoder;
  std::span<const double> visits;  // by leaf
};

// All of writing a .wood file but the order of its cells, which is the layout's.
class ForestWriter {
 public:
  // The file, the budget and the sample must outlive the writer. It does not commit the file.
  ForestWriter(AtomicFile& file, Budget& budget, const WriteOptions& options);

  const WriteOptions& options() const { return options_; }
  ContainerWriter& container() { return container_; }
  Totals& totals() { return totals_; }
  Dictionary& dictionary() { return dictionary_; }
  // The pages so far, which become the directory.
  std::vector<Ref>& pages() { return pages_; }

  void begin(Precision keys) { keys_ = keys; }
  // Counts a tree, in its turn. `cut` does so for one whose cells are to be written.
  void count(const Tree& tree);
  CutTree cut(const Tree& tree, CellLimits limits);
  // Writes a cell's notes, points the cell to them, and returns their size.
  size_t add_notes(EncodedCell& cell);
  // A finished cell as it is to be stored.
  Buffer seal(Buffer cell);
  // At most kTreesPerPage.
  void add_page(std::span<const TreeEntry> trees);
  // It keeps as many probes as fit `probe_room` bytes.
  void finish(const Schema& schema, size_t probe_room = SIZE_MAX);

 private:
  void estimate_visits(const Tree& tree);
  void count_unit(size_t size);

  Budget& budget_;
  WriteOptions options_;
  Reservation memory_;
  ContainerWriter container_;
  Precision keys_ = Precision::kFloat32;
  Dictionary dictionary_;
  Prober prober_;
  Compressor compressor_;
  Totals totals_;
  std::vector<Ref> pages_;
  // By leaf of the tree in hand.
  std::vector<uint16_t> places_;
  std::vector<double> visits_;
};

}  // namespace deepwood
