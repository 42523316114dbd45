#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

#include "src/import/onnx/ensembles.h"

namespace deepwood {
namespace {

constexpr uint64_t kIdLimit = uint64_t{1} << 32;
constexpr std::string_view kPurpose = "the tree being read";

OnnxMode read_mode(ListReader& modes) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});
  const std::string name = modes.text();
  if (name == "LEAF") return OnnxMode::kLeaf;
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail(ErrorKind::kUnsupported, "the node mode \"{:.40}\" is not supported", name);
  }
  return static_cast<OnnxMode>(found - kNames.begin());
}

void note_members(const OnnxNode& ensemble, OnnxTreeConverter& converter) {
  ListReader modes = ensemble.list("nodes_modes");
  ListReader features = ensemble.list("nodes_featureids");
  ListReader values = ensemble.list("nodes_values");
  while (modes.more()) {
    const OnnxMode mode = read_mode(modes);
    if (mode == OnnxMode::kEq || mode == OnnxMode::kNeq) {
      converter.note_member(features.index(kMaxColumns), values.number());
    } else {
      features.integer();
      values.number();
    }
  }
}

bool ascends(ListReader ids) {
  for (int64_t last = std::numeric_limits<int64_t>::min(); ids.more();) {
    if (const int64_t before = std::exchange(last, ids.integer()); before > last) return false;
  }
  return true;
}

// Hit rates stand for cover, unless they are the ones that converters fill the list with.
bool has_real_rates(ListReader rates) {
  while (rates.more()) {
    if (rates.number() != 1) return true;
  }
  return false;
}

// A list of tree ids, with a look at the next.
class TreeIds {
 public:
  explicit TreeIds(ListReader list) : list_(std::move(list)) { advance(); }

  const std::optional<uint32_t>& next() const { return next_; }
  // Takes the next id, unless the list is over or the id is above `last`.
  std::optional<uint32_t> take(uint32_t last) {
    if (!next_ || *next_ > last) return std::nullopt;
    const uint32_t id = *next_;
    advance();
    return id;
  }

 private:
  void advance() { next_ = list_.more() ? std::optional(list_.index(kIdLimit)) : std::nullopt; }

  ListReader list_;
  std::optional<uint32_t> next_;
};

class ReaderById {
 public:
  ReaderById(const OnnxNode& ensemble, const std::string& prefix, size_t targets)
      : ensemble_(ensemble), prefix_(prefix), targets_(targets) {}

  void read(OnnxTreeConverter& converter) {
    const bool in_order =
        ascends(ensemble_.list("nodes_treeids")) && ascends(ensemble_.list(prefix_ + "_treeids"));
    constexpr uint32_t kAll = std::numeric_limits<uint32_t>::max();
    while (node_trees_.next() || weight_trees_.next()) {
      const uint32_t last = in_order ? node_trees_.next().value_or(kAll) : kAll;
      read_nodes(last);
      link_nodes();
      read_weights(last);
      converter.add(trees_, roots_);
    }
    for (ListReader* list : {&node_ids_, &features_, &modes_, &values_, &if_true_, &if_false_,
                             &missing_, &weight_nodes_, &weight_targets_, &weights_}) {
      list->finish();
    }
  }

