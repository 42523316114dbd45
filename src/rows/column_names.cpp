#include "src/rows/column_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "io/base/error.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

using Names = std::span<const std::string_view>;

// From the strictest comparison to the loosest.
enum class Likeness : uint8_t { kExact, kRewritten, kFolded };

std::string comparable(std::string_view name, Likeness likeness, bool rewritten) {
  if (likeness == Likeness::kExact) return std::string(name);
  std::string result = likeness == Likeness::kFolded ? folded(name) : std::string(name);
  if (!rewritten) return result;
  std::ranges::replace_if(
      result,
      [](char c) {
        return trimmed({&c, 1}).empty();
      },
      '_');
  return result;
}

struct Match {
  uint32_t position = kAbsentColumn;
  uint32_t rival = kAbsentColumn;  // another position that suits as well
};

std::vector<Match> match_by_name(const Schema& schema, Names names) {
  std::vector<Match> matches(schema.columns.size());
  std::vector<bool> taken(names.size());
  const bool rewritten = schema.input.names_were_rewritten;
  for (const Likeness likeness : {Likeness::kExact, Likeness::kRewritten, Likeness::kFolded}) {
    struct Group {
      std::vector<uint32_t> columns;
      std::vector<uint32_t> positions;
    };
    std::map<std::string, Group> groups;
    for (uint32_t column = 0; column < matches.size(); ++column) {
      if (matches[column].position != kAbsentColumn) continue;
      groups[comparable(schema.columns[column].name, likeness, rewritten)].columns.push_back(
          column);
    }
    for (uint32_t position = 0; position < names.size() && !groups.empty(); ++position) {
      if (taken[position]) continue;
      const auto group = groups.find(comparable(names[position], likeness, rewritten));
      if (group != groups.end()) group->second.positions.push_back(position);
    }
    for (const auto& [name, group] : groups) {
      // One name that two of the model's columns could be is neither's.
      if (group.columns.size() > 1 || group.positions.empty()) continue;
      Match& match = matches[group.columns[0]];
      match.position = group.positions[0];
      if (group.positions.size() > 1) match.rival = group.positions[1];
      for (const uint32_t position : group.positions) taken[position] = true;
    }
  }
  return matches;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (c != b[j - 1] ? 1 : 0);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string near_miss(std::string_view wanted, Names names, std::span<const Match> matches) {
  constexpr size_t kCompared = 64;
  std::vector<bool> taken(names.size());
  for (const Match& match : matches) {
    if (match.position != kAbsentColumn) taken[match.position] = true;
  }
  const std::string target = folded(wanted.substr(0, kCompared));
  size_t best = target.size() / 3 + 1;
  std::string suggestion;
  for (size_t position = 0; position < names.size(); ++position) {
    if (taken[position]) continue;
    const size_t distance = edit_distance(target, folded(names[position].substr(0, kCompared)));
    if (distance >= best) continue;
    best = distance;
    suggestion = fmt::format("; is it {}? If so, rename it", quoted_text(names[position]));
  }
  return suggestion;
}

[[noreturn]] void fail_absent(const Schema& schema, Names names, std::span<const Match> matches,
                              std::span<const uint32_t> absent) {
  constexpr size_t kListed = 5;
  std::string list;
  for (const uint32_t column : absent.first(std::min(absent.size(), kListed))) {
    list += (list.empty() ? "" : ", ") + quoted_text(schema.columns[column].name);
  }
  if (absent.size() > kListed) list += fmt::format(" and {} more", absent.size() - kListed);
  const std::string& first = schema.columns[absent[0]].name;
  fail(ErrorKind::kBadRows, "the rows lack the column{} {}, which the model needs{}",
       absent.size() > 1 ? "s" : "", list,
       absent.size() > 1 ? "" : near_miss(first, names, matches));
}

std::vector<uint32_t> by_position(const Schema& schema, size_t given) {
  if (given != schema.columns.size()) {
    fail(ErrorKind::kBadRows,
         "the rows have {} columns, but the model takes {}; without names on both sides, columns "
         "match by position",
         given, schema.columns.size());
  }
  std::vector<uint32_t> positions(given);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

bool any_name(const Schema& schema) {
  return std::ranges::any_of(schema.columns, [](const Column& c) { return !c.name.empty(); });
}

size_t count_found(std::span<const Match> matches) {
  return std::ranges::count_if(matches, [](const Match& m) { return m.position != kAbsentColumn; });
}

}  // namespace

std::vector<uint32_t> match_columns(const Schema& schema, Names names) {
  if (std::ranges::equal(names, schema.columns, {}, {}, &Column::name) || !any_name(schema) ||
      std::ranges::all_of(names, &std::string_view::empty)) {
    return by_position(schema, names.size());
  }
  const std::vector<Match> matches = match_by_name(schema, names);
  if (!has_column_names(schema) && count_found(matches) == 0) {
    return by_position(schema, names.size());
  }
  const std::vector<bool> used = used_columns(schema);
  std::vector<uint32_t> positions;
  std::vector<uint32_t> absent;
  for (uint32_t column = 0; column < matches.size(); ++column) {
    const Match& match = matches[column];
    positions.push_back(match.position);
    if (!used[column]) continue;
    if (match.position == kAbsentColumn) absent.push_back(column);
    if (match.rival != kAbsentColumn) {
      fail(ErrorKind::kBadRows, "the model's {} is in the rows twice, as {} and {}; remove one",
           describe_column(schema, column), quoted_text(names[match.position]),
           quoted_text(names[match.rival]));
    }
  }
  if (!absent.empty()) fail_absent(schema, names, matches, absent);
  return positions;
}

size_t count_named_columns(const Schema& schema, Names names) {
  return any_name(schema) ? count_found(match_by_name(schema, names)) : 0;
}

bool has_column_names(const Schema& schema) {
  const auto invented = [&](std::string_view prefix) {
    for (size_t column = 0; column < schema.columns.size(); ++column) {
      if (schema.columns[column].name != fmt::format("{}{}", prefix, column)) return false;
    }
    return true;
  };
  return any_name(schema) && !invented("Column_") && !invented("f") && !invented("");
}

std::vector<bool> used_columns(const Schema& schema) {
  std::vector<bool> used(schema.columns.size());
  for (const Slot& slot : schema.slots) {
    if (slot.kind != SlotKind::kCounter) used[slot.source] = true;
  }
  for (const Counter& counter : schema.counters) {
    for (const CounterPart& part : counter.parts) used[part.column] = true;
  }
  for (const uint32_t column : schema.raw_columns) used[column] = true;
  return used;
}

std::string describe_column(const Schema& schema, size_t column) {
  const std::string& name = schema.columns[column].name;
  return "column " + (name.empty() ? std::to_string(column) : quoted_text(name));
}

}  // namespace deepwood
