#include "src/repo/module/inventory.h"

#include <map>

#include "layout/read/tree_reader.h"
#include "src/repo/module/merkle.h"

namespace deepwood::repo {
namespace {

// For a tree's key and place, and for all that adding it goes on to hold about it.
constexpr size_t kBookkeeping = 640;

std::array<Pages, 3> pages_of(std::span<const CellRoot> cells) {
  const auto holding = [](const Ref& ref) { return Pages::holding(ref.offset(), ref.size()); };
  std::array<Pages, 3> pages = {holding(cells[0].ref), holding(cells[0].notes)};
  for (const CellRoot& cell : cells.subspan(1)) {
    pages[2].cover(holding(cell.ref));
    pages[2].cover(holding(cell.notes));
  }
  return pages;
}

}  // namespace

std::vector<uint64_t> entry_offsets(std::span<const Ref> pages) {
  std::vector<uint64_t> offsets;
  for (const Ref& page : pages) {
    for (size_t at = 0; at < page.size(); at += sizeof(TreeEntry)) {
      offsets.push_back(page.offset() + at);
    }
  }
  return offsets;
}

Inventory::Inventory(std::unique_ptr<BlockSource> source, Budget& budget,
                     const std::function<void()>& poll) {
  const std::string name = source->name();
  try {
    file_ = std::make_unique<WoodFile>(std::move(source), budget);
    memory_ = budget.reserve(file_->memory_size() + file_->totals().trees * kBookkeeping,
                             "the list of a model's trees");
    file_->check_id([&](double) { poll(); });
    read_all(poll);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged || std::string_view(error.what()).starts_with(name))
      throw;
    fail(ErrorKind::kDamaged, "{} is damaged: {}", name, error.what());
  }
}

void Inventory::read_all(const std::function<void()>& poll) {
  const WoodFile& file = *file_;
  file.tables();
  Sha256 root;
  {
    const uint64_t size = file.section_size(SectionType::kSchema);
    const Reservation memory = file.budget().reserve(size, "the model's names and tables");
    root.add(bytes_of('M'));
    root.add(bytes_of(size));
    root.add(file.read_section(SectionType::kSchema));
  }

  const size_t reading = memory_to_read_trees(file, Notes::kRead);
  Reservation memory = file.budget().reserve(reading, "reading a tree");
  const std::vector<uint64_t> entries = entry_offsets(file.pages());
  TreeHasher hasher(file.schema());
  std::map<Digest, uint32_t> copies;
  std::vector<CellRoot> cells;
  const auto take = [&](const Tree& tree) {
    poll();
    const Digest hash = hasher.hash(tree);
    file.budget().grow(memory, reading + hasher.memory_size(), "hashing a tree");
    root.add(bytes_of(std::array{tree.role.forest, tree.role.output, tree.role.width}));
    root.add(bytes_of(tree.role.weight));
    root.add(bytes_of(hash));
    // No two trees of one file may lie in the same bytes, so repeats are numbered.
    keys_.push_back(key_of(
        kTreeKeys, to_value(hash) + to_value(copies[hash]++) + to_value(file.totals().compressed)));
    places_.push_back({0, entries[places_.size()], pages_of(cells)});
  };
  read_trees(file, Notes::kRead, take, &cells);
  hash_ = root.finish();
}

}  // namespace deepwood::repo
