#include "layout/write/trex_packer.h"

#include <algorithm>
#include <cmath>

namespace deepwood {
namespace {

// A key is a stage, a place on the curve, and then `tree << 33 | cell << 1 | is_cell`, so a cell
// comes straight after the references to its children. The stages before these two are levels.
constexpr uint64_t kBoxStage = UINT64_MAX - 1;
constexpr uint64_t kTopStage = UINT64_MAX;
constexpr size_t kIndexTrials = 32;

uint64_t name_of(uint64_t tree, uint64_t cell) { return tree << 33 | cell << 1; }
uint32_t tree_in(uint64_t name) { return name >> 33; }
uint32_t cell_in(uint64_t name) { return name >> 1; }

// A cell's record is this, its regions, and its bytes.
struct Waiting {
  SpillQueue::Key parent;
  uint64_t regions;
};

// Two levels of canopy, as even as may be, cost a cold start the least.
size_t canopy_limit(const Tree& tree, size_t cell_size, size_t block_size) {
  constexpr double kLeafBytes = 8;
  constexpr double kExitBytes = 24;
  const double cells = 2 * kLeafBytes * static_cast<double>(tree.leaf_count()) / cell_size;
  const auto even = static_cast<size_t>(1.5 * kExitBytes * std::sqrt(cells));
  return std::min(std::max<size_t>(even, 1024), block_size);
}

}  // namespace

TrexPacker::TrexPacker(ForestWriter& writer, Budget& budget, const TrexPlan& plan,
                       SpillQueue& queue)
    : writer_(writer),
      budget_(budget),
      plan_(plan),
      queue_(queue),
      crowd_(plan.rows, plan.space),
      index_(writer, budget, plan.space,
             plan.rows.first(std::min(kIndexTrials, plan.rows.size()))) {}

void TrexPacker::add(const Tree& tree) {
  const size_t cell_size = plan_.comparison.cell_size;
  CutTree cut =
      writer_.cut(tree, {cell_size, canopy_limit(tree, cell_size, writer_.options().block_size)});
  budget_.grow(memory_, 3 * (trees_.size() + 1) * sizeof(TreeEntry), "the directory");
  const CellMap map = map_cells(tree, cut.plans, plan_.space, crowd_, budget_);
  const uint32_t top = cut.plans.size() - 1;
  index_.measure(map.regions, top);

  const auto key_of = [&](uint32_t cell) {
    const uint64_t name = name_of(trees_.size(), cell);
    return cell == top ? Key{kTopStage, 0, name}
                       : Key{cut.plans[cell].level, map.places[cell], name};
  };
  for (uint32_t cell = 0; cell <= top; ++cell) {
    EncodedCell encoded = cut.encoder.encode(cut.plans[cell]);
    cut.encoder.placed(cut.plans[cell], {.offset_low = cell});  // until it has a place
    cut.entry.footprint += writer_.add_notes(encoded);
    std::span regions(std::ranges::lower_bound(map.regions, cell, {}, &Region::cell),
                      std::ranges::upper_bound(map.regions, cell, {}, &Region::cell));
    if (cell == top) {
      for (const Region& region : std::exchange(regions, {})) queue_box(trees_.size(), region, {});
    }
    const Waiting waiting{key_of(map.parents[cell]), regions.size()};
    Key key = key_of(cell);
    key[2] |= 1;
    queue_.push(key, {bytes_of(waiting), std::as_bytes(regions), encoded.bytes});
  }
  trees_.push_back(cut.entry);
}

void TrexPacker::queue_box(uint32_t tree, const Region& region, const Ref& cell) {
  queue_.push({kBoxStage, region.place, name_of(tree, region.node)},
              {bytes_of(region.box), bytes_of(BoxTarget{tree, cell})});
}

void TrexPacker::write_cell(const Key& key, Bytes record) {
  const auto waiting = load<Waiting>(record.data());
  const Bytes regions = record.subspan(sizeof(Waiting), waiting.regions * sizeof(Region));
  Buffer cell(regions.end(), record.end());
  const auto header = load<CellHeader>(cell.data());
  std::ranges::sort(exits_, {}, &Exit::cell);
  for (size_t e = 0; e < header.exits; ++e) {
    std::byte* exit = &cell[header.exits_offset() + e * sizeof(Ref)];
    const auto child =
        std::ranges::lower_bound(exits_, load<Ref>(exit).offset_low, {}, &Exit::cell);
    std::memcpy(exit, &child->ref, sizeof(Ref));
  }
  exits_.clear();

  const Ref ref = writer_.container().add_unit(writer_.seal(std::move(cell)));
  TreeEntry& tree = trees_[tree_in(key[2])];
  tree.footprint += ref.size();
  if (key[0] == kTopStage) {
    tree.root = ref;
    return;
  }
  queue_.push(waiting.parent, {bytes_of(Exit{cell_in(key[2]), ref})});
  for (size_t r = 0; r < waiting.regions; ++r) {
    queue_box(tree_in(key[2]), load<Region>(regions.data(), r), ref);
  }
}

void TrexPacker::finish(const Schema& schema) {
  Buffer record;
  std::optional<Key> key = queue_.pop(record);
  const auto drain_before = [&](const auto& is_end) {
    for (; key && !is_end((*key)[0]); key = queue_.pop(record)) {
      if ((*key)[0] == kBoxStage) {
        index_.add(load<Box>(record.data()), load<BoxTarget>(&record[sizeof(Box)]));
      } else if (((*key)[2] & 1) == 0) {
        exits_.push_back(load<Exit>(record.data()));
      } else {
        write_cell(*key, record);
      }
    }
  };
  drain_before([](uint64_t stage) { return stage == kTopStage; });
  index_.finish();
  writer_.container().start_tail();
  drain_before([](uint64_t) { return false; });

  // Each level of the canopy lies as the cells do, and the tops are one more read.
  uint32_t levels = 1;
  for (const TreeEntry& tree : trees_) levels = std::max(levels, tree.levels);
  Totals& totals = writer_.totals();
  totals.layout = Layout::kTrex;
  totals.cell_size = plan_.comparison.cell_size;
  totals.reads_per_row = plan_.reads_per_row;
  totals.cold_reads_per_row = 1 + (levels - 1) * plan_.reads_per_row;
  for (size_t first = 0; first < trees_.size(); first += kTreesPerPage) {
    writer_.add_page(
        std::span(trees_).subspan(first, std::min<size_t>(kTreesPerPage, trees_.size() - first)));
  }
  writer_.finish(schema);
}

}  // namespace deepwood
