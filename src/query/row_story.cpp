#include "src/query/row_story.h"

#include <algorithm>
#include <cmath>

#include "accel/leaves.h"
#include "index/key.h"
#include "io/base/aligned_buffer.h"
#include "src/rows/cells.h"
#include "src/rows/column_names.h"
#include "src/rows/decode.h"
#include "src/rows/files/printable.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

constexpr size_t kListedCategories = 6;

// A view of each of the model's columns in the first row; one with no data, if the row has none.
std::vector<ColumnView> views_of(const Schema& schema, const Rows& row) {
  std::vector<ColumnView> views(schema.columns.size());
  const auto point = [&](size_t column, ValueType type, const void* data, ptrdiff_t offset) {
    views.at(column).type = type;
    views[column].data = static_cast<const std::byte*>(data) + offset;
    views[column].holds_codes = schema.input.arrays_hold_codes;
  };
  if (const auto* matrix = std::get_if<Matrix>(&row.data)) {
    for (ptrdiff_t column = 0; column < std::ssize(views); ++column) {
      point(column, matrix->type, matrix->data, column * matrix->column_stride);
    }
  } else if (const auto* sparse = std::get_if<SparseMatrix>(&row.data)) {
    const auto index = [&](const void* array, int64_t at) -> int64_t {
      return sparse->index_type == ValueType::kInt32 ? load_at<int32_t>(array, 4 * at)
                                                     : load_at<int64_t>(array, 8 * at);
    };
    for (int64_t at = index(sparse->row_starts, 0); at < index(sparse->row_starts, 1); ++at) {
      point(index(sparse->indices, at), sparse->type, sparse->values,
            at * number_size(sparse->type));
    }
  } else {
    const std::span<const ColumnView> given = std::get<Table>(row.data).columns;
    std::vector<std::string_view> names;
    for (const ColumnView& view : given) names.push_back(view.name);
    const std::vector<uint32_t> positions = match_columns(schema, names);
    for (size_t column = 0; column < views.size(); ++column) {
      if (positions[column] != kAbsentColumn) views[column] = given[positions[column]];
    }
  }
  return views;
}

std::string listed_category(const Column& column, double code) {
  if (code >= 0 && code < static_cast<double>(column.names.size())) {
    return quoted_text(column.names[static_cast<size_t>(code)]);
  }
  const bool listed = code >= 0 && code < static_cast<double>(column.values.size());
  return fmt::format("{}", listed ? column.values[static_cast<size_t>(code)] : code);
}

}  // namespace

RowStory::RowStory(const Schema& schema, const Rows& row, const RowOptions& options)
    : schema_(schema), cells_(schema.columns.size()) {
  const FeatureProgram program(schema);  // its own, so that its counts are this row's alone
  take_keys(program, row, options);
  const std::vector<uint64_t> unseen = program.unseen_counts();
  const std::vector<ColumnView> views = views_of(schema, row);
  const bool sparse = std::holds_alternative<SparseMatrix>(row.data);
  for (size_t column = 0; column < cells_.size(); ++column) {
    Cell& cell = cells_[column];
    const std::string& name = schema.columns[column].name;
    cell.name = name.empty() ? describe_column(schema, column) : printable(name);
    if (!program.uses(column)) {
      cell.flag = "not used";
    } else if (sparse && views[column].data == nullptr) {
      cell.given = "absent";
      if (schema.input.absent == Absent::kZero) cell.decoded.push_back('0');
      if (cell.decoded.empty()) cell.flag = "MISSING";
    } else {
      decode(column, views[column]);
    }
    if (unseen[column] > 0) cell.flag = "UNSEEN in training";
  }
  for (size_t number = 0; number < schema.slots.size(); ++number) {
    const Slot& slot = schema.slots[number];
    if (slot.kind == SlotKind::kCounter) continue;
    Cell& cell = cells_[slot.source];
    const bool missing = keyed_.keys[number] == kMissingKey<int64_t>;
    if (missing && cell.flag.empty()) cell.flag = "taken as MISSING";
    if (slot.transform == kNoTransform || slot.is_categorical() || missing) continue;
    const std::string after = " -> " + this->number(keyed_.keys[number]);
    if (!cell.decoded.ends_with(after)) cell.decoded += after;
  }
}

void RowStory::take_keys(const FeatureProgram& program, const Rows& row,
                         const RowOptions& options) {
  const FeatureProgram::Binding binding = program.bind(row, options);
  const AlignedBuffer keys(8 * schema_.slots.size() + 64);
  const AlignedBuffer scratch(program.scratch_size(binding, 1) + 64);
  keyed_.raw.resize(schema_.raw_columns.size());
  uint8_t bad = 0;
  program.run(binding, 0, 1, {keys.data(), schema_.slots.size(), 1, keyed_.raw.data()},
              scratch.data(), &bad);
  with_real(schema_.keys, [&]<class Real>(Real) {
    using Key = KeyOf<Real>;
    for (size_t slot = 0; slot < schema_.slots.size(); ++slot) {
      const auto key = load_at<Key>(keys.data(), slot * sizeof(Key));
      keyed_.keys.push_back(key == kMissingKey<Key> ? kMissingKey<int64_t> : key);
    }
  });
}

