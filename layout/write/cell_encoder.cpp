#include "layout/write/cell_encoder.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "io/base/error.h"
#include "layout/format/notes.h"
#include "layout/write/dictionary.h"

namespace deepwood {

CellEncoder::CellEncoder(const Tree& tree, std::span<const uint16_t> places, Precision keys)
    : tree_(tree), places_(places), keys_(keys), is_placed_(tree.nodes.size()) {}

void CellEncoder::placed(const CellPlan& plan, const Ref& ref) {
  is_placed_[plan.root] = true;
  refs_[plan.root] = ref;
}

void CellEncoder::append_split(const Node& node, const CellHeader& header, std::byte* out) {
  uint64_t key = node.threshold;
  if (node.is_set()) {
    key = sets_.size();
    append_set(tree_.set(node), sets_);
  }
  key >>= 8 * ((keys_ == Precision::kFloat32 ? 4 : 8) - header.key_bytes);
  // Whole words are written, and what overhangs is written over or cut off.
  std::memcpy(out, &node.test, sizeof(node.test));
  std::memcpy(out + header.test_bytes, &key, sizeof(key));
}

uint32_t CellEncoder::add_terminal(uint32_t node, const CellHeader& header) {
  if (is_placed_[node]) {
    exits_.push_back(refs_.extract(node).mapped());
    return exits_.size() - 1;
  }
  const uint32_t leaf = tree_.nodes[node].leaf();
  all_leaves_.push_back(leaf);
  if (places_[leaf] != Dictionary::kAbsent) return header.exits + header.leaves + places_[leaf];
  own_leaves_.push_back(leaf);
  return header.exits + own_leaves_.size() - 1;
}

EncodedCell CellEncoder::encode(const CellPlan& plan) {
  if (plan.contents.size() > kMaxUnitSize / 2 || plan.contents.set_words > kMaxUnitSize) {
    fail(ErrorKind::kUnsupported, "a single split or leaf takes more than 8 MiB");
  }
  const CellHeader header = plan.contents.header();
  exits_.clear();
  sets_.clear();
  own_leaves_.clear();
  all_leaves_.clear();
  nodes_.assign(1, plan.root);

  std::vector<std::array<uint32_t, 2>> shape(header.shape_size() / 8);
  const size_t stride = header.test_bytes + header.key_bytes;
  Buffer splits(header.splits * stride + sizeof(uint64_t));
  Buffer targets((header.splits + 1) * header.target_bytes + sizeof(uint32_t));
  uint32_t split = 0;
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    if (i % 32 == 0) shape[i / 32][1] = split;
    const Node& node = tree_.nodes[nodes_[i]];
    if (node.is_leaf() || is_placed_[nodes_[i]]) {
      const uint32_t target = add_terminal(nodes_[i], header);
      std::memcpy(&targets[(i - split) * header.target_bytes], &target, sizeof(target));
    } else {
      shape[i / 32][0] |= 1U << i % 32;
      append_split(node, header, &splits[split++ * stride]);
      nodes_.push_back(node.left);
      nodes_.push_back(node.left + 1);
    }
  }

  EncodedCell cell;
  cell.bytes.reserve(plan.contents.size());
  append(cell.bytes, bytes_of(header));
  append(cell.bytes, std::as_bytes(std::span(shape)));
  append(cell.bytes, Bytes(splits).first(splits.size() - sizeof(uint64_t)));
  append(cell.bytes, Bytes(targets).first(targets.size() - sizeof(uint32_t)));
  append(cell.bytes, std::as_bytes(std::span(exits_)));
  append(cell.bytes, std::as_bytes(std::span(sets_)));
  append_leaves(tree_, own_leaves_, header.leaf_format, cell.bytes);

  if (exits_.empty()) {  // then its leaves are a run, and need no sort
    std::iota(all_leaves_.begin(), all_leaves_.end(), std::ranges::min(all_leaves_));
  } else {
    std::ranges::sort(all_leaves_);
  }
  if (!all_leaves_.empty()) cell.notes = encode_notes(tree_, all_leaves_);
  return cell;
}

}  // namespace deepwood