 private:
  struct Name {
    uint32_t tree;
    uint32_t node;
    uint32_t position;
    auto operator<=>(const Name&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  struct Weight {
    uint32_t position;  // of its leaf
    OnnxWeight weight;
  };

  void read_nodes(uint32_t last_tree) {
    trees_.nodes.clear();
    names_.clear();
    while (const std::optional<uint32_t> tree = node_trees_.take(last_tree)) {
      OnnxTreeNode node;
      node.id = node_ids_.index(kIdLimit);
      node.mode = read_mode(modes_);
      node.value = values_.number();
      node.missing_is_true = has_missing_ && missing_.integer() != 0;
      const double rate = has_rates_ ? rates_.number() : 0;
      if (node.mode == OnnxMode::kLeaf) {
        node.value = rate;
        for (ListReader* unused : {&features_, &if_true_, &if_false_}) unused->integer();
      } else {
        node.feature = features_.index(kMaxColumns);
        node.if_true = if_true_.index(kIdLimit);
        node.if_false = if_false_.index(kIdLimit);
      }
      names_.push_back({*tree, node.id, static_cast<uint32_t>(names_.size())});
      trees_.nodes.push_back(node);
    }
  }

  uint32_t position_of(uint32_t tree, uint32_t node) const {
    // Converters mostly number a tree's nodes from zero, with no gaps.
    const Name* found = node < names_.size() ? &names_[node] : names_.end();
    const auto is_it = [&] {
      return found != names_.end() && found->tree == tree && found->node == node;
    };
    if (!is_it()) found = std::ranges::lower_bound(names_, Name{tree, node, 0});
    if (!is_it())
      fail(ErrorKind::kBadModel, "tree {} refers to node {}, which it lacks", tree, node);
    return found->position;
  }

  // Turns ids into positions. A tree's root is the first of its nodes in the lists.
  void link_nodes() {
    if (!std::ranges::is_sorted(names_)) std::ranges::sort(names_);
    roots_.clear();
    for (size_t i = 0; i < names_.size(); ++i) {
      const Name& name = names_[i];
      if (i == 0 || names_[i - 1].tree != name.tree) {
        roots_.push_back(name.position);
      } else if (names_[i - 1].node == name.node) {
        fail(ErrorKind::kBadModel, "tree {} has node {} twice", name.tree, name.node);
      }
      uint32_t& root = roots_[roots_.size() - 1];
      root = std::min(root, name.position);
      OnnxTreeNode& node = trees_.nodes[name.position];
      if (node.mode == OnnxMode::kLeaf) continue;
      node.if_true = position_of(name.tree, node.if_true);
      node.if_false = position_of(name.tree, node.if_false);
    }
    std::ranges::sort(roots_);
  }

  void read_weights(uint32_t last_tree) {
    unsorted_.clear();
    while (const std::optional<uint32_t> tree = weight_trees_.take(last_tree)) {
      const uint32_t position = position_of(*tree, weight_nodes_.index(kIdLimit));
      unsorted_.push_back({position, {weight_targets_.index(targets_), weights_.number()}});
      ++trees_.nodes[position].count;
    }
    uint32_t total = 0;
    for (OnnxTreeNode& node : trees_.nodes) {
      node.begin = total;
      total += std::exchange(node.count, 0);
    }
    trees_.weights.resize(total);
    for (const auto& [position, weight] : unsorted_) {
      OnnxTreeNode& leaf = trees_.nodes[position];
      trees_.weights[leaf.begin + leaf.count++] = weight;
    }
  }

  const OnnxNode& ensemble_;
  std::string prefix_;
  size_t targets_;

  TreeIds node_trees_{ensemble_.list("nodes_treeids")};
  ListReader node_ids_ = ensemble_.list("nodes_nodeids");
  ListReader features_ = ensemble_.list("nodes_featureids");
  ListReader modes_ = ensemble_.list("nodes_modes");
  ListReader values_ = ensemble_.list("nodes_values");
  ListReader if_true_ = ensemble_.list("nodes_truenodeids");
  ListReader if_false_ = ensemble_.list("nodes_falsenodeids");
  ListReader missing_ = ensemble_.list("nodes_missing_value_tracks_true");
  ListReader rates_ = ensemble_.list("nodes_hitrates");
  bool has_missing_ = missing_.more();
  bool has_rates_ = has_real_rates(rates_);
  TreeIds weight_trees_{ensemble_.list(prefix_ + "_treeids")};
  ListReader weight_nodes_ = ensemble_.list(prefix_ + "_nodeids");
  ListReader weight_targets_ = ensemble_.list(prefix_ + "_ids");
  ListReader weights_ = ensemble_.list(prefix_ + "_weights");

  Budget& budget_ = ensemble_.file->budget();
  OnnxTrees trees_{budget_};
  ChargedVector<Name> names_{budget_, kPurpose};
  ChargedVector<uint32_t> roots_{budget_, kPurpose};
  ChargedVector<Weight> unsorted_{budget_, kPurpose};
};

}  // namespace

void read_trees_by_id(const OnnxNode& ensemble, std::string_view prefix, size_t targets,
                      OnnxTreeConverter& converter) {
  note_members(ensemble, converter);
  ReaderById(ensemble, std::string(prefix), targets).read(converter);
}

}  // namespace deepwood
