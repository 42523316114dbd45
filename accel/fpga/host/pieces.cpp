#include "accel/fpga/host/pieces.h"

#include <algorithm>
#include <span>
#include <utility>

namespace deepwood::fpga {
namespace {

constexpr uint32_t kMaskBits = 32;
constexpr uint32_t kNotCopied = UINT32_MAX;

// Nodes that are in no piece yet.
struct Fragment {
  Link link;
  size_t nodes = 0;
  double visits = 0;  // the share of rows that come here
  double steps = 0;   // that they take among these nodes

  // For a parent that names it many times, and so counts it apart.
  Fragment shared() const { return {link}; }
};

// The ranks from `first` to the next segment's. Only one of 32 ranks has a mask other than 0.
struct Segment {
  uint32_t first;
  uint32_t mask;
};

std::vector<Segment> segments_of(std::span<const uint32_t> codes, const Features::Scale& scale) {
  std::vector<Segment> segments = {{0, 0}};
  for (const uint32_t code : codes) {
    const uint32_t rank = scale.rank_of_mark(code);
    const uint32_t first = rank - rank % kMaskBits;
    const Segment last = segments.back();
    if (last.first != first) {
      if (last.mask != 0 && last.first + kMaskBits < first) {
        segments.push_back({last.first + kMaskBits, 0});
      }
      segments.push_back({first, 0});
    }
    segments.back().mask |= 1U << rank % kMaskBits;
  }
  const Segment last = segments.back();
  if (last.mask != 0 && last.first + kMaskBits <= scale.marks.size()) {
    segments.push_back({last.first + kMaskBits, 0});
  }
  return segments;
}

// Works from the leaves up, and makes a piece of a child that leaves its parent no room.
class Lowering {
 public:
  Lowering(const Features& features, size_t limit, std::vector<Piece>& pieces)
      : features_(features), limit_(limit), pieces_(pieces) {}

  void lower(const Tree& tree) {
    const size_t earlier_pieces = pieces_.size();
    std::vector<Fragment> fragments(tree.nodes.size());
    for (size_t i = tree.nodes.size(); i-- > 0;) {
      const Node& node = tree.nodes[i];
      if (node.is_leaf()) {
        const double cover = tree.covers.empty() ? 0 : tree.covers[node.leaf()];
        fragments[i] = {{Link::kLeaf, node.leaf()}, 0, cover > 0 ? std::min(cover, 1e30) : 1e-30};
        continue;
      }
      const Fragment& left = fragments[node.left];
      const Fragment& right = fragments[node.left + 1];
      const Features::Scale& scale = features_.scale(node.slot());
      const bool missing_left = node.missing_left();
      fragments[i] = node.is_set() ? test_set(scale, tree.set(node), missing_left, left, right)
                                   : compare(scale, scale.rank_of_mark(node.threshold),
                                             missing_left, left, right);
    }
    Fragment root = fragments[0];
    if (root.nodes == 0) root = join({}, root, root);
    detach(root, pieces_.size() == earlier_pieces);
  }

 private:
  Fragment join(EngineNode node, Fragment left, Fragment right) {
    make_room(1, left, right);
    node.left = left.link;
    node.right = right.link;
    graph_.push_back(node);
    const double visits = left.visits + right.visits;
    return {{Link::kNode, static_cast<uint32_t>(graph_.size() - 1)},
            1 + left.nodes + right.nodes,
            visits,
            visits + left.steps + right.steps};
  }

  Fragment compare(const Features::Scale& scale, uint32_t rank, bool missing_left,
                   const Fragment& left, const Fragment& right) {
    return join({scale.feature(rank), scale.key(rank), false, missing_left, {}, {}}, left, right);
  }

  // A binary search for the rank's segment, and then that segment's mask.
  Fragment test_set(const Features::Scale& scale, std::span<const uint32_t> codes,
                    bool missing_left, Fragment left, Fragment right) {
    const std::vector<Segment> segments = segments_of(codes, scale);
    // A search that may itself be cut must have only exits below it.
    const size_t most = 2 * segments.size() - 1;
    make_room(most > limit_ / 2 ? limit_ : most, left, right);

    std::vector<std::pair<uint32_t, Fragment>> level;
    for (const auto [first, mask] : segments) {
      // The search sends a missing value to the first segment.
      const bool decided = mask == 0 && (first != 0 || (missing_left && segments.size() > 1));
      level.emplace_back(first, decided
                                    ? left.shared()
                                    : join({scale.feature(first), mask, true, missing_left, {}, {}},
                                           left.shared(), right.shared()));
    }
    double depth = 1;
    for (; level.size() > 1; ++depth) {
      for (size_t i = 0; i < level.size(); i += 2) {
        level[i / 2] = level[i];
        if (i + 1 == level.size()) break;
        const auto& [first, above] = level[i + 1];
        level[i / 2].second = compare(scale, first - 1, true, level[i].second, above);
      }
      level.resize((level.size() + 1) / 2);
    }
    const Fragment& search = level[0].second;
    const double visits = left.visits + right.visits;
    return {search.link, search.nodes + left.nodes + right.nodes, visits,
            visits * depth + left.steps + right.steps};
  }

  void make_room(size_t nodes, Fragment& left, Fragment& right) {
    while (nodes + left.nodes + right.nodes > limit_) {
      detach(left.nodes > right.nodes ? left : right);
    }
  }

  void detach(Fragment& fragment, bool is_whole_tree = false) {
    Piece piece;
    piece.steps = fragment.visits > 0 ? fragment.steps / fragment.visits : 1;
    piece.nodes.reserve(fragment.nodes);
    copies_.resize(graph_.size(), kNotCopied);
    const auto copy = [&](Link link) -> Link {
      if (link.kind != Link::kNode) {
        if (is_whole_tree) return link;
        piece.exits.push_back(link);
        return {link.kind, static_cast<uint32_t>(piece.exits.size() - 1)};
      }
      if (copies_[link.index] == kNotCopied) {
        copies_[link.index] = piece.nodes.size();
        piece.nodes.push_back(graph_[link.index]);
      }
      return {Link::kNode, copies_[link.index]};
    };
    copy(fragment.link);
    for (size_t i = 0; i < piece.nodes.size(); ++i) {
      const Link left = copy(piece.nodes[i].left);
      const Link right = copy(piece.nodes[i].right);
      piece.nodes[i].left = left;
      piece.nodes[i].right = right;
    }
    fragment = {{Link::kPiece, static_cast<uint32_t>(pieces_.size())}, 0, fragment.visits, 0};
    pieces_.push_back(std::move(piece));
  }

  const Features& features_;
  size_t limit_;
  std::vector<Piece>& pieces_;
  std::vector<EngineNode> graph_;
  std::vector<uint32_t> copies_;  // by node of the graph, its place in its one piece
};

}  // namespace

void add_pieces(const Tree& tree, const Features& features, size_t limit,
                std::vector<Piece>& pieces) {
  Lowering(features, limit, pieces).lower(tree);
}

}  // namespace deepwood::fpga
