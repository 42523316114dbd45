#include "layout/read/tree_reader.h"

#include <algorithm>

#include "io/base/error.h"
#include "layout/format/cell.h"
#include "layout/format/notes.h"
#include "layout/read/unit_reader.h"

namespace deepwood {
namespace {

void require(bool holds) {
  if (!holds) fail(ErrorKind::kDamaged, "a tree does not match its entry in the directory");
}

struct Record {
  Ref ref;
  uint32_t tree = 0;  // in the batch
  uint32_t first_child = 0;
  Bytes cell;
  Bytes notes;  // as stored
  // Its run of the tree's decoded notes.
  uint32_t next_note = 0;
  uint32_t note_end = 0;
};

size_t batch_bytes(const TreeEntry& tree, Notes notes) {
  return tree.bytes + (notes == Notes::kRead ? tree.footprint : 0) +
         tree.cells * 2 * (sizeof(Record) + sizeof(Extent));
}

// Trees are fetched together up to this size. T-REX scatters a tree's cells, so a batch is a sweep
// of the file, and there should be few.
size_t batch_limit(const WoodFile& file, Notes notes) {
  constexpr size_t kLeast = size_t{128} << 10;
  const bool is_scattered = file.totals().layout == Layout::kTrex;
  if (!is_scattered && !file.is_distant()) return kLeast;
  size_t wanted = 0;
  for (const TreeEntry& tree : file.tables().trees) wanted += batch_bytes(tree, notes);
  if (!file.is_distant()) wanted /= 4;
  if (!is_scattered) wanted = std::min(wanted, size_t{16} << 20);
  return std::max(std::min(wanted, file.budget().limit() / 8), kLeast);
}

size_t staging_for(const WoodFile& file) {
  const uint64_t size = file.header().file_size;
  const size_t ample = file.is_distant()
                           ? std::min({size, file.budget().limit() / 16, size_t{8} << 20})
                           : std::min(size / 8, size_t{1} << 20);
  return std::max({UnitReader::least_staging(file), ample, size_t{64} << 10});
}

class TreeReader {
 public:
  TreeReader(const WoodFile& file, Notes notes)
      : file_(file), notes_(notes), units_(file, staging_for(file)) {}

  // Fetches all of these trees' cells, a level at a time.
  void fetch(std::span<const TreeEntry> trees, size_t bytes) {
    unclaimed_.assign(trees.begin(), trees.end());
    records_.clear();
    store_.clear();
    store_.reserve(bytes);  // never outgrown, so spans into it last
    for (uint32_t t = 0; t < trees.size(); ++t) add_record(trees[t].root, t);
    for (size_t done = 0; done < records_.size();) {
      const size_t end = records_.size();
      for (size_t i = done; i < end; ++i) units_.want(records_[i].ref, i);
      units_.fetch([&](uint32_t i, Bytes stored) {
        Record& record = records_[i];
        record.cell = keep(units_.open_cell(record.ref, stored), unclaimed_[record.tree].bytes);
      });
      for (; done < end; ++done) add_children(done, trees[records_[done].tree]);
    }
    if (notes_ == Notes::kSkip) return;
    for (size_t i = 0; i < records_.size(); ++i) {
      const CellHeader header = Cell(records_[i].cell).header();
      if (header.exits <= header.splits) units_.want(header.notes, i);
    }
    units_.fetch([&](uint32_t i, Bytes stored) {
      records_[i].notes = keep(stored, unclaimed_[records_[i].tree].footprint);
    });
  }

  const Tree& decode(uint32_t index, const TreeEntry& entry, std::vector<CellRoot>* cells) {
    if (cells != nullptr) cells->clear();
    tree_.clear();
    tree_.role = entry.role();
    tree_.reserve(entry.splits, entry.terms, entry.set_codes);
    tree_.nodes.resize(2 * size_t{entry.splits} + 1);
    note_ids_.clear();
    note_covers_.clear();
    uint32_t nodes = 1;
    uint32_t leaves = 0;
    stack_.assign(1, {index, 0, 0});
    uint32_t current = index;
    Cell cell(records_[index].cell);
    while (!stack_.empty()) {
      Place at = stack_.back();
      stack_.pop_back();
      if (at.record != current) cell = Cell(records_[current = at.record].cell);
      if (cells != nullptr && at.node == 0) {
        cells->push_back({at.to, records_[current].ref, cell.header().notes});
      }
      for (; cell.is_split(at.node); nodes += 2) {
        require(nodes < tree_.nodes.size());
        const uint32_t split = cell.splits_before(at.node);
        tree_.nodes[at.to] = {threshold(cell, split, entry), nodes, cell.test(split)};
        stack_.push_back({current, 2 * split + 2, nodes + 1});
        at = {current, 2 * split + 1, nodes};
      }
      const uint32_t target = cell.target(cell.terminal(at.node));
      if (target < cell.header().exits) {
        stack_.push_back({records_[current].first_child + target, 0, at.to});
      } else {
        tree_.nodes[at.to].test = leaves++;
        add_leaf(cell.leaf(target, file_.tables().dictionary), entry);
        if (notes_ == Notes::kRead) add_note(records_[current], cell.header(), entry);
      }
    }
    require(nodes == tree_.nodes.size() && is_symmetric(tree_) == (entry.symmetric != 0));
    return tree_;
  }

