#include "src/repo/module/lenders.h"

#include <algorithm>
#include <map>

#include "io/read_range.h"
#include "layout/format/archive.h"
#include "layout/format/checksum.h"
#include "src/repo/module/merkle.h"

namespace deepwood::repo {
namespace {

// A few trees must not keep a large pack from being freed.
constexpr uint64_t kFreelyPinned = uint64_t{256} << 10;
constexpr uint64_t kMostPinnedPerByte = 16;

// The new number of each old label, or nothing if all that remain keep theirs.
template <class Number>
std::vector<Number> renumbering(std::span<const Digest> old,
                                const std::map<Digest, uint32_t>& now) {
  std::vector<Number> numbers(old.size());
  bool differs = false;
  for (size_t i = 0; i < old.size(); ++i) {
    const auto found = now.find(old[i]);
    if (found == now.end()) continue;
    numbers[i] = found->second;
    differs = differs || found->second != i;
  }
  return differs ? numbers : std::vector<Number>();
}

std::map<Digest, uint32_t> by_label(std::span<const Digest> labels) {
  std::map<Digest, uint32_t> numbers;
  for (const Digest& label : labels) numbers.emplace(label, numbers.size());
  return numbers;
}

Tree leaves_of(const LeafTable& table, LeafKind kind, std::span<const uint16_t> raw_columns) {
  Tree leaves;
  leaves.role.leaf_kind = kind;
  for (uint32_t leaf = 0; leaf < table.count; ++leaf) {
    if (kind == LeafKind::kScalar) {
      leaves.values.push_back(table.value(leaf));
      continue;
    }
    const StoredTerms terms = table.terms(leaf);
    for (size_t i = 0; i < terms.size(); ++i) {
      Term& term = leaves.terms.emplace_back(terms[i]);
      if (i >= 2 && term.index < raw_columns.size()) term.index = raw_columns[term.index];
    }
    leaves.term_ends.push_back(leaves.terms.size());
  }
  return leaves;
}

// Works out how a pack's numbers become the new version's.
class Negotiator {
 public:
  Negotiator(const Store& store, const Schema& schema, Dictionary& dictionary)
      : store_(store), dictionary_(dictionary) {
    const Labels labels(schema);
    slots_ = by_label(labels.slots);
    raw_columns_ = by_label(labels.raw_columns);
  }

  // False if its trees are better stored again.
  bool settle(Lender& lender) {
    lender.facts = store_.pack(lender.number).head;
    const auto source = store_.open_pack(lender.number);
    std::vector<Pages> pages;
    for (Lender::Lent& lent : lender.trees) {
      lent.entry = load<TreeEntry>(read_range(*source, lent.place.entry, sizeof(TreeEntry)).data());
      std::ranges::copy(lent.place.pages(), std::back_inserter(pages));
    }
    lender.pages = merged(std::move(pages));
    if (total_size(lender.pages) > kFreelyPinned + kMostPinnedPerByte * lender.footprint())
      return false;

    const Labels labels = read_labels(*source, lender.facts.schema);
    lender.part.slots = renumbering<uint32_t>(labels.slots, slots_);
    if (lends(lender, LeafKind::kLinear)) {
      lender.part.raw_columns = renumbering<uint16_t>(labels.raw_columns, raw_columns_);
      if (!lender.part.raw_columns.empty() && lends(lender, LeafKind::kVector)) return false;
    }
    return adopt_dictionary(lender, read_checked(*source, lender.facts.dictionary));
  }

 private:
  static bool lends(const Lender& lender, LeafKind kind) {
    return std::ranges::any_of(
        lender.trees, [&](const Lender::Lent& lent) { return lent.entry.leaf_kind == kind; });
  }

  Buffer read_checked(BlockSource& source, const Section& section) {
    store_.budget().grow(memory_, kRangeStaging + 4 * size_t{section.size},
                         "an earlier version's tables");
    // An empty one may lie past what is left of the pack.
    Buffer bytes = section.size == 0 ? Buffer() : read_range(source, section.offset, section.size);
    if (checksum(bytes, section.offset) != section.checksum) {
      fail(ErrorKind::kDamaged, "{} is damaged: a section fails its checksum", source.name());
    }
    return bytes;
  }

  Labels read_labels(BlockSource& source, const Section& section) {
    Schema schema;
    size_t held = section.size;
    Decoder(read_checked(source, section), [&](size_t bytes) {
      store_.budget().grow(memory_, held += bytes, "an earlier version's tables");
    }).decode_all(schema);
    validate(schema);
    return Labels(schema);
  }

  bool adopt_dictionary(Lender& lender, Bytes stored) {
    const LeafTable table{static_cast<LeafFormat>(lender.facts.totals.dictionary_format),
                          lender.facts.totals.dictionary_leaves, stored.data()};
    table.validate(stored.size());
    const LeafKind kind = table.format != LeafFormat::kTerms ? LeafKind::kScalar
                          : lends(lender, LeafKind::kLinear) ? LeafKind::kLinear
                                                             : LeafKind::kVector;
    if (!lends(lender, kind)) return true;
    std::vector<uint16_t>& places = lender.part.leaves;
    if (!dictionary_.adopt(leaves_of(table, kind, lender.part.raw_columns), places)) return false;
    size_t next = 0;
    if (std::ranges::all_of(places, [&](uint16_t place) { return place == next++; })) places = {};
    return true;
  }

  const Store& store_;
  Dictionary& dictionary_;
  Reservation memory_;
  std::map<Digest, uint32_t> slots_;
  std::map<Digest, uint32_t> raw_columns_;
};

}  // namespace

uint64_t Lender::footprint() const {
  uint64_t bytes = 0;
  for (const Lent& lent : trees) bytes += lent.entry.footprint;
  return bytes;
}

std::vector<Lender> find_lenders(const Store& store, const Inventory& model, Dictionary& dictionary,
                                 Reservation& memory) {
  std::map<uint64_t, Lender> candidates;
  for (uint32_t tree = 0; tree < model.keys().size(); ++tree) {
    if (const auto place = store.find<StoredTree>(model.keys()[tree])) {
      candidates[place->pack].trees.push_back({tree, *place, {}});
    }
  }
  std::vector<Lender> lenders;
  Negotiator negotiator(store, model.file().schema(), dictionary);
  for (auto& [number, lender] : candidates) {
    store.access().poll();
    lender.number = number;
    if (!negotiator.settle(lender)) continue;
    // Each is copied twice on its way into the file.
    store.budget().grow(memory, memory.size() + 3 * encoded(lender.part).size(),
                        "the numbering of earlier versions");
    lenders.push_back(std::move(lender));
  }
  return lenders;
}

}  // namespace deepwood::repo
