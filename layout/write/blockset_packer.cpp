#include "layout/write/blockset_packer.h"

#include <cmath>
#include <utility>

namespace deepwood {
namespace {

constexpr size_t kTopRun = size_t{256} << 10;     // the bytes of top cells that lie together
constexpr size_t kMergedRead = size_t{64} << 10;  // for estimates of reads

}  // namespace

std::vector<BlocksetPacker::Stored> BlocksetPacker::store(std::span<EncodedCell> cells) {
  std::vector<Stored> stored;
  std::vector<Buffer> units;
  for (EncodedCell& cell : cells) {
    const size_t notes = writer_.add_notes(cell);
    units.push_back(writer_.seal(std::move(cell.bytes)));
    stored.push_back({{}, units.back().size() + notes});
  }
  const std::vector<Ref> refs = writer_.container().add_in_blocks(units);
  for (size_t i = 0; i < refs.size(); ++i) stored[i].ref = refs[i];
  return stored;
}

void BlocksetPacker::add(const Tree& tree) {
  Totals& totals = writer_.totals();
  CutTree cut = writer_.cut(tree, totals.block_size);
  if (survey_ != nullptr) survey_->add(tree, cut.visits, cut.entry.bytes);
  for (std::span rest = std::span(cut.plans).first(cut.plans.size() - 1); !rest.empty();) {
    std::vector<EncodedCell> level;
    for (size_t i = 0; i < rest.size() && rest[i].level == rest[0].level; ++i) {
      level.push_back(cut.encoder.encode(rest[i]));
      totals.cold_reads_per_row += rest[i].visits;
      if (rest[i].contents.exits == 0) totals.reads_per_row += rest[i].visits;
    }
    for (const Stored& cell : store(level)) {
      cut.encoder.placed(rest[0], cell.ref);
      cut.entry.footprint += cell.footprint;
      rest = rest.subspan(1);
    }
  }

  tops_.push_back(cut.encoder.encode(cut.plans.back()));
  top_bytes_ += tops_.back().bytes.size() + tops_.back().notes.size();
  page_.push_back(cut.entry);
  if (page_.size() == kTreesPerPage) {
    flush_page();
  } else if (top_bytes_ >= kTopRun) {
    flush_tops();
  }
}

void BlocksetPacker::flush_tops() {
  if (tops_.empty()) return;
  writer_.container().start_tail();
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
  writer_.totals().cold_reads_per_row += std::ceil(static_cast<double>(all) / kMergedRead);
  writer_.totals().reads_per_row += std::ceil(static_cast<double>(whole_trees) / kMergedRead);
  tops_.clear();
  top_bytes_ = 0;
}

void BlocksetPacker::flush_page() {
  if (page_.empty()) return;
  flush_tops();
  writer_.add_page(page_);
  page_.clear();
}

void BlocksetPacker::finish(const Schema& schema) {
  flush_page();
  writer_.finish(schema);
}

}  // namespace deepwood