 private:
  struct Place {
    uint32_t record;
    uint32_t node;  // in the cell
    uint32_t to;    // in the tree
  };

  template <class Count>
  static void claim(Count& unclaimed, size_t amount) {
    require(amount <= unclaimed);
    unclaimed -= amount;
  }

  Bytes keep(Bytes bytes, uint64_t& unclaimed) {
    claim(unclaimed, bytes.size());
    append(store_, bytes);
    return Bytes(store_).last(bytes.size());
  }

  void add_record(const Ref& ref, uint32_t tree) {
    claim(unclaimed_[tree].cells, 1);
    claim(unclaimed_[tree].footprint, ref.size());
    Record& record = records_.emplace_back();
    record.ref = ref;
    record.tree = tree;
  }

  void add_children(size_t parent, const TreeEntry& entry) {
    const Cell cell(records_[parent].cell);
    cell.require_leaves(entry.leaf_kind);
    records_[parent].first_child = records_.size();
    for (uint32_t e = 0; e < cell.header().exits; ++e)
      add_record(cell.exit(e), records_[parent].tree);
  }

  int64_t threshold(const Cell& cell, uint32_t split, const TreeEntry& entry) {
    const int64_t stored = file_.schema().keys == Precision::kFloat32
                               ? cell.threshold<int32_t>(split)
                               : cell.threshold<int64_t>(split);
    if ((cell.test(split) & kSetTest) == 0) return stored;
    const int64_t position = std::ssize(tree_.sets);
    append_codes(cell.sets() + stored * sizeof(uint32_t), entry.set_codes, tree_.sets);
    return position;
  }

  void add_leaf(const Cell::Leaf& leaf, const TreeEntry& entry) {
    if (entry.leaf_kind == LeafKind::kScalar) {
      tree_.values.push_back(leaf.table.value(leaf.index));
      return;
    }
    const StoredTerms terms = leaf.table.terms(leaf.index);
    require_terms(terms, entry, file_.schema());
    require(tree_.terms.size() + terms.size() <= entry.terms);
    for (size_t i = 0; i < terms.size(); ++i) tree_.terms.push_back(terms[i]);
    tree_.term_ends.push_back(tree_.terms.size());
  }

  void add_note(Record& record, const CellHeader& header, const TreeEntry& entry) {
    if (record.note_end == 0) {
      record.next_note = note_ids_.size();
      record.note_end = record.next_note + header.splits + 1 - header.exits;
      require(!record.notes.empty() && record.note_end <= entry.splits + 1);
      note_ids_.resize(record.note_end);
      note_covers_.resize(record.note_end);
      decode_notes(units_.open_notes(header.notes, record.notes),
                   std::span(note_ids_).subspan(record.next_note),
                   std::span(note_covers_).subspan(record.next_note));
    }
    require(record.next_note < record.note_end);
    tree_.ids.push_back(note_ids_[record.next_note]);
    tree_.covers.push_back(note_covers_[record.next_note++]);
  }

  const WoodFile& file_;
  Notes notes_;
  UnitReader units_;
  std::vector<TreeEntry> unclaimed_;  // what each entry allows that has not been met yet
  std::vector<Record> records_;       // the roots first; a cell's children lie together
  Buffer store_;
  std::vector<Place> stack_;
  std::vector<uint32_t> note_ids_;
  std::vector<double> note_covers_;
  Tree tree_;
};

}  // namespace

size_t memory_to_read_trees(const WoodFile& file, Notes notes) {
  size_t batch = batch_limit(file, notes);
  TreeEntry most;
  for (const TreeEntry& tree : file.tables().trees) {
    batch = std::max(batch, batch_bytes(tree, notes));
    most.splits = std::max(most.splits, tree.splits);
    most.terms = std::max(most.terms, tree.terms);
    most.set_codes = std::max(most.set_codes, tree.set_codes);
  }
  const size_t decoded_notes = notes == Notes::kRead ? size_t{most.splits} * 24 : 0;
  return staging_for(file) + UnitReader::overhead(file, notes == Notes::kRead) + batch +
         Tree::memory_size(most.splits, most.terms, most.set_codes) + decoded_notes;
}

void read_trees(const WoodFile& file, Notes notes, const std::function<void(const Tree&)>& take,
                std::vector<CellRoot>* cells) {
  std::span<const TreeEntry> rest = file.tables().trees;
  TreeReader reader(file, notes);
  const size_t limit = batch_limit(file, notes);
  while (!rest.empty()) {
    size_t count = 1;
    size_t bytes = batch_bytes(rest[0], notes);
    for (; count < rest.size() && bytes + batch_bytes(rest[count], notes) <= limit; ++count) {
      bytes += batch_bytes(rest[count], notes);
    }
    reader.fetch(rest.first(count), bytes);
    for (uint32_t t = 0; t < count; ++t) take(reader.decode(t, rest[t], cells));
    rest = rest.subspan(count);
  }
}

void read_tree(const WoodFile& file, size_t number, const std::function<void(const Tree&)>& take) {
  const TreeEntry& entry = file.tables().trees.at(number);
  TreeReader reader(file, Notes::kRead);
  reader.fetch({&entry, 1}, batch_bytes(entry, Notes::kRead));
  take(reader.decode(0, entry, nullptr));
}

}  // namespace deepwood
