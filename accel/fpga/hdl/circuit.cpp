#include "accel/fpga/hdl/circuit.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "io/base/error.h"

namespace deepwood::hdl {
namespace {

// Each takes a few LUTs, so this is more than the largest card holds.
constexpr size_t kMostParts = size_t{1} << 19;
constexpr size_t kMostLeavesInTree = size_t{1} << 15;
constexpr size_t kBytesPerPart = 640;

// Users' text never reaches the Verilog but as these letters, digits and single underscores, each
// with a prefix or suffix that no keyword has.
std::string letters_of(std::string_view text) {
  constexpr size_t kLongest = 40;
  std::string letters;
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || (!letters.empty() && letters.back() != '_')) letters += plain ? c : '_';
    if (letters.size() == kLongest) break;
  }
  if (letters.ends_with('_')) letters.pop_back();
  return letters;
}

}  // namespace

int Circuit::adder_levels() const {
  size_t most = 1;
  for (const FixedMargin& margin : numbers.margins) most = std::max(most, margin.addends.size());
  return static_cast<int>(std::bit_width(most - 1));
}

size_t memory_to_unroll(std::span<const TreeEntry> trees) {
  constexpr std::string_view kRemedy = "use a smaller model, or `predict --device fpga`";
  size_t parts = 0;
  for (const TreeEntry& tree : trees) {
    const size_t leaves = tree.splits + size_t{1};
    if (leaves > kMostLeavesInTree) {
      fail(ErrorKind::kUnsupported, "a tree has {} leaves, and at most {} are unrolled; {}", leaves,
           kMostLeavesInTree, kRemedy);
    }
    parts += leaves * tree.width + tree.set_codes;
  }
  if (parts > kMostParts) {
    fail(ErrorKind::kUnsupported,
         "the model has {} leaf values and categories, and at most {} are unrolled; {}", parts,
         kMostParts, kRemedy);
  }
  return parts * kBytesPerPart;
}

Circuit make_circuit(const Schema& schema, std::span<const Tree> trees, std::string_view name,
                     Precision input, double most_error) {
  Circuit circuit;
  const std::string letters = letters_of(name);
  circuit.name =
      fmt::format("{}{}_forest", letters.empty() || letters[0] <= '9' ? "m" : "", letters);
  circuit.input = input;
  circuit.trees = trees;
  circuit.numbers = choose_fixed_point(schema, trees, most_error);

  circuit.tests.resize(trees.size());
  for (const FixedMargin& margin : circuit.numbers.margins) {
    for (const Addend& addend : margin.addends) {
      circuit.tests[addend.tree].resize(trees[addend.tree].nodes.size());
    }
  }
  std::map<Condition, uint32_t> places;
  for (size_t t = 0; t < trees.size(); ++t) {
    for (size_t n = 0; n < circuit.tests[t].size(); ++n) {
      const Node& node = trees[t].nodes[n];
      if (node.is_leaf()) continue;
      const Condition condition = condition_of(schema, trees[t], node, input);
      circuit.tests[t][n] = places.try_emplace(condition, places.size()).first->second;
    }
  }

  circuit.conditions.resize(places.size());
  std::map<uint32_t, std::set<int64_t>> cuts;
  for (const auto& [condition, place] : places) {
    circuit.conditions[place] = condition;
    cuts[condition.column].insert(condition.cuts.begin(), condition.cuts.end());
  }
  for (const auto& [column, all] : cuts) {
    const std::string known = letters_of(schema.columns[column].name);
    circuit.ports.push_back({column,
                             fmt::format("x{}{}{}", column, known.empty() ? "" : "_", known),
                             std::vector(all.begin(), all.end())});
  }
  return circuit;
}

}  // namespace deepwood::hdl
