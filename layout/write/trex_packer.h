#pragma once

#include <string>
#include <utility>
#include <vector>

#include "layout/write/index_writer.h"
#include "layout/write/outline.h"
#include "layout/write/spill_queue.h"
#include "layout/write/trex_plan.h"

namespace deepwood {

// Writes the T-REX layout: the notes; all trees' cells, level by level from the lowest, each level
// in the curve's order; the box index; and the top cells.
//
// A cell can be finished only once those that it exits to have their places. So cells wait in a
// queue, in the order of the file, and each one that is placed queues its reference for its parent.
class TrexPacker final : public TreeSink {
 public:
  // The writer, the budget and the plan must outlive the packer.
  TrexPacker(ForestWriter& writer, Budget& budget, const TrexPlan& plan, SpillQueue& queue);

  void begin(Precision keys) override { writer_.begin(keys); }
  void add(const Tree& tree) override;
  void finish(const Schema& schema) override;

 private:
  using Key = SpillQueue::Key;
  struct Exit {
    uint32_t cell;  // among its tree's
    Ref ref;
  };

  void queue_box(uint32_t tree, const Region& region, const Ref& cell);
  void write_cell(const Key& key, Bytes record);

  ForestWriter& writer_;
  Budget& budget_;
  Reservation memory_;
  const TrexPlan& plan_;
  SpillQueue& queue_;
  Crowd crowd_;
  IndexWriter index_;
  std::vector<TreeEntry> trees_;
  std::vector<Exit> exits_;  // of the next cell
};

}  // namespace deepwood
