#include "accel/fpga/host/passes.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <set>

namespace deepwood::fpga {
namespace {

std::vector<uint32_t> counting(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Adds the piece's features to those in use, unless that makes more than `most`.
bool take_features(const Piece& piece, size_t most, std::set<uint32_t>& used) {
  std::set<uint32_t> fresh;
  for (const EngineNode& node : piece.nodes) {
    if (!used.contains(node.feature)) fresh.insert(node.feature);
  }
  if (used.size() + fresh.size() > most) return false;
  used.merge(fresh);
  return true;
}

// Deals the pieces out in rounds of one an engine. The slowest engine sets the pace, so in each
// round the longest walk goes to the engine with the least to do.
Pass deal(std::span<uint32_t> chosen, std::span<const Piece> pieces, const Shape& shape) {
  Pass pass;
  pass.groups = std::min<size_t>(shape.groups, (chosen.size() + shape.lanes - 1) / shape.lanes);
  const size_t engines = pass.groups * shape.lanes;
  pass.trees = (chosen.size() + engines - 1) / engines;
  pass.pieces.assign(pass.trees * engines, Pass::kIdle);
  pass.node_words = pass.pieces.size();
  std::vector<double> steps(engines);
  std::vector<uint32_t> order = counting(engines);
  for (size_t first = 0; first < chosen.size(); first += engines) {
    const std::span round = chosen.subspan(first, std::min(engines, chosen.size() - first));
    std::ranges::stable_sort(round, {}, [&](uint32_t piece) { return -pieces[piece].steps; });
    std::ranges::stable_sort(order, {}, [&](uint32_t engine) { return steps[engine]; });
    for (size_t i = 0; i < round.size(); ++i) {
      pass.pieces[first + order[i]] = round[i];
      pass.node_words += pieces[round[i]].nodes.size() - 1;
      steps[order[i]] += pieces[round[i]].steps;
    }
  }
  return pass;
}

}  // namespace

std::vector<Pass> plan_passes(std::span<const Piece> pieces, size_t feature_count,
                              const Shape& shape) {
  // From large to small, so that a round's first piece bounds what it takes of any engine.
  std::vector<uint32_t> order = counting(pieces.size());
  std::ranges::stable_sort(order, std::greater(),
                           [&](uint32_t piece) { return pieces[piece].nodes.size(); });
  const bool wide = feature_count > shape.features;
  std::vector<Pass> passes;
  for (std::span left(order); !left.empty();) {
    std::set<uint32_t> used;
    size_t count = 0;
    for (size_t nodes = 0; count < left.size(); ++count) {
      const Piece& piece = pieces[left[count]];
      if (count % shape.engines() == 0) nodes += piece.nodes.size();
      if (nodes > shape.nodes || (wide && !take_features(piece, shape.features, used))) break;
    }
    passes.push_back(deal(left.first(count), pieces, shape));
    passes.back().features = wide ? std::vector(used.begin(), used.end()) : counting(feature_count);
    left = left.subspan(count);
  }
  return passes;
}

void write_nodes(const Pass& pass, std::span<const Piece> pieces, std::byte* out) {
  const Piece idle = {{EngineNode{}}, {}};
  const size_t engines = pass.pieces.size() / pass.trees;
  std::vector<uint32_t> ends(engines, pass.trees);  // the roots come first
  for (size_t i = 0; i < pass.pieces.size(); ++i) {
    const Piece& piece = pass.pieces[i] == Pass::kIdle ? idle : pieces[pass.pieces[i]];
    const size_t engine = i % engines;
    const auto address = [&](size_t node) {
      return node == 0 ? i / engines : ends[engine] + node - 1;
    };
    const auto child = [&](Link link) {
      return link.kind == Link::kNode ? address(link.index) : link.index | 1U << map::CHILD_IS_LEAF;
    };
    for (size_t n = 0; n < piece.nodes.size(); ++n) {
      const EngineNode& node = piece.nodes[n];
      std::array<uint64_t, kWordBytes / 8> word{};
      const auto put = [&](uint32_t bit, uint64_t value) { word[bit / 64] |= value << bit % 64; };
      put(map::NODE_OPERAND, node.operand);
      put(map::NODE_LEFT, child(node.left));
      put(map::NODE_RIGHT, child(node.right));
      put(map::NODE_FEATURE,
          std::ranges::lower_bound(pass.features, node.feature) - pass.features.begin());
      put(map::NODE_IS_MASK, node.is_mask ? 1 : 0);
      put(map::NODE_MISSING_LEFT, node.missing_left ? 1 : 0);
      put(map::NODE_ADDRESS, address(n));
      put(map::NODE_ENGINE, engine);
      std::memcpy(out, word.data(), kWordBytes);
      out += kWordBytes;
    }
    ends[engine] += piece.nodes.size() - 1;
  }
}

}  // namespace deepwood::fpga
