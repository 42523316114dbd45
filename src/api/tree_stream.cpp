#include "src/api/tree_stream.h"

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "src/api/boundary.h"

namespace deepwood::api {
namespace {

constexpr uint32_t kNoSlot = std::numeric_limits<uint32_t>::max();
constexpr size_t kMaxSetBytes = size_t{1} << 21;  // codes are below 2^24
constexpr size_t kMaxEntries = size_t{1} << 31;   // of one tree: leaf values, or codes in sets

template <class T>
double load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return static_cast<double>(value);
}

// Every count and index that a tree may hold is exact in a double.
double number_at(const dw_array& array, size_t index) {
  const std::byte* at =
      static_cast<const std::byte*>(array.data) + static_cast<ptrdiff_t>(index) * array.stride;
  switch (array.type) {
    case DW_FLOAT64:
      return load<double>(at);
    case DW_FLOAT32:
      return load<float>(at);
    case DW_INT8:
      return load<int8_t>(at);
    case DW_INT16:
      return load<int16_t>(at);
    case DW_INT32:
      return load<int32_t>(at);
    case DW_INT64:
      return load<int64_t>(at);
    case DW_UINT8:
      return load<uint8_t>(at);
    case DW_UINT16:
      return load<uint16_t>(at);
    case DW_UINT32:
      return load<uint32_t>(at);
    case DW_UINT64:
      return load<uint64_t>(at);
    default:
      fail(ErrorKind::kInvalidArgument, "a tree's arrays cannot have the type {}", array.type);
  }
}

double number_or(const dw_array& array, size_t index, double otherwise) {
  return array.data == nullptr ? otherwise : number_at(array, index);
}

uint32_t to_index(double number, size_t limit, std::string_view what) {
  if (!(number >= 0 && number < static_cast<double>(limit)) ||
      static_cast<uint32_t>(number) != number) {
    fail(ErrorKind::kBadModel, "its {} is {}, but must be a whole number below {}", what, number,
         limit);
  }
  return static_cast<uint32_t>(number);
}

void check_form(const dw_tree& tree) {
  non_null(tree.left.data, "left");
  non_null(tree.right.data, "right");
  non_null(tree.column.data, "column");
  non_null(tree.threshold.data, "threshold");
  non_null(tree.values.data, "values");
  if (tree.set_count != 0) non_null(tree.sets, "sets");
  if (tree.nodes > kMaxTreeNodes || tree.values.columns == 0 || tree.values.columns > kMaxSums ||
      tree.nodes / 2 * tree.values.columns > kMaxEntries || tree.set_bytes > kMaxSetBytes ||
      tree.set_count > tree.nodes) {
    fail(ErrorKind::kBadModel,
         "a tree of {} nodes, {} values a leaf, and {} sets of {} bytes is out of range",
         tree.nodes, tree.values.columns, tree.set_count, tree.set_bytes);
  }
}

}  // namespace

TreeStream::TreeStream(ModelSink& builder, Schema schema)
    : builder_(builder), schema_(std::move(schema)) {
  slots_.assign(2 * schema_.columns.size(), kNoSlot);
  builder.begin_model(schema_.keys);
}

uint32_t TreeStream::slot(double column, bool categorical) {
  const uint32_t index = to_index(column, schema_.columns.size(), "column");
  uint32_t& known = slots_[2 * index + (categorical ? 1 : 0)];
  if (known == kNoSlot) {
    Slot wanted;
    wanted.source = wanted.feature = index;
    wanted.kind = categorical ? SlotKind::kCategory : SlotKind::kNumber;
    known = builder_.slot(wanted);
  }
  return known;
}

void TreeStream::read_set(const dw_tree& tree, double set, SourceNode& node) {
  const uint8_t* bytes = tree.sets + to_index(set, tree.set_count, "set") * tree.set_bytes;
  std::vector<uint32_t>& codes = source_.categories;
  node.test = Test::kInSet;
  node.begin = codes.size();
  for (size_t byte = 0; byte < tree.set_bytes; ++byte) {
    for (unsigned bits = bytes[byte]; bits != 0; bits &= bits - 1) {
      codes.push_back(8 * byte + std::countr_zero(bits));
    }
  }
  if (codes.size() > kMaxEntries) fail(ErrorKind::kBadModel, "the tree's sets are too large");
  node.count = codes.size() - node.begin;
}

void TreeStream::add(const dw_tree& tree) {
  check_form(tree);
  const size_t width = tree.values.columns;
  const size_t values = width == 1 ? 0 : (tree.nodes / 2 + 1) * width;
  const auto charge = [&] {
    builder_.budget().grow(memory_,
                           tree.nodes * sizeof(SourceNode) + values * sizeof(double) +
                               source_.categories.capacity() * sizeof(uint32_t),
                           "the tree being read");
  };
  charge();
  source_.nodes.clear();
  source_.nodes.reserve(tree.nodes);
  source_.values.clear();
  source_.values.reserve(values);
  source_.categories.clear();
  source_.leaf_kind = width == 1 ? LeafKind::kScalar : LeafKind::kVector;
  source_.width = width;
  source_.forest = tree.forest;
  source_.output = tree.output;
  source_.weight = tree.weight == nullptr ? 1 : *tree.weight;

  size_t at = 0;
  try {
    for (; at < tree.nodes; ++at) {
      SourceNode& node = source_.nodes.emplace_back();
      const double left = number_at(tree.left, at);
      if (left <= 0) {
        const dw_array leaf{static_cast<const std::byte*>(tree.values.data) +
                                static_cast<ptrdiff_t>(at) * tree.values.row_stride,
                            tree.values.type, tree.values.column_stride};
        node.cover = number_or(tree.cover, at, 0);
        node.id = to_index(number_or(tree.leaf_id, at, static_cast<double>(at)), kMaxEntries, "id");
        node.value = number_at(leaf, 0);
        if (width == 1) continue;
        if (source_.values.size() == values) {
          fail(ErrorKind::kBadModel, "the tree has more leaves than its splits can reach");
        }
        node.begin = source_.values.size();
        node.count = width;
        for (size_t i = 0; i < width; ++i) source_.values.push_back(number_at(leaf, i));
        continue;
      }
      node.left = static_cast<int32_t>(to_index(left, tree.nodes, "left child"));
      node.right =
          static_cast<int32_t>(to_index(number_at(tree.right, at), tree.nodes, "right child"));
      node.missing_left = number_or(tree.missing_left, at, 0) != 0;
      const double set = number_or(tree.set, at, -1);
      node.slot = slot(number_at(tree.column, at), set >= 0);
      if (set >= 0) {
        read_set(tree, set, node);
        charge();
      } else {
        node.test = tree.strictly_less != 0 ? Test::kLess : Test::kLessOrEqual;
        node.value = number_at(tree.threshold, at);
      }
    }
  } catch (const Error& error) {
    fail(error.kind(), "tree {}, node {}: {}", builder_.tree_count(), at, error.what());
  }
  builder_.add_tree(source_);
}

void TreeStream::end() { builder_.end_model(std::move(schema_)); }

}  // namespace deepwood::api
