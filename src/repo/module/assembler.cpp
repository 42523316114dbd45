#include "src/repo/module/assembler.h"

#include <algorithm>

#include "io/read_range.h"
#include "layout/format/archive.h"
#include "layout/read/tree_reader.h"
#include "layout/write/blockset_packer.h"
#include "src/repo/module/lenders.h"

namespace deepwood::repo {
namespace {

// A pack keeps its offsets, and so needs no translation, if that leaves no wider a hole.
constexpr uint64_t kWidestHole = uint64_t{256} << 10;
// New trees lose the T-REX layout, which is not worth it for a smaller share of the file.
constexpr double kLeastShareOfTrex = 0.1;
constexpr size_t kLargeSection = 3 * kReadAlignment;
// A wide model's probes would outweigh a few new trees.
constexpr uint64_t kLeastProbeRoom = kReadAlignment;

uint64_t tree_bytes(const Totals& totals) {
  return totals.canopy_bytes + totals.cell_bytes + totals.note_bytes;
}

class Assembler {
 public:
  Assembler(const Store& store, const Inventory& model, AtomicFile& into)
      : store_(store),
        file_(model.file()),
        into_(into),
        writer_(into, store.budget(),
                {file_.totals().block_size, file_.totals().compressed != 0, {}}),
        entries_(file_.tables().trees),
        entry_offsets_(entries_.size()) {
    assembly_.is_borrowed.resize(entries_.size());
  }

  void borrow_for(const Inventory& model) {
    lenders_ = find_lenders(store_, model, writer_.dictionary(), memory_);
  }

  bool is_worthwhile() const {
    // A pack's cells are translated once at most.
    if (file_.section_size(SectionType::kParts) != 0) return true;
    if (file_.totals().layout != Layout::kTrex) return !lenders_.empty();
    size_t shared = 0;
    size_t all = 0;
    for (const TreeEntry& tree : entries_) all += tree.footprint;
    for (const Lender& lender : lenders_) {
      for (const Lender::Lent& lent : lender.trees) shared += entries_[lent.tree].footprint;
    }
    return static_cast<double>(shared) > kLeastShareOfTrex * static_cast<double>(all);
  }

  Assembly write() {
    place_lenders();
    pass_over_loans();
    write_new_trees();
    assembly_.own_totals = writer_.totals();
    for (const Lender& lender : lenders_) {
      for (const Lender::Lent& lent : lender.trees) enter(lender.part, lent);
      add_totals(lender);
    }
    write_directory();
    if (!parts_.empty())
      writer_.container().add_section(SectionType::kParts, true, encoded(parts_));
    finish();
    return std::move(assembly_);
  }

 private:
  void place_lenders() {
    uint64_t end = 0;
    for (Lender& lender : lenders_) {
      Part& part = lender.part;
      part.origin = lender.pages.front().offset();
      part.size = lender.pages.back().offset() + lender.pages.back().size() - part.origin;
      const bool stays = part.origin >= end && part.origin - end <= kWidestHole;
      part.offset = stays ? part.origin : std::max(end, kReadAlignment);
      end = part.offset + part.size;
      for (const Pages& run : lender.pages) {
        assembly_.loans.push_back({run.offset() - part.origin + part.offset, lender.number, run});
      }
      for (const Lender::Lent& lent : lender.trees) assembly_.is_borrowed[lent.tree] = true;
      if (!part.changes_nothing()) parts_.push_back(part);
    }
    assembly_.own_offset = end;
  }

  // The file's id covers them too.
  void pass_over_loans() {
    if (assembly_.loans.empty()) return;
    const Reservation staging = store_.budget().reserve(kRangeStaging, "reading shared trees");
    const auto borrowed =
        store_.open(store_.path(), assembly_.own_offset, {}, store_.locate(assembly_.loans));
    read_range(*borrowed, sizeof(Header), assembly_.own_offset - sizeof(Header), [&](Bytes bytes) {
      store_.access().poll();
      writer_.container().add_borrowed(bytes);
    });
    writer_.container().start_tail();
  }

  void write_new_trees() {
    const Reservation reading =
        store_.budget().reserve(memory_to_read_trees(file_, Notes::kRead), "reading a tree");
    BlocksetPacker packer(writer_);
    packer.begin(file_.schema().keys);
    std::vector<uint32_t> written;
    read_trees(file_, Notes::kRead, [&](const Tree& tree) {
      store_.access().poll();
      const uint32_t number = writer_.totals().trees;
      if (assembly_.is_borrowed[number]) return writer_.count(tree);
      written.push_back(number);
      packer.add(tree);
    });
    packer.flush_page();

    const std::vector<uint64_t> offsets = entry_offsets(writer_.pages());
    const auto own = store_.open_file(into_.readable_path());
    size_t next = 0;
    for (const Ref& page : writer_.pages()) {
      const Buffer bytes = read_range(*own, page.offset() - left_out(), page.size());
      for (size_t i = 0; i < page.size() / sizeof(TreeEntry); ++i, ++next) {
        entries_[written[next]] = load<TreeEntry>(bytes.data(), i);
        entry_offsets_[written[next]] = offsets[next];
      }
    }
  }

