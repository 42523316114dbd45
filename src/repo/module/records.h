#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/error.h"
#include "io/published.h"
#include "layout/format/format.h"
#include "src/repo/module/pages.h"

// The catalogue's keys and values, exactly as docs/repository.md gives them. None has padding.
namespace deepwood::repo {

inline constexpr std::string_view kCountersKey = "counters";
inline constexpr std::string_view kModelKeys = "model/";      // the last number that it gave out
inline constexpr std::string_view kTagKeys = "tag/";          // the number of a version
inline constexpr std::string_view kVersionKeys = "version/";  // Version
inline constexpr std::string_view kPackKeys = "pack/";        // Pack
inline constexpr std::string_view kTreeKeys = "tree/";        // StoredTree
inline constexpr std::string_view kPendingKeys = "pending/";  // nothing: it is yet to be published

inline std::string key_of(std::string_view kind, std::string_view name) {
  return std::string(kind).append(name);
}
inline std::string key_of(const Selector& selector) {
  return key_of(selector.number() ? kVersionKeys : kTagKeys, selector.text());
}
inline std::string pack_key(uint64_t pack) { return key_of(kPackKeys, std::to_string(pack)); }

struct Counters {
  uint64_t packs = 0;   // that were ever made
  uint64_t volume = 1;  // the one being filled
};

// A fixed record, and any number of others after it.
template <class Head, class Item>
struct Listing {
  Head head;
  std::vector<Item> items;
};

// A pack is what one addition stored: the whole of a .wood file, or all that it did not borrow. It
// keeps that file's offsets, and its trees keep that file's numbers for slots and leaves.
struct PackFacts {
  Totals totals;  // of its own trees
  Section schema;
  Section dictionary;
};
using Pack = Listing<PackFacts, Splice>;

// Pages of a pack, at their place in a version's file.
struct Loan {
  uint64_t offset = 0;
  uint64_t pack = 0;
  Pages pages;
};
using Version = Listing<VersionFacts, Loan>;

struct StoredTree {
  uint64_t pack = 0;
  uint64_t entry = 0;          // the offset of its entry in the directory
  std::array<Pages, 3> cells;  // its top cell; that cell's notes; all else

  std::array<Pages, 4> pages() const {
    return {cells[0], cells[1], cells[2], Pages::holding(entry, sizeof(TreeEntry))};
  }
  bool lies_in(const Pack& its_pack) const {
    std::vector<Splice> found;
    return std::ranges::all_of(pages(),
                               [&](Pages run) { return select(its_pack.items, run, found); });
  }
};
static_assert(sizeof(PackFacts) == 160 && sizeof(Loan) == 24 && sizeof(StoredTree) == 40);

template <class Record>
std::string to_value(const Record& record) {
  if constexpr (std::is_trivially_copyable_v<Record>) {
    return {reinterpret_cast<const char*>(&record), sizeof(record)};
  } else {
    std::string value = to_value(record.head);
    for (const auto& item : record.items) value += to_value(item);
    return value;
  }
}

template <class Record>
Record from_value(std::string_view value) {
  Record record{};
  if constexpr (std::is_trivially_copyable_v<Record>) {
    if (value.size() != sizeof(record)) {
      fail(ErrorKind::kDamaged, "a record of the repository's catalogue is malformed");
    }
    std::memcpy(&record, value.data(), sizeof(record));
  } else {
    using Item = typename decltype(record.items)::value_type;
    record.head = from_value<decltype(record.head)>(value.substr(0, sizeof(record.head)));
    for (size_t at = sizeof(record.head); at < value.size(); at += sizeof(Item)) {
      record.items.push_back(from_value<Item>(value.substr(at, sizeof(Item))));
    }
  }
  return record;
}

}  // namespace deepwood::repo