void RowStory::decode(size_t column, const ColumnView& view) {
  const Column& definition = schema_.columns[column];
  const Coder coder(definition, schema_.input);
  const Decoding decoding{coder, view};
  double value = 0;
  decoding.decode(0, 1, &value);
  Cell& cell = cells_[column];
  if (std::isnan(value) && (decoding.is_plain() || flaw_of(value) == Flaw::kMissing)) {
    cell.flag = "MISSING";
    return;
  }
  const std::string text = cell_text(view, 0);
  cell.given = is_text((view.dictionary != nullptr ? *view.dictionary : view).type)
                   ? quoted_text(text)
                   : text;
  if (std::isnan(value)) return;
  if (definition.coding == Coding::kHash) {
    cell.decoded = fmt::format("hash {}", value);
  } else if (definition.coding != Coding::kNumber) {
    cell.decoded = fmt::format("code {}", value);
    if (decoding.is_plain()) cell.decoded += ", " + listed_category(definition, value);
  } else {
    cell.decoded = with_real(schema_.keys, [&]<class Real>(Real) {
      return fmt::format("{}", static_cast<Real>(value));
    });
  }
}

std::string RowStory::number(int64_t key) const {
  return with_real(schema_.keys, [&]<class Real>(Real) {
    return fmt::format("{}", from_key(static_cast<KeyOf<Real>>(key)));
  });
}

std::string RowStory::subject(const Slot& slot) const {
  if (slot.kind != SlotKind::kCounter) {
    const bool changed = slot.transform != kNoTransform;
    return cells_[slot.source].name + (changed ? ", after the pipeline," : "");
  }
  std::string names;
  for (const CounterPart& part : schema_.counters[slot.source].parts) {
    names += (names.empty() ? "" : " and ") + cells_[part.column].name;
  }
  return "a statistic of " + names;
}

std::string RowStory::category(const Slot& slot, uint32_t code) const {
  const Column& column = schema_.columns[slot.source];
  if (slot.transform != kNoTransform) return fmt::format("category {}", code);
  const double value = code < slot.members.size() ? slot.members[code] : code;
  return column.coding == Coding::kHash ? fmt::format("hash {}", value)
                                        : listed_category(column, value);
}

std::string RowStory::step(const Tree& tree, const Node& node, bool right) const {
  const Slot& slot = schema_.slots[node.slot()];
  const int64_t key = keyed_.keys[node.slot()];
  std::string value = "missing";
  std::string test;
  if (node.is_set()) {
    const std::span<const uint32_t> codes = tree.set(node);
    for (const uint32_t code : codes.first(std::min(codes.size(), kListedCategories))) {
      test += (test.empty() ? "" : ", ") + category(slot, code);
    }
    if (codes.size() > kListedCategories)
      test += fmt::format(" and {} more", codes.size() - kListedCategories);
    test = fmt::format("{} {{{}}}", right ? "in" : "not in", test);
    if (key != kMissingKey<int64_t>) value = key < 0 ? "another category" : category(slot, key);
  } else {
    // A framework's x < t is stored as x <= the number before t, which has more digits.
    const std::string at = number(node.threshold);
    const std::string next =
        number(static_cast<int64_t>(static_cast<uint64_t>(node.threshold) + 1));
    const bool strict = next.size() < at.size() && next != "nan";
    test = strict ? (right ? "at least " : "below ") + next : (right ? "above " : "at most ") + at;
    if (key != kMissingKey<int64_t>) value = number(key);
  }
  return fmt::format("{} is {}, which {} {}", subject(slot), value,
                     key == kMissingKey<int64_t> ? "counts as" : "is", test);
}

std::vector<std::string> RowStory::path(const Tree& tree) const {
  const uint32_t leaf = find_leaf(tree, keyed_);
  const std::vector<LeafRange> ranges = leaf_ranges(tree);
  std::vector<std::string> lines;
  for (uint32_t at = 0; !tree.nodes[at].is_leaf();) {
    const bool right = leaf >= ranges[at].middle;
    lines.push_back(step(tree, tree.nodes[at], right));
    at = tree.nodes[at].left + (right ? 1 : 0);
  }
  const Forest& forest = schema_.forests[tree.role.forest];
  std::vector<double> sums(forest.base.size());
  add_tree(tree, keyed_, forest.sum, sums);
  std::string adds;
  for (size_t sum = 0; sum < sums.size(); ++sum) {
    if (sums[sum] == 0) continue;
    adds += fmt::format("{}{:.6g}", adds.empty() ? "" : ", ", sums[sum]);
    if (sums.size() > 1) adds += fmt::format(" to output {}", sum);
  }
  lines.push_back(fmt::format("leaf {} adds {}", tree.ids[leaf], adds.empty() ? "nothing" : adds));
  if (tree.covers[leaf] > 0)
    lines.back() += fmt::format("; its cover is {:.6g}", tree.covers[leaf]);
  return lines;
}

}  // namespace deepwood