  // The pack's entry says how the tree is stored, and serves as it is unless more has changed.
  void enter(const Part& part, const Lender::Lent& lent) {
    TreeEntry& entry = entries_[lent.tree];
    const TreeEntry& stored = lent.entry;
    entry.root = part.from_origin(stored.root);
    entry.mean_depth = stored.mean_depth;
    entry.cells = stored.cells;
    entry.levels = stored.levels;
    entry.bytes = stored.bytes + part.growth() * (size_t{entry.splits} + entry.cells);
    entry.footprint = stored.footprint;
    if (std::ranges::equal(bytes_of(entry), bytes_of(stored))) {
      entry_offsets_[lent.tree] = lent.place.entry - part.origin + part.offset;
    }
  }

  // But for the largest unit, they only guide the planner, so a share of the pack's will do.
  void add_totals(const Lender& lender) {
    Totals& totals = writer_.totals();
    const Totals& pack = lender.facts.totals;
    const double share = std::min(
        1.0, static_cast<double>(lender.footprint()) / static_cast<double>(tree_bytes(pack)));
    for (const auto amount : {&Totals::canopy_cells, &Totals::canopy_bytes, &Totals::cell_bytes,
                              &Totals::note_bytes, &Totals::decoded_canopy_bytes}) {
      totals.*amount += static_cast<uint64_t>(share * static_cast<double>(pack.*amount));
    }
    for (const Lender::Lent& lent : lender.trees) totals.cells += lent.entry.cells;
    totals.reads_per_row += share * pack.reads_per_row;
    totals.cold_reads_per_row += share * pack.cold_reads_per_row;
    const size_t terminals = std::min<size_t>(pack.largest_unit / 2, kMaxCellSplits) + 1;
    const size_t largest = pack.largest_unit + lender.part.growth() * terminals;
    totals.largest_unit = std::clamp<size_t>(largest, totals.largest_unit, kMaxUnitSize);
  }

  // A page is any run of entries that lie together, so versions share those too.
  void write_directory() {
    for (size_t tree = 0; tree < entries_.size(); ++tree) {
      if (entry_offsets_[tree] != 0) continue;
      entry_offsets_[tree] = writer_.container().add_unit(bytes_of(entries_[tree])).offset();
    }
    writer_.pages().clear();
    for (size_t first = 0, end = 0; first < entries_.size(); first = end) {
      end = first + 1;
      while (end < entries_.size() && end - first < kTreesPerPage &&
             entry_offsets_[end] == entry_offsets_[end - 1] + sizeof(TreeEntry)) {
        ++end;
      }
      const std::span page = std::span(entries_).subspan(first, end - first);
      writer_.pages().push_back(make_ref(std::as_bytes(page), entry_offsets_[first]));
    }
  }

  // A large schema or dictionary mostly grows at its end, so it is laid out to have the same pages
  // as the newest lender's.
  void finish() {
    std::vector<Section> earlier;
    if (!lenders_.empty())
      earlier = {lenders_.back().facts.dictionary, lenders_.back().facts.schema};
    std::erase_if(earlier, [](const Section& section) { return section.size < kLargeSection; });
    for (const Section& section : earlier) writer_.container().align_like(section);
    writer_.finish(file_.schema(), std::max(kLeastProbeRoom, into_.size() / 16));
    assembly_.own_totals.dictionary_format = writer_.totals().dictionary_format;
    assembly_.own_totals.dictionary_leaves = writer_.totals().dictionary_leaves;
    for (const Section& section : earlier) find_repeats(lenders_.back().number, section);
    join(assembly_.repeats);
  }

  void find_repeats(uint64_t pack, const Section& old) {
    const auto own = store_.open_file(into_.readable_path());
    const auto header = load<Header>(read_range(*own, 0, sizeof(Header)).data());
    const Section& now = *std::ranges::find(header.sections, old.type, &Section::type);
    const std::vector<Splice> splices = store_.pack(pack).items;
    const auto source = store_.open_pack(pack);
    for (uint64_t at = -old.offset % kReadAlignment;
         at + kReadAlignment <= std::min(old.size, now.size); at += kReadAlignment) {
      if (read_range(*source, old.offset + at, kReadAlignment) ==
              read_range(*own, now.offset + at - left_out(), kReadAlignment) &&
          select(splices, Pages::holding(old.offset + at, kReadAlignment), assembly_.repeats)) {
        assembly_.repeats.back().offset = now.offset + at;
      }
    }
  }

  // How much earlier the file's own bytes lie in `into_`.
  uint64_t left_out() { return writer_.container().size() - into_.size(); }

  const Store& store_;
  const WoodFile& file_;
  AtomicFile& into_;
  ForestWriter writer_;
  Reservation memory_;
  std::vector<Lender> lenders_;
  std::vector<Part> parts_;
  Assembly assembly_;
  // By tree. An offset of 0 stands for an entry that is yet to be written.
  std::vector<TreeEntry> entries_;
  std::vector<uint64_t> entry_offsets_;
};

}  // namespace

std::optional<Assembly> assemble(const Store& store, const Inventory& model, bool borrows,
                                 AtomicFile& into) {
  Assembler assembler(store, model, into);
  if (borrows) assembler.borrow_for(model);
  if (!assembler.is_worthwhile()) return std::nullopt;
  return assembler.write();
}

}  // namespace deepwood::repo
